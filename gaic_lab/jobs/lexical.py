"""The reference that every model must beat: a linear model of shared and differing 1-2-grams."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from gaic_lab.arrays import Ints, Outputs
from gaic_lab.data.fold_rows import FoldRows
from gaic_lab.data.result import Result
from gaic_lab.jobs.job import Job, JobContext
from gaic_lab.tasks.task import Task

_CHUNK = 20_000


def fit_sparse(features: Any, part: FoldRows) -> Callable[[Any], Outputs]:
    """Fit a linear model to the sparse features of a fold's training rows. It gives the outputs for other features."""
    from scipy.sparse import csr_matrix

    seen = np.unique(features.indices) if features.nnz else np.zeros(1, dtype=np.int64)
    slopes = np.zeros((features.shape[1], *part.task.shape))
    slopes[seen], intercept = part.task.fit_linear(csr_matrix(features[:, seen]), part.labels, part.weights)
    return lambda others: (others @ slopes + intercept).astype(np.float32)


def in_chunks(predict: Callable[[Ints], Outputs], rows: Ints, task: Task) -> Outputs:
    """The outputs for any number of rows, in bounded memory."""
    chunks = [predict(rows[start : start + _CHUNK]) for start in range(0, len(rows), _CHUNK)]
    return np.concatenate([np.empty((0, *task.shape), dtype=np.float32), *chunks])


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
        from gaic_lab.features.grams import pair_grams, sentence_grams

        corpus, part, task = context.storage.corpus(self.corpus), self.part, self.part.task
        grams = sentence_grams(corpus)
        model = fit_sparse(pair_grams(grams, corpus.pairs[part.train], task.is_directed), part)

        def scores(pairs: Ints) -> Outputs:
            return in_chunks(lambda some: model(pair_grams(grams, some, task.is_directed)), pairs, task)

        return Result(scores(corpus.pairs[part.valid])[None], scores(corpus.test))
