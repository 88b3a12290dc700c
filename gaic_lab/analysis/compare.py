"""Comparing two trials: a verdict in words, and what else differs between them."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from gaic_lab.analysis.difference import Difference, difference
from gaic_lab.analysis.predictions import OutOfFold
from gaic_lab.errors import InputError
from gaic_lab.jobs.versions import describe_parts, differing_parts, unrecorded_caution, version_label
from gaic_lab.spec.params import differences
from gaic_lab.store.queries import Leaderboard, in_detail
from gaic_lab.store.tables import Trial
from gaic_lab.store.workspace import Workspace
from gaic_lab.tasks.metrics import Metric

MOST_RIVALS = 30


@dataclass(frozen=True)
class Comparison:
    """Trial A against trial B."""

    a: Trial
    b: Trial
    metric: Metric
    difference: Difference
    correlation: float | None
    """The correlation of their out-of-fold predictions. The lower, the more a blend gains."""

    @property
    def names(self) -> tuple[str, str]:
        same = self.a.study_id == self.b.study_id
        return (self.a.name, self.b.name) if same else (self.a.full_name, self.b.full_name)

    @property
    def recipes(self) -> dict[str, list[Any]]:
        """The settings that differ, with A's value and B's."""
        are_alike = (self.a.has_recipe and self.b.has_recipe) or self.a.origin == self.b.origin == "track"
        found = differences([self.a.params, self.b.params]) if are_alike else {}
        if self.a.teacher and self.b.teacher:
            found |= {f"teacher.{key}": both for key, both in differences([self.a.teacher, self.b.teacher]).items()}
        for part in self.other_versions:
            found[f"version of {part}"] = [version_label(part, trial.full_version[part]) for trial in (self.a, self.b)]
        return found | ({"seeds": [self.a.seeds, self.b.seeds]} if self.a.seeds != self.b.seeds else {})

    @property
    def other_versions(self) -> list[str]:
        """The pieces of code, and the bases, that the two trials ran different versions of."""
        return differing_parts([self.a.full_version, self.b.full_version])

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
        if found.missing:
            return f"No verdict on trials {a} and {b}: {found.missing}."
        if not found.is_clear:
            return f"Trials {a} and {b} cannot be told apart: a difference this size could be noise."
        winner, loser = (a, b) if found.delta * self.metric.sign > 0 else (b, a)
        return f"Trial {winner} is better than trial {loser}, by more than noise explains."

    @property
    def cautions(self) -> list[str]:
        found, cautions = self.difference, []
        if found.missing and found.row_margin is not None:
            cautions.append(f"The luck of the validation rows alone is worth ±{found.row_margin:.4f}.")
        elif not found.missing and not found.sees_seeds and (self.a.has_recipe or self.b.has_recipe):
            cautions.append(
                "With one seed, the interval cannot see noise that all folds share; `study confirm` adds seeds."
            )
        cautions += unrecorded_caution([self.a.full_version, self.b.full_version])
        if not (self.a.is_whole and self.b.is_whole) or self.a.folds != self.b.folds:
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
            "missing": found.missing,
            "row_margin": found.row_margin,
            "folds": found.folds,
            "fold_deltas": found.fold_deltas,
            "correlation": self.correlation,
            "differences": self.recipes,
            "verdict": self.verdict,
            "cautions": self.cautions,
        }


def compare(workspace: Workspace, a: Trial, b: Trial, metric: Metric) -> Comparison:
    """Compare two trials that ran on the same folds. They are loaded in detail."""
    if a.data.split_key != b.data.split_key:
        raise InputError(f"{a.full_name} and {b.full_name} ran on different data or folds")
    if not set(a.folds) & set(b.folds) and a.folds and b.folds:
        raise InputError(f"{a.full_name} and {b.full_name} have run no fold in common")
    first = OutOfFold.load(workspace.artifacts, a)
    second = OutOfFold.load(workspace.artifacts, b, first.split)
    metric = metric if metric in first.split.task.metrics else first.split.task.metrics[0]  # They ran an earlier task.
    found = difference(first, second, metric)
    both = np.stack([first.mean, second.mean])[:, np.isin(first.split.folds, found.folds)]
    both = (both - both.mean(axis=1, keepdims=True)).reshape(2, -1) if np.ptp(both, axis=1).all() else np.zeros((2, 1))
    correlation = float(np.corrcoef(both).min()) if np.ptp(both, axis=1).all() else None
    return Comparison(a, b, metric, found, correlation)


def ties_with_best(workspace: Workspace, board: Leaderboard) -> dict[int, bool | None]:
    """Whether each leading trial, by its id, could equal the best but for noise. None is for too little evidence."""
    leaders = in_detail(workspace, board.complete[:MOST_RIVALS])
    if not leaders:
        return {}
    best = OutOfFold.load(workspace.artifacts, leaders[0])
    return {
        trial.id: difference(best, OutOfFold.load(workspace.artifacts, trial, best.split), board.metric).is_tie
        for trial in leaders
    }
