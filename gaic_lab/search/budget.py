"""A run's time."""

import math
import time
from dataclasses import dataclass

_GRACE, _MOST_GRACE_SECONDS = 0.08, 300.0
"""The share of the time by which a run may overstay, so as not to end without a model."""
_RESERVE, _MOST_RESERVE_SECONDS = 0.04, 6.0
"""The share of the time that is kept for stopping the workers and showing the leaderboard."""


@dataclass
class Budget:
    """The time that a run has, from when it `began` to when its submission is written."""

    began: float = 0.0
    seconds: float = math.inf
    submitting: float = 0.0
    """The seconds that writing a submission has last taken."""

    @property
    def used(self) -> float:
        """The share of the time that has passed."""
        return min((time.monotonic() - self.began) / self.seconds, 1)

    def left(self, *, grace: bool = False) -> float:
        """The seconds that are left for training."""
        leaving = min(_RESERVE * self.seconds, _MOST_RESERVE_SECONDS)
        overstay = min(_GRACE * self.seconds, _MOST_GRACE_SECONDS) if grace else 0
        return self.began + self.seconds + overstay - self.submitting - leaving - time.monotonic()
