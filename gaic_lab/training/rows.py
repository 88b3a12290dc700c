"""The rows that a stage trains on."""

from dataclasses import dataclass, fields
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gaic_lab.arrays import Ints


@dataclass(frozen=True)
class Rows:
    """Pairs to train on, each with a target and a weight."""

    pairs: Ints
    """[rows, 2] sentence numbers in the corpus."""
    targets: NDArray[np.float32]
    """The probability of a match."""
    weights: NDArray[np.float32]
    """The weight of each row's loss. It is 0 for a row with no label."""

    @classmethod
    def labelled(cls, pairs: Ints, targets: NDArray[Any], weight: float = 1) -> "Rows":
        return cls(pairs, targets.astype(np.float32), np.full(len(pairs), weight, dtype=np.float32))

    @classmethod
    def unlabelled(cls, pairs: Ints) -> "Rows":
        return cls.labelled(pairs, np.zeros(len(pairs)), weight=0)

    def __len__(self) -> int:
        return len(self.pairs)

    def __getitem__(self, which: slice | NDArray[Any]) -> "Rows":
        return Rows(self.pairs[which], self.targets[which], self.weights[which])

    def __add__(self, other: "Rows") -> "Rows":
        return Rows(*(np.concatenate([getattr(self, f.name), getattr(other, f.name)]) for f in fields(self)))
