"""The train rows' labels and folds."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from gaic_lab.arrays import Ints
from gaic_lab.data.folds import NEVER_VALIDATED


@dataclass(frozen=True)
class Split:
    """The train rows' labels and folds. Only the coordinator and the analysis ever hold all of it."""

    labels: NDArray[np.int8]
    folds: Ints
    groups: Ints
    """A number that is equal for rows that share sentences, and whose errors are therefore not independent."""
    between_clusters: bool = False
    """Whether grouped folds had to split a group between its clusters of matching sentences."""

    @cached_property
    def rows(self) -> dict[int, Ints]:
        """The validation rows of each fold that is run."""
        return {int(k): np.flatnonzero(self.folds == k) for k in np.unique(self.folds) if k != NEVER_VALIDATED}
