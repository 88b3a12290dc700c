"""What kind of data a study has."""

import re
from typing import Literal

from gaic_lab.data.texts import Texts
from gaic_lab.runtime.vocabulary import split_tokens
from gaic_lab.tasks.task import Task

Kind = Literal["ids", "english", "graded", "entailment", "chinese", "other"]

_COMMON_ENGLISH = frozenset("the of and is are with for that this what how you was from it to in a on".split())  # noqa: SIM905
_ONLY_ENGLISH = _COMMON_ENGLISH - {"is", "of", "for", "was", "to", "in", "a", "on"}
"""Those that are not also common in its neighbours, such as Dutch, German and French."""
_HAN, _KANA = re.compile("[\u3400-\u9fff]"), re.compile("[\u3040-\u30ff]")


def kind_of(texts: Texts, task: Task, *, ids: bool) -> Kind:
    """`graded` and `entailment` are English, with labels that are numbers or those of natural language inference."""
    if ids:
        return "ids"
    tokens = [token for sentence in texts.train_sample().sentences for token in split_tokens(sentence, False)]
    words = [token for token in tokens if token.isalpha()] or [""]

    def share(found: list[object]) -> float:
        return sum(map(bool, found)) / len(words)

    if share(list(map(_HAN.match, words))) > 0.5 and share(list(map(_KANA.match, words))) < 0.05:
        return "chinese"
    if share([word in _COMMON_ENGLISH for word in words]) < 0.1 or share([w in _ONLY_ENGLISH for w in words]) < 0.04:
        return "other"
    if not task.words:
        return "graded"
    return "entailment" if any("entail" in word.casefold() for word in task.words) else "english"
