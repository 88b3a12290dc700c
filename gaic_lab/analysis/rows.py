"""Looking at single train rows: out-of-fold predictions, the worst of them, and probably wrong labels."""

from typing import Any

import numpy as np

from gaic_lab.analysis.blend import TOP
from gaic_lab.analysis.predictions import OutOfFold
from gaic_lab.arrays import Floats, Ints
from gaic_lab.data.folds import NEVER_VALIDATED
from gaic_lab.data.split import Split
from gaic_lab.errors import InputError
from gaic_lab.store.queries import Leaderboard, common_folds, in_detail
from gaic_lab.store.tables import Trial
from gaic_lab.store.workspace import Workspace
from gaic_lab.tasks.pictures import Picture


def out_of_fold_columns(predictions: OutOfFold) -> dict[str, list[Any]]:
    """Every row of the train and dev files in order, counted from 0. What a row lacks is None."""
    split, known = predictions.split, predictions.known
    labelled = np.flatnonzero(split.has_label)

    def spread(values: list[Any], rows: Ints, absent: int | None = None) -> list[Any]:
        column = np.full(len(split.has_label), absent, dtype=object)
        column[rows] = np.array(values, dtype=object)
        return column.tolist()

    predicted = split.task.show_predictions(predictions.mean[known])
    return {
        "row": list(range(len(split.has_label))),
        "fold": spread(split.folds.tolist(), labelled, NEVER_VALIDATED),
        "label": spread(split.task.show(split.labels), labelled),
        **{name: spread(values, labelled[known]) for name, values in predicted.items()},
    }


def _records(workspace: Workspace, data: str, split: Split, predictions: Floats, rows: Ints) -> list[dict[str, Any]]:
    a, b = workspace.artifacts.texts(data).sides(rows)
    columns = {"row": np.flatnonzero(split.has_label)[rows].tolist(), "label": split.task.show(split.labels[rows])}
    columns |= split.task.show_predictions(predictions[rows]) | {"a": a, "b": b}
    return [dict(zip(columns, values, strict=True)) for values in zip(*columns.values(), strict=True)]


def worst_pairs(workspace: Workspace, trial: Trial, count: int = 50) -> list[dict[str, Any]]:
    """The rows furthest from their labels, the worst first, each as `{row, label, prediction, a, b}`."""
    predictions = OutOfFold.load(workspace.artifacts, trial)
    split, mean, known = predictions.split, predictions.mean, predictions.known
    worst = np.argsort(-split.task.errors(split.labels[known], mean[known]), kind="stable")[:count]
    return _records(workspace, trial.data_key, split, mean, known[worst])


def suspect_labels(workspace: Workspace, board: Leaderboard) -> list[dict[str, Any]]:
    """The rows whose labels look wrong beside the best few trials' mean prediction, in the form of `worst_pairs`."""
    # An import that has seen its labels would vouch for all of them, so trials that ran here are preferred.
    trials = in_detail(workspace, ([one for one in board.complete if one.has_recipe] or board.complete)[:TOP])
    if not trials:
        raise InputError(f"the study {board.study.name!r} has no complete trial yet")
    split = workspace.artifacts.split(board.study.data_key)
    mean = np.mean([OutOfFold.load(workspace.artifacts, trial, split).mean for trial in trials], axis=0)
    known = np.flatnonzero(split.only(common_folds(trials, list(split.rows))).validates)
    doubtful = known[split.task.doubtful(split.labels[known], mean[known])]
    return _records(workspace, board.study.data_key, split, mean, doubtful)


def picture(workspace: Workspace, trial: Trial) -> Picture:
    """All the out-of-fold predictions against their labels: a ROC curve, a confusion matrix or a scatter plot."""
    predictions = OutOfFold.load(workspace.artifacts, trial)
    split, known = predictions.split, predictions.known
    return split.task.picture(split.labels[known], predictions.mean[known])
