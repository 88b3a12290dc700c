"""What a finished job leaves behind, apart from its weights."""

from dataclasses import dataclass, field

import numpy as np

from gaic_lab.arrays import Outputs


@dataclass(frozen=True)
class Result:
    """A job's predictions, its losses and its cost."""

    epochs: Outputs = field(default_factory=lambda: np.empty((1, 0), dtype=np.float32))
    """The validation rows' outputs after each epoch, as [epochs, rows, *task.shape]."""
    test: Outputs = field(default_factory=lambda: np.empty(0, dtype=np.float32))
    """The test rows' outputs."""
    losses: list[float] = field(default_factory=list)
    """Each epoch's mean training loss."""
    report: dict[str, float] = field(default_factory=dict)
    seconds: float = 0.0
    has_test: bool = True
    """False while the test rows are left for later, since the trial may yet be pruned."""

    @property
    def valid(self) -> Outputs:
        """The validation rows' outputs after the last epoch.

        Picking the best epoch would be fitting to the validation labels.
        """
        return self.epochs[-1]
