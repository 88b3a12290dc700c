"""Giving up on a trial between folds."""

from collections.abc import Sequence

import numpy as np

from gaic_lab.store.tables import Trial
from gaic_lab.tasks.metrics import Metric

_FEWEST_RIVALS = 3


def trails(trial: Trial, rivals: Sequence[Trial], metric: Metric) -> bool:
    """Whether the trial should be pruned.

    That is when, on the folds that it has run, it lies in the rivals' worst quarter after one, or in their worse half
    after more. The metric must need no threshold, which would come from folds that are yet to run.
    """
    count = len(trial.folds)

    def gain(of: Trial) -> float:
        return metric.sign * (of.score(metric, trial.folds) or 0)

    gains = [gain(rival) for rival in rivals if {*trial.folds} <= {*rival.folds}]
    return len(gains) >= _FEWEST_RIVALS and gain(trial) < float(np.quantile(gains, 0.25 if count == 1 else 0.5))
