"""Checking predictions for sense, without the test labels."""

from statistics import fmean

import numpy as np

from gaic_lab.analysis.predictions import OutOfFold, given_predictions, test_predictions
from gaic_lab.arrays import Floats
from gaic_lab.store.queries import Leaderboard, in_detail
from gaic_lab.store.tables import Trial
from gaic_lab.store.workspace import Workspace
from gaic_lab.tasks.measures import spearman
from gaic_lab.tasks.task import Task

_FEWEST_ROWS = 5
_FAR = 0.4
"""The distance between two distributions, or the fall in a correlation, that is not a contest's usual drift."""
_NEAR = 0.05
"""The distance within which two predictions are as good as equal, as a share of their range."""
_TOO_GOOD = 0.1
"""An import is doubted if its error is below this share of the study's own best trial's."""


def are_constant(predictions: Floats) -> bool:
    return len(predictions) >= _FEWEST_ROWS and float(np.ptp(predictions, axis=0).max()) < 1e-9


def shift(task: Task, out_of_fold: Floats, test: Floats) -> str | None:
    """Words for how the test predictions differ from the out-of-fold ones, if they are far apart in some output."""
    for known, own in zip(*(np.sort(values.reshape(len(values), -1).T) for values in (out_of_fold, test)), strict=True):
        # Kolmogorov and Smirnov's distance, beyond what the smaller sample's size explains.
        grid = np.concatenate([np.quantile(values, np.linspace(0, 1, 101)) for values in (known, own)])
        below = [np.searchsorted(values, grid, "right") / len(values) for values in (known, own)]
        is_far = np.abs(below[0] - below[1]).max() > _FAR + 1 / np.sqrt(min(len(known), len(own)))
        # Averaging the folds narrows a weak model's few distinct answers.
        ends = np.array([np.quantile(values, [0.1, 0.9]) for values in (own, known)])
        if is_far and np.abs(ends[0] - ends[1]).max() >= _NEAR * (task.high - task.low):
            ours, theirs = (f"{low:.3f} to {high:.3f}" for low, high in ends)
            return f"the test predictions are far from the out-of-fold ones: most lie from {ours}, against {theirs}"
    return None


def doubt_about_import(workspace: Workspace, board: Leaderboard, trial: Trial) -> str | None:
    """Why an external trial's score may not hold for its test predictions, or None. `trial` is loaded in detail.

    gaic-lab did not see it trained, so it is set beside the best trial that gaic-lab did see.
    """
    artifacts, theirs = workspace.artifacts, OutOfFold.load(workspace.artifacts, trial)
    task, metric = theirs.split.task, theirs.split.task.metrics[0]
    given = given_predictions(artifacts, task, trial, trial.data.test_key)
    test = np.empty(0) if given is None else given
    if are_constant(test):
        return "its test predictions are constant"
    own = [one for one in board.trials if one.is_whole and not one.is_external and one.data_key == trial.data_key]
    best = max(own, key=lambda one: one.score(metric) or 0, default=None)
    score, usual = trial.score(metric) or 0, (best and best.score(metric)) or 0.5
    if 1 - score < _TOO_GOOD * (1 - usual):
        scores = f"its {metric.label} of {score:.5f}, beside {usual:.5f},"
        return f"{scores} suggests that it predicted the rows that it trained on"
    if not len(test):
        return None
    if best:
        (best,) = in_detail(workspace, [best])
        ours = OutOfFold.load(artifacts, best, theirs.split)
        both = np.intersect1d(theirs.known, ours.known)
        before = _agreement(theirs.mean[both], ours.mean[both])
        after = _agreement(test, test_predictions(artifacts, task, best))
        if before - after > _FAR + 1 / np.sqrt(len(test)):
            return (
                f"it correlates with trial {board.name_of(best)} at {before:.2f} out of fold but at {after:.2f} on "
                "the test, so its test rows may be in another order"
            )
    return shift(task, theirs.mean[theirs.known], test)


def _agreement(a: Floats, b: Floats) -> float:
    """The rank correlation, as a mean over the outputs."""
    return (
        fmean(spearman(x, y)[0] for x, y in zip(np.atleast_2d(a.T), np.atleast_2d(b.T), strict=True)) if len(a) else 0
    )
