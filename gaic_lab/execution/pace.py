"""How fast this machine trains a recipe, timed on a few real steps."""

import time
from collections.abc import Callable
from dataclasses import dataclass
from statistics import fmean

import numpy as np
import torch
import torch.nn.functional as F

from gaic_lab.arrays import Ints
from gaic_lab.execution.planner import Planner
from gaic_lab.jobs.fold import FoldJob
from gaic_lab.jobs.job import JobContext
from gaic_lab.jobs.training_job import TrainingJob
from gaic_lab.model.device import Device
from gaic_lab.model.hardware import best_precision, core_count, device_names
from gaic_lab.spec.params import Params
from gaic_lab.training.loop import make_feed
from gaic_lab.training.predict import predict
from gaic_lab.training.run import Run
from gaic_lab.training.step import Stepper

_SECONDS = 0.7
_FEWEST_STEPS = 3


@dataclass(frozen=True)
class Pace:
    """The seconds that one pair takes in each kind of work."""

    pretrain: float
    finetune: float
    predict: float


def _times(step: Callable[[], object], share: float = 1.0) -> list[float]:
    """The times of a few calls, over that `share` of the usual time.

    The first compiles kernels, which a long run hardly pays for, and is left out.
    """
    times: list[float] = []
    while len(times) < _FEWEST_STEPS or sum(times[1:]) < share * _SECONDS:
        began = time.perf_counter()
        step()
        times.append(time.perf_counter() - began)
    return times[1:]


class Machine:
    """This machine's cores or GPUs, as a study would use them."""

    def __init__(self, device: str) -> None:
        names = device_names(device)
        self._device = Device(names[0], best_precision(names[0]))
        self.shares_cores = names == ["cpu"]
        self.workers = core_count() if self.shares_cores else len(names)

    def speed(self) -> float:
        """The floating-point operations a second that can be reached here, in one layer's matrix products."""
        tokens, width = (512, 384) if self.shares_cores else (8192, 768)
        states, weights = (torch.ones(rows, width, device=self._device.name) for rows in (tokens, 4 * width))

        def layer() -> float:
            with self._device.autocast():
                return (F.gelu(F.linear(states, weights)) @ weights)[0, 0].item()

        cards = 1 if self.shares_cores else self.workers
        return cards * 16 * tokens * width**2 / min(_times(layer, 0.3))

    def pace(self, planner: Planner, params: Params, folds: int) -> Pace:
        """The whole machine's pace at a recipe, while it trains that number of `folds` side by side."""
        job = planner.plan(params, params, [0], self._device.precision).jobs[0]
        assert isinstance(job, FoldJob)
        corpus, context = planner.corpora[job.corpus], JobContext(planner.workspace.artifacts, self._device.name)
        cores, side_by_side = core_count(), min(folds, self.workers) if self.shares_cores else self.workers

        def typical(pairs: Ints, count: int) -> Ints:
            """The places of some of the pairs, whose lengths are spread as all of theirs are."""
            order = np.argsort(corpus.pair_lengths(pairs), kind="stable")
            return order[((np.arange(count) + 0.5) * len(order) / count).astype(np.int64)]

        def training(stage: TrainingJob, run: Run) -> float:
            stepper, rows = Stepper(run, stage.tricks), stage.rows(corpus)
            rows = rows[typical(rows.pairs, stage.stage.batch_size)]
            return fmean(_times(lambda: stepper(make_feed(run, stage.tricks, rows, 0, 1_000_000)).item())) / len(rows)

        first = job.pretraining if params.get("pretrain.epochs") else None
        pretrain = training(first, first.begin(context, corpus, 0)) if first else 0.0
        try:
            torch.set_num_threads(max(1, cores // side_by_side))
            run, sample = job.begin(context, corpus, 0), corpus.pairs[typical(corpus.pairs, 24 if job.base else 512)]
            predicting = fmean(_times(lambda: predict(run, job.tricks, sample), 0.3)) / len(sample)
            return Pace(pretrain, training(job, run) / side_by_side, predicting / side_by_side)
        finally:
            torch.set_num_threads(cores)
