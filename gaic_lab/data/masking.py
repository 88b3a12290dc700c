"""Choosing and hiding tokens for MLM."""

from dataclasses import replace

import numpy as np

from gaic_lab.arrays import Ints
from gaic_lab.runtime.corpus import Sequences
from gaic_lab.runtime.vocabulary import SPECIAL_TOKENS, Vocabulary

_NGRAM_SHARES = (0.7, 0.2, 0.1)


def choose_masked(sequences: Sequences, rate: float, ngrams: bool, rng: np.random.Generator) -> Ints:
    """Where to mask: `rate` of the ordinary tokens, singly or in n-grams that never cross a separator."""
    at = np.flatnonzero(sequences.ordinary)
    budget = min(len(at), max(1, round(rate * len(at))))
    starts = rng.permutation(at)
    if ngrams:
        reach = np.arange(len(_NGRAM_SHARES))
        covered = np.minimum(starts[:, None] + reach, len(sequences.ordinary) - 1)
        inside = reach <= rng.choice(reach, size=len(starts), p=_NGRAM_SHARES)[:, None]
        covered = covered[inside & np.logical_and.accumulate(sequences.ordinary[covered], axis=1)]
        starts = covered[np.sort(np.unique(covered, return_index=True)[1])]
    return np.sort(starts[:budget])


def hide(sequences: Sequences, at: Ints, vocabulary: Vocabulary, rng: np.random.Generator) -> Sequences:
    """BERT's corruption: of the chosen tokens, 80 % become `[MASK]`, 10 % a random token and 10 % stay."""
    tokens, ordinary = sequences.tokens.copy(), sequences.ordinary.copy()
    draw = rng.random(len(at))
    masked, swapped = at[draw < 0.8], at[draw >= 0.9]
    tokens[masked] = vocabulary.mask
    ordinary[masked] = False
    tokens[swapped] = rng.integers(min(len(SPECIAL_TOKENS), vocabulary.size - 1), vocabulary.size, len(swapped))
    return replace(sequences, tokens=tokens, ordinary=ordinary)
