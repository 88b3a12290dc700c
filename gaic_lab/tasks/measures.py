"""Each metric's formula. A score comes with its rows' influence: how much each row's luck moves it."""

import numpy as np

from gaic_lab.arrays import Floats, Ints, Labels, Mask
from gaic_lab.runtime.mix import share_below

Measured = tuple[float, Floats]
"""A score, and each row's influence on it."""


def ranks(values: Floats) -> Floats:
    """The values' ranks, scaled to lie between 0 and 1. Ties share their mean rank."""
    _, kind, counts = np.unique(values, return_inverse=True, return_counts=True)
    return (np.cumsum(counts) - counts / 2)[kind] / len(values)


def auc_alone(matches: Mask, predictions: Floats) -> float:
    """The AUC without its influences, which is several times quicker."""
    positives, negatives = np.sort(predictions[matches]), np.sort(predictions[~matches])
    return float(share_below(positives, negatives).mean()) if len(positives) and len(negatives) else 0.5


def auc(matches: Mask, predictions: Floats) -> Measured:
    """The AUC. The influences are DeLong's placements, centred and scaled."""
    order = np.argsort(predictions)
    positives, negatives = order[matches[order]], order[~matches[order]]
    above = share_below(predictions[positives], predictions[negatives])
    below = 1 - share_below(predictions[negatives], predictions[positives])
    influence = np.empty(len(matches))
    for rows, placements in ((positives, above), (negatives, below)):
        influence[rows] = (placements - placements.mean()) / np.sqrt(len(rows) * max(len(rows) - 1, 1))
    return float(above.mean()), influence


def mean(values: Floats | Mask) -> Measured:
    value = float(values.mean())
    return value, (values - value) / len(values)


def f1(matches: Mask, said: Mask) -> Measured:
    hits, either = 2.0 * (matches & said), matches.astype(np.float64) + said
    total = max(either.sum(), 1)
    value = float(hits.sum() / total)
    return value, (hits - value * either) / total


def macro_f1(classes: Ints, said: Ints) -> Measured:
    """The mean F1 of the classes that are among the labels or the answers."""
    right, size = classes == said, int(max(classes.max(), said.max())) + 1
    totals = np.bincount(classes, minlength=size) + np.bincount(said, minlength=size)
    share = (totals > 0) / np.maximum(totals, 1) / np.count_nonzero(totals)
    scores = 2 * np.bincount(classes[right], minlength=size) / np.maximum(totals, 1)
    influence = (2 * right - scores[classes]) * share[classes] - scores[said] * share[said]
    return float(scores[totals > 0].mean()), influence


def rmse(labels: Labels, answers: Floats) -> Measured:
    square, influence = mean(np.square(answers - labels))
    return square**0.5, influence / (2 * square**0.5 or 1)


def pearson(labels: Labels, answers: Floats) -> Measured:
    """Pearson's correlation, or 0 where either side is constant."""
    if not (np.ptp(labels) and np.ptp(answers)):
        return 0.0, np.zeros(len(labels))
    x, y = _standard(labels), _standard(answers)
    value = float(np.clip((x * y).mean(), -1, 1))
    return value, (x * y - value * (x * x + y * y) / 2) / len(x)


def spearman(labels: Labels, answers: Floats) -> Measured:
    """Pearson's correlation of the ranks. A row also moves the score by moving the other rows' ranks."""
    first, second = ranks(labels), ranks(answers)
    value, influence = pearson(first, second)
    for own, other in ((first, second), (second, first)) if influence.any() else ():
        slopes = (_standard(other) - value * _standard(own)) / (len(own) * own.std())  # The score's, by each rank.
        kind = np.unique(own, return_inverse=True)[1]
        tied = np.bincount(kind, slopes)
        influence -= (np.cumsum(tied) - tied / 2)[kind] / len(own)
    return value, influence


def _standard(values: Floats) -> Floats:
    return (values - values.mean()) / values.std()
