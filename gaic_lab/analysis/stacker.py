"""Fitting a stacker: the task's own linear model of the members' outputs, such as their log-odds."""

from collections.abc import Sequence

import numpy as np

from gaic_lab.arrays import Floats, Labels
from gaic_lab.errors import InputError
from gaic_lab.runtime.mix import Stacker, side_by_side
from gaic_lab.tasks.task import Task


def fit_stacker(task: Task, members: Sequence[Floats], labels: Labels) -> Stacker:
    if len(np.unique(labels)) < 2:
        raise InputError("too few rows of each label validate for a stacker; blend by hill or mean")
    outputs = side_by_side(task.link, members)
    # One scale for all: a member that hardly varies would otherwise have its noise blown up.
    centre, scale = outputs.mean(axis=0), max(float(outputs.std(axis=0).max()), 1e-6)
    return Stacker(centre, scale, *task.fit_linear((outputs - centre) / scale, labels, None))


def member_shares(stacker: Stacker, members: int) -> Floats:
    """Each member's share of the slopes, whatever their signs."""
    sizes = np.abs(stacker.slopes).reshape(members, -1).sum(axis=1) + 1e-12
    return sizes / sizes.sum()
