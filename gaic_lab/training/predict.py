"""Predicting with a model that is in training, with the weights and the views that its tricks ask for."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

import numpy as np

from gaic_lab.arrays import Ints, Outputs
from gaic_lab.errors import InputError
from gaic_lab.inference.scoring import PLAIN, View, score_pairs
from gaic_lab.training.run import Run
from gaic_lab.training.trick import Tricks

_PROBE = np.random.default_rng(0).permutation(64).reshape(-1, 2)


@contextmanager
def final_weights(run: Run, tricks: Tricks) -> Iterator[None]:
    """Give the model the weights that it should predict with, which may be an average of its past ones."""
    with ExitStack() as stack:
        for trick in tricks.values():
            stack.enter_context(trick.predicting(run))
        yield


def views_of(tricks: Tricks) -> list[View]:
    """The plain view of a pair, then the tricks' views, as data that a stored model can keep."""
    views = [PLAIN]
    for name, trick in tricks.items():
        for viewed in trick.test_views(_PROBE.copy()):
            view = [int(sentence == _PROBE[0, 1]) for sentence in viewed[0]]
            if len(view) != 2 or not np.array_equal(viewed, _PROBE[:, view]):
                raise InputError(f"tricks.{name}: test_views must pick the same two sides from every pair")
            views.append(view)
    return views


def predict(run: Run, tricks: Tricks, pairs: Ints) -> Outputs:
    """The task's outputs for each pair."""
    return score_pairs(run.model, run.device, run.corpus, pairs, views_of(tricks))
