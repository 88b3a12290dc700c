"""What the tasks whose labels are classes have in common."""

from __future__ import annotations

from abc import abstractmethod
from typing import TYPE_CHECKING, Any

import numpy as np

from gaic_lab.arrays import Floats, Ints, Labels
from gaic_lab.tasks.task import Task

if TYPE_CHECKING:
    from torch import Tensor

_ROUNDING = 0.02


class Classification(Task):
    """A task whose predictions are probabilities. A row's stratum is its class."""

    @abstractmethod
    def chances(self, outputs: Tensor) -> Tensor:
        """The link, for tensors."""

    @abstractmethod
    def logits(self, chances: Tensor) -> Tensor:
        """The link's inverse, for tensors."""

    def count(self, labels: Labels) -> dict[str, Any]:
        counts = np.bincount(self.strata(labels), minlength=len(self.words))
        return {"classes": dict(zip(self.words, counts.tolist(), strict=True))}

    def fault_in(self, predictions: Floats) -> tuple[int, str] | None:
        chances = self.by_class(predictions)
        if len(bad := np.flatnonzero(~((chances >= 0) & (chances <= 1)).all(axis=1))):
            return int(bad[0]), "the prediction should be a probability, from 0 to 1"
        bad = np.flatnonzero(np.abs(chances.sum(axis=1) - 1) > _ROUNDING)
        return (int(bad[0]), "the classes' probabilities should add up to 1") if len(bad) else None

    def doubtful(self, labels: Labels, predictions: Floats) -> Ints:
        from cleanlab.filter import find_label_issues

        classes = self.strata(labels)
        if np.count_nonzero(np.bincount(classes) >= 2) < 2:
            return np.empty(0, dtype=np.int64)
        # With more than one job, cleanlab starts a process pool, which a worker cannot do.
        ranking = {"return_indices_ranked_by": "self_confidence", "n_jobs": 1}
        return find_label_issues(classes, self.by_class(predictions), **ranking)


def logistic_regression(features: Any, classes: Labels, weights: Floats | None) -> Any:
    from sklearn.linear_model import LogisticRegression

    return LogisticRegression(alpha=5, max_iter=1000).fit(features, classes, weights)
