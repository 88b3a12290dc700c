"""Scoring finished jobs and writing trials down. Validation labels meet predictions here, and nowhere upstream."""

import platform
from datetime import datetime
from functools import cache
from importlib.metadata import version

from gaic_lab.analysis.predictions import OutOfFold
from gaic_lab.data.dataset import Split
from gaic_lab.data.result import Result
from gaic_lab.execution.planner import Plan
from gaic_lab.jobs.job import Job, PretrainJob
from gaic_lab.store.artifacts import LostArtifactError
from gaic_lab.store.edits import next_number
from gaic_lab.store.queries import in_detail
from gaic_lab.store.tables import LEXICAL, FoldResult, Origin, State, Study, Trial
from gaic_lab.store.workspace import Workspace
from gaic_lab.tasks.binary import auc


@cache
def _versions() -> dict[str, str]:
    packages = ("gaic-lab", "torch", "transformers", "optuna", "numpy", "scikit-learn", "cleanlab")
    return {"python": platform.python_version()} | {name: version(name) for name in packages}


class TrialRecorder:
    def __init__(self, workspace: Workspace, study: Study, split: Split) -> None:
        self._workspace, self._study, self._split = workspace, study, split

    def open(self, plan: Plan, origin: Origin, note: str = "") -> Trial:
        trial = Trial(study_id=self._study.id, data_key=self._study.data_key, state="running", origin=origin, note=note)
        trial.identity, trial.params, trial.teacher = plan.identity, plan.params, plan.teacher
        trial.seeds, trial.precision, trial.jobs, trial.versions = plan.seeds, plan.precision, plan.roles, _versions()
        with self._workspace.session() as session:
            trial.number = LEXICAL if origin == "lexical" else next_number(session, self._study)
            session.add(trial)
        return in_detail(self._workspace, [trial])[0]

    def reopen(self, trial: Trial, plan: Plan) -> None:
        """Have it scored anew, fold by fold. Its finished jobs are still there, so that takes no training."""
        trial.state, trial.failure, trial.retry, trial.finished = "running", "", False, None
        trial.fold_results, trial.scores, trial.identity, trial.jobs = [], {}, plan.identity, plan.roles
        self.save(trial)

    def add_fold(self, trial: Trial, plan: Plan, fold: int) -> None:
        """In memory; `save` or `close` writes it."""
        artifacts, labels = self._workspace.artifacts, self._split.labels[self._split.rows[fold]]
        fold_results = []
        for seed, job in plan.folds[fold].items():
            result = artifacts.result(job.key)
            aucs = [auc(labels, scores) for scores in result.epochs]
            fold_result = FoldResult(fold=fold, seed=seed, job=job.key, auc=aucs[-1], aucs=aucs, losses=result.losses)
            fold_result.report, fold_result.seconds = result.report, self._cost(job, len(plan.folds))
            fold_results.append(fold_result)
        if start := plan.jobs[0].starts_from:
            trial.pretraining_losses = self._upstream(start).losses
        trial.fold_results.extend(fold_results)
        try:
            trial.scores = OutOfFold.load(artifacts, trial, self._split).all_scores()
        except LostArtifactError:
            del trial.fold_results[-len(fold_results) :]
            raise
        done = {fold_result.fold for fold_result in trial.fold_results}
        behind = {key: job for f in done for own in plan.folds[f].values() for key, job in own.lineage().items()}
        trial.seconds = sum(self._upstream(job).seconds for job in behind.values())
        aucs = [fold_result.auc for fold_result in fold_results]
        self.log(trial, f"fold {fold}: AUC {sum(aucs) / len(aucs):.5f}")

    def _upstream(self, job: Job) -> Result:
        """Only its time and losses are wanted, which are not worth training a lost one again for."""
        try:
            return self._workspace.artifacts.result(job.key)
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

    def save(self, trial: Trial) -> None:
        """Only what has changed is written, so a note that was added meanwhile stays."""
        with self._workspace.session() as session:
            session.add(trial)
