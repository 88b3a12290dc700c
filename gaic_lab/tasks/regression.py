"""The regression task, such as graded similarity. A model has one output, on the labels' own scale."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from gaic_lab.arrays import Floats, Ints, Labels, Mask, Outputs
from gaic_lab.tasks import measures
from gaic_lab.tasks.metrics import PEARSON, RMSE, SPEARMAN, Metric
from gaic_lab.tasks.pictures import Plot
from gaic_lab.tasks.spelling import BLANK_NUMBERS, value_of
from gaic_lab.tasks.task import Task

if TYPE_CHECKING:
    from torch import Tensor

_MEASURES = {PEARSON: measures.pearson, SPEARMAN: measures.spearman, RMSE: measures.rmse}
_STRATA = 5
_SLACK, _FEWEST_ROWS = 0.25, 30
"""Another file's labels may pass the train file's by this share of their range. So many must span more than it."""
_MOST_DOTS = 600
_OUTLYING = 3.0
"""How many times the usual error a row's must be, for its label to look wrong."""


@dataclass(frozen=True, kw_only=True)
class Regression(Task):
    """A label is a number. Training measures errors in standard deviations of the labels, so any scale trains alike."""

    name = "regression"
    link_kind = "clip"
    metrics = (PEARSON, SPEARMAN, RMSE)
    rank_metrics = (SPEARMAN,)

    def parse(self, cell: str) -> float | None:
        value = value_of(cell)
        return None if isinstance(value, str) or (value in BLANK_NUMBERS and value < self.low) else value

    def as_labels(self, values: Floats) -> Labels:
        return values

    def other_scale(self, labels: Floats) -> str | None:
        reach = _SLACK * (self.high - self.low)
        outside = (labels < self.low - reach) | (labels > self.high + reach)
        if outside.mean() <= 0.05 and (len(labels) < _FEWEST_ROWS or np.ptp(labels) > reach or labels.max() > 1):
            return None
        own = f"its labels run from {labels.min():g} to {labels.max():g}"
        return f"{own}, but the train file's from {self.low:g} to {self.high:g}; put them on one scale"

    def describe(self, labels: Labels) -> str:
        return f"regression, with labels from {self.low:g} to {self.high:g} (mean {labels.mean():.3g})"

    def strata(self, labels: Labels) -> Ints:
        return (measures.ranks(labels) * _STRATA).astype(np.int64)

    def evidence(self, metric: Metric, labels: Labels) -> dict[str, Mask]:
        above = labels > labels.mean()
        return {"a label above the mean": above, "a label below the mean": ~above}

    def for_training(self, labels: Labels) -> Self:
        low, high, centre, scale = map(float, (labels.min(), labels.max(), labels.mean(), labels.std() or 1))
        return replace(self, low=low, high=high, centre=float(f"{centre:.6g}"), scale=float(f"{scale:.6g}"))

    def loss(self, outputs: Tensor, targets: Tensor, weights: Tensor) -> Tensor:
        return (self.divergence(targets, outputs) * weights).sum()

    def divergence(self, reference: Tensor, other: Tensor) -> Tensor:
        return ((other - reference) / self.scale).square() / 2

    def fit_linear(self, features: Any, labels: Labels, weights: Floats | None) -> tuple[Floats, Floats]:
        from sklearn.linear_model import Ridge

        model = Ridge(alpha=20).fit(features.astype(np.float64), labels, weights)
        return model.coef_, model.intercept_

    def surest(self, outputs: Outputs, targets: Outputs, share: float) -> tuple[Ints, Floats]:
        """One number says nothing of a teacher's confidence, so the rows are spread evenly over its range."""
        places = np.linspace(0, len(outputs) - 1, round(share * len(outputs))).round().astype(np.int64)
        rows = np.argsort(outputs, kind="stable")[places]
        return rows, self.link(outputs[rows])

    def describe_outputs(self) -> str:
        return f"Its one output is the grade. Clip it to the labels' range, {self.low:g} to {self.high:g}."

    def fault_in(self, predictions: Floats) -> tuple[int, str] | None:
        if not (finite := np.isfinite(predictions)).all():
            return int(finite.argmin()), "the prediction should be a number"
        outside = (predictions < self.low) | (predictions > self.high)
        reason = f"the predictions should be on the labels' scale, from {self.low:g} to {self.high:g}"
        return (int(outside.argmax()), reason) if outside.mean() > 0.5 else None

    def measure(self, metric: Metric, labels: Labels, answers: Any) -> measures.Measured:
        return _MEASURES[metric](labels, answers)

    def score(self, metric: Metric, labels: Labels, answers: Any) -> float:
        if metric == SPEARMAN:  # Its influences would take most of the time.
            return measures.pearson(measures.ranks(labels), measures.ranks(answers))[0]
        return super().score(metric, labels, answers)

    def unit(self, metric: Metric) -> float:
        return self.high - self.low if metric == RMSE else 1.0

    def doubtful(self, labels: Labels, predictions: Floats) -> Ints:
        errors = self.errors(labels, predictions)
        usual = 1.4826 * np.median(errors)  # The standard deviation, were the errors normal.
        return np.argsort(-errors, kind="stable")[: np.count_nonzero(errors > _OUTLYING * usual)]

    def picture(self, labels: Labels, predictions: Floats) -> Plot:
        some = slice(None, None, len(labels) // _MOST_DOTS + 1)
        return Plot("Prediction by label, out of fold", labels[some].tolist(), predictions[some].tolist(), "cloud")
