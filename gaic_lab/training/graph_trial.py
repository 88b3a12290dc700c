"""Finding out, by a few steps with and without them, whether CUDA graphs are right and worth it for a model."""

import gc
from collections.abc import Callable
from time import perf_counter
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from gaic_lab.training.graph import EAGER_STEPS, GraphedStepper
from gaic_lab.training.loop import make_feed
from gaic_lab.training.rows import Rows
from gaic_lab.training.run import Run
from gaic_lab.training.step import Feed, Stepper
from gaic_lab.training.trick import Tricks

_STEPS = 8
# A GPU adds up in no fixed order, and in half precision and under Adam that grows into such differences.
_LOSS_TOLERANCE, _UPDATE_TOLERANCE = 0.05, 0.25
_LEAST_GAIN = 1.03

Begin = Callable[[bool], Run]
"""A function that makes the same new run each time, with fixed shapes or without."""


class GraphVerdict(NamedTuple):
    """Whether to use graphs."""

    fault: str | None
    """Why not, as a clause."""
    gain: float | None = None
    """How many times as fast as eager steps they were."""

    def describe(self) -> str:
        if self.fault:
            return f"Steps run eagerly, and not as CUDA graphs: {self.fault}."
        return f"Steps are replayed as CUDA graphs, which agree with eager steps and are {self.gain:.1f} times as fast."


class _Training:
    """A run that takes numbered steps, each on rows of its own."""

    def __init__(self, run: Run, tricks: Tricks, rows: Rows, *, replays: bool, dropout: bool) -> None:
        self.run, self._tricks, self._rows = run, tricks, rows
        run.model.train(dropout)
        for trick in tricks.values():
            trick.start(run)
        self._take = GraphedStepper(Stepper(run, tricks)) if replays else Stepper(run, tricks)
        for number in range(_STEPS):  # The fixed shapes settle.
            self._feed(number)
        for _ in range(EAGER_STEPS + 1):  # The graph is captured, at a rate that must not stick.
            self.step(0, rate=0)

    def _feed(self, number: int) -> Feed:
        rows = self._rows[np.random.default_rng(number).integers(len(self._rows), size=self.run.stage.batch_size)]
        return make_feed(self.run, self._tricks, rows, number, _STEPS)

    def step(self, number: int, rate: float | None = None, seed: int = 0) -> Tensor:
        feed = self._feed(number)
        self.run.device.seed(seed)
        return self._take(feed if rate is None else feed._replace(lr=torch.full_like(feed.lr, rate)))

    def weights(self) -> Tensor:
        return torch.cat([weight.detach().cpu().flatten() for weight in self.run.model.parameters()])

    def outcome(self) -> tuple[list[float], Tensor]:
        """The losses of the steps, and the change in the weights."""
        before = self.weights()
        return [self.step(number).item() for number in range(_STEPS)], self.weights() - before

    def seconds(self) -> float:
        """The least time that the steps take, the making of their batches included."""
        times = []
        for _ in range(3):
            began = perf_counter()
            [self.step(number) for number in range(_STEPS)][-1].item()
            times.append(perf_counter() - began)
        return min(times)


def step_seconds(run: Run, tricks: Tricks, rows: Rows) -> float:
    """The time of an eager step."""
    return _Training(run, tricks, rows, replays=False, dropout=True).seconds() / _STEPS


def try_graphs(begin: Begin, tricks: Tricks, rows: Rows, *, has_dropout: bool) -> GraphVerdict:
    """Compare replays with eager steps. The device holds one model at a time."""

    def training(*, replays: bool, dropout: bool) -> _Training:
        gc.collect()
        return _Training(begin(True), tricks, rows, replays=replays, dropout=dropout)

    losses, change = training(replays=False, dropout=False).outcome()
    their_losses, their_change = training(replays=True, dropout=False).outcome()
    if not their_change.any():
        return GraphVerdict("replays kept the learning rate that they were captured with")
    is_close = (their_change - change).norm() <= _UPDATE_TOLERANCE * change.norm()
    if not (is_close and np.allclose(their_losses, losses, rtol=_LOSS_TOLERANCE, atol=_LOSS_TOLERANCE / 10)):
        return GraphVerdict("replays did not train as eager steps do")

    replayed = training(replays=True, dropout=True)
    if has_dropout and len({replayed.step(0, rate=0, seed=seed).item() for seed in range(3)}) == 1:
        return GraphVerdict("replays repeated their dropout")
    seconds = replayed.seconds() / _STEPS
    del replayed
    gc.collect()
    gain = step_seconds(begin(False), tricks, rows) / seconds
    return GraphVerdict(
        None if gain >= _LEAST_GAIN else f"replays ran at {gain:.2f} times the speed of eager steps", gain
    )
