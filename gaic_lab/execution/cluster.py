"""The workers of a Dask cluster."""

import socket
from collections import Counter
from collections.abc import Callable, Collection
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from gaic_lab.errors import InputError
from gaic_lab.execution.options import Options
from gaic_lab.execution.pools import Pending
from gaic_lab.execution.process import tune_process
from gaic_lab.execution.worker import Assignment, run_assignment
from gaic_lab.model.hardware import best_precision, device_names, unused_cards
from gaic_lab.spec.settings import Precision

_CONNECT_SECONDS = 10


class _Worker(NamedTuple):
    """What a worker has."""

    device: str
    precision: Precision
    unused_cards: str | None
    cores: tuple[str, tuple[int, ...], int]
    """Its host, the cores there that it may use, and their number."""
    sees_workspace: bool


def _survey(wanted: str, shared: Path) -> _Worker:
    import psutil
    from loky import cpu_count

    device = device_names(wanted)[0]
    allowed: list[int] = getattr(psutil.Process(), "cpu_affinity", list)()
    cores = socket.gethostname(), tuple(allowed), cpu_count(only_physical_cores=True)
    return _Worker(device, best_precision(device), unused_cards(wanted), cores, shared.exists())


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
            self._client.run(tune_process)  # Dask's nanny has set the allocator to hand memory back at once.
            self._workers: dict[str, _Worker] = self._client.run(_survey, options.device, shared)
            if strangers := [address for address, worker in self._workers.items() if not worker.sees_workspace]:
                raise InputError(f"the worker {strangers[0]} cannot see {shared}; the workspace must be shared")
        except BaseException:
            self._client.close()
            raise
        for address, worker in self._workers.items():
            if worker.unused_cards:
                options.reporter.warn(f"On {address}: {worker.unused_cards}")
        # The nanny has also told each worker to use one thread. Those that may use the same cores share them out.
        sharing = Counter(worker.cores for worker in self._workers.values())
        self.threads = options.threads or max(1, min(cores[-1] // count for cores, count in sharing.items()))
        self.has_cards = any(worker.device != "cpu" for worker in self._workers.values())
        self.size = options.workers or len(self._workers)
        self.description = f"{self.size} worker(s) of {self.threads} thread(s) at {options.scheduler}"

    def precision(self) -> Precision:
        precisions = {worker.precision for worker in self._workers.values()}
        return precisions.pop() if len(precisions) == 1 else "fp32"

    def submit(self, assignment: Assignment, busy: Collection[Pending], *, alone: bool) -> Pending:
        return self._executor.submit(run_assignment, replace(assignment, device=self._device, threads=self.threads))

    def on_each_card[T](self, work: Callable[[str], T]) -> list[T]:
        cards = {address: worker.device for address, worker in self._workers.items() if worker.device != "cpu"}
        return self._client.gather([self._client.submit(work, cards[at], workers=[at], pure=False) for at in cards])

    def close(self) -> None:
        self._executor.shutdown(wait=False)
        self._client.close()
