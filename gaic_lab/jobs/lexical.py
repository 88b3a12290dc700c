"""The reference that every model must beat: a linear model of shared and differing 1-2-grams."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from gaic_lab.arrays import Ints
from gaic_lab.data.corpus import Corpus, spans
from gaic_lab.data.fold_rows import FoldRows
from gaic_lab.data.result import Result
from gaic_lab.jobs.job import Job, JobContext

_CHUNK = 200_000


def _sentence_grams(corpus: Corpus) -> Any:
    """A sparse 0/1 matrix: which 1-grams and 2-grams each sentence has."""
    from scipy.sparse import csr_array

    sentence, tokens = spans(corpus.lengths)[1], corpus.tokens
    follows = np.flatnonzero(sentence[1:] == sentence[:-1])
    grams = np.concatenate([tokens, (tokens[follows] + 1 << 32) + tokens[follows + 1]])
    kinds, kind = np.unique(grams, return_inverse=True)
    rows = np.concatenate([sentence, sentence[follows]])
    matrix = csr_array((np.ones(len(rows), dtype=bool), (rows, kind)), shape=(len(corpus.lengths), len(kinds)))
    return matrix.astype(np.float32)


def _features(grams: Any, pairs: Ints, directed: bool) -> Any:
    """Which grams the sides share and which they do not or, if `directed`, which only each side has."""
    from scipy.sparse import csr_array, hstack

    a, b = grams[pairs[:, 0]], grams[pairs[:, 1]]
    shared = a.multiply(b)
    differing = a + b - 2 * shared
    same, other = shared.sum(axis=1), differing.sum(axis=1)
    overlap = csr_array(np.stack([same / np.maximum(same + other, 1), np.log1p(same), np.log1p(other)], axis=1))
    return hstack([shared, *([a - shared, b - shared] if directed else [differing]), 3 * overlap], format="csr")


@dataclass(frozen=True, eq=False)
class LexicalJob(Job):
    """Fit the lexical reference on one fold.

    That takes seconds, so it stores no model, and is fitted again for a late test file.
    """

    kind = "LexicalJob"
    part: FoldRows

    @property
    def title(self) -> str:
        return "lexical fold"

    def content(self) -> dict[str, Any]:
        return {"part": self.part.key}

    def run(self, context: JobContext) -> Result:
        from scipy.sparse import csr_matrix

        corpus, part, task = context.storage.corpus(self.corpus), self.part, self.part.task
        grams = _sentence_grams(corpus)
        features = _features(grams, corpus.pairs[part.train], task.is_directed)
        seen = np.unique(features.indices)
        if not len(seen):
            seen = np.zeros(1, dtype=np.int64)
        slopes = np.zeros((features.shape[1], *task.shape))
        slopes[seen], intercept = task.fit_linear(csr_matrix(features[:, seen]), part.labels, part.weights)

        def scores(pairs: Ints) -> Any:
            chunks = np.array_split(pairs, len(pairs) // _CHUNK + 1)
            outputs = [_features(grams, chunk, task.is_directed) @ slopes for chunk in chunks]
            return (np.concatenate(outputs) + intercept).astype(np.float32)

        return Result(scores(corpus.pairs[part.valid])[None], scores(corpus.test))
