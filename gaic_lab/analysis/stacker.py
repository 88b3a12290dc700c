"""Stacking: a linear model of the members' outputs, such as their log-odds."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from gaic_lab.arrays import Floats, Labels
from gaic_lab.errors import InputError
from gaic_lab.tasks.task import Task


@dataclass(frozen=True)
class Stacker:
    """The task's own linear model, over standardised outputs. Unlike weights for a mean, it also calibrates."""

    centre: Floats
    scale: float
    slopes: Floats
    intercept: Floats

    @classmethod
    def fit(cls, task: Task, members: Sequence[Floats], labels: Labels) -> Self:
        if len(np.unique(labels)) < 2:
            raise InputError("too few rows of each label validate for a stacker; blend by hill or mean")
        outputs = _outputs(task, members)
        # One scale for all: a member that hardly varies would otherwise have its noise blown up.
        centre, scale = outputs.mean(axis=0), max(float(outputs.std(axis=0).max()), 1e-6)
        return cls(centre, scale, *task.fit_linear((outputs - centre) / scale, labels, None))

    def __call__(self, task: Task, members: Sequence[Floats]) -> Floats:
        return task.link((_outputs(task, members) - self.centre) / self.scale @ self.slopes + self.intercept)

    def shares(self, members: int) -> Floats:
        """Each member's share of the slopes, whatever their signs."""
        sizes = np.abs(self.slopes).reshape(members, -1).sum(axis=1) + 1e-12
        return sizes / sizes.sum()


def _outputs(task: Task, members: Sequence[Floats]) -> Floats:
    return np.concatenate([task.unlink(own).reshape(len(own), -1) for own in members], axis=1, dtype=np.float64)
