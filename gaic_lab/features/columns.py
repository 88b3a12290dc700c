"""Columns of a table of features, made from values that each side of a pair has."""

from typing import Any

import numpy as np
from sklearn.preprocessing import normalize

from gaic_lab.arrays import Floats


def either_side(a: Floats, b: Floats) -> list[Floats]:
    """The lesser and the greater value, which stay as they are when the sides swap, and their signed difference."""
    return [np.minimum(a, b), np.maximum(a, b), a - b]


def ratio(part: Floats, whole: Floats) -> Floats:
    return part / np.maximum(whole, 1e-9)


def cosines(a: Any, b: Any) -> Floats:
    """The cosine between each row of one array, dense or sparse, and that row of the other."""
    return (normalize(a) * normalize(b)).sum(axis=1)
