"""How labels are spelt in files."""

import math
import re
import unicodedata
from collections.abc import Callable, Sequence

Value = float | str
"""A label whatever its spelling: a number, or a word in lower case."""

TRUTH_WORDS = (("0", "1"), ("false", "true"), ("no", "yes"), ("否", "是"))
_TRUTHS: dict[Value, float] = {word: float(n) for words in TRUTH_WORDS[1:] for n, word in enumerate(words)}
_NUMBER = re.compile(r"[-+]?([0-9]+[.,]?[0-9]*|[.,][0-9]+)(e[-+]?[0-9]+)?")
_BLANKS = frozenset(("", "-", "–", "—", "?", "nan", "na", "n/a", "#n/a", "<na>", "null", "unlabelled", "unlabeled"))
BLANKS_AMONG_NUMBERS = frozenset(("none", "unknown", "hidden"))
"""Words that say that there is no label, except where the labels are words too."""
BLANK_NUMBERS = frozenset((-1.0, -100.0, -999.0))
"""Numbers that say that there is no label, except where the labels run below zero."""
_OPPOSITES = {
    *TRUTH_WORDS,
    *(("-1", "1"), ("n", "y"), ("f", "t"), ("negative", "positive"), ("neg", "pos"), ("different", "same")),
    *(("neutral", "entails"), ("neutral", "entailment"), ("contradiction", "entailment"), ("different", "similar")),
    *(("wrong", "right"), ("wrong", "correct"), ("different", "duplicate"), ("不同", "相同")),
}
_NEGATIONS = ("not", "non", "no", "un", "dis", "mis", "in", "ir", "不", "非", "无", "未")


def value_of(cell: str) -> Value:
    word = " ".join(unicodedata.normalize("NFKC", cell).casefold().replace("−", "-").split())
    number = float(word.replace(",", ".")) if _NUMBER.fullmatch(word) else math.nan
    return number + 0.0 if math.isfinite(number) else word


def truth_of(cell: str) -> Value:
    """The cell's value, with `yes`, `true` and their like as 1, and their opposites as 0."""
    return _TRUTHS.get(value := value_of(cell), value)


def is_number(cell: str) -> bool:
    return isinstance(value_of(cell), float)


def is_blank(cell: str) -> bool:
    """Whether the cell says that there is no label, whatever the other labels are."""
    return value_of(cell) in _BLANKS


def may_be_blank(cell: str) -> bool:
    """Whether the cell says that there is no label, given that it is not one of the task's labels."""
    return is_blank(cell) or value_of(cell) in BLANK_NUMBERS | BLANKS_AMONG_NUMBERS


def tidy(cell: str) -> str:
    """A label as it is submitted: a word as it was typed, and a number in its shortest form."""
    is_code = re.fullmatch(r"0[0-9]+", cell.strip())
    return f"{value:.15g}" if isinstance(value := value_of(cell), float) and not is_code else cell.strip()


def is_opposite(no: str, yes: str) -> bool:
    """Whether the two labels say by themselves that `yes` is the match."""
    first, second = (re.sub(r"(?<=\w)[-_ ]", "", label.casefold()) for label in (no, yes))
    return (first, second) in _OPPOSITES or any(first == negation + second for negation in _NEGATIONS)


def in_case_of(examples: Sequence[str], words: Sequence[str]) -> list[str] | None:
    """The words, in a case in which they include the examples, or None if there is no such case."""
    cases: tuple[Callable[[str], str], ...] = str, str.lower, str.upper, str.capitalize, str.title
    return next((cased for case in cases if set(examples) <= set(cased := list(map(case, words)))), None)
