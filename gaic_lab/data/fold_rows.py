"""What one fold's job is told about the train file, and which pairs it must never train on."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Self

import numpy as np

from gaic_lab.arrays import Floats, Ints, Labels, Mask
from gaic_lab.data.folds import NEVER_VALIDATED, among, assign_folds, group_rows, unordered
from gaic_lab.data.split import RowDetails, Split
from gaic_lab.data.texts import Texts
from gaic_lab.hashing import digest, some_rows, stream
from gaic_lab.tasks.task import Task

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
    """[rows, 2] the sentence numbers of every labelled row."""
    identities: Ints
    """See `Texts.identities`."""
    empty: int | None
    task: Task
    """The task, as far as the training rows' labels show it."""
    details: RowDetails
    """The weights, groups and sources of every labelled row. It holds no label."""
    _inner: dict[int, list[Self]] = field(default_factory=dict, init=False)

    @cached_property
    def key(self) -> str:
        more = {name: values[self.train] for name, values in self.details.given.items() if name != "own_groups"}
        return digest(self.train, self.labels, self.valid, *self.task.key, *[more] * bool(more))

    @property
    def weights(self) -> Floats | None:
        """The training rows' weights, if they have any, scaled to a mean of 1."""
        weights = self.details.weights
        return None if weights is None else weights[self.train] / weights[self.train].mean()

    @property
    def sources(self) -> Ints:
        """The training rows' numbers in their files."""
        return self.train if self.details.sources is None else self.details.sources[self.train]

    def holds_out(self, pairs: Ints) -> Mask:
        """Which of `pairs` are validation pairs, in either order or another spelling. None may train with a label."""
        return among(unordered(self.identities[pairs]), self.held_out)

    def validating(self, chosen: Mask, *, between_clusters: bool) -> Self:
        """The fold that validates on the `chosen` ones of the training rows. Their copies and groups do not train.

        Where a group was split `between_clusters`, neither do the non-matches of the clusters that validate. A model
        that had met those sentences only in non-matches would score below chance on them.
        """
        valid, sentences = self.train[chosen], self.identities[self.pairs[self.train]]
        held_out = np.concatenate([self.held_out, unordered(sentences[chosen])])
        trains = ~chosen
        trains[trains] = ~among(unordered(sentences[trains]), held_out)
        if (groups := self.details.own_groups) is not None:
            trains &= ~np.isin(groups[self.train], groups[valid])
        if self.details.weights is not None:
            trains &= self.details.weights[self.train] > 0
        if between_clusters:
            matches = self.task.matches(self.labels)
            theirs = np.setdiff1d(sentences[matches & chosen], sentences[matches & trains])
            apart = trains & ~np.isin(sentences, theirs[theirs != self.empty]).any(axis=1)
            trains = apart if (apart & ~matches).sum() >= _FEWEST_LEFT * (trains & ~matches).sum() else trains
        labels = self.labels[trains]
        task = self.task.for_training(labels) if len(labels) else self.task
        return replace(self, train=self.train[trains], labels=labels, valid=valid, held_out=held_out, task=task)

    def sample(self, most: int, rng: np.random.Generator) -> Self:
        """The same fold, with no more than so many training rows."""
        if len(self.train) <= most:
            return self
        kept = some_rows(np.arange(len(self.train)), most, rng)
        return replace(self, train=self.train[kept], labels=self.labels[kept])

    @cached_property
    def withheld(self) -> Ints:
        """The labelled rows that neither validate nor, though they have a weight, train."""
        idle = np.ones(len(self.pairs), dtype=bool) if self.details.weights is None else self.details.weights > 0
        idle[self.train] = idle[self.valid] = False
        return np.flatnonzero(idle)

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
            own = None if self.details.own_groups is None else self.details.own_groups[self.train]
            groups, split_rows = group_rows(pairs, self.task.matches(self.labels), len(pairs) // count, self.empty, own)
            folds = assign_folds(groups, self.task.strata(self.labels), [1 / count] * count, stream("inner folds"))
            self._inner[count] = [
                self.validating(folds == fold, between_clusters=split_rows > 0) for fold in range(count)
            ]
        return self._inner[count]


def _labelled_rows(texts: Texts, split: Split) -> FoldRows:
    rows, extra = np.arange(texts.train_rows), split.details.extra_labels
    labels = split.labels if extra is None else np.concatenate([split.labels, extra])
    details = split.details._replace(extra_labels=None, has_label=None)
    known = texts.pairs[rows], texts.identities, texts.empty, split.task, details
    return FoldRows(rows, labels, rows[:0], rows[:0], *known)


def deal_rows(texts: Texts, split: Split) -> dict[int, FoldRows]:
    """Each fold's rows. This is where labels are dealt out: to each fold, those of its training rows."""
    whole = _labelled_rows(texts, split)
    folds = np.pad(split.folds, (0, texts.train_rows - len(split.folds)), constant_values=NEVER_VALIDATED)
    return {fold: whole.validating(folds == fold, between_clusters=split.between_clusters) for fold in split.rows}


def refit_rows(texts: Texts, split: Split) -> FoldRows:
    """The rows of a refit: every labelled row trains, and none validates."""
    return _labelled_rows(texts, split).validating(np.zeros(texts.train_rows, dtype=bool), between_clusters=False)
