"""From a model's outputs to predictions, and from those to classes."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal

import numpy as np

if TYPE_CHECKING:
    from gaic_lab.arrays import Floats, Ints, Outputs

SMALLEST_CHANCE = 1e-15
LinkKind = Literal["sigmoid", "softmax", "clip"]


@dataclass(frozen=True)
class Link:
    """The function that makes outputs into predictions, which lie from `low` to `high`."""

    kind: LinkKind
    low: float
    high: float

    def __call__(self, outputs: Outputs) -> Floats:
        """The predictions, in fp64, where confident ones still differ."""
        exact = outputs.astype(np.float64)
        if self.kind == "sigmoid":
            return np.exp(-np.logaddexp(0, -exact))
        if self.kind == "softmax":
            powers = np.exp(exact - exact.max(axis=-1, keepdims=True))
            return powers / powers.sum(axis=-1, keepdims=True)
        return exact.clip(self.low, self.high)

    def inverse(self, predictions: Floats) -> Outputs:
        """The outputs that stand for predictions."""
        if self.kind == "sigmoid":
            inside = predictions.clip(SMALLEST_CHANCE, 1 - SMALLEST_CHANCE)
            return (np.log(inside) - np.log1p(-inside)).astype(np.float32)
        return (np.log(predictions.clip(SMALLEST_CHANCE)) if self.kind == "softmax" else predictions).astype(np.float32)

    def classes(self, predictions: Floats, threshold: float | None) -> Floats | Ints:
        """The number of each row's class. A single prediction with no `threshold` to pass stays as it is."""
        if self.kind == "softmax":
            return predictions.argmax(axis=-1)
        return predictions if threshold is None else (predictions > threshold).astype(np.int64)
