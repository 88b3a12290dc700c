"""What a contest can score. It imports no numpy, so that a listing starts quickly."""

from typing import NamedTuple


class Metric(NamedTuple):
    name: str
    label: str
    sign: int
    """1 where higher is better, -1 where lower is."""
    hard: bool
    """Whether it scores 0/1 answers, and so needs a threshold."""


AUC = Metric("auc", "AUC", 1, hard=False)
LOG_LOSS = Metric("log_loss", "log loss", -1, hard=False)
ACCURACY = Metric("accuracy", "accuracy", 1, hard=True)
F1 = Metric("f1", "F1", 1, hard=True)
METRICS = {metric.name: metric for metric in (AUC, LOG_LOSS, ACCURACY, F1)}
