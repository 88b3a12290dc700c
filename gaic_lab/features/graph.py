"""The graph in which sentences are joined by the pairs that they are in, whatever their labels."""

import numpy as np
from scipy.sparse import csr_array

from gaic_lab.arrays import Floats, Ints
from gaic_lab.features.columns import either_side

_UNLIKE = 0.25
"""Train and test rows are unlike if their shares of repeated sentences differ by more than this."""


class PartnerGraph:
    """The number of each side's partners, and of those that the two sides share."""

    def __init__(self, pairs: Ints, sentences: int) -> None:
        ends = pairs.ravel(), pairs[:, ::-1].ravel()
        self._edges = csr_array((np.ones(pairs.size, dtype=bool), ends), shape=(sentences,) * 2).astype(np.float32)
        self._partners = self._edges.sum(axis=1)

    def __call__(self, pairs: Ints) -> list[Floats]:
        common = (self._edges[pairs[:, 0]] * self._edges[pairs[:, 1]]).sum(axis=1)
        return [*either_side(*self._partners[pairs].T)[:2], common]

    def is_alike(self, train: Ints, test: Ints) -> bool:
        """Whether the two sets of rows lie in the graph alike, so that what it says of one holds for the other."""
        if not len(test):
            return True
        ours, theirs = ((self._partners[pairs] > 1).mean() for pairs in (train, test))
        return abs(ours - theirs) <= _UNLIKE
