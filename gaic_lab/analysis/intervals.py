"""The parts of a 95 % interval, and whether there is enough evidence for one. See docs/intervals.md."""

from typing import NamedTuple

import numpy as np
from scipy.special import stdtrit

from gaic_lab.arrays import Floats, Ints
from gaic_lab.data.split import Split
from gaic_lab.tasks.metrics import Metric

FEWEST_ROWS = 20
"""The fewest independent validation rows of each label from which their noise can be estimated."""
WIDEST_MARGIN = 0.5
"""The half-width beyond which an interval that crosses zero says nothing, and is not shown, in `Task.unit`s."""


class Noise(NamedTuple):
    """An estimated variance, with the degrees of freedom of that estimate."""

    variance: float
    freedom: float


def margin(*parts: Noise) -> float:
    """Half the width of the 95 % interval for a sum of noises, by Satterthwaite's rule."""
    parts = tuple(part for part in parts if part.variance > 0)
    total = sum(part.variance for part in parts)
    doubt = sum((part.variance / total) ** 2 / part.freedom for part in parts)
    return float(stdtrit(1 / max(doubt, 1e-6), 0.975) * np.sqrt(total))


def row_noise(influence: Floats, groups: Ints) -> Noise:
    """The noise from the choice of validation rows, given each row's influence on a score and its group.

    Rows that share a sentence are lucky together, so their influences add up before they are squared. Where a few
    rows make most of the variance, it has few degrees of freedom.
    """
    squares = np.square(np.bincount(groups, influence))
    variance = float(squares.sum())
    return Noise(variance, 1 / float(np.square(squares / variance).sum()) if variance else np.inf)


def noise_of_mean(values: Floats, count: int | None = None) -> Noise:
    """The noise of a mean of `count` values like these; by default, of their own mean."""
    return Noise(float(values.var(ddof=1)) / (count or len(values)), len(values) - 1)


def lack_of_rows(split: Split, folds: list[int], metric: Metric) -> str | None:
    """What is missing, if the folds have too few validation rows of some label for any verdict."""
    validated, needed = np.isin(split.folds, folds), max(FEWEST_ROWS, 2 * len(folds))
    for kind, rows in split.task.evidence(metric, split.labels).items():
        count = np.count_nonzero(np.bincount(split.groups[validated & rows]))
        if count < needed:
            return f"too few rows have {kind}: {count} unrelated one(s) validate, and it takes {needed}"
    return None
