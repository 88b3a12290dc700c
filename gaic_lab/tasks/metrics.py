"""What a contest can score. It imports no numpy, so that a listing starts quickly."""

from typing import NamedTuple


class Metric(NamedTuple):
    """A way in which a contest scores submissions."""

    name: str
    label: str
    sign: int
    """The direction: 1 where higher is better, -1 where lower is."""
    hard: bool
    """Whether it scores 0/1 answers, and so needs a threshold."""
    highest: float = 1.0
    """The largest score that is possible. The smallest is 0."""

    def clip_difference(self, low: float, high: float) -> tuple[float, float]:
        """The part of an interval in which a difference of two scores can lie."""
        return max(low, -self.highest), min(high, self.highest)


AUC = Metric("auc", "AUC", 1, hard=False)
LOG_LOSS = Metric("log_loss", "log loss", -1, hard=False, highest=float("inf"))
ACCURACY = Metric("accuracy", "accuracy", 1, hard=True)
F1 = Metric("f1", "F1", 1, hard=True)
METRICS = {metric.name: metric for metric in (AUC, LOG_LOSS, ACCURACY, F1)}
