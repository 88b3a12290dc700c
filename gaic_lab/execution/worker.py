"""What runs in a worker process. It imports torch only once it has a job, since the process is first set up."""

from __future__ import annotations

import errno
import threading
import traceback
from dataclasses import dataclass, replace
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Literal

from gaic_lab.errors import DivergedError, InputError, RunError, first_line

if TYPE_CHECKING:
    from gaic_lab.jobs.job import Job
    from gaic_lab.spec.settings import Precision

_ONE_JOB = threading.Lock()  # Jobs seed torch's global generator, so a worker with several threads takes turns.


@dataclass(frozen=True)
class Assignment:
    """A job, with where and how a worker should run it."""

    job: Job
    needs_weights: bool
    folder: Path
    """The folder of the artifacts."""
    graphs: bool
    checkpoint_seconds: float
    precision: Precision
    """The precision for a job that was planned at half precision."""
    device: str = "auto"
    threads: int | None = None
    needs_test: bool = True


class _StoppedError(Exception):
    """The coordinator no longer wants the job."""


@dataclass(frozen=True)
class Failure:
    """Why a job gave no result."""

    kind: Literal["recipe", "machine", "lost", "disk"]
    """What to do about it.

    A `recipe` failure would recur and a `machine` one might not; `lost` is tried again at once; `disk` stops the study.
    """
    reason: str
    log: str = ""


def import_libraries() -> None:
    """Import what takes the first jobs seconds. torch's optimisers import its compiler."""
    for name in ("gaic_lab.jobs.fold", "sklearn.linear_model", "torch._dynamo"):
        import_module(name)


def run_assignment(assignment: Assignment) -> Failure | None:
    """Leave the job's result and weights among the artifacts, or say why not."""
    try:
        with _ONE_JOB:
            _run_once(assignment)
    except Exception as error:
        return _failure(error)
    return None


def _run_once(assignment: Assignment) -> None:
    import torch
    from filelock import FileLock

    from gaic_lab.data.result import Result
    from gaic_lab.jobs.job import JobContext
    from gaic_lab.model.device import work_seconds
    from gaic_lab.model.hardware import device_names, take_up
    from gaic_lab.store.artifacts import Artifacts
    from gaic_lab.store.live import post
    from gaic_lab.training.loop import Watch

    artifacts, key = Artifacts(assignment.folder), assignment.job.key
    # Another study may want the same job at the same moment: one runs it, and the other finds it done.
    with FileLock(artifacts.path("locks", key)):
        has_result, has_weights = artifacts.is_whole("results", key), artifacts.is_whole("weights", key)
        lacks_test = assignment.needs_test and not artifacts.is_whole("test", key)
        if has_result and not lacks_test and (has_weights or not assignment.needs_weights):
            return
        device = device_names(assignment.device)[0]
        take_up(device, assignment.threads)
        progress, checkpoint, stop = (artifacts.path(kind, key) for kind in ("progress", "checkpoints", "stops"))
        stop.unlink(missing_ok=True)

        def report(step: int, steps: int) -> None:
            if stop.exists():
                raise _StoppedError
            post(progress, step / steps)

        watch = Watch(report, checkpoint, assignment.checkpoint_seconds)
        threads = torch.get_num_threads()
        context = JobContext(artifacts, device, assignment.graphs, watch, assignment.precision, threads, lacks_test)
        job, began = assignment.job, work_seconds(device)
        try:
            result = Result(test=job.predict_test(context)) if has_result and has_weights else job.run(context)
        finally:
            progress.unlink(missing_ok=True)
        if device != "cpu":
            torch.cuda.empty_cache()
        if has_result:  # Predictions that have been scored stay, even if a GPU retrains their weights a little off.
            result = replace(artifacts.result(key), test=result.test, has_test=True)
        if lacks_test or not has_result:
            artifacts.save_result(key, replace(result, seconds=result.seconds + work_seconds(device) - began))
        checkpoint.unlink(missing_ok=True)


def _failure(error: Exception) -> Failure:
    from safetensors import SafetensorError

    from gaic_lab.store.artifacts import LostArtifactError

    log, message = "".join(traceback.format_exception(error)), first_line(error)
    if isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
        return Failure("disk", str(error.strerror), log)
    if isinstance(error, LostArtifactError | FileNotFoundError | SafetensorError | _StoppedError):
        return Failure("lost", message, log)
    if isinstance(error, DivergedError):
        return Failure("recipe", message, log)
    if isinstance(error, InputError | RunError):  # The coordinator has checked the input, so this machine lacks it.
        return Failure("machine", message, log)
    if isinstance(error, MemoryError) or "out of memory" in message or "allocate memory" in message:
        return Failure(
            "machine", "out of memory; raise finetune.accumulate or pretrain.accumulate, or lower --workers", log
        )
    return Failure("machine", f"{type(error).__name__}: {message}", log)
