"""Whether the difference between two trials is more than noise. The methods are in docs/intervals.md."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.special import stdtrit

from gaic_lab.analysis.predictions import OutOfFold
from gaic_lab.analysis.scoring import row_variance
from gaic_lab.arrays import Floats
from gaic_lab.errors import InputError
from gaic_lab.jobs.versions import describe_parts, differing_parts, unrecorded_caution, version_label
from gaic_lab.spec.params import differences
from gaic_lab.store.queries import Leaderboard, in_detail
from gaic_lab.store.tables import Trial
from gaic_lab.store.workspace import Workspace
from gaic_lab.tasks.metrics import Metric

MOST_RIVALS = 30
# A pretraining's luck moves all folds alike, so one seed cannot show it. This allowance is from measured seeds.
_UNSHARED_PRETRAINING = 2


def margin(*parts: tuple[float, float]) -> float:
    """Half of the 95 % interval for a sum of (variance, degrees of freedom) parts, by Satterthwaite's rule."""
    total = sum(variance for variance, _ in parts)
    doubt = sum(variance**2 / freedom for variance, freedom in parts)
    return float(stdtrit(min(total**2 / doubt, 1e6) if doubt else 1e6, 0.975) * np.sqrt(total))


@dataclass(frozen=True)
class Difference:
    delta: float
    low: float
    high: float
    folds: list[int]
    fold_deltas: list[float]
    sees_seeds: bool
    """Whether the interval includes the noise between seeds, which needs several."""

    @property
    def is_clear(self) -> bool:
        return self.low > 0 or self.high < 0


def _noise_of_mean(values: Floats, count: int | None = None) -> tuple[float, float]:
    """For a mean of `count` such values, as `margin` takes it."""
    return float(values.var(ddof=1)) / (count or len(values)), len(values) - 1


def difference(a: OutOfFold, b: OutOfFold, metric: Metric) -> Difference:
    """A − B, on the folds that both have run."""
    folds = sorted(set(a.folds) & set(b.folds))
    (scores_a, influence_a), (scores_b, influence_b) = a.measure(metric, folds), b.measure(metric, folds)
    deltas = scores_a.mean(axis=0) - scores_b.mean(axis=0)
    rows = row_variance((influence_a.mean(axis=0) - influence_b.mean(axis=0)) / len(folds), a.split), np.inf

    seeds_a, seeds_b = scores_a.mean(axis=1), scores_b.mean(axis=1)
    sees_seeds = max(len(seeds_a), len(seeds_b)) > 1
    if not sees_seeds:
        half = max(margin(rows), margin(_noise_of_mean(deltas)) if len(folds) > 1 else 0)
        if a.pretrainings != b.pretrainings:
            half *= _UNSHARED_PRETRAINING
    elif list(a.by_seed) == list(b.by_seed):  # Under one seed, two recipes share some of their luck.
        half = margin(rows, _noise_of_mean(seeds_a - seeds_b))
    else:  # A trial with a single seed is taken to be as noisy as the other.
        pairs = (seeds_a, seeds_b), (seeds_b, seeds_a)
        half = margin(rows, *(_noise_of_mean(own if len(own) > 1 else other, len(own)) for own, other in pairs))
    delta = float(deltas.mean())
    return Difference(delta, delta - half, delta + half, folds, deltas.tolist(), sees_seeds)


@dataclass(frozen=True)
class Comparison:
    a: Trial
    b: Trial
    metric: Metric
    difference: Difference
    correlation: float | None
    """Of their out-of-fold predictions. The lower, the more a blend gains."""

    @property
    def names(self) -> tuple[str, str]:
        same = self.a.study_id == self.b.study_id
        return (self.a.name, self.b.name) if same else (self.a.full_name, self.b.full_name)

    @property
    def recipes(self) -> dict[str, list[Any]]:
        """The settings that differ, with A's value and B's."""
        found = differences([self.a.params, self.b.params]) if self.a.has_recipe and self.b.has_recipe else {}
        if self.a.teacher and self.b.teacher:
            found |= {f"teacher.{key}": both for key, both in differences([self.a.teacher, self.b.teacher]).items()}
        for part in self.other_versions:
            found[f"version of {part}"] = [version_label(part, trial.version[part]) for trial in (self.a, self.b)]
        return found | ({"seeds": [self.a.seeds, self.b.seeds]} if self.a.seeds != self.b.seeds else {})

    @property
    def other_versions(self) -> list[str]:
        """The pieces of code, and the bases, that the two trials ran different versions of."""
        return differing_parts([self.a.version, self.b.version])

    @property
    def verdict(self) -> str:
        """The outcome in words. Where the versions differ, it says that too."""
        if not self.other_versions:
            return self._outcome
        parts = describe_parts(self.other_versions)
        return f"{self._outcome} They ran different versions of {parts}, so no setting can be credited."

    @property
    def _outcome(self) -> str:
        found, (a, b) = self.difference, self.names
        if found.low == found.high == 0:
            return f"Trials {a} and {b} score exactly the same."
        if not found.is_clear:
            return f"Trials {a} and {b} cannot be told apart: a difference this size could be noise."
        winner, loser = (a, b) if found.delta * self.metric.sign > 0 else (b, a)
        return f"Trial {winner} is better than trial {loser}, by more than noise explains."

    @property
    def cautions(self) -> list[str]:
        found, cautions = self.difference, []
        if not found.sees_seeds:
            unseen = "training noise" if len(found.folds) == 1 else "noise that all folds share, such as pretraining's"
            cautions.append(f"With one seed, the interval cannot see {unseen}; `gaic-lab study confirm` adds seeds.")
        cautions += unrecorded_caution([self.a.version, self.b.version])
        if not (self.a.is_whole and self.b.is_whole):
            cautions.append(f"Only the {len(found.folds)} fold(s) that both have run are compared.")
        return cautions

    def record(self) -> dict[str, Any]:
        found = self.difference
        return {
            "a": self.names[0],
            "b": self.names[1],
            "metric": self.metric.name,
            "delta": found.delta,
            "low": found.low,
            "high": found.high,
            "folds": found.folds,
            "fold_deltas": found.fold_deltas,
            "correlation": self.correlation,
            "differences": self.recipes,
            "verdict": self.verdict,
            "cautions": self.cautions,
        }


def compare(workspace: Workspace, a: Trial, b: Trial, metric: Metric) -> Comparison:
    """The trials are loaded in detail."""
    if a.data.split_key != b.data.split_key:
        raise InputError(f"{a.full_name} and {b.full_name} ran on different data or folds")
    first = OutOfFold.load(workspace.artifacts, a)
    second = OutOfFold.load(workspace.artifacts, b, first.split)
    found = difference(first, second, metric)
    both = np.stack([first.mean, second.mean])[:, np.isin(first.split.folds, found.folds)]
    correlation = float(np.corrcoef(both).min()) if np.ptp(both, axis=1).all() else None
    return Comparison(a, b, metric, found, correlation)


def ties_with_best(workspace: Workspace, board: Leaderboard) -> dict[int, bool]:
    """By id, for the leading trials: whether each cannot be told from the best."""
    leaders = in_detail(workspace, board.complete[:MOST_RIVALS])
    if not leaders:
        return {}
    best = OutOfFold.load(workspace.artifacts, leaders[0])
    return {
        trial.id: not difference(best, OutOfFold.load(workspace.artifacts, trial, best.split), board.metric).is_clear
        for trial in leaders
    }
