"""Looking at single train rows: out-of-fold predictions, the worst of them, and probably wrong labels."""

from typing import Any

import numpy as np

from gaic_lab.analysis.blend import TOP
from gaic_lab.analysis.predictions import OutOfFold
from gaic_lab.arrays import Floats, Ints
from gaic_lab.data.label_issues import label_issues
from gaic_lab.data.split import Split
from gaic_lab.errors import InputError
from gaic_lab.store.queries import Leaderboard, in_detail
from gaic_lab.store.tables import Trial
from gaic_lab.store.workspace import Workspace


def out_of_fold_columns(workspace: Workspace, trial: Trial) -> dict[str, list[Any]]:
    """Every train row in the file's order, counted from 0. A row that no fold predicted has None."""
    predictions = OutOfFold.load(workspace.artifacts, trial)
    split, mean = predictions.split, predictions.mean
    return {
        "row": list(range(len(mean))),
        "fold": split.folds.tolist(),
        "label": split.labels.tolist(),
        "prediction": np.where(np.isnan(mean), np.array(None), mean).tolist(),
    }


def _records(workspace: Workspace, data: str, split: Split, predictions: Floats, rows: Ints) -> list[dict[str, Any]]:
    texts = workspace.artifacts.texts(data)
    return [
        {"row": row, "label": int(split.labels[row]), "prediction": float(predictions[row])}
        | dict(zip("ab", texts.pair(row), strict=True))
        for row in rows.tolist()
    ]


def worst_pairs(workspace: Workspace, trial: Trial, count: int = 50) -> list[dict[str, Any]]:
    """The rows furthest from their labels, the worst first, each as `{row, label, prediction, a, b}`."""
    predictions = OutOfFold.load(workspace.artifacts, trial)
    errors = np.abs(predictions.mean - predictions.split.labels)
    rows = np.argsort(-errors, kind="stable")[: min(count, int(np.isfinite(errors).sum()))]
    return _records(workspace, trial.data_key, predictions.split, predictions.mean, rows)


def suspect_labels(workspace: Workspace, board: Leaderboard) -> list[dict[str, Any]]:
    """The rows that cleanlab flags, given the best few trials' mean prediction, in the form of `worst_pairs`."""
    # An import that has seen its labels would vouch for all of them, so trials that ran here are preferred.
    trials = in_detail(workspace, ([one for one in board.complete if one.has_recipe] or board.complete)[:TOP])
    if not trials:
        raise InputError(f"the study {board.study.name!r} has no complete trial yet")
    split = workspace.artifacts.split(trials[0].data_key)
    mean = np.mean([OutOfFold.load(workspace.artifacts, trial, split).mean for trial in trials], axis=0)
    known = np.flatnonzero(np.isfinite(mean))
    return _records(workspace, trials[0].data_key, split, mean, known[label_issues(split.labels[known], mean[known])])


def roc_curve(workspace: Workspace, trial: Trial, points: int = 200) -> tuple[list[float], list[float]]:
    """False and true positive rates, over all the out-of-fold predictions."""
    predictions = OutOfFold.load(workspace.artifacts, trial)
    known = np.isfinite(predictions.mean)
    values, labels = predictions.mean[known], predictions.split.labels[known]
    cuts = np.concatenate([np.quantile(values, np.linspace(1, 0, points)), [-1]])
    classes = (np.sort(values[labels == label]) for label in (0, 1))
    false, true = ((1 - np.searchsorted(members, cuts, "right") / len(members)).tolist() for members in classes)
    return false, true
