"""Finding labels that are probably wrong."""

import numpy as np
from numpy.typing import NDArray

from gaic_lab.arrays import Ints


def label_issues(labels: NDArray[np.int8], probabilities: NDArray[np.float64]) -> Ints:
    """The rows that cleanlab flags, worst first, given predictions from models that did not train on them."""
    from cleanlab.filter import find_label_issues

    if np.bincount(labels, minlength=2).min() < 2:
        return np.empty(0, dtype=np.int64)
    both = np.stack([1 - probabilities, probabilities], axis=1)
    # With more than one job, cleanlab starts a process pool, which a worker cannot do.
    return find_label_issues(labels.astype(np.int64), both, return_indices_ranked_by="self_confidence", n_jobs=1)
