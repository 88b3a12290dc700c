"""What a contest can score. It imports no numpy, so that a listing starts quickly."""

from typing import NamedTuple


class Metric(NamedTuple):
    """A way in which a contest scores submissions."""

    name: str
    label: str
    sign: int
    """The direction: 1 where higher is better, -1 where lower is."""
    hard: bool = False
    """Whether it scores labels, and not probabilities or numbers."""
    lowest: float = 0.0
    highest: float = 1.0
    """The range of the scores that are possible."""
    is_relative: bool = False
    """Whether it only sets answers against each other, so that one answer for every row is no rival."""

    def clip_difference(self, low: float, high: float) -> tuple[float, float]:
        """The part of an interval in which a difference of two scores can lie."""
        return max(low, self.lowest - self.highest), min(high, self.highest - self.lowest)


AUC = Metric("auc", "AUC", 1, is_relative=True)
LOG_LOSS = Metric("log_loss", "log loss", -1, highest=float("inf"))
ACCURACY = Metric("accuracy", "accuracy", 1, hard=True)
F1 = Metric("f1", "F1", 1, hard=True)
MACRO_F1 = Metric("macro_f1", "macro F1", 1, hard=True)
PEARSON = Metric("pearson", "Pearson", 1, lowest=-1.0, is_relative=True)
SPEARMAN = Metric("spearman", "Spearman", 1, lowest=-1.0, is_relative=True)
RMSE = Metric("rmse", "RMSE", -1, highest=float("inf"))
METRICS = {metric.name: metric for metric in (AUC, LOG_LOSS, ACCURACY, F1, MACRO_F1, PEARSON, SPEARMAN, RMSE)}
