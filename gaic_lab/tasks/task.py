"""The interface of a task: all that differs between matching, classifying and grading pairs.

A task turns cells into *labels*, and labels into the *targets* that a model trains on. The model gives *outputs*, the
link makes them *predictions*, and a metric takes those as *answers*. Targets, outputs and predictions are
[rows, *shape]. Torch is imported only by the methods that are handed tensors.
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from dataclasses import asdict, dataclass
from typing import TYPE_CHECKING, Any, ClassVar, Self

import numpy as np

from gaic_lab.arrays import Floats, Ints, Labels, Mask, Outputs
from gaic_lab.runtime.link import Link, LinkKind
from gaic_lab.tasks.measures import Measured
from gaic_lab.tasks.metrics import Metric
from gaic_lab.tasks.pictures import Picture

if TYPE_CHECKING:
    from torch import Tensor


@dataclass(frozen=True, kw_only=True)
class Task(ABC):
    """What a contest asks of each pair."""

    name: ClassVar[str]
    metrics: ClassVar[tuple[Metric, ...]]
    """The metrics that can score it. The first is the default; it rises with the quality, to at most 1."""
    rank_metrics: ClassVar[tuple[Metric, ...]] = ()
    """The metrics under which predictions can be blended by their ranks."""
    link_kind: ClassVar[LinkKind]
    is_directed: ClassVar[bool] = False
    """Whether the label is likely to change when the two texts swap places."""

    words: tuple[str, ...] = ()
    """Each class's label, as the train file spells it."""
    low: float = 0.0
    high: float = 1.0
    """The range of the predictions."""
    centre: float = 0.0
    scale: float = 1.0
    """A model's outputs are its last layer's, times `scale`, plus `centre`."""

    @property
    def shape(self) -> tuple[int, ...]:
        """The shape of one row's outputs. A single output has no axis of its own."""
        return ()

    @property
    def outputs(self) -> int:
        return self.shape[0] if self.shape else 1

    @property
    def key(self) -> list[Any]:
        """What the task adds to the digests of data and of jobs."""
        return [self.record()]

    def record(self) -> dict[str, Any]:
        """The task as plain data, from which `restore_task` makes it again."""
        return {"name": self.name, **asdict(self), "words": list(self.words)}

    # Labels

    @abstractmethod
    def parse(self, cell: str) -> float | None:
        """The label in a cell, or None if it holds none of this task's."""

    @abstractmethod
    def as_labels(self, values: Floats) -> Labels:
        """Parsed labels, in the type that they are kept in."""

    def other_scale(self, labels: Floats) -> str | None:
        """Why another file's labels cannot be on the train file's scale, if they cannot."""
        return None

    def show(self, labels: Labels) -> list[Any]:
        """The labels as users see them in listings and exports."""
        return labels.tolist()

    def show_predictions(self, predictions: Floats) -> dict[str, list[Any]]:
        """The predictions as columns of a listing, of which the first is `prediction`."""
        return {"prediction": predictions.tolist()}

    @abstractmethod
    def describe(self, labels: Labels) -> str:
        """The task and its labels, in words."""

    def count(self, labels: Labels) -> dict[str, Any]:
        """The rows of each class, as `classes`, and of the match, as `positives`, where the task has those."""
        return {}

    @abstractmethod
    def strata(self, labels: Labels) -> Ints:
        """The kinds of row, numbered from 0, of which every fold gets its share."""

    def matches(self, labels: Labels) -> Mask:
        """Which rows say that their two texts mean the same, so that one can stand for the other."""
        return np.zeros(len(labels), dtype=bool)

    @abstractmethod
    def evidence(self, metric: Metric, labels: Labels) -> dict[str, Mask]:
        """The kinds of row, by what they have, of which a verdict needs enough."""

    # Training

    def for_training(self, labels: Labels) -> Self:
        """The task as a job knows it that is handed these labels, and no others."""
        return self

    def targets(self, labels: Labels) -> Floats:
        """What a perfect model would predict."""
        return labels.astype(np.float64)

    @abstractmethod
    def loss(self, outputs: Tensor, targets: Tensor, weights: Tensor) -> Tensor:
        """The weighted sum of the rows' losses."""

    @abstractmethod
    def divergence(self, reference: Tensor, other: Tensor) -> Tensor:
        """For each row, KL(reference ‖ other) between the distributions that two outputs stand for."""

    def adverse_signs(self, outputs: Tensor) -> Tensor:
        """For each row's single output, the sign of the shift that raises the divergence more.

        Where both raise it alike, each row draws one. Training against one sign alone would make the outputs drift.
        """
        return outputs.new_empty(outputs.shape).normal_().sign()

    def from_classifier(self, labels: list[str]) -> list[list[int]] | None:
        """Each output as a sum of the logits of a classifier that has these labels, or None if they do not fit."""
        return None

    @abstractmethod
    def fit_linear(self, features: Any, labels: Labels, weights: Floats | None) -> tuple[Floats, Floats]:
        """A regularised linear model of sparse features: its coefficients, [features, *shape], and its intercept."""

    @abstractmethod
    def surest(self, outputs: Outputs, targets: Outputs, share: float) -> tuple[Ints, Floats]:
        """The `share` of the rows that a teacher is surest of, and their hard targets. `targets` are the fold's."""

    # Predicting

    @property
    def link(self) -> Link:
        """The function that gives the predictions that outputs stand for."""
        return Link(self.link_kind, self.low, self.high)

    def by_class(self, predictions: Floats) -> Floats:
        """The predictions as [rows, classes]. Where there are no classes, there is one column."""
        return predictions.reshape(len(predictions), -1)

    @abstractmethod
    def describe_outputs(self) -> str:
        """What a model's outputs mean, as a sentence."""

    @abstractmethod
    def fault_in(self, predictions: Floats) -> tuple[int, str] | None:
        """The first row that cannot be one of this task's predictions, with the reason, or None."""

    def without_threshold(self, metric: Metric) -> Metric:
        """The metric itself or, if it needs a fitted threshold, the one that stands in for it on a lone fold."""
        return metric

    def threshold(self, metric: Metric, labels: Labels, predictions: Floats) -> float | None:
        """The threshold at which the predictions score best, if the metric needs one."""
        return None

    def answers(self, metric: Metric, predictions: Floats, threshold: float | None = None) -> Floats | Ints:
        """The predictions as the metric takes them. For a hard one, they are the classes' numbers."""
        return self.link.classes(predictions, threshold) if metric.hard else predictions

    # Judging

    @abstractmethod
    def measure(self, metric: Metric, labels: Labels, answers: Any) -> Measured:
        """The score, and each row's influence on it."""

    def score(self, metric: Metric, labels: Labels, answers: Any) -> float:
        return self.measure(metric, labels, answers)[0]

    def unit(self, metric: Metric) -> float:
        """The size of a difference in the metric that is as large as any of interest."""
        return 1.0

    def errors(self, labels: Labels, predictions: Floats) -> Floats:
        """How far each prediction is from its label."""
        return np.abs(predictions - self.targets(labels)).reshape(len(labels), -1).sum(axis=1)

    @abstractmethod
    def doubtful(self, labels: Labels, predictions: Floats) -> Ints:
        """The rows whose labels look wrong, the worst first, given predictions by models that did not train on them."""

    @abstractmethod
    def picture(self, labels: Labels, predictions: Floats) -> Picture:
        """The predictions against the labels, to draw."""
