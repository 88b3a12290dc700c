"""What the tokens of a pair are about, as far as the pairs themselves show it."""

from typing import Any

import numpy as np
from sklearn.preprocessing import normalize
from sklearn.utils.extmath import randomized_svd

from gaic_lab.arrays import Floats, Ints
from gaic_lab.features.columns import cosines, either_side, ratio
from gaic_lab.features.grams import split_grams
from gaic_lab.features.overlap import rarity
from gaic_lab.runtime.corpus import spans

_MOST_CROSSINGS = 1000
"""A pair with more combinations of its differing tokens says too little about any one of them."""
_TOPICS = 64
_SHOWN_TOPICS = 16
"""The number of the first topics that are columns of their own."""


class Topics:
    """Where the shared and the differing tokens lie among the main directions of the sentences' TF-IDF vectors."""

    def __init__(self, tokens: Any, known: Ints) -> None:
        self._tokens, weights = tokens, rarity(tokens, known)
        sentences = normalize(tokens[np.unique(known)] * weights)
        directions = randomized_svd(sentences, min(_TOPICS, *sentences.shape), n_iter=2, random_state=0)[2]
        self._vectors = directions.T * weights[:, None]

    def __call__(self, pairs: Ints) -> list[Floats]:
        shared, a, b = (part @ self._vectors for part in split_grams(self._tokens, pairs))
        places = [column for part in (shared, a + b) for column in normalize(part[:, :_SHOWN_TOPICS]).T]
        return [cosines(shared + a, shared + b), cosines(a, b), *places]


class Substitutions:
    """How often, in all the pairs, the tokens of one side stand in for those of the other, as synonyms do."""

    def __init__(self, tokens: Any, known: Ints) -> None:
        self._tokens = tokens
        a, b = self._differing(known)
        is_short = np.diff(a.indptr) * np.diff(b.indptr) <= _MOST_CROSSINGS
        counts = a[is_short].T @ b[is_short]
        self._counts = (counts + counts.T).tocsr()
        scale = (self._counts.sum(axis=1) + 1) ** -0.5
        self._affinities = (self._counts * scale * scale[:, None]).tocsr()
        for table in (self._counts, self._affinities):
            table.sum_duplicates()  # Sorted, its cells are found by bisection.
        self._marks = np.random.default_rng(0).integers(2**40, size=tokens.shape[1])
        """A random number for each token, whose sum over a set of tokens identifies that set."""
        shared, first, second = self._set_hashes(known)
        self._seen = [np.sort(hashes) for hashes in (shared, first + second, np.concatenate([first, second]))]

    def _differing(self, pairs: Ints) -> list[Any]:
        return [normalize(side, "l1") for side in split_grams(self._tokens, pairs)[1:]]

    def _set_hashes(self, pairs: Ints) -> list[Ints]:
        return [part.astype(np.int64) @ self._marks for part in split_grams(self._tokens, pairs)]

    def __call__(self, pairs: Ints) -> list[Floats]:
        a, b = self._differing(pairs)
        sizes = [np.diff(side.indptr) for side in (a, b)]
        own = ratio(np.minimum(sizes[0] * sizes[1], 1), sizes[0] * sizes[1])
        count, affinity = np.zeros((2, len(pairs)))
        _, row, place = spans(np.where(sizes[0] * sizes[1] <= _MOST_CROSSINGS, sizes[0] * sizes[1], 0))
        if len(row):  # Each token of the one side, with each of the other.
            ours, theirs = np.divmod(place, sizes[1][row])
            cells = a.indices[a.indptr[row] + ours], b.indices[b.indptr[row] + theirs]
            count, affinity = (
                own * np.bincount(row, table[cells], len(pairs)) for table in (self._counts, self._affinities)
            )
        shared, first, second = self._set_hashes(pairs)

        def times(seen: Ints, hashes: Ints) -> Floats:
            return (seen.searchsorted(hashes, "right") - seen.searchsorted(hashes)).astype(np.float64)

        kept, edits, sides = self._seen
        repeats = [times(kept, shared), times(edits, first + second)]
        repeats += either_side(times(sides, first), times(sides, second))[:2]
        return [count - own, affinity, *either_side(affinity * sizes[0], affinity * sizes[1])[:2], *repeats]
