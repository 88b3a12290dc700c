"""How fast this machine trains a recipe, timed on a few real steps."""

import time
from collections.abc import Callable
from dataclasses import dataclass

import torch

from gaic_lab.execution.planner import Planner
from gaic_lab.execution.pools import LocalPool
from gaic_lab.hashing import stream
from gaic_lab.jobs.fold import FoldJob
from gaic_lab.jobs.job import JobContext
from gaic_lab.jobs.training_job import TrainingJob
from gaic_lab.model.hardware import core_count, device_names
from gaic_lab.spec.params import Params
from gaic_lab.training.loop import make_feed
from gaic_lab.training.predict import predict
from gaic_lab.training.step import Stepper

_SECONDS = 0.7
_FEWEST_STEPS = 4


@dataclass(frozen=True)
class Pace:
    """The seconds that one pair takes in each kind of work."""

    pretrain: float
    finetune: float
    predict: float


def _quick_time(step: Callable[[], object]) -> float:
    """A quick one of the times of a few calls.

    The first are slow, since a new shape compiles kernels, which a long run hardly pays for.
    """
    times: list[float] = []
    while len(times) < _FEWEST_STEPS or sum(times[1:]) < _SECONDS:
        began = time.perf_counter()
        step()
        times.append(time.perf_counter() - began)
    return sorted(times)[len(times) // 4]


def measure_pace(planner: Planner, params: Params, pool: LocalPool, device: str) -> Pace:
    job = planner.plan(params, params, [0], pool.precision()).jobs[0]
    assert isinstance(job, FoldJob)
    corpus, rng = planner.corpora[job.corpus], stream("pace")
    context, cores = JobContext(planner.workspace.artifacts, device_names(device)[0]), core_count()

    def training(stage: TrainingJob, threads: int) -> float:
        torch.set_num_threads(threads)
        run, size = stage.begin(context, corpus, 0), stage.stage.batch_size
        stepper = Stepper(run, stage.tricks)

        rows = stage.rows(corpus)
        rows = rows[rng.integers(len(rows), size=size)]
        return _quick_time(lambda: stepper(make_feed(run, stage.tricks, rows, 0, 1_000_000)).item()) / size

    try:
        pretrain = training(job.pretraining, pool.threads_alone) if job.pretraining else 0.0
        finetune, run = training(job, pool.threads), job.begin(context, corpus, 0)
        sample = rng.choice(corpus.pairs, 1024 if job.base is None else 128)
        return Pace(pretrain, finetune, _quick_time(lambda: predict(run, job.tricks, sample)) / len(sample))
    finally:
        torch.set_num_threads(cores)
