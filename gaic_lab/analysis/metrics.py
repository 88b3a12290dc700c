"""Scores, each with its rows' influence: how much each row's luck moves it. Its squares sum to the variance."""

import numpy as np
from numpy.typing import NDArray

from gaic_lab.data.dataset import Split
from gaic_lab.data.folds import Ints, assign_folds
from gaic_lab.hashing import stream
from gaic_lab.spec.metrics import ACCURACY, AUC, LOG_LOSS, Metric

Floats = NDArray[np.float64]
Labels = NDArray[np.int8]

_EPSILON = 1e-15


def _share_below(values: Floats, others: Floats) -> Floats:
    """Of `others`, for each of `values`; ties count half. Both are sorted."""
    return (np.searchsorted(others, values, "left") + np.searchsorted(others, values, "right")) / (2 * len(others))


def auc(labels: Labels, predictions: NDArray[np.floating]) -> float:
    positives, negatives = np.sort(predictions[labels == 1]), np.sort(predictions[labels == 0])
    return float(_share_below(positives, negatives).mean()) if len(positives) and len(negatives) else 0.5


def _auc_influence(labels: Labels, predictions: Floats) -> tuple[float, Floats]:
    """DeLong's placements, centred and scaled."""
    order = np.argsort(predictions)
    positives, negatives = order[labels[order] == 1], order[labels[order] == 0]
    above = _share_below(predictions[positives], predictions[negatives])
    below = 1 - _share_below(predictions[negatives], predictions[positives])
    influence = np.empty(len(labels))
    for rows, placements in ((positives, above), (negatives, below)):
        influence[rows] = (placements - placements.mean()) / np.sqrt(len(rows) * max(len(rows) - 1, 1))
    return float(above.mean()), influence


def score_with_influence(metric: Metric, labels: Labels, answers: Floats) -> tuple[float, Floats]:
    """`answers` are probabilities or, for a hard metric, 0 and 1."""
    if metric == AUC:
        return _auc_influence(labels, answers)
    # The others are each a ratio of two sums over the rows.
    if metric == LOG_LOSS:
        top, bottom = -np.log(np.where(labels, answers, 1 - answers).clip(_EPSILON)), np.ones(len(labels))
    elif metric == ACCURACY:
        top, bottom = answers == labels, np.ones(len(labels))
    else:
        top, bottom = 2 * answers * labels, answers + labels
    total = max(bottom.sum(), 1)
    value = float(top.sum() / total)
    return value, (top - value * bottom) / total


def score(metric: Metric, labels: Labels, answers: Floats) -> float:
    return auc(labels, answers) if metric == AUC else score_with_influence(metric, labels, answers)[0]


def best_threshold(metric: Metric, labels: Labels, predictions: Floats) -> float:
    """Predictions above it are answered with 1."""
    positives, everything = np.sort(predictions[labels == 1]), np.sort(predictions)
    distinct = np.unique(everything)
    cuts = np.concatenate([[-1.0], (distinct[:-1] + distinct[1:]) / 2, [1.0]])
    hits = len(positives) - np.searchsorted(positives, cuts, "right")
    said = len(everything) - np.searchsorted(everything, cuts, "right")
    gain = 2 * hits - said if metric == ACCURACY else hits / np.maximum(said + len(positives), 1)
    return float(cuts[np.argmax(gain)])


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
