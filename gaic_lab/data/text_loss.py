"""How much of some pairs' text a model would never see, because it is cut off or unknown."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from gaic_lab.arrays import Ints
from gaic_lab.runtime.corpus import Corpus, spans

MOST = 0.5
"""The share of the text whose loss stops the work."""
NOTABLE_PAIRS = 0.01
"""The share of the pairs from which their being too long is mentioned."""
_NOTABLE_UNKNOWN = 0.05


@dataclass(frozen=True)
class TextLoss:
    max_length: int
    pairs_cut: float
    """The share of the pairs that are longer than `max_length`."""
    tokens_cut: float
    unknown: float
    """The share of the tokens that the model's vocabulary lacks."""

    @classmethod
    def of(cls, corpus: Corpus, pairs: Ints) -> Self:
        vocabulary, lengths = corpus.vocabulary, corpus.lengths[pairs].sum(axis=1)
        cut = corpus.tokens_cut(pairs)
        is_unknown = vocabulary.rows(corpus.tokens) == vocabulary.unk
        unknown = np.bincount(spans(corpus.lengths)[1][is_unknown], minlength=len(corpus.lengths))[pairs].sum()
        total = max(int(lengths.sum()), 1)
        return cls(corpus.max_length, float((cut > 0).mean()), float(cut.sum() / total), float(unknown / total))

    @property
    def lost(self) -> float:
        """The share of the tokens that are cut off or unknown."""
        return 1 - (1 - self.tokens_cut) * (1 - self.unknown)

    def describe(self) -> str:
        """The loss in words, or nothing where it is too small to matter."""
        cut = f"{self.pairs_cut:.0%} of the pairs are cut to {self.max_length} tokens"
        words = [f"{cut}, which loses {self.tokens_cut:.0%} of the text"] if self.pairs_cut >= NOTABLE_PAIRS else []
        words += [f"{self.unknown:.0%} of the tokens are unknown ([UNK])"] if self.unknown >= _NOTABLE_UNKNOWN else []
        return ", and ".join(words)
