"""What one fold's job is told about the train file, and which pairs it must never train on."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Self

import numpy as np

from gaic_lab.arrays import Ints, Labels, Mask
from gaic_lab.data.folds import assign_folds, group_rows, unordered
from gaic_lab.data.split import Split
from gaic_lab.data.texts import Texts
from gaic_lab.hashing import digest, stream

_FEWEST_LEFT = 0.25
"""The share of a fold's non-matches that must be left to train, for those of its validation clusters to be withheld."""


@dataclass(frozen=True, eq=False)
class FoldRows:
    """The rows that a fold trains on, with their labels, and the rows that it predicts, without theirs."""

    train: Ints
    labels: Labels
    valid: Ints
    held_out: Ints
    """The validation pairs, as `unordered` numbers their sentences' identities. An inner split adds its own."""
    pairs: Ints
    """[rows, 2] the sentence numbers of every row of the train file."""
    identities: Ints
    """See `Texts.identities`."""
    empty: int | None
    _inner: dict[int, list[Self]] = field(default_factory=dict, init=False)

    @cached_property
    def key(self) -> str:
        return digest(self.train, self.labels, self.valid)

    def holds_out(self, pairs: Ints) -> Mask:
        """Which of `pairs` are validation pairs, in either order or another spelling. None may train with a label."""
        return _among(unordered(self.identities[pairs]), self.held_out)

    def validating(self, chosen: Mask, *, between_clusters: bool) -> Self:
        """The fold that validates on the `chosen` ones of this one's training rows. Their copies do not train.

        Where a group was split `between_clusters`, neither do the non-matches of the clusters that validate. A model
        that had met those sentences only in non-matches would score below chance on them.
        """
        valid, sentences = self.train[chosen], self.identities[self.pairs[self.train]]
        held_out = np.concatenate([self.held_out, unordered(sentences[chosen])])
        trains = ~chosen
        trains[trains] = ~_among(unordered(sentences[trains]), held_out)
        if between_clusters:
            matches = self.labels == 1
            theirs = np.setdiff1d(sentences[matches & chosen], sentences[matches & trains])
            apart = trains & ~np.isin(sentences, theirs[theirs != self.empty]).any(axis=1)
            trains = apart if (apart & ~matches).sum() >= _FEWEST_LEFT * (trains & ~matches).sum() else trains
        return replace(self, train=self.train[trains], labels=self.labels[trains], valid=valid, held_out=held_out)

    @property
    def withheld(self) -> int:
        """The number of the train file's rows that neither train nor validate."""
        return len(self.pairs) - len(self.train) - len(self.valid)

    @cached_property
    def is_exposed(self) -> bool:
        """Whether the train file's other rows hold both sentences of a validation pair, which could be derived."""
        trained = np.zeros(len(self.identities), dtype=bool)
        trained[self.identities[np.delete(self.pairs, self.valid, axis=0)]] = True
        return bool(trained[self.identities[self.pairs[self.valid]]].all(axis=1).any())

    def inner_splits(self, count: int) -> list[Self]:
        """The training rows in `count` grouped folds of their own."""
        if count not in self._inner:
            pairs = self.identities[self.pairs[self.train]]
            groups, split_rows = group_rows(pairs, self.labels, len(pairs) // count, self.empty)
            folds = assign_folds(groups, self.labels, [1 / count] * count, stream("inner folds"))
            self._inner[count] = [
                self.validating(folds == fold, between_clusters=split_rows > 0) for fold in range(count)
            ]
        return self._inner[count]


def _among(pairs: Ints, others: Ints) -> Mask:
    """Which of `pairs` are among `others`, both as `unordered` numbers them. Most are ruled out by one sentence."""
    found = np.isin(pairs >> 32, others >> 32, kind="table")
    found[found] = np.isin(pairs[found], others)
    return found


def deal_rows(texts: Texts, split: Split) -> dict[int, FoldRows]:
    """Each fold's rows. This is where labels are dealt out: to each fold, those of its training rows."""
    rows = np.arange(texts.train_rows)
    whole = FoldRows(rows, split.labels, rows[:0], rows[:0], texts.pairs[rows], texts.identities, texts.empty)
    return {fold: whole.validating(split.folds == fold, between_clusters=split.between_clusters) for fold in split.rows}
