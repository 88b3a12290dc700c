"""Training only the word vectors that the data uses, with the result of training them all.

Without an MLM head, a token that is in no pair gets no gradient, and its vector only decays. So one row of ones stands
for all those tokens. It decays, and is averaged, as they would have been, and ends as the factor on their first values.
"""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from gaic_lab.arrays import Ints
from gaic_lab.errors import InputError
from gaic_lab.hashing import digest
from gaic_lab.model.base import Base
from gaic_lab.model.matcher import Matcher
from gaic_lab.runtime.corpus import Corpus

_SAMPLED_ROWS = 97


def used_tokens(corpus: Corpus) -> Ints:
    """The tokens of the corpus, the special ones, and token 0, with which a batch is rounded up."""
    vocabulary = corpus.vocabulary
    special = [0, vocabulary.unk, vocabulary.cls, vocabulary.sep]
    return np.flatnonzero(np.bincount(np.concatenate([vocabulary.rows(corpus.tokens), special])))


@torch.no_grad()
def keep_only(model: Matcher, tokens: Ints) -> None:
    """Cut the model's table down to the rows of `tokens`, and one for the rest."""
    table = model.encoder.words.weight
    kept = torch.from_numpy(tokens).to(table.device)
    model.word_rows = torch.full((len(table),), len(kept), dtype=torch.int32, device=table.device)
    model.word_rows[kept] = torch.arange(len(kept), dtype=torch.int32, device=table.device)
    model.set_words(torch.cat([table[kept], torch.ones_like(table[:1])]))


def lacks_words(model: Matcher, tokens: Ints) -> bool:
    rows = model.word_rows
    return rows is not None and bool((rows.cpu().numpy()[tokens] == len(model.encoder.words.weight) - 1).any())


@torch.no_grad()
def restore_words(model: Matcher, first: Tensor) -> None:
    """Give the model its whole table again. `first` is the table that it started from."""
    assert model.word_rows is not None
    table = model.encoder.words.weight
    trained, rows = table.cpu(), model.word_rows.cpu()
    whole = first * trained[-1]
    whole[rows < len(trained) - 1] = trained[:-1]
    model.word_rows = None
    model.set_words(whole.to(table.device))


def words_name(model: Matcher, names: Iterable[str]) -> str | None:
    """The name of the model's table of word vectors in a file that it was loaded from, if it is the usual one."""
    own = next(name for name, module in model.named_modules() if module is model.encoder.words)
    return next((name for name in names if f".{name}".endswith(f".{own.rpartition('.')[2]}.weight")), None)


def grown(table: Tensor, size: int, unknown: int) -> Tensor:
    """The table with at least `size` rows. A token that the checkpoint has none for starts as the `unknown` one."""
    return (
        torch.cat([table, table[unknown].expand(size - len(table), *table.shape[1:])]) if size > len(table) else table
    )


@dataclass(frozen=True)
class WordSource:
    """The checkpoint that has the vectors of the words that a stored model leaves out."""

    base: str
    revision: str | None
    weight: str
    """The table's name among the checkpoint's weights."""
    fingerprint: str

    @classmethod
    def of(cls, base: Base, weight: str) -> "WordSource":
        revision = None if base.is_local else base.folder.name
        return cls(base.name, revision, weight, _fingerprint(base.weights()[weight]))

    def table(self) -> Tensor:
        need = "the model keeps only the word vectors that its study used, and takes the others from its base"
        try:
            table = Base(self.base, revision=self.revision).weights().get(self.weight)
        except InputError as error:
            raise InputError(f"{need}: {error}") from None
        if table is None or _fingerprint(table) != self.fingerprint:
            raise InputError(f"{need}, but {self.base} has changed; put it back as it was")
        return table


def _fingerprint(table: Tensor) -> str:
    return digest(table[::_SAMPLED_ROWS].float().numpy())
