"""Tokenised pairs, with no labels, and their assembly into model input."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from .vocabulary import Vocabulary

if TYPE_CHECKING:
    from gaic_lab.arrays import Ints, Mask


def spans(lengths: Ints) -> tuple[Ints, Ints, Ints]:
    """The start of each of some runs that lie end to end, and each element's run and position in it."""
    starts = np.cumsum(lengths) - lengths
    owner = np.repeat(np.arange(len(lengths)), lengths)
    return starts, owner, np.arange(len(owner)) - starts[owner]


@dataclass(frozen=True)
class Sequences:
    """Pairs as `[CLS] a [SEP] b [SEP]`, end to end with no padding. All but `lengths` have an element a token."""

    lengths: Ints
    tokens: Ints
    pair: Ints
    position: Ints
    side: Ints
    ordinary: Mask
    """Whether each token is one of the text, and not a special or a masked one."""

    def shared(self) -> Ints:
        """Each token's shared mark.

        It is 0 for a token that is not on the pair's other side, 1 for one that is, and 2 if a bigram around it is too.
        """

        def on_both_sides(at: Ints, what: Ints) -> Mask:
            kinds, kind = np.unique(what * len(self.lengths) + self.pair[at], return_inverse=True)
            seen = np.zeros((2, len(kinds)), dtype=bool)
            seen[self.side[at], kind] = True
            return seen[1 - self.side[at], kind]

        marks = np.zeros(len(self.tokens), dtype=np.int64)
        at = np.flatnonzero(self.ordinary)
        marks[at] = on_both_sides(at, self.tokens[at])
        at = np.flatnonzero(marks[:-1] & marks[1:])
        at = at[on_both_sides(at, self.tokens[at] * (self.tokens.max() + 1) + self.tokens[at + 1])]
        marks[at] = marks[at + 1] = 2
        return marks

    def inputs(self, vocabulary: Vocabulary) -> dict[str, Any]:
        """What a model is told about each token. `unshared` is 1 for one of the text that the other side lacks."""
        marks = self.shared()
        return {
            "tokens": vocabulary.rows(self.tokens),
            "sides": self.side * vocabulary.has_sides,
            "marks": marks,
            "unshared": (self.ordinary & (marks == 0)).astype(np.float32),
        }


@dataclass(frozen=True)
class Corpus:
    """A study's pairs as token numbers, with no labels."""

    vocabulary: Vocabulary
    tokens: Ints
    lengths: Ints
    """The length of each sentence in `tokens`."""
    pairs: Ints
    """[rows, 2] sentence numbers: train rows, then test rows, then unlabelled ones."""
    train_rows: int
    test_rows: int
    max_length: int

    @cached_property
    def starts(self) -> Ints:
        return np.cumsum(self.lengths) - self.lengths

    @property
    def test(self) -> Ints:
        return self.pairs[self.train_rows : self.train_rows + self.test_rows]

    def sentence(self, number: int) -> Ints:
        return self.tokens[self.starts[number] : self.starts[number] + self.lengths[number]]

    def alone(self, sentences: Ints) -> Sequences:
        """Assemble single sentences, as `[CLS] a [SEP]`."""
        lengths = np.minimum(self.lengths[sentences] + 2, self.max_length)
        starts, owner, position = spans(lengths)
        ordinary = (position > 0) & (position < lengths[owner] - 1)
        tokens = np.full(len(owner), self.vocabulary.sep)
        tokens[starts] = self.vocabulary.cls
        tokens[ordinary] = self.tokens[(self.starts[sentences[owner]] + position - 1)[ordinary]]
        return Sequences(lengths, tokens, owner, position, np.zeros_like(owner), ordinary)

    def pair_lengths(self, pairs: Ints) -> Ints:
        return np.minimum(self.lengths[pairs].sum(axis=1) + 2 + self.vocabulary.middle_seps, self.max_length)

    def tokens_cut(self, pairs: Ints) -> Ints:
        """The number of tokens that each pair loses to `max_length`."""
        return np.maximum(self.lengths[pairs].sum(axis=1) + 2 + self.vocabulary.middle_seps - self.max_length, 0)

    def join(self, pairs: Ints) -> Sequences:
        """Assemble pairs, cutting the longer side first where one is over `max_length`."""
        vocabulary = self.vocabulary
        lengths = self.pair_lengths(pairs)
        room = lengths - 2 - vocabulary.middle_seps
        a, b = self.lengths[pairs].T
        most: Ints = np.maximum(room - b, (room + 1) // 2)
        a = np.minimum(a, most)

        starts, pair, position = spans(lengths)
        b_starts = (a + 1 + vocabulary.middle_seps)[pair]
        side = (position >= b_starts).astype(np.int64)
        within = np.where(side, position - b_starts, position - 1)
        ordinary = (within >= 0) & (within < np.stack([a, room - a])[side, pair])
        tokens = np.full(len(pair), vocabulary.sep)
        tokens[starts] = vocabulary.cls
        tokens[ordinary] = self.tokens[(self.starts[pairs[pair, side]] + within)[ordinary]]
        return Sequences(lengths, tokens, pair, position, side, ordinary)
