"""Taking predictions as other libraries give them: arrays, lists, tensors and DataFrames."""

from typing import Any

import numpy as np

from gaic_lab.arrays import Floats
from gaic_lab.errors import InputError
from gaic_lab.tasks.task import Task


def as_predictions(given: Any, rows: int, task: Task) -> Floats:
    """The task's predictions for so many rows. A DataFrame whose columns are the labels may have them in any order."""
    if hasattr(given, "detach"):
        given = given.detach().float().cpu()
    if task.words and hasattr(given, "columns"):
        classes = [task.parse(str(name).removeprefix("p_")) for name in given.columns]
        if set(classes) >= set(range(len(task.words))):
            given = given.iloc[:, [classes.index(n) for n in range(len(task.words))]]
    try:
        values = np.asarray(given, dtype=np.float64)
    except (TypeError, ValueError):
        raise InputError("the predictions should be numbers, such as chances, and not labels") from None
    if values.ndim == 2 and not task.shape and values.shape[1] in (1, len(task.words)):
        if values.shape[1] > 1 and np.abs(values.sum(axis=1) - 1).max(initial=0) > 0.02:
            raise InputError("the two columns should be chances that add up to 1; are they logits?")
        values = values[:, -1]
    if values.shape != (rows, *task.shape):
        raise InputError(f"the predictions have the shape {values.shape}, but should have {(rows, *task.shape)}")
    if rows and (fault := task.fault_in(values)):
        raise InputError(f"row {fault[0]} is {values[fault[0]]}, but {fault[1]}")
    return values
