"""Getting jobs done: each once, after what it needs, on whichever worker is free."""

import time
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, wait
from dataclasses import dataclass, field
from itertools import chain
from typing import NamedTuple

from gaic_lab.errors import RunError
from gaic_lab.execution.options import Options
from gaic_lab.execution.pools import Pending, Pool
from gaic_lab.execution.worker import Assignment, Failure
from gaic_lab.jobs.job import FoldJob, Job, PretrainJob
from gaic_lab.store.artifacts import Artifacts
from gaic_lab.store.live import Live, LiveJob, peek

_TICK_SECONDS = 0.5
_ATTEMPTS = 3


class JobRequest(NamedTuple):
    job: Job
    title: str
    weights: bool = False


@dataclass
class _RunningJob:
    request: JobRequest
    alone: bool
    first_report: tuple[float, float] | None = None
    began: float = field(default_factory=time.monotonic)


class Dispatcher:
    def __init__(self, artifacts: Artifacts, pool: Pool, options: Options, provide: Callable[[str], None]) -> None:
        """`provide` is called with a corpus's key before any job reads it."""
        self._artifacts, self._pool, self._options, self._provide = artifacts, pool, options, provide
        self._running: dict[Pending, _RunningJob] = {}
        self._whole: set[tuple[str, str]] = set()
        self._failures: dict[str, Failure] = {}
        self._attempts: Counter[str] = Counter()
        self.lone_pretraining = True
        """Whether everything waits for one pretraining, which then may as well take every core."""
        self.starved = False
        """Whether the last `advance` left a worker idle for want of a job."""
        self.fold_seconds: list[float] = []
        """What each fold that has been trained in this run took."""

    def has(self, job: Job, kind: str = "results") -> bool:
        if (kind, job.key) not in self._whole and self._artifacts.is_whole(kind, job.key):
            self._whole.add((kind, job.key))
        return (kind, job.key) in self._whole

    def forget(self) -> None:
        """An artifact has gone missing, so look at each afresh."""
        self._whole.clear()

    def failure(self, job: Job) -> Failure | None:
        """Of the job, or of one that it needs."""
        return next((self._failures[key] for key in job.lineage() if key in self._failures), None)

    def _is_met(self, request: JobRequest) -> bool:
        return self.has(request.job) and (not request.weights or self.has(request.job, "weights"))

    def _ready(self, request: JobRequest) -> Iterator[JobRequest]:
        """What could start now towards `want`."""
        job = request.job
        if self._is_met(request) or job.key in self._failures:
            return
        needs = [JobRequest(job.starts_from, job.starts_from.title, weights=True)] if job.starts_from else []
        needs += [JobRequest(other, f"{request.title}: {name}") for name, other in job.upstream.items()]
        unmet = [need for need in needs if not self._is_met(need)]
        for need in unmet:
            yield from self._ready(need)
        if not unmet:
            yield request

    def advance(self, requests: Iterable[JobRequest]) -> None:
        """Start what the free workers can, the first wants first, then wait briefly for a job to end."""
        self.starved = False
        for request in chain.from_iterable(map(self._ready, requests)):
            under_way = self._running.values()
            if any(running.request.job.key == request.job.key for running in under_way):
                continue
            alone = self._pool.shares_cores and self.lone_pretraining and isinstance(request.job, PretrainJob)
            if (
                len(under_way) >= self._pool.size
                or any(running.alone for running in under_way)
                or (alone and under_way)
            ):
                break
            if ("corpora", request.job.corpus) not in self._whole:
                self._provide(request.job.corpus)
                self._whole.add(("corpora", request.job.corpus))
            options = self._options
            assignment = Assignment(
                request.job, request.weights, self._artifacts.folder, options.cuda_graphs, options.checkpoint_seconds
            )
            self._running[self._pool.submit(assignment, self._running, alone=alone)] = _RunningJob(request, alone)
        else:
            self.starved = len(self._running) < self._pool.size and not any(f.alone for f in self._running.values())
        for pending in wait(self._running, _TICK_SECONDS, FIRST_COMPLETED).done:
            self._collect(self._running.pop(pending), pending)

    def _collect(self, running: _RunningJob, pending: Pending) -> None:
        job = running.request.job
        try:
            failure = pending.result()
        except Exception as error:  # The job's own errors come back as values, so this is the worker's end.
            failure = Failure("lost", "its worker kept dying; out of memory, perhaps", f"{error!r}")
        if failure is None:
            if isinstance(job, FoldJob) and not job.inner:
                self.fold_seconds.append(time.monotonic() - running.began)
            return
        if failure.kind == "disk":
            raise RunError(
                f"{self._artifacts.folder}: {failure.reason}. Finished work is kept: "
                "free some space (`gaic-lab gc` can help) and run the same command again"
            )
        self._attempts[job.key] += 1
        if failure.kind == "lost" and self._attempts[job.key] < _ATTEMPTS:
            self.forget()
        else:
            self._failures[job.key] = failure

    def live_jobs(self) -> list[LiveJob]:
        jobs, now = [], time.monotonic()
        for running in self._running.values():
            done, left = peek(self._artifacts.path("progress", running.request.job.key)) or 0.0, None
            if done:  # Timed from its first report: it may have resumed from a checkpoint.
                then, before = running.first_report = running.first_report or (now, done)
                left = (1 - done) * (now - then) / (done - before) if done > before else None
            jobs.append(LiveJob(running.request.title, done, left))
        return jobs

    def finish(self, requests: Sequence[JobRequest]) -> None:
        """Get all of these done, or raise."""
        while left := [request for request in requests if not self._is_met(request)]:
            for request in left:
                if failure := self.failure(request.job):
                    raise RunError(f"{request.title} failed: {failure.reason}")
            self.advance(left)
            self._options.reporter.show(Live(len(requests) - len(left), len(requests), None, self.live_jobs()))
