"""The binary task: do the two texts match? A model has one output, the log-odds that they do."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from gaic_lab.arrays import Floats, Ints, Labels, Mask, Outputs
from gaic_lab.runtime.link import SMALLEST_CHANCE
from gaic_lab.tasks import measures
from gaic_lab.tasks.classification import Classification, logistic_regression
from gaic_lab.tasks.metrics import ACCURACY, AUC, F1, LOG_LOSS, MACRO_F1, Metric
from gaic_lab.tasks.pictures import Plot
from gaic_lab.tasks.spelling import is_opposite, truth_of

if TYPE_CHECKING:
    from torch import Tensor

_ROC_POINTS = 200


@dataclass(frozen=True, kw_only=True)
class Binary(Classification):
    """A label is 1 for a match and 0 for none, or a chance between the two. From one half up it scores as a match."""

    name = "binary"
    link_kind = "sigmoid"
    metrics = (AUC, LOG_LOSS, ACCURACY, F1, MACRO_F1)
    rank_metrics = (AUC, ACCURACY, F1, MACRO_F1)

    words: tuple[str, ...] = ("0", "1")

    @property
    def key(self) -> list[Any]:
        return []  # Only a submission depends on the labels' spelling.

    def parse(self, cell: str) -> float | None:
        value, own = truth_of(cell), list(map(truth_of, self.words))
        if value in own:
            return own.index(value)
        is_chance = isinstance(value, float) and 0 <= value <= 1
        return float(value) if is_chance and (own[1] == 1 or isinstance(own[1], str)) else None

    def as_labels(self, values: Floats) -> Labels:
        return values if (values % 1).any() else values.astype(np.int8)

    def describe(self, labels: Labels) -> str:
        share = f"{self.matches(labels).mean():.0%} of the rows"
        if (labels % 1).any():
            return f"binary, with soft labels; from 0.5 up ({share}) they score as matches"
        return f"binary; the label {self.words[1]} is a match ({share}), and {self.words[0]} is not"

    def count(self, labels: Labels) -> dict[str, Any]:
        return super().count(labels) | {"positives": int(self.matches(labels).sum())}

    def strata(self, labels: Labels) -> Ints:
        return self.matches(labels).astype(np.int64)

    def matches(self, labels: Labels) -> Mask:
        return labels >= 0.5

    def evidence(self, metric: Metric, labels: Labels) -> dict[str, Mask]:
        return {f"the label {self.words[1]}": self.matches(labels), f"the label {self.words[0]}": ~self.matches(labels)}

    def for_training(self, labels: Labels) -> Self:
        return replace(self, words=BINARY.words)

    def loss(self, outputs: Tensor, targets: Tensor, weights: Tensor) -> Tensor:
        from torch.nn.functional import binary_cross_entropy_with_logits

        return binary_cross_entropy_with_logits(outputs, targets, weights, reduction="sum")

    def divergence(self, reference: Tensor, other: Tensor) -> Tensor:
        from torch.nn.functional import softplus

        return softplus(other) - softplus(reference) - reference.sigmoid() * (other - reference)

    def adverse_signs(self, outputs: Tensor) -> Tensor:
        return -outputs.sign()  # Towards the boundary.

    def chances(self, outputs: Tensor) -> Tensor:
        return outputs.sigmoid()

    def logits(self, chances: Tensor) -> Tensor:
        return chances.logit(1e-6)

    def from_classifier(self, labels: list[str]) -> list[list[int]] | None:
        if len(labels) == 2:
            return [[1, -1] if is_opposite(labels[1], labels[0]) else [-1, 1]]
        return [[1]] if len(labels) == 1 else None

    def fit_linear(self, features: Any, labels: Labels, weights: Floats | None) -> tuple[Floats, Floats]:
        if (labels % 1).any():  # A soft label is a match and a non-match, weighted by their chances.
            rows, classes = np.nonzero(chances := self.by_class(labels))
            weights = chances[rows, classes] * (1 if weights is None else weights[rows])
            features, labels = features[rows], classes
        model = logistic_regression(features, labels, weights)
        return model.coef_[0], model.intercept_[0]

    def surest(self, outputs: Outputs, targets: Outputs, share: float) -> tuple[Ints, Floats]:
        """Unlike a threshold, it keeps the training rows' share of matches."""
        ranked = np.argsort(outputs, kind="stable")
        negatives, positives = np.split(ranked, [round(len(ranked) * (1 - float(targets.mean())))])
        sides = [side[: round(share * len(side))] for side in (negatives, positives[::-1])]
        return np.concatenate(sides), np.repeat([0.0, 1.0], list(map(len, sides)))

    def describe_outputs(self) -> str:
        return "Its one logit is the log-odds that the two texts match."

    def by_class(self, predictions: Floats) -> Floats:
        return np.stack([1 - predictions, predictions], axis=1)

    def without_threshold(self, metric: Metric) -> Metric:
        return AUC if metric.hard else metric

    def threshold(self, metric: Metric, labels: Labels, predictions: Floats) -> float | None:
        if not metric.hard:
            return None
        positives, everything = np.sort(predictions[self.matches(labels)]), np.sort(predictions)
        distinct = everything[np.append(True, np.diff(everything) > 0)]
        cuts = np.concatenate([[-1.0], (distinct[:-1] + distinct[1:]) / 2, [1.0]])
        hits = len(positives) - np.searchsorted(positives, cuts, "right")
        said = len(everything) - np.searchsorted(everything, cuts, "right")
        either = said + len(positives)
        gain = 2 * hits - said if metric == ACCURACY else hits / np.maximum(either, 1)
        if metric == MACRO_F1:
            gain = gain + (len(everything) - either + hits) / np.maximum(2 * len(everything) - either, 1)
        return float(cuts[np.argmax(gain)])

    def measure(self, metric: Metric, labels: Labels, answers: Any) -> measures.Measured:
        matches = self.matches(labels)
        if metric == LOG_LOSS and labels.dtype.kind == "i":
            return measures.mean(-np.log(np.where(matches, answers, 1 - answers).clip(SMALLEST_CHANCE)))
        if metric == LOG_LOSS:
            no, yes = (np.log(chance.clip(SMALLEST_CHANCE)) for chance in (1 - answers, answers))
            return measures.mean(-labels * yes - (1 - labels) * no)
        if metric == AUC:
            return measures.auc(matches, answers)
        if metric == MACRO_F1:
            return measures.macro_f1(self.strata(labels), answers.astype(np.int64))
        return measures.f1(matches, answers == 1) if metric == F1 else measures.mean(answers == matches)

    def score(self, metric: Metric, labels: Labels, answers: Any) -> float:
        if metric == AUC:
            return measures.auc_alone(self.matches(labels), answers)
        return super().score(metric, labels, answers)

    def picture(self, labels: Labels, predictions: Floats) -> Plot:
        cuts = np.concatenate([np.quantile(predictions, np.linspace(1, 0, _ROC_POINTS)), [-1]])
        classes = (np.sort(predictions[self.strata(labels) == label]) for label in (0, 1))
        false, true = ((1 - np.searchsorted(members, cuts, "right") / len(members)).tolist() for members in classes)
        return Plot("ROC, out of fold", false, true, "line")


BINARY = Binary()
