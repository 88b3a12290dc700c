"""A study's pairs as text, with each distinct sentence held once."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import chain, count

import numpy as np

from gaic_lab.arrays import Ints
from gaic_lab.data.pairs import Pairs, are_ids, are_numbers
from gaic_lab.hashing import digest
from gaic_lab.runtime.vocabulary import split_tokens

_IGNORED = re.compile("[\u0300-\u036f\u00ad\u200b-\u200f\u2060\ufeff]")
"""Accents and invisible characters, which some tokenizers drop."""


@dataclass(frozen=True)
class Texts:
    """Every pair of a study, with no labels: the labelled rows, then test rows, then unlabelled ones."""

    sentences: list[str]
    pairs: Ints
    """[rows, 2] each pair's two numbers in `sentences`."""
    train_rows: int
    test_rows: int

    @classmethod
    def gather(cls, train: Sequence[Pairs], test: Pairs | None, unlabelled: Sequence[Pairs] = ()) -> "Texts":
        files = [*train, *([test] if test else []), *unlabelled]
        sentences, numbers = intern(chain.from_iterable(pair for f in files for pair in zip(f.a, f.b, strict=True)))
        return cls(sentences, numbers.reshape(-1, 2), sum(map(len, train)), len(test or ()))

    @cached_property
    def key(self) -> str:
        return digest(self.sentences, self.pairs, self.train_rows, self.test_rows)

    @cached_property
    def are_ids(self) -> bool:
        return are_ids(self.sentences)

    @cached_property
    def are_numbers(self) -> bool:
        return self.are_ids and are_numbers(self.sentences)

    @cached_property
    def have_capitals(self) -> bool:
        return any(sentence != sentence.lower() for sentence in self.sentences)

    @cached_property
    def identities(self) -> Ints:
        """A number for each sentence, which is equal where a model may read the same tokens."""
        plain = self.sentences
        if not self.are_ids:
            plain = [
                text if text.isascii() else _IGNORED.sub("", unicodedata.normalize("NFKD", text)) for text in plain
            ]
        return intern(" ".join(split_tokens(text, self.are_ids)) for text in plain)[1]

    @cached_property
    def empty(self) -> int | None:
        """The identity of the empty sentence, if there is one."""
        return int(self.identities[self.sentences.index("")]) if "" in self.sentences else None

    @property
    def test(self) -> Ints:
        return self.pairs[self.train_rows : self.train_rows + self.test_rows]

    def with_test(self, late: "Texts") -> "Texts":
        """The same pairs, with those of `late` as the test rows. The former test rows become unlabelled ones."""
        sentences, numbers = intern([*self.sentences, *late.sentences])
        labelled, others = np.split(numbers[self.pairs], [self.train_rows])
        test = numbers[late.pairs + len(self.sentences)]
        if np.array_equal(test, others[: self.test_rows]):
            return self
        return Texts(sentences, np.concatenate([labelled, test, others]), self.train_rows, len(test))

    def first(self, rows: int) -> "Texts":
        """Just the first few labelled rows."""
        return Texts(self.sentences, self.pairs[:rows], rows, 0)

    def train_sample(self, most: int = 2000) -> "Texts":
        """Evenly spaced train rows, as the test rows of texts of their own."""
        pairs = self.pairs[: self.train_rows : self.train_rows // most + 1]
        used, numbers = np.unique(pairs, return_inverse=True)
        return Texts([self.sentences[n] for n in used], numbers.reshape(-1, 2), 0, len(pairs))

    def sides(self, rows: slice | Ints) -> tuple[list[str], list[str]]:
        """The first texts and the second texts of some rows."""
        a, b = ([self.sentences[n] for n in side] for side in self.pairs[rows].T.tolist())
        return a, b


def intern[T](words: Iterable[T]) -> tuple[list[T], Ints]:
    """The distinct words in order of first appearance, and each word's number among them."""
    numbers: dict[T, int] = defaultdict(count().__next__)
    numbered = np.fromiter(map(numbers.__getitem__, words), dtype=np.int64)
    return list(numbers), numbered
