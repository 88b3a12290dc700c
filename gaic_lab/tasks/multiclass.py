"""The multiclass task, such as entailment: which of several classes is the pair? A model has an output a class."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from gaic_lab.arrays import Floats, Ints, Labels, Mask, Outputs
from gaic_lab.runtime.link import SMALLEST_CHANCE
from gaic_lab.tasks import measures
from gaic_lab.tasks.classification import Classification, logistic_regression
from gaic_lab.tasks.metrics import ACCURACY, LOG_LOSS, MACRO_F1, Metric
from gaic_lab.tasks.pictures import Confusion
from gaic_lab.tasks.spelling import value_of

if TYPE_CHECKING:
    from torch import Tensor

_UNSEEN = -10.0
"""A linear model's output for a class that none of its training rows had."""


@dataclass(frozen=True, kw_only=True)
class Multiclass(Classification):
    """A label is the number of a class among `words`, which are sorted."""

    name = "multiclass"
    link_kind = "softmax"
    metrics = (ACCURACY, MACRO_F1, LOG_LOSS)
    is_directed = True

    @property
    def shape(self) -> tuple[int, ...]:
        return (len(self.words),)

    def parse(self, cell: str) -> float | None:
        own = list(map(value_of, self.words))
        return own.index(value) if (value := value_of(cell)) in own else None

    def as_labels(self, values: Floats) -> Labels:
        return values.astype(np.int64)

    def show(self, labels: Labels) -> list[Any]:
        shown = [int(word) if word.removeprefix("-").isdecimal() else word for word in self.words]
        return [shown[label] for label in labels.tolist()]

    def show_predictions(self, predictions: Floats) -> dict[str, list[Any]]:
        chances = {f"p_{word}": column for word, column in zip(self.words, predictions.T.tolist(), strict=True)}
        return {"prediction": self.show(predictions.argmax(axis=1)), **chances}

    def describe(self, labels: Labels) -> str:
        shares = zip(self.words, self.targets(labels).mean(axis=0), strict=True)
        return f"multiclass, with {len(self.words)} classes: " + ", ".join(f"{w} ({share:.0%})" for w, share in shares)

    def strata(self, labels: Labels) -> Ints:
        return labels

    def evidence(self, metric: Metric, labels: Labels) -> dict[str, Mask]:
        if metric == MACRO_F1:
            return {f"the label {word}": labels == n for n, word in enumerate(self.words)}
        word = self.words[usual := np.bincount(labels).argmax()]
        return {f"the label {word}": labels == usual, f"another label than {word}": labels != usual}

    def targets(self, labels: Labels) -> Floats:
        return np.eye(len(self.words))[labels]

    def loss(self, outputs: Tensor, targets: Tensor, weights: Tensor) -> Tensor:
        return -((targets * outputs.log_softmax(-1)).sum(-1) * weights).sum()

    def divergence(self, reference: Tensor, other: Tensor) -> Tensor:
        p, q = reference.log_softmax(-1), other.log_softmax(-1)
        return (p.exp() * (p - q)).sum(-1)

    def chances(self, outputs: Tensor) -> Tensor:
        return outputs.softmax(-1)

    def logits(self, chances: Tensor) -> Tensor:
        return chances.clamp(min=1e-6).log()

    def from_classifier(self, labels: list[str]) -> list[list[int]] | None:
        mix = [[int(value_of(word) == value_of(label)) for label in labels] for word in self.words]
        return mix if all(sum(row) == 1 for row in mix) else None

    def fit_linear(self, features: Any, labels: Labels, weights: Floats | None) -> tuple[Floats, Floats]:
        model = logistic_regression(features, labels, weights)
        slopes, intercepts = np.zeros((features.shape[1], self.outputs)), np.full(self.outputs, _UNSEEN)
        intercepts[model.classes_] = 0
        fitted = model.classes_[-len(model.coef_) :]  # Of two classes, only the second has coefficients.
        slopes[:, fitted], intercepts[fitted] = model.coef_.T, model.intercept_
        return slopes, intercepts

    def surest(self, outputs: Outputs, targets: Outputs, share: float) -> tuple[Ints, Floats]:
        """It takes that share of each predicted class, so that the easiest class does not take over."""
        chances = self.link(outputs)
        said, ranked = chances.argmax(axis=1), np.argsort(-chances.max(axis=1), kind="stable")
        classes = (ranked[said[ranked] == n] for n in range(self.outputs))
        rows = np.concatenate([members[: round(share * len(members))] for members in classes])
        return rows, self.targets(said[rows])

    def describe_outputs(self) -> str:
        return "Its logits are those of the classes, in the order of `config.id2label`."

    def measure(self, metric: Metric, labels: Labels, answers: Any) -> measures.Measured:
        if metric == LOG_LOSS:
            return measures.mean(-np.log(answers[np.arange(len(labels)), labels].clip(SMALLEST_CHANCE)))
        return measures.macro_f1(labels, answers) if metric == MACRO_F1 else measures.mean(answers == labels)

    def picture(self, labels: Labels, predictions: Floats) -> Confusion:
        counts = np.bincount(labels * self.outputs + predictions.argmax(axis=1), minlength=self.outputs**2)
        return Confusion(self.words, counts.reshape(self.outputs, -1).tolist())
