"""What a finished job leaves behind, apart from its weights."""

from dataclasses import dataclass, field

import numpy as np

from gaic_lab.arrays import LogOdds


@dataclass(frozen=True)
class Result:
    epochs: LogOdds = field(default_factory=lambda: np.empty((1, 0), dtype=np.float32))
    """[epochs, validation rows] log-odds after each epoch."""
    test: LogOdds = field(default_factory=lambda: np.empty(0, dtype=np.float32))
    """[test rows] log-odds."""
    losses: list[float] = field(default_factory=list)
    """Each epoch's mean training loss."""
    report: dict[str, float] = field(default_factory=dict)
    seconds: float = 0.0

    @property
    def valid(self) -> LogOdds:
        """Always the last epoch's: picking the best one would be fitting to the validation labels."""
        return self.epochs[-1]
