"""Each trick's effect, by least squares over every fold that a study has run. The method is in docs/intervals.md."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np

from gaic_lab.analysis.compare import margin
from gaic_lab.analysis.predictions import OutOfFold
from gaic_lab.analysis.scoring import row_variance
from gaic_lab.arrays import Floats
from gaic_lab.data.dataset import Split
from gaic_lab.jobs.versions import describe_parts, differing_parts, unrecorded_caution, version_label
from gaic_lab.spec.params import Params, is_switch, trick_name
from gaic_lab.store.queries import Leaderboard, in_detail
from gaic_lab.store.tables import Trial
from gaic_lab.store.workspace import Workspace
from gaic_lab.tasks.metrics import Metric


@dataclass(frozen=True)
class Effect:
    trick: str
    trials_on: int
    trials_off: int
    delta: float | None = None
    """The score with the trick, minus the score without. None where the trials cannot tell it from other changes."""
    low: float | None = None
    high: float | None = None
    seconds: float | None = None
    """What it adds to a trial, with nothing cached."""

    def verdict(self, metric: Metric) -> str:
        if self.delta is None:
            return "always on" if not self.trials_off else "never on" if not self.trials_on else "too few trials"
        if self.low is None or self.high is None or self.low <= 0 <= self.high:
            return "unclear"
        return "helps" if self.delta * metric.sign > 0 else "harms"


@dataclass(frozen=True)
class Observation:
    """One fold of one recipe under one seed."""

    params: Params
    fold: int
    seed: int
    score: float
    seconds: float
    influence: Floats
    """Of the fold's rows on the score."""


@dataclass(frozen=True)
class Effects:
    """Every trick's effect in one study."""

    metric: Metric
    tricks: list[Effect]
    cautions: list[str]

    def records(self) -> list[dict[str, Any]]:
        return [asdict(one) | {"verdict": one.verdict(self.metric), "cautions": self.cautions} for one in self.tricks]


def effects(workspace: Workspace, board: Leaderboard) -> Effects:
    """Estimate the effect of each trick that the board's trials name."""
    trials = in_detail(workspace, [trial for trial in board.trials if trial.has_recipe and trial.scores])
    if not trials:
        return Effects(board.metric, [], [])
    split, versions = workspace.artifacts.split(trials[0].data_key), [trial.version for trial in trials]
    mixed, cautions = differing_parts(versions), unrecorded_caution(versions)
    if mixed:
        cautions.append(
            f"The trials ran different versions of {describe_parts(mixed)}. The estimates allow for that, "
            "and each version of a trick has a row of its own."
        )
    recipes = {trial.id: _with_versions(trial, mixed) for trial in trials}
    observations = list(_observe(workspace, trials, recipes, split, board.metric))
    return Effects(board.metric, estimate(observations, split, list(recipes.values())), cautions)


def _with_versions(trial: Trial, mixed: list[str]) -> Params:
    """The recipe, with each version of a trick as a trick of its own, and other versions as settings."""
    params = {key: value for key, value in trial.params.items() if not key.endswith(".file")}
    for part in mixed:
        switches = [key for key in (f"{part}.enabled", f"pretrain.{part}.enabled") if params.pop(key, False)]
        for key in switches:
            params[key.replace(part, f"tricks.{version_label(part, trial.version[part])}")] = True
        if part in trial.version and not switches:
            params[f"version of {part}"] = trial.version[part]
    return params


def _observe(
    workspace: Workspace, trials: Iterable[Trial], recipes: Mapping[int, Params], split: Split, metric: Metric
) -> Iterator[Observation]:
    seen = set()  # A cached repeat is not a replicate.
    for trial in trials:
        predictions = OutOfFold.load(workspace.artifacts, trial, split)
        scores, influences = predictions.measure(metric, predictions.folds)
        for cell in trial.fold_results:
            if cell.job not in seen:
                seen.add(cell.job)
                s, f = trial.seeds.index(cell.seed), predictions.folds.index(cell.fold)
                influence = influences[s, split.rows[cell.fold]]
                yield Observation(recipes[trial.id], cell.fold, cell.seed, scores[s, f], cell.seconds, influence)


def _column_set(values: list[object]) -> list[Floats]:
    """A setting as covariates, centred where it applies and zero elsewhere, so that it takes nothing from its trick."""
    applies = np.array([value is not None for value in values])
    present = [value for value in values if value is not None]
    if len(set(present)) < 2:
        return []
    if all(isinstance(value, int | float) for value in present):
        numbers = np.array(present, dtype=float)
        parts = [np.log(numbers) if numbers.min() > 0 else numbers]
    else:
        parts = [np.array([value == level for value in present], dtype=float) for level in dict.fromkeys(present)]
    columns = np.zeros((len(parts), len(values)))
    columns[:, applies] = [(part - part.mean()) / part.std() for part in parts]
    return list(columns)


def estimate(cells: Sequence[Observation], split: Split, recipes: Sequence[Params]) -> list[Effect]:
    keys = sorted({key for recipe in recipes for key in recipe})
    switches = list(filter(is_switch, keys))
    columns = [np.array([cell.params.get(key, False) for cell in cells], dtype=float) for key in switches]
    columns += [np.array([cell.fold == fold for cell in cells], dtype=float) for fold in split.rows]
    columns += _column_set([str(cell.seed) for cell in cells])
    for key in keys:
        columns += [] if is_switch(key) else _column_set([cell.params.get(key) for cell in cells])

    design = np.stack(columns, axis=1)
    weights = np.linalg.pinv(design, rcond=1e-9)  # Each coefficient is a weighted sum of the cells' scores.
    projection = weights @ design
    scores, seconds = np.array([(cell.score, cell.seconds) for cell in cells]).T
    freedom = len(cells) - round(np.trace(projection))
    residual = float(np.square(scores - design @ (weights @ scores)).sum()) / max(freedom, 1)
    by_fold = {fold: [n for n, cell in enumerate(cells) if cell.fold == fold] for fold in split.rows}
    influences = {fold: np.stack([cells[n].influence for n in own]) for fold, own in by_fold.items() if own}
    # The part of the residuals that the rows' luck accounts for, which must not count twice.
    basis = np.linalg.svd(design, full_matrices=False)[0][:, : len(cells) - freedom]
    left = sum(np.vdot(v, v) - np.square(basis[by_fold[fold]].T @ v).sum() for fold, v in influences.items())
    overlap = min(residual, float(left) / max(freedom, 1))

    found = []
    for n, key in enumerate(switches):
        on = sum(recipe.get(key, False) for recipe in recipes)
        counts = trick_name(key), on, len(recipes) - on
        if projection[n, n] < 1 - 1e-6:
            found.append(Effect(*counts))
            continue
        influence = np.zeros(len(split.labels))
        for fold, stacked in influences.items():
            influence[split.rows[fold]] = weights[n, by_fold[fold]] @ stacked
        delta, cost = float(weights[n] @ scores), float(weights[n] @ seconds) * len(split.rows)
        if freedom:
            spread = weights[n] @ weights[n]
            half = margin((row_variance(influence, split) - overlap * spread, np.inf), (residual * spread, freedom))
            found.append(Effect(*counts, delta, delta - half, delta + half, cost))
        else:
            found.append(Effect(*counts, delta, seconds=cost))
    return sorted(found, key=lambda effect: (effect.delta is None, -abs(effect.delta or 0)))
