"""Mixing the hidden states of two pairs at a layer (TMix), for `mixup` and `mixtext`."""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from gaic_lab.arrays import Ints
from gaic_lab.model.batch import Batch
from gaic_lab.model.encoder import PackedEncoder
from gaic_lab.model.matcher import Logits
from gaic_lab.runtime.corpus import Sequences, spans
from gaic_lab.training.run import Run


class Mixture(NamedTuple):
    """Which tokens of a batch are mixed with which, and in what shares."""

    batch: Batch  # The layout of the mixed pairs, each as long as the longer of its two.
    tokens: Tensor  # [2, T] the two source tokens of each mixed one
    shares: Tensor  # [2, T] their shares, which add up to 1
    partner: Tensor  # [B] the pair that each is mixed with
    own: Tensor  # [B] λ

    def mix_pairs(self, values: Tensor) -> Tensor:
        return torch.lerp(values[self.partner], values, self.own if values.ndim == 1 else self.own[:, None])


def draw_mix(run: Run, pairs: Ints, alpha: float, rng: np.random.Generator) -> Mixture:
    own = rng.beta(alpha, alpha, len(pairs))
    return plan_mix(run, run.corpus.pair_lengths(pairs), rng.permutation(len(pairs)), np.maximum(own, 1 - own))


def plan_mix(run: Run, lengths: Ints, partner: Ints, own: np.ndarray) -> Mixture:
    """The mix of each pair, at the share `own`, with its `partner`.

    Past the shorter pair's end, a token is the longer pair's own, and counts only for that pair's share.
    """
    longer = np.maximum(lengths, lengths[partner])
    _, pair, position = spans(longer)
    source = np.stack([pair, partner[pair]])
    both = np.stack([own[pair], 1 - own[pair]])
    weights = both.clip(1e-6) * (position < lengths[source])
    tokens = (np.cumsum(lengths) - lengths)[source] + np.minimum(position, lengths[source] - 1)

    zeros = np.zeros_like(pair)
    batch = run.pack(Sequences(longer, zeros, pair, position, zeros, zeros.astype(bool)))
    batch.presence[: len(pair)] = torch.from_numpy(weights.sum(axis=0))
    padding = ((0, 0), (0, len(batch.tokens) - len(pair)))
    shares = torch.from_numpy(np.pad(weights / weights.sum(axis=0), padding)).float()
    return Mixture(
        batch, torch.from_numpy(np.pad(tokens, padding)), shares, torch.from_numpy(partner), torch.tensor(own).float()
    )


def forward_mixed(run: Run, batch: Batch, mix: Mixture, depth: float) -> Logits:
    """Run `batch` up to the share `depth` of the layers, mix it, and run the rest."""
    model, encoder = run.model, run.model.encoder
    assert isinstance(encoder, PackedEncoder)
    layer = min(int(depth * encoder.depth), encoder.depth - 1)
    unshared = (batch.unshared[mix.tokens] * mix.shares).sum(dim=0) * mix.batch.presence
    mixed = mix.batch._replace(unshared=unshared)
    with run.device.autocast():
        x = encoder.climb(batch, encoder.enter(batch, model.embed(batch)), range(layer))
        own, other = (x.index_select(0, mix.tokens[n]) * mix.shares[n, :, None].to(x.dtype) for n in range(2))
        return model.heads(mixed, encoder.climb(mixed, own + other, range(layer, encoder.depth), model.read(mixed)))
