"""Blending trials. Every choice in a blend is fitted, so its score is taken on folds that had no say in them."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np

from gaic_lab.analysis.scoring import cross_parts, fold_scores, part_answers
from gaic_lab.analysis.stacker import fit_stacker, member_shares
from gaic_lab.arrays import Floats, Labels
from gaic_lab.data.split import Split
from gaic_lab.errors import InputError
from gaic_lab.runtime.mix import Mix, Stacker, weighted_sum
from gaic_lab.tasks.measures import ranks
from gaic_lab.tasks.metrics import Metric
from gaic_lab.tasks.task import Task

Method = Literal["hill", "mean", "rank", "stack", "best"]
"""A way to blend. `best` is `hill` or `stack`, whichever cross-fitting favours."""

TOP = 5
"""The number of trials that a mean takes when none is named."""
_STACKED = 3
"""The number of the best trials that a stacker takes, besides those that hill climbing chose."""
_SHORTLIST = 12
_STEPS = 12
# A hold-out is cut into parts for cross-fitting, each with this many rows of the rarer label if it can be.
_ROWS_A_PART, _MOST_PARTS = 10, 5


class Weighting(NamedTuple):
    """What a blend has fitted."""

    weights: Floats
    """The weight of each candidate. With a stacker, they only say how much each counts in it."""
    stacker: Stacker | None = None

    @property
    def chosen(self) -> list[int]:
        """The candidates whose weight is not zero."""
        return np.flatnonzero(self.weights).tolist()

    def mix(self, scales: Sequence[Floats] | None = None) -> Mix:
        """The function of the chosen candidates' predictions or, given their `scales`, of their ranks."""
        return Mix(self.weights[self.chosen], self.stacker, scales)


@dataclass(frozen=True)
class Blend:
    """Weights for some candidates, and how their blend scores."""

    method: Method
    fitted: Weighting
    out_of_fold: Floats
    """The candidates' out-of-fold predictions under those weights."""
    score: float
    """The score of those predictions, less what fitting the weights to the same rows has added to it."""
    held_out: list[Weighting]
    """For each part of the rows, what the other parts chose. With several folds, the parts are the folds."""
    scales: list[Floats] | None = None
    """For ranks, the members' sorted out-of-fold predictions."""

    def apply(self, task: Task, metric: Metric, predictions: Sequence[Floats]) -> Floats:
        """Blend the test predictions of the chosen candidates.

        They are ranked among themselves, except under a threshold: they would then always get train's share of matches.
        """
        scales = self.scales if metric.hard or not self.scales else list(map(np.sort, predictions))
        return self.fitted.mix(scales)(task.link, predictions)


def fit_blend(
    candidates: Sequence[Floats],
    split: Split,
    metric: Metric,
    method: Method,
    use_all: bool,
    unlike: Sequence[int] = (),
) -> Blend:
    """Choose weights for the candidates' out-of-fold predictions. A mean takes the best few unless `use_all`.

    A stacker also takes those that are `unlike` the others, which a row of similar leaders would crowd out.
    """
    if method == "best":
        blends = [fit_blend(candidates, split, metric, "hill", use_all)]
        with suppress(InputError):  # A stacker needs enough rows of each label.
            blends.append(fit_blend(candidates, split, metric, "stack", use_all, unlike))
        return max(blends, key=lambda blend: metric.sign * blend.score)
    task, folds, given = split.task, list(split.rows), candidates
    if method == "rank" and metric not in task.rank_metrics:
        raise InputError(f"ranks do not suit {metric.label} in a {task.name} task; blend by hill or mean")
    if method == "rank":
        candidates = [_ranks_by_fold(candidate, split) for candidate in candidates]
    rarer = min(kind.sum() for kind in task.evidence(metric, split.labels[split.rows[folds[0]]]).values())
    parts = cross_parts(split, folds, int(np.clip(rarer // _ROWS_A_PART, 2, _MOST_PARTS)))
    # With the classes apart, the thousands of scorings below pick them out several times faster.
    parts = [rows[np.argsort(split.labels[rows], kind="stable")] for rows in parts]
    pieces = [np.stack([candidate[rows] for candidate in candidates]) for rows in parts]
    climber = _Climber(pieces, [split.labels[rows] for rows in parts], task, task.without_threshold(metric))

    def fit(on: list[int]) -> Weighting:
        if method == "hill":
            return Weighting(climber.climb(on))
        best = np.argsort(-climber.alone[on].mean(axis=0), kind="stable")
        if method != "stack":
            chosen = best[: None if use_all else TOP]
            return Weighting(np.bincount(chosen, minlength=len(candidates)) / len(chosen))
        chosen = np.union1d(best[: None if use_all else _STACKED], [*np.flatnonzero(climber.climb(on)), *unlike])
        rows = np.concatenate([parts[n] for n in on])
        stacker = fit_stacker(task, [candidates[n][rows] for n in chosen], split.labels[rows])
        return Weighting(np.bincount(chosen, member_shares(stacker, len(chosen)), len(candidates)), stacker)

    def blended(weighting: Weighting) -> Floats:
        (weights, stacker), chosen = weighting, weighting.chosen
        if stacker is None:
            return sum((weights[n] * candidates[n] for n in chosen), np.zeros(1))
        stacked = np.full_like(candidates[0], np.nan)
        stacked[split.validates] = stacker(task.link, [candidates[n][split.validates] for n in chosen])
        return stacked

    def part_score(predictions: Floats, part: int) -> float:
        return task.score(metric, split.labels[parts[part]], part_answers(metric, split, predictions, parts, part))

    every = list(range(len(parts)))
    whole, held_out = fit(every), [fit(every[:n] + every[n + 1 :]) for n in every]
    out_of_fold = blended(whole)
    # Each part is scored whole under one set of weights, since blends under other weights are on other scales.
    flattery = np.mean([part_score(out_of_fold, n) - part_score(blended(held_out[n]), n) for n in every])
    is_lone = len(whole.chosen) == 1 and whole.stacker is None  # A blend of one trial is that trial.
    if is_lone or flattery * metric.sign < 0:
        flattery = np.float64(0)
    fitted = np.mean(fold_scores(metric, split, out_of_fold, folds))
    scales = [np.sort(given[n][split.validates]) for n in whole.chosen] if method == "rank" else None
    return Blend(method, whole, out_of_fold, float(fitted - flattery), held_out, scales)


def _ranks_by_fold(predictions: Floats, split: Split) -> Floats:
    ranked = predictions.copy()
    for rows in split.rows.values():
        ranked[rows] = ranks(predictions[rows])
    return ranked


class _Climber:
    """Greedy selection with replacement (Caruana et al. 2004). Fits on overlapping folds share what they work out."""

    def __init__(self, pieces: list[Floats], labels: list[Labels], task: Task, metric: Metric) -> None:
        self._pieces, self._labels, self._task, self._metric = pieces, labels, task, metric
        self._gains: dict[tuple[int, tuple[int, ...]], float] = {}
        self.alone = np.array([[self._gain(p, (c,)) for c in range(len(piece))] for p, piece in enumerate(pieces)])

    def _gain(self, part: int, members: tuple[int, ...]) -> float:
        if (part, members) not in self._gains:
            distinct, counts = np.unique(members, return_counts=True)
            answers = self._task.answers(
                self._metric, weighted_sum(counts / len(members), self._pieces[part][distinct])
            )
            self._gains[part, members] = self._metric.sign * self._task.score(self._metric, self._labels[part], answers)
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
