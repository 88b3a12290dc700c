"""Scoring out-of-fold predictions, fold by fold."""

import numpy as np

from gaic_lab.arrays import Floats, Ints
from gaic_lab.data.folds import assign_folds
from gaic_lab.data.split import Split
from gaic_lab.hashing import stream
from gaic_lab.tasks.metrics import Metric


def cross_parts(split: Split, folds: list[int], count: int = 2) -> list[Ints]:
    """Sets of rows, so that a choice fitted on the others can be scored on each: the folds, or a lone fold's parts."""
    if len(folds) > 1:
        return [split.rows[fold] for fold in folds]
    rows = split.rows[folds[0]]
    groups = np.unique(split.groups[rows], return_inverse=True)[1]
    part = assign_folds(groups, split.task.strata(split.labels[rows]), [1 / count] * count, stream("halves"))
    part = part if len(np.unique(part)) == count else np.arange(len(rows)) % count
    return [rows[part == n] for n in range(count)]


def part_answers(metric: Metric, split: Split, predictions: Floats, parts: list[Ints], part: int) -> Floats | Ints:
    """One part's predictions as the metric takes them, with any threshold chosen on the other parts."""
    task, threshold = split.task, None
    if task.without_threshold(metric) != metric:
        others = np.concatenate(parts[:part] + parts[part + 1 :])
        threshold = task.threshold(metric, split.labels[others], predictions[others])
    return task.answers(metric, predictions[parts[part]], threshold)


def answers(metric: Metric, split: Split, predictions: Floats, folds: list[int]) -> Floats | Ints:
    """Out-of-fold predictions as the metric takes them. No row's threshold is chosen with its own label."""
    if split.task.without_threshold(metric) == metric:
        return split.task.answers(metric, predictions)
    decided, parts = np.zeros(len(predictions), dtype=np.int64), cross_parts(split, folds)
    for n, rows in enumerate(parts):
        decided[rows] = part_answers(metric, split, predictions, parts, n)
    return decided


def fold_scores(metric: Metric, split: Split, predictions: Floats, folds: list[int]) -> list[float]:
    answered = answers(metric, split, predictions, folds)
    return [split.task.score(metric, split.labels[split.rows[fold]], answered[split.rows[fold]]) for fold in folds]
