"""The labelled rows' labels and folds."""

from collections.abc import Collection
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from gaic_lab.arrays import Floats, Ints, Labels, Mask
from gaic_lab.data.folds import NEVER_VALIDATED
from gaic_lab.tasks.binary import BINARY
from gaic_lab.tasks.task import Task


class RowDetails(NamedTuple):
    """What can change training but not validation, so that trials which differ in it are still ranked together.

    Each is None where the study has no such thing. Labelled rows are those of the split, then the extra ones.
    """

    extra_labels: Labels | None = None
    """The labels of the rows of `data.extra`."""
    weights: Floats | None = None
    own_groups: Ints | None = None
    """Each labelled row's value in the group column, as a number."""
    has_label: Mask | None = None
    """Which rows of the train and dev files have a label."""
    sources: Ints | None = None
    """Each labelled row's number among all the rows of the labelled files."""

    @property
    def given(self) -> dict[str, np.ndarray]:
        return {name: values for name, values in self._asdict().items() if values is not None}


@dataclass(frozen=True)
class Split:
    """The labels and folds of the train and dev files. Only the coordinator and the analysis ever hold all of it."""

    labels: Labels
    folds: Ints
    groups: Ints
    """A number that is equal for rows that share sentences, and whose errors are therefore not independent."""
    between_clusters: bool = False
    """Whether grouped folds had to split a group between its clusters of matching sentences."""
    task: Task = BINARY
    details: RowDetails = RowDetails()  # noqa: RUF009

    @cached_property
    def rows(self) -> dict[int, Ints]:
        """The validation rows of each fold."""
        return {int(k): np.flatnonzero(self.folds == k) for k in np.unique(self.folds) if k != NEVER_VALIDATED}

    @property
    def validates(self) -> Mask:
        return self.folds != NEVER_VALIDATED

    @property
    def has_label(self) -> Mask:
        """Which rows of the train and dev files are this split's."""
        return np.ones(len(self.labels), dtype=bool) if self.details.has_label is None else self.details.has_label

    def only(self, folds: Collection[int]) -> Self:
        """The split in which just these folds validate."""
        if set(self.rows) <= set(folds):
            return self
        return replace(self, folds=np.where(np.isin(self.folds, list(folds)), self.folds, NEVER_VALIDATED))
