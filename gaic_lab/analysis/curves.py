"""Series to plot: a trial's learning curves, and a study's progress."""

from collections.abc import Sequence
from statistics import fmean
from typing import NamedTuple

from gaic_lab.store.queries import Leaderboard


class ScorePoint(NamedTuple):
    """A complete trial's score, and the best score up to that trial."""

    seconds: float
    """The time since the first trial finished."""
    score: float
    best: float


def mean_curve(curves: Sequence[Sequence[float]]) -> list[float]:
    """The curves' mean at each epoch, as far as the shortest goes."""
    return [fmean(values) for values in zip(*curves, strict=False)]


def best_so_far(board: Leaderboard) -> list[ScorePoint]:
    """The complete trials, in the order that they finished."""
    better = max if board.metric.sign > 0 else min
    scored = ((trial.finished, trial.score(board.metric)) for trial in board.complete)
    points = sorted((when, score) for when, score in scored if when and score is not None)
    steps: list[ScorePoint] = []
    for when, score in points:
        best = better(score, steps[-1].best) if steps else score
        steps.append(ScorePoint((when - points[0][0]).total_seconds(), score, best))
    return steps
