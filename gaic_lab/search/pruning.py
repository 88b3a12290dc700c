"""Giving up on a trial between folds."""

from collections.abc import Sequence

import numpy as np

from gaic_lab.store.tables import Trial
from gaic_lab.tasks.metrics import AUC, Metric

_FEWEST_RIVALS = 3


def trails(trial: Trial, rivals: Sequence[Trial], metric: Metric) -> bool:
    """Whether the trial should be pruned.

    That is when, on the folds that it has run, it lies in the rivals' worst quarter after one, or in their worse half
    after more.
    """
    metric = AUC if metric.hard else metric  # A fold's threshold comes from the other folds, which are yet to run.
    count = len(trial.fold_scores(metric))

    def gain(of: Trial) -> float:
        return metric.sign * sum(of.fold_scores(metric)[:count])

    gains = [gain(rival) for rival in rivals if len(rival.fold_scores(metric)) >= count]
    return len(gains) >= _FEWEST_RIVALS and gain(trial) < float(np.quantile(gains, 0.25 if count == 1 else 0.5))
