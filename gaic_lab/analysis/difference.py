"""The difference between two trials' scores, with its 95 % interval. The methods are in docs/intervals.md."""

from dataclasses import dataclass

import numpy as np

from gaic_lab.analysis.intervals import WIDEST_MARGIN, Noise, lack_of_rows, margin, noise_of_mean, row_noise
from gaic_lab.analysis.predictions import OutOfFold
from gaic_lab.arrays import Floats
from gaic_lab.tasks.metrics import Metric

# Against a reference or an import, a one-seed interval is widened for the pretraining's luck, which moves all folds
# alike. This allowance is from measured seeds.
_UNSEEN_PRETRAINING = 2
_MORE_SEEDS = "`gaic-lab study confirm` or search.seeds adds seeds"


@dataclass(frozen=True)
class Difference:
    """Trial A's score minus trial B's."""

    delta: float
    low: float | None
    high: float | None
    missing: str | None
    """What it would take to give an interval, where `low` and `high` are None."""
    row_margin: float | None
    """The half-width that the luck of the validation rows alone would give, where there are enough of them."""
    folds: list[int]
    fold_deltas: list[float]
    sees_seeds: bool
    """Whether the interval includes the noise between seeds, which needs several."""

    @property
    def is_clear(self) -> bool:
        return self.low is not None and self.high is not None and (self.low > 0 or self.high < 0)

    @property
    def is_tie(self) -> bool | None:
        """Whether the difference could be noise, or None where that is not known."""
        if self.missing is None:
            return not self.is_clear
        return True if self.row_margin is not None and abs(self.delta) <= self.row_margin else None


def difference(a: OutOfFold, b: OutOfFold, metric: Metric) -> Difference:
    """A minus B, on the folds that both have run."""
    folds = sorted(set(a.folds) & set(b.folds))
    (scores_a, influence_a), (scores_b, influence_b) = a.measure(metric, folds), b.measure(metric, folds)
    deltas = scores_a.mean(axis=0) - scores_b.mean(axis=0)
    delta, sees_seeds = float(deltas.mean()), max(len(a.by_seed), len(b.by_seed)) > 1
    if np.array_equal(a.mean, b.mean, equal_nan=True) and not deltas.any():
        return Difference(0.0, 0.0, 0.0, None, 0.0, folds, deltas.tolist(), sees_seeds)

    rows = row_noise((influence_a.mean(axis=0) - influence_b.mean(axis=0)) / len(folds), a.split.groups)
    if sees_seeds:
        half = _margin_over_seeds(
            rows, scores_a.mean(axis=1), scores_b.mean(axis=1), list(a.by_seed) == list(b.by_seed)
        )
    else:
        half = max(margin(rows), margin(noise_of_mean(deltas)) if len(folds) > 1 else 0)
        half *= _UNSEEN_PRETRAINING if a.pretrainings != b.pretrainings else 1

    few_rows = lack_of_rows(a.split, folds, metric)
    missing = few_rows or _unseen_noise(a, b, folds)
    if not missing and half > max(WIDEST_MARGIN * a.split.task.unit(metric), abs(delta)):
        missing = f"so few folds or seeds leave the noise unknown; {_MORE_SEEDS}"
    low, high = (None, None) if missing else metric.clip_difference(delta - half, delta + half)
    return Difference(delta, low, high, missing, None if few_rows else margin(rows), folds, deltas.tolist(), sees_seeds)


def _margin_over_seeds(rows: Noise, a: Floats, b: Floats, paired: bool) -> float:
    """Few seeds can agree by chance, so their noise is not pooled with the rows' degrees of freedom."""
    if paired:  # Under one seed, two recipes share some of their luck.
        seeds = margin(noise_of_mean(a - b))
    else:  # A trial with a single seed is taken to be as noisy as the other.
        seeds = margin(*(noise_of_mean(own if len(own) > 1 else other, len(own)) for own, other in ((a, b), (b, a))))
    return float(np.hypot(margin(rows), seeds))


def _unseen_noise(a: OutOfFold, b: OutOfFold, folds: list[int]) -> str | None:
    """What is missing, if the two trials give no view of the noise of training."""
    if len(folds) == 1 and len(a.by_seed) == len(b.by_seed) == 1:
        return f"one fold under one seed cannot show the noise of training; {_MORE_SEEDS}"
    one_each = max(len(a.pretrainings), len(b.pretrainings)) == 1
    if a.has_recipe and b.has_recipe and a.pretrainings != b.pretrainings and one_each:
        return f"they do not share a pretraining, and one seed cannot show a pretraining's luck; {_MORE_SEEDS}"
    return None
