"""The models that the trees reference fits. Each regresses on a task's targets, so it serves every task."""

from collections.abc import Callable
from typing import Any

import numpy as np
from scipy.linalg import solve
from sklearn.ensemble import ExtraTreesRegressor, HistGradientBoostingRegressor
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.preprocessing import QuantileTransformer, normalize
from threadpoolctl import threadpool_limits

from gaic_lab.arrays import Floats, Outputs
from gaic_lab.data.fold_rows import FoldRows

_KERNEL_CHUNK = 1000
_RIDGE = 2.0
_OUTPUT_SCALE = 3.0
"""How much more a column that is itself a model's output counts in the kernel's distances."""


def fit_trees(features: Outputs, part: FoldRows, threads: int) -> Callable[[Outputs], Floats]:
    """The mean of boosted trees and of extremely randomised ones."""
    task, targets = part.task, part.task.targets(part.labels)
    forest = ExtraTreesRegressor(100, min_samples_leaf=5, max_features=0.25, n_jobs=threads, random_state=0)
    forest.fit(features, targets, part.weights)
    boosting = {"max_depth": 4, "max_iter": 150, "learning_rate": 0.05, "l2_regularization": 5, "max_bins": 63}
    boosting |= {"max_features": 0.3, "early_stopping": False, "random_state": 0}
    with threadpool_limits(1):  # OpenMP's threads gain little here, and stall on a busy machine.
        columns = targets.reshape(len(targets), -1).T
        boosted = [HistGradientBoostingRegressor(**boosting).fit(features, own, part.weights) for own in columns]

    def predict(rows: Outputs) -> Floats:
        with threadpool_limits(1):
            sums = np.stack([model.predict(rows) for model in boosted], axis=1)
        return (forest.predict(rows) + sums.reshape(-1, *task.shape)) / 2

    return predict


def fit_kernel(features: Outputs, outputs: int, grams: Any, part: FoldRows) -> Callable[[Outputs, Any], Floats]:
    """Kernel ridge regression, in which two pairs are near if both their features and their sparse `grams` are.

    The last features, which are other models' `outputs`, count most. Its memory is the square of the rows.
    """
    quantiles = QuantileTransformer(n_quantiles=min(100, len(features)), random_state=0).fit(features)
    scales = np.ones(features.shape[1], dtype=np.float32)
    scales[-outputs:] = _OUTPUT_SCALE
    known, seen = quantiles.transform(features) * scales, np.unique(grams.indices)
    known_grams = normalize(grams)[:, seen].astype(np.float32).T.tocsr()

    def nearness(rows: Outputs, their_grams: Any, start: int) -> Outputs:
        some = slice(start, start + _KERNEL_CHUNK)
        near = rbf_kernel(quantiles.transform(rows[some]) * scales, known, gamma=6 / len(scales))
        shared = normalize(their_grams[some])[:, seen].astype(np.float32) @ known_grams
        return near * (0.5 + shared.toarray())

    kernel = np.concatenate([nearness(features, grams, start) for start in range(0, len(features), _KERNEL_CHUNK)])
    kernel[np.diag_indices(len(kernel))] += _RIDGE / (1 if part.weights is None else part.weights)
    targets = part.task.targets(part.labels)
    mean = np.average(targets, axis=0, weights=part.weights)
    slopes = solve(kernel, (targets - mean).astype(np.float32), assume_a="pos", overwrite_a=True)

    def predict(rows: Outputs, their_grams: Any) -> Floats:
        starts = range(0, len(rows), _KERNEL_CHUNK)
        return np.concatenate([nearness(rows, their_grams, start) @ slopes for start in starts]) + mean

    return predict
