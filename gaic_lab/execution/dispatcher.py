"""Getting jobs done: each once, after what it needs, on whichever worker is free."""

import time
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, wait
from contextlib import closing, contextmanager
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import chain
from pathlib import Path
from typing import Literal, NamedTuple

from gaic_lab.errors import RunError
from gaic_lab.execution.cluster import ClusterPool
from gaic_lab.execution.corpora import Corpora
from gaic_lab.execution.graph_policy import GraphPolicy
from gaic_lab.execution.options import Options
from gaic_lab.execution.pools import LocalPool, Pending, Pool
from gaic_lab.execution.worker import Assignment, Failure
from gaic_lab.execution.workload import Workload
from gaic_lab.jobs.fold import FoldJob
from gaic_lab.jobs.job import Job
from gaic_lab.jobs.pretrain import PretrainJob
from gaic_lab.jobs.similarity import SimilarityJob
from gaic_lab.jobs.training_job import TrainingJob
from gaic_lab.spec.settings import Precision
from gaic_lab.store.artifacts import Artifacts
from gaic_lab.store.live import Live, LiveJob, peek, post

_TICK_SECONDS = 0.5
_ATTEMPTS = 3
_WARMING_SECONDS, _SETTLING_SECONDS = 2, 8
"""A job is slow at first. Its pace is timed from after that, and trusted once it has been timed for long enough."""


class JobRequest(NamedTuple):
    """A job whose result is wanted."""

    job: Job
    title: str
    weights: bool = False
    """Whether its weights are wanted too."""
    test: bool = True
    """Whether its predictions for the test rows are wanted."""


class JobPace(NamedTuple):
    """How fast a running job trains."""

    seconds: float
    """The time of all of its steps, at that pace."""
    seconds_left: float


@dataclass
class _RunningJob:
    """A job that a worker has in hand."""

    request: JobRequest
    alone: bool
    first_report: tuple[float, float] | None = None
    began: float = field(default_factory=time.monotonic)
    trains: bool = True
    """False for a job that only adds the test rows to its result."""
    is_warm: bool = False
    is_cancelled: bool = False


class Dispatcher:
    """Hands jobs to a pool's workers, and knows which are done, running or failed."""

    def __init__(
        self,
        artifacts: Artifacts,
        corpora: Corpora,
        pool: Pool,
        options: Options,
        precision: Precision,
        examples: Sequence[TrainingJob],
    ) -> None:
        self._artifacts, self._corpora, self._options = artifacts, corpora, options
        self.pool, self.precision, self._examples = pool, precision, examples
        self._running: dict[Pending, _RunningJob] = {}
        self._whole: set[tuple[str, str]] = set()
        self._failures: dict[str, Failure] = {}
        self._attempts: Counter[str] = Counter()
        self.lone_pretraining = True
        """Whether all the trials start from one pretraining."""
        self.starved = False
        """Whether the last `advance` left a worker idle for want of a job."""
        self.fold_seconds: list[float] = []
        """The time of each fold that has been trained in this run."""

    def has(self, job: Job, kind: str = "results") -> bool:
        if (kind, job.key) not in self._whole and self._artifacts.is_whole(kind, job.key):
            self._whole.add((kind, job.key))
        return (kind, job.key) in self._whole

    def forget(self) -> None:
        """Look at every artifact afresh from now on, since one has gone missing."""
        self._whole.clear()

    def failure(self, job: Job) -> Failure | None:
        """The failure of this job, or of a job that it depends on."""
        return next((self._failures[key] for key in job.lineage() if key in self._failures), None)

    def _is_met(self, request: JobRequest) -> bool:
        job = request.job
        has_result = self.has(job, "test" if request.test else "results")
        return has_result and (not request.weights or self.has(job, "weights"))

    def _running_as(self, job: Job) -> _RunningJob | None:
        return next((running for running in self._running.values() if running.request.job.key == job.key), None)

    def is_running(self, job: Job) -> bool:
        return self._running_as(job) is not None

    def cancel(self, jobs: Iterable[Job]) -> None:
        """Have those of the jobs that are training stop at their next report."""
        for running in filter(None, map(self._running_as, jobs)):
            running.is_cancelled = True

    def _ready(self, request: JobRequest) -> Iterator[JobRequest]:
        """The jobs that could start now, towards meeting `request`."""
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
        """Start what the free workers can, the first requests first, then wait briefly for a job to end."""
        self.starved = False
        for request in chain.from_iterable(map(self._ready, requests)):
            if self.is_running(request.job):
                continue
            alone = self.pool.shares_cores and self._holds_up_all(request.job)
            if not self._has_room() or (alone and self._running):
                break
            self._start(request, alone)
        else:
            self.starved = self._has_room()
        for running in self._running.values():
            if running.is_cancelled:  # Each time, since a job that starts clears what an earlier run has left.
                post(self._artifacts.path("stops", running.request.job.key), True)
        for pending in wait(self._running, _TICK_SECONDS, FIRST_COMPLETED).done:
            self._collect(self._running.pop(pending), pending)

    def _holds_up_all(self, job: Job) -> bool:
        """Whether every fold waits for the job, which then may as well take every core."""
        return isinstance(job, SimilarityJob) or (self.lone_pretraining and isinstance(job, PretrainJob))

    def _has_room(self) -> bool:
        return len(self._running) < self.pool.size and not any(running.alone for running in self._running.values())

    def _start(self, request: JobRequest, alone: bool) -> None:
        if ("corpora", request.job.corpus) not in self._whole:
            self._corpora.provide(request.job.corpus)
            self._whole.add(("corpora", request.job.corpus))
        assignment = Assignment(
            job=request.job,
            needs_weights=request.weights,
            needs_test=request.test,
            folder=self._artifacts.folder,
            graphs=isinstance(request.job, TrainingJob) and self._graphs.allows(request.job),
            checkpoint_seconds=self._options.checkpoint_seconds,
            precision=self.precision,
        )
        running = _RunningJob(request, alone, trains=not self.has(request.job))
        self._running[self.pool.submit(assignment, self._running, alone=alone)] = running

    @cached_property
    def _graphs(self) -> GraphPolicy:
        """It is settled before the first job, while the cards are idle."""
        examples = [replace(job, precision=self.precision) for job in self._examples]
        return GraphPolicy(examples, self.pool, self._options, self._corpora, self._artifacts.folder)

    def _collect(self, running: _RunningJob, pending: Pending) -> None:
        job = running.request.job
        try:
            failure = pending.result()
        except Exception as error:  # The job's own errors come back as values, so this is the worker's end.
            failure = Failure("lost", "its worker kept dying; out of memory, perhaps", f"{error!r}")
        if running.is_cancelled:
            self._artifacts.path("stops", job.key).unlink(missing_ok=True)
            return
        if failure is None:
            if isinstance(job, FoldJob) and not job.inner and running.trains:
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

    def _progress(self, running: _RunningJob, settling: float = 0) -> tuple[float, JobPace | None]:
        """The share of the job's steps that are done, and its pace once it has trained for `settling` seconds."""
        done, now = peek(self._artifacts.path("progress", running.request.job.key)) or 0.0, time.monotonic()
        if done:  # Timed from its first report: it may have resumed from a checkpoint.
            then, before = running.first_report = running.first_report or (now, done)
            if not running.is_warm and now - then >= _WARMING_SECONDS:
                running.first_report, running.is_warm = (now, done), True
            elif before < done < 1 and now - then >= settling:
                return done, JobPace(seconds := (now - then) / (done - before), (1 - done) * seconds)
        return done, None

    def pace(self, job: Job) -> JobPace | None:
        """The job's pace, if it has been training for long enough to tell."""
        running = self._running_as(job)
        return self._progress(running, _SETTLING_SECONDS)[1] if running else None

    def live_jobs(self) -> list[LiveJob]:
        jobs = []
        for running in self._running.values():
            done, pace = self._progress(running)
            jobs.append(LiveJob(running.request.title, done, pace.seconds_left if pace else None))
        return jobs

    def finish(self, requests: Sequence[JobRequest]) -> None:
        """Get all of these done, or raise."""
        while left := [request for request in requests if not self._is_met(request)]:
            for request in left:
                if failure := self.failure(request.job):
                    raise RunError(f"{request.title} failed: {failure.reason}")
            self.advance(left)
            self._options.reporter.show(Live(len(requests) - len(left), len(requests), None, self.live_jobs()))


def open_pool(options: Options, workload: Workload, artifact_folder: Path) -> Pool:
    return ClusterPool(options, artifact_folder) if options.scheduler else LocalPool(options, workload)


@contextmanager
def open_dispatcher(
    artifacts: Artifacts,
    corpora: Corpora,
    options: Options,
    workload: Workload,
    precision: Precision | Literal["auto"] = "auto",
) -> Iterator[Dispatcher]:
    """Start the workers, and stop them afterwards. `auto` is the precision that their hardware is best at."""
    with closing(open_pool(options, workload, artifacts.folder)) as pool:
        try:
            precision = pool.precision() if precision == "auto" else precision
            yield Dispatcher(artifacts, corpora, pool, options, precision, workload.examples)
        finally:
            options.reporter.show(None)
