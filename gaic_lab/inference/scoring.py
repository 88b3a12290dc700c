"""Running a model over tokenised pairs. Training and the predictor both score through this."""

from collections.abc import Sequence

import numpy as np
import torch

from gaic_lab.arrays import Ints, Outputs
from gaic_lab.errors import DivergedError
from gaic_lab.model.batch import Packer
from gaic_lab.model.device import Device
from gaic_lab.model.dropout import without_dropout
from gaic_lab.model.matcher import Matcher
from gaic_lab.runtime.corpus import Corpus

View = Sequence[int]
"""A form of a pair, as the sides to take from it: `[0, 1]` is the pair itself, and `[1, 0]` its mirror image."""
PLAIN: View = [0, 1]
SWAPPED: View = [1, 0]

# Tokens a batch: on a CPU few enough that the hidden states stay in cache, on a GPU enough to fill it.
_BATCH_TOKENS = {"cpu": 2048, "cuda": 32768}


def like_lengths(lengths: Ints, device: Device) -> list[Ints]:
    """The numbers of sequences of these lengths, in batches. Sorted by length, a batch fills its grid exactly."""
    order = np.argsort(lengths, kind="stable")
    batch_of = np.cumsum(lengths[order]) // _BATCH_TOKENS[device.kind]
    return np.split(order, np.flatnonzero(np.diff(batch_of)) + 1)


def score_pairs(model: Matcher, device: Device, corpus: Corpus, pairs: Ints, views: Sequence[View]) -> Outputs:
    """The task's outputs for each pair, averaged over its views."""
    if not len(pairs):
        return np.empty((0, *model.task.shape), dtype=np.float32)
    viewed = np.concatenate([pairs[:, view] for view in views])
    batches, pack = like_lengths(corpus.pair_lengths(viewed), device), Packer(corpus.vocabulary)
    with torch.no_grad(), without_dropout(model), device.autocast():
        parts = [model(device.put(pack(corpus.join(viewed[rows])))).pairs for rows in batches]
    scores = np.empty((len(viewed), *model.task.shape), dtype=np.float32)
    scores[np.concatenate(batches)] = torch.cat(parts).cpu().numpy()
    if not np.isfinite(scores).all():
        raise DivergedError(f"the model's predictions are NaN or infinite; {device.advice}")
    return scores.reshape(-1, len(pairs), *model.task.shape).mean(axis=0)
