"""The second reference: trees over features of the pair, and over the outputs of linear models of its n-grams."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np

from gaic_lab.arrays import Ints, Outputs
from gaic_lab.data.fold_rows import FoldRows
from gaic_lab.data.result import Result
from gaic_lab.jobs.job import Job, JobContext
from gaic_lab.jobs.lexical import fit_sparse, in_chunks
from gaic_lab.jobs.similarity import SimilarityJob

if TYPE_CHECKING:
    from gaic_lab.features.table import FeatureTable

_INNER_FOLDS = 4
_MOST_KERNEL_ROWS = 10_000
_EDGE = 0.03
_LATEST: dict[object, "FeatureTable"] = {}
"""The table of the last job that this process ran, which the other folds have in common."""


@dataclass(frozen=True, eq=False)
class TreesJob(Job):
    """Fit trees on one fold and, on few rows, a kernel regression. Like the lexical reference, it stores no model."""

    kind = "trees"
    part: FoldRows
    graph: bool
    similarity: SimilarityJob | None

    @property
    def title(self) -> str:
        return "trees fold"

    @property
    def upstream(self) -> Mapping[str, Job]:
        return {"encoder": self.similarity} if self.similarity else {}

    def content(self) -> dict[str, Any]:
        return {"part": self.part.key, "graph": self.graph}

    def run(self, context: JobContext) -> Result:
        from gaic_lab.features.columns import either_side
        from gaic_lab.features.grams import unit_grams
        from gaic_lab.jobs.learners import fit_kernel, fit_trees

        table, part = self._table(context), self.part
        task, corpus = part.task, table.corpus
        similarities = np.empty((len(table.corpus.pairs), 0), dtype=np.float32)
        if self.similarity:
            found = context.storage.result(self.similarity.key)
            cosine, *sides = np.concatenate([found.valid, found.test]).T
            similarities = np.stack([cosine, *either_side(*sides[:2]), *either_side(*sides[2:])], axis=1)
        inner, linear = _linear_outputs(table, part)

        def features(rows: Ints, outputs: Outputs) -> Outputs:
            return np.concatenate([table(corpus.pairs[rows]), similarities[rows], outputs], axis=1)

        def grams(rows: Ints) -> Any:
            return unit_grams(table.grams, corpus.pairs[rows], task.is_directed)

        known, learnt = features(part.train, inner), similarities.shape[1] + inner.shape[1]
        trees = fit_trees(known, part, context.threads)
        kernel = fit_kernel(known, learnt, grams(part.train), part) if len(known) <= _MOST_KERNEL_ROWS else None

        def outputs(rows: Ints) -> Outputs:
            own = features(rows, linear(corpus.pairs[rows]))
            mean = (trees(own) + kernel(own, grams(rows))) / 2 if kernel else trees(own)
            # Pressed softly into the task's range, so that the rows beyond it keep their order.
            edge = _EDGE * (task.high - task.low)
            raised = edge * (np.logaddexp(0, (mean - task.low) / edge) - np.logaddexp(0, (mean - task.high) / edge))
            return task.link.inverse(task.low + raised)

        def scores(rows: Ints) -> Outputs:
            return in_chunks(outputs, rows, task)

        report = {"trees.rows": float(len(part.train)), "trees.graph_used": float(table.has_graph)}
        return Result(scores(part.valid)[None], scores(corpus.train_rows + np.arange(corpus.test_rows)), [], report)

    def _table(self, context: JobContext) -> "FeatureTable":
        from gaic_lab.features.table import FeatureTable

        if (name := (self.corpus, self.graph)) not in _LATEST:
            _LATEST.clear()
            _LATEST[name] = FeatureTable(context.storage.corpus(self.corpus), graph=self.graph)
        return _LATEST[name]


def _linear_outputs(table: "FeatureTable", part: FoldRows) -> tuple[Outputs, Callable[[Ints], Outputs]]:
    """Two linear models' outputs for the training rows, and a function that gives those of other pairs.

    A training row's outputs come from an inner split, so that the trees see them as they will be on new rows.
    """
    from scipy.sparse import hstack

    from gaic_lab.features.grams import pair_grams, unit_grams

    pairs, directed = table.corpus.pairs, part.task.is_directed
    views = [partial(pair_grams, hstack(table.grams, format="csr")), partial(unit_grams, table.grams)]
    inner = np.zeros((len(part.train), len(views), part.task.outputs), dtype=np.float32)
    models: list[list[Callable[[Any], Outputs]]] = []
    for number, view in enumerate(views):
        known = view(pairs[part.train], directed)
        models.append([])
        for split in part.inner_splits(_INNER_FOLDS):
            train, valid = (np.searchsorted(part.train, rows) for rows in (split.train, split.valid))
            if len(np.unique(split.labels)) > 1:
                models[-1].append(model := fit_sparse(known[train], split))
                inner[valid, number] = model(known[valid]).reshape(-1, part.task.outputs)

    def outputs(others: Ints) -> Outputs:
        means = np.zeros((len(others), *inner.shape[1:]), dtype=np.float32)
        for number, (view, own) in enumerate(zip(views, models, strict=True)):
            features = view(others, directed)
            for model in own:
                means[:, number] += model(features).reshape(len(others), -1) / len(own)
        return means.reshape(len(others), -1)

    return inner.reshape(len(inner), -1), outputs
