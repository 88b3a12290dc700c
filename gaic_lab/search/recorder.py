"""Scoring finished jobs and writing trials down. Validation labels meet predictions here, and nowhere upstream."""

import platform
from datetime import datetime
from functools import cache
from importlib.metadata import version

from gaic_lab.analysis.predictions import OutOfFold, fold_record
from gaic_lab.data.result import Result
from gaic_lab.data.split import Split
from gaic_lab.execution.plan import Plan
from gaic_lab.jobs.job import Job
from gaic_lab.jobs.pretrain import PretrainJob
from gaic_lab.store.artifacts import LostArtifactError
from gaic_lab.store.edits import next_number
from gaic_lab.store.queries import in_detail
from gaic_lab.store.sources import record_sources
from gaic_lab.store.tables import REFERENCES, Origin, State, Study, Trial
from gaic_lab.store.workspace import Workspace


@cache
def _software() -> dict[str, str]:
    packages = ("gaic-lab", "torch", "transformers", "optuna", "numpy", "scikit-learn", "cleanlab")
    return {"python": platform.python_version()} | {name: version(name) for name in packages}


class TrialRecorder:
    """Writes one study's trials as they start, finish folds and end."""

    def __init__(self, workspace: Workspace, study: Study, split: Split) -> None:
        self.workspace, self.study, self._split = workspace, study, split

    def open(self, plan: Plan, origin: Origin, note: str = "") -> Trial:
        """Add a running trial for the plan, and return it in detail."""
        trial = Trial(study_id=self.study.id, data_key=self.study.data_key, state="running", origin=origin, note=note)
        trial.identity, trial.params, trial.teacher = plan.identity, plan.params, plan.teacher
        trial.seeds, trial.precision, trial.jobs = plan.seeds, plan.precision, plan.roles
        trial.version, trial.software = plan.version, _software()
        with self.workspace.session() as session:
            record_sources(session, plan.sources)
            trial.number = REFERENCES.get(origin) or next_number(session, self.study)
            session.add(trial)
        return in_detail(self.workspace, [trial])[0]

    def record_version(self, trial: Trial, plan: Plan) -> None:
        """Give a trial the version and the sources of a plan that has its very jobs."""
        trial.version = plan.version
        with self.workspace.session() as session:
            record_sources(session, plan.sources)
            session.add(trial)

    def reopen(self, trial: Trial, plan: Plan) -> None:
        """Have a trial scored anew, fold by fold. Its finished jobs are still there, so that takes no training."""
        trial.state, trial.failure, trial.retry, trial.finished = "running", "", False, None
        trial.fold_results, trial.folds, trial.scores = [], [], {}
        trial.identity, trial.jobs = plan.identity, plan.roles
        self.save(trial)

    def add_fold(self, trial: Trial, plan: Plan, fold: int) -> None:
        """Score a finished fold and add it to the trial in memory. `save` or `close` writes it."""
        fold_results = []
        for seed, job in plan.folds[fold].items():
            fold_result = fold_record(self._split, fold, seed, job.key, self.workspace.artifacts.result(job.key))
            fold_result.seconds = self._cost(job, len(plan.folds))
            fold_result.pretraining = job.starts_from.key if job.starts_from else None
            fold_results.append(fold_result)
        if start := plan.jobs[0].starts_from:
            trial.pretraining_losses = self._upstream(start).losses
        trial.fold_results.extend(fold_results)
        try:
            OutOfFold.load(self.workspace.artifacts, trial, self._split).write_scores(trial)
        except LostArtifactError:
            del trial.fold_results[-len(fold_results) :]
            raise
        behind = {key: job for f in trial.folds for own in plan.folds[f].values() for key, job in own.lineage().items()}
        trial.seconds = sum(self._upstream(job).seconds for job in behind.values())
        metric = self._split.task.without_threshold(self.study.metric)
        self.log(trial, f"fold {fold}: {metric.label} {trial.by_fold(metric)[fold]:.5f}")

    def _upstream(self, job: Job) -> Result:
        """A job's result, or an empty one if it is lost: its time and losses are not worth training again for."""
        try:
            return self.workspace.artifacts.result(job.key)
        except LostArtifactError:
            return Result()

    def _cost(self, job: Job, folds: int) -> float:
        behind = job.lineage().values()
        return sum(self._upstream(one).seconds / (folds if isinstance(one, PretrainJob) else 1) for one in behind)

    def log(self, trial: Trial, line: str) -> None:
        trial.log += f"{datetime.now():%Y-%m-%d %H:%M:%S}  {line}\n"

    def close(self, trial: Trial, state: State, why: str = "") -> None:
        trial.state, trial.finished = state, datetime.now()
        self.log(trial, f"{state}: {why}" if why else state)
        self.save(trial)

    def stop(self, trial: Trial) -> None:
        """End a trial that was left unfinished. It goes on if the study file, or `study try`, asks for it again."""
        trial.retry = True
        self.close(trial, "pruned", "it was stopped before it finished")

    def save(self, trial: Trial) -> None:
        """Write what has changed in the trial, and only that, so that a note that was added meanwhile stays."""
        with self.workspace.session() as session:
            session.add(trial)
