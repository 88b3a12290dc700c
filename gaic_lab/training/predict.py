"""Scoring pairs."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

import numpy as np
import torch

from gaic_lab.arrays import Ints, LogOdds
from gaic_lab.errors import DivergedError
from gaic_lab.model.batch import Packer
from gaic_lab.training.run import Run
from gaic_lab.training.trick import without_dropout

# Tokens a batch: on a CPU few enough that the hidden states stay in cache, on a GPU enough to fill it.
_BATCH_TOKENS = {"cpu": 2048, "cuda": 32768}


@contextmanager
def final_weights(run: Run) -> Iterator[None]:
    """The model as the tricks would have it predict, which may be an average of its past weights."""
    with ExitStack() as stack:
        for trick in run.tricks.values():
            stack.enter_context(trick.predicting(run))
        yield


def predict(run: Run, pairs: Ints) -> LogOdds:
    """The log-odds of a match for each pair, averaged over the views that the tricks ask for."""
    if not len(pairs):
        return np.empty(0, dtype=np.float32)
    views = np.concatenate([pairs, *(view for trick in run.tricks.values() for view in trick.test_views(pairs))])
    # Sorted by length, a batch fills its grid exactly.
    lengths = run.corpus.pair_lengths(views)
    order = np.argsort(lengths, kind="stable")
    batch_of = np.cumsum(lengths[order]) // _BATCH_TOKENS[run.device.kind]
    pack = Packer(run.corpus.vocabulary)
    with torch.no_grad(), without_dropout(run.model), run.device.autocast():
        parts = [
            run.model(run.device.put(pack(run.corpus.join(views[rows])))).pairs
            for rows in np.split(order, np.flatnonzero(np.diff(batch_of)) + 1)
        ]
    scores = np.empty(len(views), dtype=np.float32)
    scores[order] = torch.cat(parts).cpu().numpy()
    if not np.isfinite(scores).all():
        raise DivergedError("the model's predictions are NaN or infinite; lower the learning rate")
    return scores.reshape(-1, len(pairs)).mean(axis=0)
