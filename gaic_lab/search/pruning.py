"""Giving up on a trial between folds."""

from collections.abc import Sequence

import numpy as np

from gaic_lab.store.tables import Trial
from gaic_lab.tasks.metrics import Metric

_FEWEST_RIVALS = 3


def trails(trial: Trial, rivals: Sequence[Trial], metric: Metric, *, screening: bool = False) -> bool:
    """Whether the trial should be pruned.

    That is when, on the folds that it has run, it lies in the rivals' worst quarter after one, or in their worse half
    after more. Under `screening` it must be in their best quarter after one, however few they are, and then stay out
    of their worst. The metric must need no threshold, which would come from folds that are yet to run.
    """

    def gain(of: Trial) -> float:
        return metric.sign * (of.score(metric, trial.folds) or 0)

    gains = [gain(rival) for rival in rivals if {*trial.folds} <= {*rival.folds}]
    first, later, fewest = (0.75, 0.25, 1) if screening else (0.25, 0.5, _FEWEST_RIVALS)
    return len(gains) >= fewest and gain(trial) < float(np.quantile(gains, later if trial.folds[1:] else first))
