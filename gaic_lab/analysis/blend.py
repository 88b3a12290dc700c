"""Blending trials. Every choice in a blend is fitted, so its score is taken on folds that had no say in them."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np

from gaic_lab.analysis.scoring import cross_parts, fold_scores
from gaic_lab.arrays import Floats, Labels
from gaic_lab.data.dataset import Split
from gaic_lab.errors import InputError
from gaic_lab.tasks.binary import score
from gaic_lab.tasks.metrics import AUC, LOG_LOSS, Metric

Method = Literal["hill", "mean", "rank"]

TOP = 5
"""The members of a mean that is not given any."""
_SHORTLIST = 12
_STEPS = 12


@dataclass(frozen=True)
class Blend:
    method: Method
    weights: Floats
    """One for each candidate."""
    out_of_fold: Floats
    """Cross-fitted: each fold's under the weights that the other folds chose."""
    score: float

    def apply(self, predictions: Sequence[Floats]) -> Floats:
        """Blend the test predictions of the candidates whose weight is not zero."""
        stacked = np.stack([ranks(values) if self.method == "rank" else values for values in predictions])
        return (self.weights[self.weights > 0] @ stacked).clip(0, 1)


def ranks(values: Floats) -> Floats:
    """Between 0 and 1; ties share their mean rank."""
    _, kind, counts = np.unique(values, return_inverse=True, return_counts=True)
    return (np.cumsum(counts) - counts / 2)[kind] / len(values)


def fit_blend(candidates: Sequence[Floats], split: Split, metric: Metric, method: Method, use_all: bool) -> Blend:
    """`candidates` are out-of-fold predictions. A mean takes the best few of them unless `use_all`."""
    if method == "rank" and metric == LOG_LOSS:
        raise InputError("ranks are not probabilities, so they suit no log loss; blend by hill or mean")
    folds = list(split.rows)
    # With the classes apart, the thousands of scorings below pick them out several times faster.
    parts = [rows[np.argsort(split.labels[rows], kind="stable")] for rows in cross_parts(split, folds)]
    labels = [split.labels[rows] for rows in parts]
    pieces = [np.stack([ranks(c[rows]) if method == "rank" else c[rows] for c in candidates]) for rows in parts]
    climber = _Climber(pieces, labels, AUC if metric.hard else metric)

    def fit(on: list[int]) -> Floats:
        if method == "hill":
            return climber.climb(on)
        chosen = np.argsort(-climber.alone[on].mean(axis=0), kind="stable")[: None if use_all else TOP]
        return np.bincount(chosen, minlength=len(candidates)) / len(chosen)

    every = list(range(len(parts)))
    out_of_fold = np.full(len(split.labels), np.nan)
    for n, rows in enumerate(parts):
        out_of_fold[rows] = fit(every[:n] + every[n + 1 :]) @ pieces[n]
    return Blend(method, fit(every), out_of_fold, float(np.mean(fold_scores(metric, split, out_of_fold, folds))))


class _Climber:
    """Greedy selection with replacement (Caruana et al. 2004). Fits on overlapping folds share what they work out."""

    def __init__(self, pieces: list[Floats], labels: list[Labels], metric: Metric) -> None:
        self._pieces, self._labels, self._metric = pieces, labels, metric
        self._gains: dict[tuple[int, tuple[int, ...]], float] = {}
        self.alone = np.array([[self._gain(p, (c,)) for c in range(len(piece))] for p, piece in enumerate(pieces)])

    def _gain(self, part: int, members: tuple[int, ...]) -> float:
        if (part, members) not in self._gains:
            distinct, counts = np.unique(members, return_counts=True)
            mixed = counts / len(members) @ self._pieces[part][distinct]
            self._gains[part, members] = self._metric.sign * score(self._metric, self._labels[part], mixed)
        return self._gains[part, members]

    def climb(self, on: list[int]) -> Floats:
        def gain(members: Sequence[int]) -> float:
            return sum(self._gain(part, tuple(sorted(members))) for part in on)

        everyone = range(self.alone.shape[1])
        members = [int(self.alone[on].mean(axis=0).argmax())]
        # Those that add most to the best one, which are seldom the runners-up.
        shortlist = sorted(everyone, key=lambda c: -gain([*members, c]))[:_SHORTLIST] + members
        for _ in range(_STEPS - 1):
            members.append(max(shortlist, key=lambda c: gain([*members, c])))
        best = max((members[:n] for n in range(1, _STEPS + 1)), key=gain)
        return np.bincount(best, minlength=len(everyone)) / len(best)
