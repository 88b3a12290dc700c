"""How much two sentences have in common, with each gram weighed by what all the pairs show about it."""

from typing import Any

import numpy as np

from gaic_lab.arrays import Floats, Ints
from gaic_lab.features.columns import cosines, either_side, ratio
from gaic_lab.features.grams import split_grams


def rarity(grams: Any, pairs: Ints) -> Floats:
    """Each gram's inverse document frequency among the sentences of `pairs`."""
    sentences = np.unique(pairs)
    return np.log((len(sentences) + 1) / (grams[sentences].sum(axis=0) + 1))


class Overlap:
    """The weight of the grams of one size that a pair shares, and of those that it does not."""

    def __init__(self, grams: Any, known: Ints) -> None:
        shared, a, b = (part.sum(axis=0) for part in split_grams(grams, known))
        self._grams, self._rarity = grams, rarity(grams, known)
        self._seldom_dropped = -np.log((a + b + 1) / (a + b + 2 * shared + 2))
        """High for a gram that is seldom on one side alone, such as a name, and low for a word of politeness."""

    def __call__(self, pairs: Ints) -> list[Floats]:
        parts, columns = split_grams(self._grams, pairs), []
        for weights in (np.ones_like(self._rarity), self._rarity, self._seldom_dropped):
            shared, a, b = (part @ weights for part in parts)
            covered = either_side(ratio(shared, shared + a), ratio(shared, shared + b))[:2]
            columns += [shared, ratio(shared, shared + a + b), *either_side(a, b), *covered]
        for weights in (self._rarity, self._seldom_dropped):
            shared, a, b = ((part * weights).max(axis=1).toarray() for part in parts)
            differing = parts[1] + parts[2]
            columns += [shared, *either_side(a, b)[:2], ratio(differing @ weights, differing.sum(axis=1))]
        return [*columns, cosines(*(self._grams[side] * self._rarity for side in pairs.T))]
