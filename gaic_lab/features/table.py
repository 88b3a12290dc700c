"""All the features of a corpus's pairs, as one table."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from gaic_lab.arrays import Floats, Ints, Outputs
from gaic_lab.data.texts import intern
from gaic_lab.features.grams import sentence_grams
from gaic_lab.features.graph import PartnerGraph
from gaic_lab.features.meaning import Substitutions, Topics
from gaic_lab.features.overlap import Overlap
from gaic_lab.features.spelling import Edits, Letters
from gaic_lab.runtime.corpus import Corpus

_CHUNK = 4000
_MOST_KNOWN = 100_000
"""The number of pairs from which the statistics of tokens are taken."""


class FeatureTable:
    """Describes pairs of a corpus. It learns from all of the corpus's pairs, and has no label to learn from."""

    def __init__(self, corpus: Corpus, *, graph: bool) -> None:
        # Sentences with the same tokens count as one, and so do a pair's copies.
        same = intern(corpus.sentence(number).tobytes() for number in range(len(corpus.lengths)))[1]
        first: Ints = np.unique(same, return_index=True)[1]
        self.corpus = corpus = replace(corpus, pairs=first[same][corpus.pairs])
        distinct = np.unique(corpus.pairs, axis=0)
        known = distinct[:: len(distinct) // _MOST_KNOWN + 1]
        self.grams = [sentence_grams(corpus, (size,)) for size in (1, 2)]
        self._parts: list[Callable[[Ints], list[Floats]]] = [
            *(Overlap(grams, known) for grams in self.grams),
            Topics(self.grams[0], known),
            Substitutions(self.grams[0], known),
            Edits(corpus),
        ]
        if not corpus.vocabulary.ids:
            self._parts.append(Letters(corpus, known))
        self.has_graph = False
        if graph:
            own = PartnerGraph(distinct, len(corpus.lengths))
            self.has_graph = own.is_alike(corpus.pairs[: corpus.train_rows], corpus.test)
            if self.has_graph:
                self._parts.append(own)

    def __call__(self, pairs: Ints) -> Outputs:
        """[pairs, features], for pairs of `self.corpus`."""
        chunks = np.array_split(pairs, len(pairs) // _CHUNK + 1)
        columns = ([column for part in self._parts for column in part(some)] for some in chunks)
        return np.concatenate([np.stack(own, axis=1, dtype=np.float32) for own in columns])
