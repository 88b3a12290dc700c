"""The array types that every layer shares."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Ints = NDArray[np.int64]
Floats = NDArray[np.float64]
Mask = NDArray[np.bool_]
Labels = NDArray[Any]
"""One label a row: a class's number, the chance of a match, or a grade."""
Outputs = NDArray[np.float32]
"""A model's outputs before the task's link, as [rows, *task.shape]."""
