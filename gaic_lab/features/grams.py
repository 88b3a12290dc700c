"""Sentences and pairs as sparse sets of n-grams."""

from typing import Any

import numpy as np
from scipy.sparse import csr_array, hstack
from sklearn.preprocessing import normalize

from gaic_lab.arrays import Ints
from gaic_lab.runtime.corpus import Corpus, spans


def sentence_grams(corpus: Corpus, sizes: tuple[int, ...] = (1, 2), width: int = 0) -> Any:
    """A sparse 0/1 matrix: which n-grams of those sizes, 1 or 2, each sentence has.

    Given a `width`, a token's column is its own number.
    """
    sentence, tokens = spans(corpus.lengths)[1], corpus.tokens
    by_size = {1: (sentence, tokens)}
    if 2 in sizes:
        follows = np.flatnonzero(sentence[1:] == sentence[:-1])
        by_size[2] = sentence[follows], (tokens[follows] + 1 << 32) + tokens[follows + 1]
    rows, grams = (np.concatenate([by_size[size][part] for size in sizes]) for part in (0, 1))
    kinds, kind = (range(width), grams) if width else np.unique(grams, return_inverse=True)
    matrix = csr_array((np.ones(len(rows), dtype=bool), (rows, kind)), shape=(len(corpus.lengths), len(kinds) or 1))
    return matrix.astype(np.float32)


def split_grams(grams: Any, pairs: Ints) -> tuple[Any, Any, Any]:
    """For each pair, the grams that its sides share, those of the first alone and those of the second alone."""
    a, b = grams[pairs[:, 0]], grams[pairs[:, 1]]
    shared = a.multiply(b).tocsr()
    return shared, a - shared, b - shared


def pair_grams(grams: Any, pairs: Ints, directed: bool) -> Any:
    """Which grams the sides share and which they do not or, if `directed`, which only each side has."""
    shared, a, b = split_grams(grams, pairs)
    differing = a + b
    same, other = shared.sum(axis=1), differing.sum(axis=1)
    overlap = csr_array(np.stack([same / np.maximum(same + other, 1), np.log1p(same), np.log1p(other)], axis=1))
    return hstack([shared, *([a, b] if directed else [differing]), 3 * overlap], format="csr")


def unit_grams(by_size: list[Any], pairs: Ints, directed: bool) -> Any:
    """The same sets for each size of gram, each at a fixed length, so that one lone difference weighs more."""
    blocks = []
    for shared, a, b in (split_grams(grams, pairs) for grams in by_size):
        blocks += [2 * normalize(shared), *(3 * normalize(own) for own in ([a, b] if directed else [a + b]))]
    return hstack(blocks, format="csr")
