"""Checking predictions for sense, without the test labels."""

import numpy as np

from gaic_lab.analysis.blend import ranks
from gaic_lab.analysis.predictions import OutOfFold, test_probabilities
from gaic_lab.arrays import Floats
from gaic_lab.store.queries import Leaderboard, in_detail
from gaic_lab.store.tables import Trial
from gaic_lab.store.workspace import Workspace
from gaic_lab.tasks.metrics import AUC

_FEWEST_ROWS = 5
_FAR = 0.4
"""The distance between two distributions, or the fall in a correlation, that is not a contest's usual drift."""
_NEAR = 0.05
"""The distance within which two probabilities are as good as equal."""
_TOO_GOOD = 0.1
"""An import is doubted if its error is below this share of the study's own best trial's."""


def are_constant(predictions: Floats) -> bool:
    return len(predictions) >= _FEWEST_ROWS and float(np.ptp(predictions)) < 1e-9


def shift(out_of_fold: Floats, test: Floats) -> str | None:
    """Words for how the test predictions differ from the out-of-fold ones, if they are far apart."""
    known, test = np.sort(out_of_fold[~np.isnan(out_of_fold)]), np.sort(test)
    # Kolmogorov and Smirnov's distance, beyond what the smaller sample's size explains.
    grid = np.concatenate([np.quantile(values, np.linspace(0, 1, 101)) for values in (known, test)])
    below = [np.searchsorted(values, grid, "right") / len(values) for values in (known, test)]
    if np.abs(below[0] - below[1]).max() <= _FAR + 1 / np.sqrt(min(len(known), len(test))):
        return None
    ends = np.array([np.quantile(values, [0.1, 0.9]) for values in (test, known)])
    if np.abs(ends[0] - ends[1]).max() < _NEAR:  # Averaging the folds narrows a weak model's few distinct answers.
        return None
    spans = [f"{low:.3f} to {high:.3f}" for low, high in ends]
    return f"the test predictions are far from the out-of-fold ones: most lie from {spans[0]}, against {spans[1]}"


def doubt_about_import(workspace: Workspace, board: Leaderboard, trial: Trial) -> str | None:
    """Why an imported trial's score may not hold for its test predictions, or None. `trial` is loaded in detail.

    gaic-lab did not see it trained, so it is set beside the best trial that gaic-lab did see.
    """
    artifacts, theirs = workspace.artifacts, OutOfFold.load(workspace.artifacts, trial)
    test = test_probabilities(artifacts, trial)
    if are_constant(test):
        return "its test predictions are constant"
    own = [one for one in board.trials if one.is_whole and one.origin != "import" and one.data_key == trial.data_key]
    best = max(own, key=lambda one: one.score(AUC) or 0, default=None)
    score, usual = trial.score(AUC) or 0, (best and best.score(AUC)) or 0.5
    if 1 - score < _TOO_GOOD * (1 - usual):
        return f"its AUC of {score:.5f}, beside {usual:.5f}, suggests that it predicted the rows that it trained on"
    if not len(test):
        return None
    if best:
        (best,) = in_detail(workspace, [best])
        validated = ~np.isnan(theirs.mean)
        before = _agreement(theirs.mean[validated], OutOfFold.load(artifacts, best, theirs.split).mean[validated])
        after = _agreement(test, test_probabilities(artifacts, best))
        if before - after > _FAR + 1 / np.sqrt(len(test)):
            return (
                f"it correlates with trial {board.name_of(best)} at {before:.2f} out of fold but at {after:.2f} on "
                "the test, so its test rows may be in another order"
            )
    return shift(theirs.mean, test)


def _agreement(a: Floats, b: Floats) -> float:
    """The rank correlation, or 0 where either is constant."""
    return float(np.corrcoef(ranks(a), ranks(b))[0, 1]) if np.ptp(a) and np.ptp(b) else 0.0
