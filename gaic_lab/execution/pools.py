"""Where jobs run: local worker processes, which open no port, or a Dask cluster."""

import os
from collections.abc import Collection
from concurrent.futures import Future
from dataclasses import replace
from pathlib import Path
from typing import Any, Protocol

import psutil
import torch

from gaic_lab.errors import InputError
from gaic_lab.execution.options import Options
from gaic_lab.execution.worker import Assignment, Failure, follow_parent, run_assignment
from gaic_lab.execution.workload import Workload
from gaic_lab.model.device import best_precision, device_names
from gaic_lab.spec.settings import Precision

WORKER_ENVIRONMENT = {
    # By default glibc hands large blocks back to the system after every step, and faults them in again on the next.
    "MALLOC_TRIM_THRESHOLD_": str(2**31),
    "MALLOC_MMAP_THRESHOLD_": str(2**30),
    "LOKY_MAX_MEMORY_LEAK_SIZE": "1e15",  # loky would take a larger model for a leak, and restart the worker.
}
_CONNECT_SECONDS = 10

Pending = Future[Failure | None]


class Pool(Protocol):
    """Workers that run jobs."""

    size: int
    """How many jobs run at once."""
    shares_cores: bool
    """Whether a job is faster while the others wait."""
    description: str

    def precision(self) -> Precision: ...
    def submit(self, assignment: Assignment, busy: Collection[Pending], *, alone: bool) -> Pending: ...
    def close(self) -> None: ...


def core_count() -> int:
    from loky import cpu_count

    return min(torch.get_num_threads(), cpu_count())  # The first heeds OMP_NUM_THREADS, the second a container's quota.


class LocalPool:
    """Worker processes on this machine, which share its cores or its GPUs."""

    def __init__(self, options: Options, workload: Workload) -> None:
        self._devices, self._cores = device_names(options.device), core_count()
        self.shares_cores = self._devices == ["cpu"]
        fitting = min(self._cores, workload.jobs, psutil.virtual_memory().total // workload.job_bytes)
        self.size = options.workers or (max(1, fitting) if self.shares_cores else len(self._devices))
        self.threads = max(1, self._cores // self.size)
        self.description = f"{self.size} worker(s) on {', '.join(self._devices)}"
        # An executor for each worker: when a process dies, it takes no other job down with it.
        self._executors: dict[int, Any] = {}
        self._latest: dict[int, Pending] = {}

    def precision(self) -> Precision:
        return min(map(best_precision, self._devices), key=lambda precision: precision == "bf16")

    def submit(self, assignment: Assignment, busy: Collection[Pending], *, alone: bool) -> Pending:
        from loky import BrokenProcessPool, ProcessPoolExecutor

        slot = next(n for n in range(self.size) if self._latest.get(n) not in busy)
        assignment = replace(
            assignment, device=self._devices[slot % len(self._devices)], threads=self._cores if alone else self.threads
        )
        last = self._latest.pop(slot, None)
        if last and not last.exception() and (failure := last.result()) and failure.kind == "machine":
            self._executors.pop(slot).shutdown(kill_workers=True)  # A CUDA error lasts as long as its process.
        if slot not in self._executors:
            limits = dict.fromkeys(("OPENBLAS_NUM_THREADS", "RAYON_NUM_THREADS"), str(self.threads))
            self._executors[slot] = ProcessPoolExecutor(
                1, initializer=follow_parent, initargs=(os.getpid(),), env=WORKER_ENVIRONMENT | limits
            )
        try:
            self._latest[slot] = self._executors[slot].submit(run_assignment, assignment)
        except BrokenProcessPool:
            self._executors.pop(slot).shutdown(kill_workers=True)
            return self.submit(assignment, busy, alone=alone)
        return self._latest[slot]

    def close(self) -> None:
        for executor in self._executors.values():
            executor.shutdown(kill_workers=True)


def _survey(device: str, marker: Path) -> tuple[Precision, bool]:
    return best_precision(device_names(device)[0]), marker.exists()


class ClusterPool:
    """The workers of a Dask cluster, which must all see the workspace."""

    shares_cores = False

    def __init__(self, options: Options, shared: Path) -> None:
        try:
            from distributed import Client, Security
        except ImportError:
            raise InputError("--scheduler needs Dask: install gaic-lab with the extra `cluster`") from None
        files = {"tls_ca_file": options.tls_ca_file, "tls_client_cert": options.tls_cert}
        given = {name: str(path) for name, path in (files | {"tls_client_key": options.tls_key}).items() if path}
        try:
            security = Security(require_encryption=True, **given) if given else Security()
            self._client = Client(options.scheduler, security=security, timeout=_CONNECT_SECONDS, set_as_default=False)
        except (OSError, ValueError, TypeError, RuntimeError) as error:
            raise InputError(f"--scheduler {options.scheduler}: {error}") from None
        self._device, self._executor = options.device, self._client.get_executor(pure=False)
        try:
            self._client.wait_for_workers(options.workers or 1)
            found = self._client.run(_survey, options.device, shared)
            if strangers := [address for address, (_, sees) in found.items() if not sees]:
                raise InputError(f"the worker {strangers[0]} cannot see {shared}; the workspace must be shared")
        except BaseException:
            self._client.close()
            raise
        self._precisions = {precision for precision, _ in found.values()}
        self.size = options.workers or len(found)
        self.description = f"{self.size} worker(s) at {options.scheduler}"

    def precision(self) -> Precision:
        return next(iter(self._precisions)) if len(self._precisions) == 1 else "fp32"

    def submit(self, assignment: Assignment, busy: Collection[Pending], *, alone: bool) -> Pending:
        return self._executor.submit(run_assignment, replace(assignment, device=self._device))

    def close(self) -> None:
        self._executor.shutdown(wait=False)
        self._client.close()


def open_pool(options: Options, workload: Workload, artifact_folder: Path) -> Pool:
    return ClusterPool(options, artifact_folder) if options.scheduler else LocalPool(options, workload)
