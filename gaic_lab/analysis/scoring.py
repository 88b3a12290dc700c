"""Scoring out-of-fold predictions, fold by fold."""

import numpy as np

from gaic_lab.arrays import Floats, Ints
from gaic_lab.data.dataset import Split
from gaic_lab.data.folds import assign_folds
from gaic_lab.hashing import stream
from gaic_lab.tasks.binary import best_threshold, score
from gaic_lab.tasks.metrics import Metric


def cross_parts(split: Split, folds: list[int]) -> list[Ints]:
    """Sets of rows, so that a choice fitted on the others can be scored on each: the folds, or a lone fold's halves."""
    if len(folds) > 1:
        return [split.rows[fold] for fold in folds]
    rows = split.rows[folds[0]]
    groups = np.unique(split.groups[rows], return_inverse=True)[1]
    half = assign_folds(groups, split.labels[rows], [0.5, 0.5], stream("halves"))
    return [rows[half == 0], rows[half == 1]] if half.any() and not half.all() else [rows[::2], rows[1::2]]


def answers(metric: Metric, split: Split, predictions: Floats, folds: list[int]) -> Floats:
    """Out-of-fold predictions as the metric takes them. No row's threshold is chosen with its own label."""
    if not metric.hard:
        return predictions
    decided, parts = np.full(len(predictions), np.nan), cross_parts(split, folds)
    for n, rows in enumerate(parts):
        others = np.concatenate(parts[:n] + parts[n + 1 :])
        decided[rows] = predictions[rows] > best_threshold(metric, split.labels[others], predictions[others])
    return decided


def fold_scores(metric: Metric, split: Split, predictions: Floats, folds: list[int]) -> list[float]:
    answered = answers(metric, split, predictions, folds)
    return [score(metric, split.labels[split.rows[fold]], answered[split.rows[fold]]) for fold in folds]


def row_variance(influence: Floats, split: Split) -> float:
    """Rows that share a sentence are lucky together, so their influences add up before they are squared."""
    return float(np.square(np.bincount(split.groups, influence)).sum())
