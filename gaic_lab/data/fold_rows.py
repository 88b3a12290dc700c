"""What one fold's job is told about the train file."""

from dataclasses import dataclass
from functools import cached_property

from gaic_lab.arrays import Ints, Labels
from gaic_lab.hashing import digest


@dataclass(frozen=True, eq=False)
class FoldRows:
    """The rows that a fold trains on, with their labels, and the rows that it predicts, without theirs."""

    train: Ints
    labels: Labels
    valid: Ints

    @cached_property
    def key(self) -> str:
        return digest(self.train, self.labels, self.valid)
