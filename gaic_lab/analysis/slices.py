"""A trial's score on parts of the validation rows: the long pairs, the overlapping ones, one value of a column."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gaic_lab.analysis.intervals import margin, row_noise
from gaic_lab.analysis.predictions import OutOfFold
from gaic_lab.analysis.scoring import answers
from gaic_lab.arrays import Ints, Mask
from gaic_lab.tasks.metrics import Metric
from gaic_lab.tasks.spelling import is_number, value_of

_FEWEST_ROWS, _MOST_VALUES = 20, 10


@dataclass(frozen=True)
class Slice:
    """Some of the validation rows."""

    by: str
    value: str
    rows: int
    share: float
    test_share: float | None
    """The share of the test rows that are of this kind, where that is known."""
    score: float | None
    """The score on these rows alone. It is None where they are too few, or too alike for the metric."""
    margin: float | None
    """The half-width of its 95 % interval. Rows without a single error give none."""


class Slicer:
    """Scores a trial on slices of some validation `rows`."""

    def __init__(self, predictions: OutOfFold, metric: Metric, rows: Ints) -> None:
        self._split, self._metric, self._rows = predictions.split, metric, rows
        self._is_known = np.isin(rows, predictions.known)
        self._answers = answers(metric, predictions.split, predictions.mean, predictions.folds)

    def _slice(self, by: str, value: str, is_in: Mask, test_share: float | None = None) -> Slice:
        rows, task = self._rows[is_in & self._is_known], self._split.task
        labels, score, half = self._split.labels[rows], None, None
        if len(rows) >= _FEWEST_ROWS and (np.ptp(task.strata(labels)) or not self._metric.is_relative):
            score, influence = task.measure(self._metric, labels, self._answers[rows])
            half = margin(row_noise(influence, self._split.groups[rows])) or None
        return Slice(by, value, len(rows), len(rows) / int(self._is_known.sum()), test_share, score, half)

    def by_quarter(
        self, by: str, values: NDArray[Any], test: NDArray[Any] | None = None, form: str = "g"
    ) -> list[Slice]:
        """Four ranges of the rows' `values`, of about as many rows each. Each has its share of the `test` values."""
        edges = np.unique(np.quantile(values, [0.25, 0.5, 0.75], method="lower"))
        places, slices = np.searchsorted(edges, values), []
        for place in np.unique(places):
            own = values[places == place]
            share = float((np.searchsorted(edges, test) == place).mean()) if test is not None and len(test) else None
            slices.append(self._slice(by, f"{own.min():{form}} to {own.max():{form}}", places == place, share))
        return slices

    def by_cells(self, by: str, cells: Sequence[str]) -> list[Slice]:
        """The commonest values of a column, and the rest. Many different numbers go by ranges."""
        counts = Counter(cells)
        if len(counts) > _MOST_VALUES and all(map(is_number, counts)):
            return self.by_quarter(by, np.array(list(map(value_of, cells))))
        named = {cell: n for n, (cell, _) in enumerate(counts.most_common(_MOST_VALUES))}
        places = np.array([named.get(cell, len(named)) for cell in cells])
        names = [cell or "(empty)" for cell in named] + ["(others)"] * (len(counts) > len(named))
        return [self._slice(by, name, places == n) for n, name in enumerate(names)]
