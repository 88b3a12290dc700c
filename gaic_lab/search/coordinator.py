"""Seeing trials through: their folds in order, pruning between them, failures, and the weights to keep."""

import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from statistics import fmean

from gaic_lab.errors import RunError
from gaic_lab.search.bench import Bench
from gaic_lab.search.dispatch import Want
from gaic_lab.search.mirror import mirror
from gaic_lab.search.plan import Plan
from gaic_lab.search.pruning import trails
from gaic_lab.search.worker import Failure
from gaic_lab.spec.params import tricks_on
from gaic_lab.store.artifacts import LostArtifactError
from gaic_lab.store.live import Live, post_live
from gaic_lab.store.retention import drop_weights, kept_weights
from gaic_lab.store.tables import Trial

MOST_FAILURES_IN_A_ROW = 3
_MIRROR_SECONDS = 10


@dataclass
class Entrant:
    """A running trial."""

    trial: Trial
    plan: Plan
    rivals: Sequence[Trial] = ()
    """The trials that it is pruned against; none for one that runs every fold."""

    @property
    def folds_left(self) -> list[int]:
        done = {cell.fold for cell in self.trial.cells}
        return [fold for fold in self.plan.folds if fold not in done]

    def wants(self, folds: list[int]) -> Iterator[Want]:
        name = "lexical" if self.trial.origin == "lexical" else f"trial {self.trial.name}"
        for fold in folds:
            for seed, job in self.plan.folds[fold].items():
                yield Want(job, f"{name}, fold {fold}" + (f", seed {seed}" if len(self.plan.seeds) > 1 else ""))


@dataclass
class Coordinator:
    bench: Bench
    entrants: list[Entrant]
    total: int
    """The trials that there will be in the end, for the progress report."""
    finished: int = 0
    admit: Callable[[bool], Entrant | None] = lambda early: None
    """Gives a new trial, if one may start now; it is told when a worker is idle."""
    deadline: float = float("inf")
    _failures: list[Trial] = field(default_factory=list)
    _with_weights: set[str] = field(default_factory=set)
    _shares_run: list[float] = field(default_factory=list)

    def run(self) -> bool:
        """Whether the trials ended before the time did."""
        bench, mirrored = self.bench, time.monotonic()
        self._with_weights = kept_weights(bench.workspace, roles=("fold",))
        try:
            while self._settle() and time.monotonic() < self.deadline:
                bench.dispatcher.advance(self._wants())
                live = self._live()
                post_live(bench.workspace, bench.study, live)
                bench.options.reporter.show(live)
                if time.monotonic() - mirrored > _MIRROR_SECONDS:
                    mirror(bench.workspace, bench.study, bench.file.space)
                    mirrored = time.monotonic()
        finally:
            post_live(bench.workspace, bench.study, None)
        mirror(bench.workspace, bench.study, bench.file.space)
        return not self.entrants

    def _settle(self) -> bool:
        """Take in every finished fold and every trial that may start. Returns whether work is left."""
        early = self.bench.dispatcher.starved
        while True:
            for entrant in self.entrants:
                self._review(entrant)
            self.entrants = [entrant for entrant in self.entrants if entrant.trial.state == "running"]
            newcomer = self.admit(early) if time.monotonic() < self.deadline else None
            if newcomer is None:
                return bool(self.entrants)
            self.entrants.append(newcomer)
            early = False

    def _wants(self) -> Iterator[Want]:
        """A trial that may be pruned runs a fold at a time, unless a worker would otherwise idle."""
        for entrant in self.entrants:
            yield from entrant.wants(entrant.folds_left[: 1 if entrant.rivals else None])
        for entrant in self.entrants:
            yield from entrant.wants(entrant.folds_left)

    def _review(self, entrant: Entrant) -> None:
        """Folds are scored in order, however they finish, so that a trial is always pruned at the same point."""
        bench, trial, plan = self.bench, entrant.trial, entrant.plan
        if any(rival.state == "running" for rival in entrant.rivals):
            return
        for fold in entrant.folds_left:
            jobs = plan.folds[fold].values()
            if missing := [job for job in jobs if not bench.dispatcher.has(job)]:
                if failure := next(filter(None, map(bench.dispatcher.failure, missing)), None):
                    self._fail(entrant, failure)
                return
            try:
                bench.ledger.add_fold(trial, plan, fold)
            except LostArtifactError:
                bench.dispatcher.forget()
                bench.ledger.reopen(trial, plan)
                return
            if not entrant.folds_left:
                bench.ledger.close(trial, "reference" if trial.origin == "lexical" else "complete")
            elif trails(trial, entrant.rivals, bench.study.metric):
                bench.ledger.close(trial, "pruned", "it trails the earlier trials on these folds")
            else:
                bench.ledger.save(trial)
                continue
            self._failures.clear()
            self._end(entrant)
            return

    def _fail(self, entrant: Entrant, failure: Failure) -> None:
        trial = entrant.trial
        trial.failure, trial.retry = failure.reason, failure.kind != "recipe"
        self.bench.ledger.close(trial, "failed", f"{failure.reason}\n{failure.log}".rstrip())
        self._end(entrant)
        self._failures.append(trial)
        if len(self._failures) >= MOST_FAILURES_IN_A_ROW:
            raise RunError(
                f"{len(self._failures)} trials failed in a row, the last with: {trial.failure}. "
                f"Read `gaic-lab study show {self.bench.study.name} --trial {trial.name}`, mend the cause and run again"
            )

    def _end(self, entrant: Entrant) -> None:
        bench, trial = self.bench, entrant.trial
        self.finished += trial.origin != "lexical"
        if entrant.rivals:
            self._shares_run.append(1 - len(entrant.folds_left) / len(entrant.plan.folds))
        self._with_weights |= {key for key, role in entrant.plan.roles.items() if role != "pretraining"}
        drop_weights(bench.workspace, self._with_weights)
        bench.options.reporter.say(_describe(trial, len(entrant.plan.folds)))

    def _live(self) -> Live:
        """The time left is the folds yet to run, less the share that pruning has been saving, at the pace so far."""
        bench, jobs = self.bench, self.bench.dispatcher.live_jobs()
        left = None
        if paces := bench.dispatcher.fold_seconds:
            trained = [entrant for entrant in self.entrants if entrant.trial.origin != "lexical"]
            unborn = (self.total - self.finished - len(trained)) * len(bench.planner.parts) * len(bench.file.seeds)
            folds = sum(len(entrant.folds_left) * len(entrant.plan.seeds) for entrant in trained)
            folds_left = folds + unborn * fmean(self._shares_run or [1]) - sum(job.done for job in jobs)
            left = max(0, min(folds_left * fmean(paces) / bench.pool.size, self.deadline - time.monotonic()))
        return Live(self.finished, self.total, left, jobs)


def _describe(trial: Trial, folds: int) -> str:
    metric = trial.study.metric
    tricks = " ".join(tricks_on(trial.params)) or "no tricks"
    if trial.state == "failed":
        return f"trial {trial.name} failed: {trial.failure}  ({tricks})"
    score = f"{metric.label} {trial.score(metric):.5f}"
    if trial.state == "pruned":
        return f"trial {trial.name} pruned: {score} on {len(trial.fold_scores(metric))} of {folds} folds  ({tricks})"
    return f"lexical reference: {score}" if trial.origin == "lexical" else f"trial {trial.name}: {score}  ({tricks})"
