"""Scoring a binary task. A score comes with its rows' influence: how much each row's luck moves it."""

import numpy as np
from numpy.typing import NDArray

from gaic_lab.arrays import Floats, Labels
from gaic_lab.tasks.metrics import ACCURACY, AUC, LOG_LOSS, Metric

_EPSILON = 1e-15


def probability(log_odds: NDArray[np.floating]) -> NDArray[np.float64]:
    """The probabilities for some log-odds, in fp64, where confident ones still differ."""
    return np.exp(-np.logaddexp(0, -log_odds.astype(np.float64)))


def share_below(values: Floats, others: Floats) -> Floats:
    """For each of `values`, the share of `others` that lie below it. Ties count half; `others` is sorted."""
    return (np.searchsorted(others, values, "left") + np.searchsorted(others, values, "right")) / (2 * len(others))


def auc(labels: Labels, predictions: NDArray[np.floating]) -> float:
    positives, negatives = np.sort(predictions[labels == 1]), np.sort(predictions[labels == 0])
    return float(share_below(positives, negatives).mean()) if len(positives) and len(negatives) else 0.5


def _auc_influence(labels: Labels, predictions: Floats) -> tuple[float, Floats]:
    """The AUC, and each row's influence on it: DeLong's placements, centred and scaled."""
    order = np.argsort(predictions)
    positives, negatives = order[labels[order] == 1], order[labels[order] == 0]
    above = share_below(predictions[positives], predictions[negatives])
    below = 1 - share_below(predictions[negatives], predictions[positives])
    influence = np.empty(len(labels))
    for rows, placements in ((positives, above), (negatives, below)):
        influence[rows] = (placements - placements.mean()) / np.sqrt(len(rows) * max(len(rows) - 1, 1))
    return float(above.mean()), influence


def score_with_influence(metric: Metric, labels: Labels, answers: Floats) -> tuple[float, Floats]:
    """The score, and each row's influence on it. `answers` are probabilities or, for a hard metric, 0 and 1."""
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
    """The threshold that scores best, where predictions above it are answered with 1."""
    positives, everything = np.sort(predictions[labels == 1]), np.sort(predictions)
    distinct = np.unique(everything)
    cuts = np.concatenate([[-1.0], (distinct[:-1] + distinct[1:]) / 2, [1.0]])
    hits = len(positives) - np.searchsorted(positives, cuts, "right")
    said = len(everything) - np.searchsorted(everything, cuts, "right")
    gain = 2 * hits - said if metric == ACCURACY else hits / np.maximum(said + len(positives), 1)
    return float(cuts[np.argmax(gain)])
