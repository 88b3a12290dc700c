"""Derive pairs from the fold's training rows: A=B and B=C give A=C; A=B and B≠C give A≠C."""

from typing import Annotated

import numpy as np
from pydantic import Field

from gaic_lab.arrays import Ints
from gaic_lab.data.folds import among, components, unordered
from gaic_lab.runtime.corpus import spans
from gaic_lab.training.rows import Rows
from gaic_lab.training.run import Run
from gaic_lab.training.trick import Trick

MAX_DERIVED_PAIRS = 20_000_000


class Transitive(Trick):
    tasks = ("binary",)
    derives_labels = True

    negatives: bool = True
    """Also derive non-matches, as many as keep the class ratio."""
    per_cluster: Annotated[int, Field(ge=1, le=10_000)] = 20
    """The most pairs derived from one cluster of matching sentences, or between two clusters."""
    ratio: Annotated[float, Field(gt=0, le=10)] = 0.5
    """The most derived rows for each training row."""

    def edit_rows(self, rows: Rows, run: Run, rng: np.random.Generator) -> Rows:
        usable = rows[run.corpus.lengths[rows.pairs].min(axis=1) > 0]
        matches = usable.targets > 0.5
        cluster = components(usable.pairs[matches], len(run.corpus.lengths))
        apart = cluster[usable.pairs[~matches]]
        # A cluster that holds a non-match contradicts itself, so nothing is derived from it.
        sound = np.ones(cluster.max() + 1, dtype=bool)
        sound[apart[apart[:, 0] == apart[:, 1], 0]] = False
        size = np.bincount(cluster) * sound

        within = np.flatnonzero(size > 2)
        positives = self._draw(np.stack([within, within], axis=1), cluster, rows.pairs, rng)
        between = apart[size[apart].prod(axis=1) > 1] if self.negatives else apart[:0]
        negatives = self._draw(between[np.unique(unordered(between), return_index=True)[1]], cluster, rows.pairs, rng)

        share = float(np.clip(rows.targets.mean(), 0.01, 0.99)) if self.negatives else 1.0
        total = min(self.ratio * len(rows), len(positives) / share)
        positives, negatives = positives[: round(total * share)], negatives[: round(total * (1 - share))]
        run.report["transitive.rows_added"] = len(positives) + len(negatives)
        run.report["transitive.positives_added"] = len(positives)
        run.report["transitive.contradictory_clusters"] = int((~sound).sum())
        derived = np.concatenate([positives, negatives])
        return rows + Rows.labelled(derived, np.arange(len(derived)) < len(positives))

    def _draw(self, links: Ints, cluster: Ints, known: Ints, rng: np.random.Generator) -> Ints:
        """New pairs, shuffled, each with a sentence from either cluster of a link. Never more than the cap a link."""
        members, size = np.argsort(cluster, kind="stable"), np.bincount(cluster)
        possible = size[links].prod(axis=1)
        tries = np.minimum(possible, 4 * self.per_cluster)
        tries[np.cumsum(tries) > MAX_DERIVED_PAIRS] = 0
        _, link, nth = spans(tries)
        drawn: Ints = rng.integers(possible[link])
        nth = np.where(tries[link] < possible[link], drawn, nth)
        widths: Ints = size[links[link, 1]]
        within = np.stack([nth // widths, nth % widths], axis=1)
        pairs = members[(np.cumsum(size) - size)[links[link]] + within]

        keys, first = np.unique(unordered(pairs), return_index=True)
        new = rng.permutation(first[~among(keys, unordered(known)) & (pairs[first, 0] != pairs[first, 1])])
        new = new[np.argsort(link[new], kind="stable")]
        return pairs[rng.permutation(new[spans(np.bincount(link[new]))[2] < self.per_cluster])]
