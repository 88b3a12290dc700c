"""Seeing trials through: their folds in order, pruning between them, failures, and the weights to keep."""

import math
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from statistics import fmean

from gaic_lab.errors import RunError
from gaic_lab.execution.dispatcher import Dispatcher, JobRequest
from gaic_lab.execution.options import Reporter
from gaic_lab.execution.plan import Plan
from gaic_lab.execution.worker import Failure
from gaic_lab.jobs.job import Job
from gaic_lab.search.budget import Budget
from gaic_lab.search.optuna_tables import copy_to_optuna
from gaic_lab.search.pruning import trails
from gaic_lab.search.recorder import TrialRecorder
from gaic_lab.spec.params import tricks_on
from gaic_lab.spec.space import Space
from gaic_lab.store.artifacts import LostArtifactError
from gaic_lab.store.live import Live, LiveJob, post_live
from gaic_lab.store.retention import drop_weights, kept_weights
from gaic_lab.store.tables import Trial
from gaic_lab.training.leak_guard import REMOVED, UNLABELLED

MOST_FAILURES_IN_A_ROW = 3
_COPY_SECONDS = 10


@dataclass
class RunningTrial:
    """A trial that has started, with its jobs."""

    trial: Trial
    plan: Plan
    rivals: Sequence[Trial] = ()
    """The trials that it is pruned against; none for one that runs every fold."""
    screened: bool = False
    """Whether it must lead its rivals on its first fold to run the others."""
    is_awaited: bool = False
    """Whether the study has no model until it ends."""

    @property
    def folds_left(self) -> list[int]:
        done = {result.fold for result in self.trial.fold_results}
        return [fold for fold in self.plan.folds if fold not in done]

    def requests(self, folds: list[int]) -> Iterator[JobRequest]:
        name = self.trial.name if self.trial.is_reference else f"trial {self.trial.name}"
        # The test rows wait until nothing can prune the trial. Then the folds that have run predict them too.
        with_test = not self.rivals or len(self.folds_left) <= 1
        for fold in [*folds, *(self.trial.folds if with_test else ())]:
            for seed, job in self.plan.folds[fold].items():
                title = f"{name}, fold {fold}" + (f", seed {seed}" if len(self.plan.seeds) > 1 else "")
                yield JobRequest(job, title, test=with_test)


@dataclass
class Coordinator:
    """Runs a study's trials until they, or the time, end."""

    recorder: TrialRecorder
    dispatcher: Dispatcher
    reporter: Reporter
    space: Space | None
    """The study's search space, without which its trials are not copied to Optuna's tables."""
    in_progress: list[RunningTrial]
    total: int
    """The trials that there will be in the end, for the progress report."""
    finished: int = 0
    admit: Callable[[bool], RunningTrial | None] = lambda early: None
    """A function that gives a new trial if one may start now. It is told whether a worker is idle."""
    budget: Budget = field(default_factory=Budget)
    supervise: Callable[[RunningTrial], RunningTrial] = lambda running: running
    """A function that gives a running trial as it should go on, or another in its place."""
    on_whole: Callable[[], None] = lambda: None
    """Called when a trial or a reference has all its predictions, before any weights are dropped."""
    jobs_a_trial: int = 0
    """The folds times the seeds of a trial that is yet to be admitted."""
    _failures: list[Trial] = field(default_factory=list)
    _with_weights: set[str] = field(default_factory=set)
    _shares_run: list[float] = field(default_factory=list)

    def run(self) -> bool:
        """Run the trials, and return whether they ended before the time did."""
        copied = time.monotonic()
        self._with_weights = kept_weights(self.recorder.workspace, roles=("fold",))
        try:
            while self._settle() and self.budget.left(grace=any(one.is_awaited for one in self.in_progress)) > 0:
                self.in_progress = list(map(self.supervise, self.in_progress))
                live = self._live()
                post_live(self.recorder.workspace, self.recorder.study, live)
                self.reporter.show(live)
                self.dispatcher.advance(self._requests())
                if time.monotonic() - copied > _COPY_SECONDS:
                    self._copy_to_optuna()
                    copied = time.monotonic()
        finally:
            post_live(self.recorder.workspace, self.recorder.study, None)
        self._copy_to_optuna()
        return not self.in_progress

    def _copy_to_optuna(self) -> None:
        if self.space:
            copy_to_optuna(self.recorder.workspace, self.recorder.study, self.space)

    def _settle(self) -> bool:
        """Take in every finished fold and every trial that may start. Returns whether work is left."""
        early = self.dispatcher.starved
        while True:
            for running in self.in_progress:
                self._review(running)
            self.in_progress = [running for running in self.in_progress if running.trial.state == "running"]
            newcomer = self.admit(early) if self.budget.left() > 0 else None
            if newcomer is None:
                return bool(self.in_progress)
            self.in_progress.append(newcomer)
            early = False

    def _requests(self) -> Iterator[JobRequest]:
        """A trial that may be pruned runs a fold at a time, unless a worker would otherwise idle."""
        for running in self.in_progress:
            yield from running.requests(running.folds_left[: 1 if running.rivals else None])
        for running in self.in_progress:
            if running.trial.folds or not running.screened:
                yield from running.requests(running.folds_left)

    def _review(self, running: RunningTrial) -> None:
        """Score the trial's finished folds, and end it if it is complete, failed or trailing.

        Folds are scored in order, however they finish, so that a trial is always pruned at the same point.
        """
        trial, plan, study = running.trial, running.plan, self.recorder.study
        if any(rival.state == "running" for rival in running.rivals):
            return
        for fold in running.folds_left:
            if not self._has(running, plan.folds[fold].values(), "results"):
                return
            try:
                self.recorder.add_fold(trial, plan, fold)
            except LostArtifactError:
                self.dispatcher.forget()
                self.recorder.reopen(trial, plan)
                return
            metric = study.task.without_threshold(study.metric)
            if running.folds_left and trails(trial, running.rivals, metric, screening=running.screened):
                self.recorder.close(trial, "pruned", "it trails the earlier trials on these folds")
                self._end(running)
                return
            self.recorder.save(trial)
        if self._has(running, plan.jobs, "test"):
            self.recorder.close(trial, "reference" if trial.is_reference else "complete")
            self._end(running)

    def _has(self, running: RunningTrial, jobs: Iterable[Job], kind: str) -> bool:
        """Whether the jobs have left that kind of artifact. If one of them never will, the trial fails."""
        missing = [job for job in jobs if not self.dispatcher.has(job, kind)]
        if failure := next(filter(None, map(self.dispatcher.failure, missing)), None):
            self._fail(running, failure)
        return not missing

    def _fail(self, running: RunningTrial, failure: Failure) -> None:
        trial = running.trial
        trial.failure, trial.retry = failure.reason, failure.kind != "recipe"
        self.recorder.close(trial, "failed", f"{failure.reason}\n{failure.log}".rstrip())
        self._end(running)
        self._failures.append(trial)
        if len(self._failures) >= MOST_FAILURES_IN_A_ROW:
            raise RunError(
                f"{len(self._failures)} trials failed in a row, the last with: {trial.failure}. "
                f"Read `gaic-lab study show {trial.study.name} --trial {trial.name}`, mend the cause and run again"
            )

    def _end(self, running: RunningTrial) -> None:
        trial = running.trial
        self.finished += not trial.is_reference
        if trial.state != "failed":
            self._failures.clear()
        if running.rivals:
            self._shares_run.append(1 - len(running.folds_left) / len(running.plan.folds))
        self._with_weights |= {key for key, role in running.plan.roles.items() if role != "pretraining"}
        self.reporter.say(_describe(running))
        if trial.is_whole:
            self.on_whole()
        drop_weights(self.recorder.workspace, self._with_weights)
        reports = [result.report for result in trial.fold_results]
        if removed := sum(report.get(REMOVED, 0) + report.get(UNLABELLED, 0) for report in reports):
            self.reporter.say(f"  Its tricks had added validation pairs {removed:,.0f} time(s); none of them trained.")

    def _live(self) -> Live:
        jobs, available = self.dispatcher.live_jobs(), self.budget.left()
        needed = self._seconds_needed(jobs)
        live = Live(self.finished, self.total, needed, jobs, [running.trial.id for running in self.in_progress])
        if math.isfinite(available) and (needed is None or needed > available):
            return replace(live, seconds_left=max(available, 0), time_used=self.budget.used)
        return live

    def _seconds_needed(self, jobs: list[LiveJob]) -> float | None:
        """The time for the folds yet to run, less the share that pruning has been saving, at the pace so far."""
        if not (paces := self.dispatcher.fold_seconds):
            return None
        trained = [running for running in self.in_progress if not running.trial.is_reference]
        unborn = (self.total - self.finished - len(trained)) * self.jobs_a_trial
        folds = sum(len(running.folds_left) * len(running.plan.seeds) for running in trained)
        folds_left = folds + unborn * fmean(self._shares_run or [1]) - sum(job.done for job in jobs)
        return max(0, folds_left * fmean(paces) / self.dispatcher.pool.size)


def _describe(running: RunningTrial) -> str:
    trial, metric = running.trial, running.trial.study.metric
    tricks = " ".join(tricks_on(trial.params)) or "no tricks"
    if trial.state == "failed":
        return f"trial {trial.name} failed: {trial.failure}  ({tricks})"
    score = f"{metric.label} {trial.score(metric):.5f}"
    if trial.state == "pruned":
        # Folds differ, so its score may look good beside the means of whole trials.
        rivals = [rival for rival in running.rivals if {*trial.folds} <= {*rival.folds}]
        best = max(rivals, key=lambda rival: metric.sign * (rival.score(metric, trial.folds) or 0))
        folds = f"{len(trial.folds)} of {len(running.plan.folds)} folds"
        beside = f"where trial {best.name} has {best.score(metric, trial.folds):.5f}"
        return f"trial {trial.name} pruned: {score} on {folds}, {beside}  ({tricks})"
    return f"{trial.name} reference: {score}" if trial.is_reference else f"trial {trial.name}: {score}  ({tricks})"
