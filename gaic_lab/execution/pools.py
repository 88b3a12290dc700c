"""Where jobs run: the interface of a pool, and local worker processes, which open no port."""

import os
import time
from collections.abc import Callable, Collection, Iterator
from concurrent.futures import Future
from contextlib import contextmanager
from dataclasses import replace
from typing import Any, Protocol

import psutil

from gaic_lab.execution.options import Options
from gaic_lab.execution.process import follow_parent
from gaic_lab.execution.worker import Assignment, Failure, import_libraries, run_assignment
from gaic_lab.execution.workload import Workload
from gaic_lab.model.hardware import best_precision, core_count, device_names, unused_cards
from gaic_lab.spec.settings import Precision

Pending = Future[Failure | None]
_SPARE: list[Any] = []
"""Workers that have been started for a pool that is yet to be opened."""


class Pool(Protocol):
    """Workers that run jobs."""

    size: int
    """How many jobs run at once."""
    shares_cores: bool
    """Whether a job is faster while the others wait."""
    has_cards: bool
    description: str

    def precision(self) -> Precision: ...
    def submit(self, assignment: Assignment, busy: Collection[Pending], *, alone: bool) -> Pending: ...
    def on_each_card[T](self, work: Callable[[str], T]) -> list[T]:
        """What `work` returns for the name of each GPU, on the machine that has it."""

    def close(self) -> None: ...


def _new_worker() -> Any:
    from loky import ProcessPoolExecutor

    # loky would take a larger model for a leak, and restart the worker.
    variables = {"LOKY_MAX_MEMORY_LEAK_SIZE": "1e15", "OPENBLAS_NUM_THREADS": "1"}
    return ProcessPoolExecutor(1, initializer=follow_parent, initargs=(os.getpid(),), env=variables)


def _stop(worker: Any, latest: Future[Any] | None) -> None:
    while latest and not (latest.running() or latest.done()):
        time.sleep(0.001)  # loky prints a traceback for a job that it has not yet taken up.
    worker.shutdown(kill_workers=True)


@contextmanager
def head_start() -> Iterator[None]:
    """Have a pool's first worker import its libraries while this process is still busy with its own preparations."""
    _SPARE.append(worker := _new_worker())
    importing = worker.submit(import_libraries)
    try:
        yield
    finally:
        if worker in _SPARE:
            _SPARE.remove(worker)
            _stop(worker, importing)


class LocalPool:
    """Worker processes on this machine, which share its cores or its GPUs."""

    def __init__(self, options: Options, workload: Workload) -> None:
        self._devices, cores = device_names(options.device), core_count()
        self.shares_cores = self._devices == ["cpu"]
        self.has_cards = not self.shares_cores
        fitting = min(
            cores // (options.threads or 1), workload.jobs, psutil.virtual_memory().total // workload.job_bytes
        )
        self.size = options.workers or (max(1, fitting) if self.shares_cores else len(self._devices))
        self.threads = options.threads or max(1, cores // self.size)
        self.threads_alone = options.threads or cores
        """The threads of a job that has the machine to itself."""
        self.description = f"{self.size} worker(s) on {', '.join(self._devices)}"
        if line := unused_cards(options.device):
            options.reporter.warn(line)
        # An executor for each worker: when a process dies, it takes no other job down with it.
        self._executors: dict[int, Any] = {}
        self._latest: dict[int, Pending] = {}

    def precision(self) -> Precision:
        return min(map(best_precision, self._devices), key=lambda precision: precision == "bf16")

    def submit(self, assignment: Assignment, busy: Collection[Pending], *, alone: bool) -> Pending:
        from loky import BrokenProcessPool

        slot = next(n for n in range(self.size) if self._latest.get(n) not in busy)
        assignment = replace(
            assignment,
            device=self._devices[slot % len(self._devices)],
            threads=self.threads_alone if alone else self.threads,
        )
        last = self._latest.pop(slot, None)
        if last and not last.exception() and (failure := last.result()) and failure.kind == "machine":
            self._executors.pop(slot).shutdown(kill_workers=True)  # A CUDA error lasts as long as its process.
        if slot not in self._executors:
            self._executors[slot] = _SPARE.pop() if _SPARE else _new_worker()
        try:
            self._latest[slot] = self._executors[slot].submit(run_assignment, assignment)
        except BrokenProcessPool:
            self._executors.pop(slot).shutdown(kill_workers=True)
            return self.submit(assignment, busy, alone=alone)
        return self._latest[slot]

    def on_each_card[T](self, work: Callable[[str], T]) -> list[T]:
        return list(map(work, self._devices))

    def close(self) -> None:
        for slot, worker in self._executors.items():
            _stop(worker, self._latest.get(slot))
