"""Comparing the two texts of a pair by the vectors that an encoder gives each of them alone."""

from collections.abc import Callable

import numpy as np
import torch

from gaic_lab.arrays import Floats, Ints, Outputs
from gaic_lab.inference.scoring import like_lengths
from gaic_lab.model.batch import Packer
from gaic_lab.model.device import Device
from gaic_lab.model.matcher import Matcher
from gaic_lab.runtime.corpus import Corpus

_CHUNK = 2048


def similarities(
    model: Matcher, device: Device, corpus: Corpus, pairs: Ints, progress: Callable[[int, int], None]
) -> Outputs:
    """[pairs, 5]: the cosine of the mean vectors, how well each side's tokens are matched, and each side's worst.

    A token's match is its greatest cosine with a token of the other side, as in BERTScore (Zhang et al. 2020).
    """
    labelled = corpus.alone(np.unique(corpus.pairs[: corpus.train_rows]))
    uses = np.bincount(labelled.tokens, minlength=max(corpus.tokens.max(initial=0), labelled.tokens.max()) + 1)
    rarity: Floats = np.log1p(len(labelled.lengths) / (uses + 1))
    found = np.empty((len(pairs), 5), dtype=np.float32)
    order = np.argsort(pairs.min(axis=1), kind="stable")  # Pairs that share a sentence encode it once.
    chunks = np.array_split(order, len(pairs) // _CHUNK + 1)
    for done, rows in enumerate(chunks):
        progress(done, len(chunks))
        encoded = _encode(model, device, corpus, np.unique(pairs[rows]))
        for row, pair in zip(rows.tolist(), pairs[rows].tolist(), strict=True):
            (a_tokens, a), (b_tokens, b) = map(encoded.__getitem__, pair)
            cosines = _unit(a) @ _unit(b).T
            best = cosines.max(axis=1), cosines.max(axis=0)
            matched = [own @ rarity[of] / rarity[of].sum() for own, of in zip(best, (a_tokens, b_tokens), strict=True)]
            found[row] = _unit(a.sum(axis=0)) @ _unit(b.sum(axis=0)), *matched, best[0].min(), best[1].min()
    return found


def _unit(vectors: Outputs) -> Outputs:
    return vectors / np.linalg.norm(vectors, axis=-1, keepdims=True)


@torch.no_grad()
def _encode(model: Matcher, device: Device, corpus: Corpus, sentences: Ints) -> dict[int, tuple[Ints, Outputs]]:
    """Each sentence's tokens, special ones included, and their last hidden states."""
    encoded, pack = {}, Packer(corpus.vocabulary)
    for rows in like_lengths(corpus.lengths[sentences] + 2, device):
        sequences = corpus.alone(sentences[rows])
        batch, ends = device.put(pack(sequences)), np.cumsum(sequences.lengths)
        with device.autocast():
            states = model.encoder(batch, model.embed(batch)).float().cpu().numpy()
        for number, end, length in zip(sentences[rows].tolist(), ends, sequences.lengths, strict=True):
            encoded[number] = sequences.tokens[end - length : end], states[end - length : end]
    return encoded
