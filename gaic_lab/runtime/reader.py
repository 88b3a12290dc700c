"""Turning pairs of texts into batches for a shipped model."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import chain, pairwise
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from .corpus import Corpus
from .manifest import Reading, damaged

if TYPE_CHECKING:
    from gaic_lab.arrays import Ints

_BATCH_TOKENS = 384
"""Few enough that the hidden states stay in the processor's cache."""


class Rectangle(NamedTuple):
    """Pairs of one length. They need neither padding nor a mask."""

    rows: Ints
    inputs: dict[str, Any]
    """Each of a model's inputs, as [pairs, length]."""


class Reader:
    """A folder's tokenizer, or its own vocabulary."""

    def __init__(self, folder: Path, reading: Reading) -> None:
        self._reading, self._tokenizer = reading, None
        if reading.tokenizer:
            from tokenizers import Tokenizer

            try:
                self._tokenizer = Tokenizer.from_file(str(folder / reading.tokenizer))
            except Exception as error:  # The library raises nothing more specific.
                raise damaged(folder / reading.tokenizer, error) from None
            self._tokenizer.encode_special_tokens = True  # A "[SEP]" in a text is text.

    def tokenise(self, sentences: Sequence[str]) -> Corpus:
        """The pairs whose first and second texts alternate in `sentences`."""
        vocabulary, pairs = self._reading.vocabulary, np.arange(len(sentences)).reshape(-1, 2)
        if self._tokenizer is None:
            tokens, lengths = vocabulary.encode(sentences)
        else:
            if len(pairs) > 1:
                found = self._tokenizer.encode_batch_fast(sentences, add_special_tokens=False)
            else:  # Waking the tokenizer's threads would take longer than the work.
                found = [self._tokenizer.encode(text, add_special_tokens=False) for text in sentences]
            numbers = [encoding.ids for encoding in found]
            tokens, lengths = np.fromiter(chain(*numbers), np.int64), np.fromiter(map(len, numbers), np.int64)
        return Corpus(vocabulary, tokens, lengths, pairs, 0, len(pairs), self._reading.max_length)


def rectangles(corpus: Corpus, pairs: Ints) -> list[Rectangle]:
    """The pairs in batches of equal length."""
    order = np.argsort(corpus.pair_lengths(pairs), kind="stable")
    sequences = corpus.join(pairs[order])
    inputs, lengths = sequences.inputs(corpus.vocabulary), sequences.lengths.tolist()
    edges = [0, *(n for n in range(1, len(lengths)) if lengths[n] != lengths[n - 1]), len(lengths)]
    batches, token = [], 0
    for first, last in pairwise(edges):
        size = max(1, _BATCH_TOKENS // (length := lengths[first]))
        for start in range(first, last, size):
            rows = order[start : min(start + size, last)]
            end = token + len(rows) * length
            batches.append(Rectangle(rows, {name: own[token:end].reshape(-1, length) for name, own in inputs.items()}))
            token = end
    return batches
