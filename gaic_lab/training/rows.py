"""The rows that a stage trains on."""

from dataclasses import dataclass, field, fields, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gaic_lab.arrays import Floats, Ints


@dataclass(frozen=True)
class Rows:
    """Pairs to train on, each with a target and a weight."""

    pairs: Ints
    """[rows, 2] sentence numbers in the corpus."""
    targets: NDArray[np.float32]
    """[rows, *task.shape] the probability of a match, each class's probability, or the grade."""
    weights: NDArray[np.float32]
    """The weight of each row's loss. It is 0 for a row with no label."""
    sources: Ints = field(default_factory=lambda: np.empty(0, dtype=np.int64))
    """Each row's number in the train file, from 0, or -1 for a row that a trick has added.

    The count runs on through further train files, the dev file and the extra files.
    """

    def __post_init__(self) -> None:
        if len(self.sources) != len(self.pairs):
            object.__setattr__(self, "sources", np.full(len(self.pairs), -1))

    @classmethod
    def labelled(cls, pairs: Ints, targets: NDArray[Any], weight: float | Floats = 1) -> "Rows":
        return cls(pairs, targets.astype(np.float32), np.full(len(pairs), weight, dtype=np.float32))

    @classmethod
    def unlabelled(cls, pairs: Ints) -> "Rows":
        return cls.labelled(pairs, np.zeros(len(pairs)), weight=0)

    def __len__(self) -> int:
        return len(self.pairs)

    def __getitem__(self, which: slice | NDArray[Any]) -> "Rows":
        return Rows(self.pairs[which], self.targets[which], self.weights[which], self.sources[which])

    def __add__(self, other: "Rows") -> "Rows":
        if not other.weights.any():  # Rows without labels need not know the task.
            other = replace(other, targets=np.zeros((len(other), *self.targets.shape[1:]), dtype=np.float32))
        return Rows(*(np.concatenate([getattr(self, f.name), getattr(other, f.name)]) for f in fields(self)))
