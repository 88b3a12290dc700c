"""Each trick's effect by least squares over folds' scores, with its interval. The method is in docs/intervals.md."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from gaic_lab.analysis.intervals import WIDEST_MARGIN, Noise, lack_of_rows, margin, row_noise
from gaic_lab.arrays import Floats
from gaic_lab.data.split import Split
from gaic_lab.spec.params import Params, is_switch, trick_name, varies
from gaic_lab.tasks.metrics import Metric

TOO_FEW_ROWS, TOO_FEW_TRIALS, NEEDS_SEEDS = "too few rows", "too few trials", "needs seeds"
_ROUNDING = 1e-9


@dataclass(frozen=True)
class Effect:
    """What one trick adds."""

    trick: str
    trials_on: int
    trials_off: int
    delta: float | None = None
    """The score with the trick, minus the score without. None where the trials cannot tell it from other changes."""
    low: float | None = None
    high: float | None = None
    seconds: float | None = None
    """The time that it adds to a trial, with nothing cached. None where the timings do not show it."""
    missing: str | None = None
    """Why there is no interval, where there is none."""

    def verdict(self, metric: Metric) -> str:
        if not (self.trials_on and self.trials_off):
            return "always on" if self.trials_on else "never on"
        if self.delta is None or self.low is None or self.high is None:
            return self.missing or TOO_FEW_TRIALS
        if self.low <= 0 <= self.high:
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
    """The influence of each of the fold's rows on the score."""
    pretraining: str | None = None
    """The key of the pretraining that it started from, whose luck it shares with other folds."""


def estimate(seen: Sequence[Observation], split: Split, recipes: Sequence[Params], metric: Metric) -> list[Effect]:
    """The effect of each trick that the recipes name, the largest first."""
    keys = sorted({key for recipe in recipes for key in recipe})
    switches = list(filter(is_switch, keys))
    names, design = _design(seen, split, switches, [key for key in keys if not is_switch(key)])
    inverse = np.linalg.pinv(design, rcond=_ROUNDING)  # Each coefficient is a weighted sum of the scores.
    noise, few_rows = _Residuals(seen, split, design), lack_of_rows(split, sorted({one.fold for one in seen}), metric)
    scores, seconds = np.array([(one.score, one.seconds) for one in seen]).T

    found = []
    for n, key in enumerate(switches):
        on = sum(recipe.get(key, False) for recipe in recipes)
        effect = Effect(trick_name(key), on, len(recipes) - on)
        weights = inverse[n] if _isolates(inverse[n], design[:, n]) else _at_values_tried(seen, names, design, key)
        if weights is not None:
            delta = round(float(weights @ scores), 12) + 0.0  # Rounding alone is no effect, not even -0.
            cost = float(weights @ seconds) * len(split.rows)
            effect = replace(effect, delta=delta, seconds=cost if cost >= 0 or _saves_time(seen, key) else None)
            half = TOO_FEW_ROWS if few_rows else noise.margin_of(weights)
            if isinstance(half, str) or half > max(WIDEST_MARGIN * split.task.unit(metric), abs(delta)):
                effect = replace(effect, missing=half if isinstance(half, str) else TOO_FEW_TRIALS)
            else:
                low, high = metric.clip_difference(delta - half, delta + half)
                effect = replace(effect, low=low, high=high)
        found.append(effect)
    return sorted(found, key=lambda effect: (effect.delta is None, -abs(effect.delta or 0)))


def _design(
    seen: Sequence[Observation], split: Split, switches: list[str], settings: list[str]
) -> tuple[list[str], Floats]:
    """The design matrix, with the name of each column. The switches come first."""
    columns = [(key, np.array([one.params.get(key, False) for one in seen], dtype=float)) for key in switches]
    columns += [("fold", np.array([one.fold == fold for one in seen], dtype=float)) for fold in split.rows]
    columns += [("seed", column) for column in _covariates([str(one.seed) for one in seen])]
    columns += [(key, column) for key in settings for column in _covariates([one.params.get(key) for one in seen])]
    return [name for name, _ in columns], np.stack([column for _, column in columns], axis=1)


def _isolates(weights: Floats, switch: Floats) -> bool:
    """Whether the weighted sum of the scores tells this trick from the other changes."""
    return bool(weights @ switch > 1 - 1e-6)


def _at_values_tried(seen: Sequence[Observation], names: list[str], design: Floats, switch: str) -> Floats | None:
    """The weights for a trick whose own settings changed only along with others, or None if there are none.

    They must give a mean of its effects at the values that were tried. A negative share would extrapolate.
    """
    own = {name for name in names if name.startswith(switch.removesuffix("enabled")) and name != switch}
    n = names.index(switch)
    weights = np.linalg.pinv(design[:, [name not in own for name in names]], rcond=_ROUNDING)[n]
    values = np.array([repr([one.params.get(name) for name in own]) for one in seen])
    shares = np.bincount(np.unique(values, return_inverse=True)[1], weights * design[:, n])
    return weights if _isolates(weights, design[:, n]) and shares.min() > -1e-6 else None


def _saves_time(seen: Sequence[Observation], switch: str) -> bool:
    """Whether a saving is more than a busy machine: several recipes without the trick are all slower in every fold."""
    on, off = ([one for one in seen if one.params.get(switch, False) == state] for state in (True, False))
    several = len({repr(one.params) for one in off}) > 2
    return several and max(one.seconds for one in on) < min(one.seconds for one in off)


def _covariates(values: list[object]) -> list[Floats]:
    """A setting as covariates, centred where it applies and zero elsewhere, so that it takes nothing from its trick."""
    applies = np.array([value is not None for value in values])
    present = [value for value in values if value is not None]
    if not varies(values):
        return []
    if all(isinstance(value, int | float) for value in present):
        numbers = np.array(present, dtype=float)
        parts = [np.log(numbers) if numbers.min() > 0 else numbers]
    else:
        words = list(map(repr, present))
        parts = [np.array([word == level for word in words], dtype=float) for level in dict.fromkeys(words)]
    columns = np.zeros((len(parts), len(values)))
    columns[:, applies] = [(part - part.mean()) / part.std() for part in parts]
    return list(columns)


def _basis(matrix: Floats, scale: float) -> Floats:
    """Orthonormal columns that span the matrix's, leaving out what is only rounding on a matrix of that `scale`."""
    vectors, lengths, _ = np.linalg.svd(matrix, full_matrices=False)
    return vectors[:, lengths > _ROUNDING * scale]


def _unexplained(values: Floats, basis: Floats) -> float:
    return float(np.square(values - basis @ (basis.T @ values)).sum())


class _Residuals:
    """The noise that the fit leaves, parted into the luck of the rows, of each training and of each pretraining."""

    def __init__(self, seen: Sequence[Observation], split: Split, design: Floats) -> None:
        self._split, scores, scale = split, np.array([one.score for one in seen]), float(np.linalg.norm(design))
        self._by_fold = {fold: own for fold in split.rows if (own := [n for n, x in enumerate(seen) if x.fold == fold])}
        self._influences = {fold: np.stack([seen[n].influence for n in own]) for fold, own in self._by_fold.items()}
        self._pretrained = np.array([one.pretraining is not None for one in seen])
        _, self._unit, self._sizes = np.unique(
            [one.pretraining for one in seen if one.pretraining], return_inverse=True, return_counts=True
        )

        # Henderson's third method: what a mean for each pretraining explains beyond the design is pretraining's luck.
        basis, within = _basis(design, scale), _basis(self._centred(design), scale)
        total, inside = _unexplained(scores, basis), _unexplained(self._centred(scores), within)
        freedom, inside_freedom = len(seen) - basis.shape[1], len(seen) - len(self._sizes) - within.shape[1]
        between_freedom = freedom - inside_freedom
        self._inside = Noise(inside / max(inside_freedom, 1), inside_freedom)
        self._between = Noise(max(total - inside, 0) / max(between_freedom, 1), between_freedom)
        # How many times a pretraining's variance enters the mean square between pretrainings.
        self._folds_each = (self._sizes.sum() - np.square(self._sums(basis)).sum()) / max(between_freedom, 1)

        # The part of the residuals that the rows' luck accounts for, which must not count twice.
        left = sum(np.vdot(v, v) - np.square(basis[self._by_fold[f]].T @ v).sum() for f, v in self._influences.items())
        self._overlap = min(self._inside.variance, float(left) / max(freedom, 1))

    def _sums(self, values: Floats) -> Floats:
        """The sum of `values` over the observations of each pretraining."""
        sums = np.zeros((len(self._sizes), *values.shape[1:]))
        np.add.at(sums, self._unit, values[self._pretrained])
        return sums

    def _centred(self, values: Floats) -> Floats:
        """`values`, less the mean of their pretraining where they have one."""
        centred = values.copy()
        centred[self._pretrained] -= (self._sums(values).T / self._sizes).T[self._unit]
        return centred

    def margin_of(self, weights: Floats) -> float | str:
        """The half-width of the interval for a weighted sum of the scores, or else what is missing."""
        spread, across = float(weights @ weights), float(np.square(self._sums(weights)).sum())
        if across > _ROUNDING and not self._between.freedom:
            return NEEDS_SEEDS
        between = across / self._folds_each if across > _ROUNDING else 0.0
        if spread - between > _ROUNDING and not self._inside.freedom:
            return TOO_FEW_TRIALS

        influence = np.zeros(len(self._split.labels))
        for fold, stacked in self._influences.items():
            influence[self._split.rows[fold]] = weights[self._by_fold[fold]] @ stacked
        rows = row_noise(influence, self._split.groups)
        rows = rows._replace(variance=rows.variance - self._overlap * spread)
        training = self._inside._replace(variance=(spread - between) * self._inside.variance)
        pretraining = self._between._replace(variance=between * self._between.variance)
        # Few pretrainings can agree by chance, so their noise is not pooled with the other degrees of freedom.
        return float(np.hypot(margin(rows, training), margin(pretraining)))
