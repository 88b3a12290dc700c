"""A trial's stored predictions, laid out over the train and test rows."""

from contextlib import suppress
from dataclasses import dataclass

import numpy as np

from gaic_lab.analysis.scoring import answers, fold_scores
from gaic_lab.arrays import Floats, Ints
from gaic_lab.data.result import Result
from gaic_lab.data.split import Split
from gaic_lab.errors import InputError
from gaic_lab.hashing import digest
from gaic_lab.store.artifacts import Artifacts, LostArtifactError
from gaic_lab.store.tables import FoldResult, Trial
from gaic_lab.store.workspace import Workspace
from gaic_lab.tasks.metrics import AUC, Metric
from gaic_lab.tasks.task import Task


@dataclass(frozen=True)
class OutOfFold:
    """A trial's predictions for the train rows, each from the model that did not train on that row."""

    split: Split
    folds: list[int]
    """The folds that have been run."""
    by_seed: dict[int, Floats]
    """Each seed's prediction for each train row, or NaN where the row's fold has not been run."""
    pretrainings: frozenset[str] = frozenset()
    """The keys of the pretraining jobs that its folds started from."""
    has_recipe: bool = True
    """Whether gaic-lab trained it from a recipe, unlike a reference or an import."""

    @classmethod
    def load(cls, artifacts: Artifacts, trial: Trial, split: Split | None = None) -> "OutOfFold":
        """Load the predictions of a trial, which is itself loaded in detail."""
        if not trial.fold_results:
            raise InputError(f"trial {trial.name} has no predictions: {trial.failure or 'no fold has finished yet'}")
        split = split or artifacts.split(trial.data_key)
        by_seed = {seed: np.full((len(split.labels), *split.task.shape), np.nan) for seed in trial.seeds}
        for result in trial.fold_results:
            by_seed[result.seed][split.rows[result.fold]] = split.task.link(artifacts.scores(result.job, "valid"))
        pretrainings = frozenset(result.pretraining for result in trial.fold_results if result.pretraining)
        return cls(
            split, sorted({result.fold for result in trial.fold_results}), by_seed, pretrainings, trial.has_recipe
        )

    @property
    def mean(self) -> Floats:
        return np.mean(list(self.by_seed.values()), axis=0)

    @property
    def known(self) -> Ints:
        """The rows that have been predicted."""
        return np.flatnonzero(np.isin(self.split.folds, self.folds))

    def write_scores(self, trial: Trial) -> None:
        """Give the trial, in memory, each fold's score by each of the task's metrics, as a mean over the seeds."""

        def scores(metric: Metric) -> list[float]:
            by_seed = [fold_scores(metric, self.split, own, self.folds) for own in self.by_seed.values()]
            return np.mean(by_seed, axis=0).tolist()

        trial.folds = self.folds
        trial.scores = {metric.name: scores(metric) for metric in self.split.task.metrics}

    def measure(self, metric: Metric, folds: list[int]) -> tuple[Floats, Floats]:
        """The scores, as [seeds, folds], and the rows' influence on them, as [seeds, rows]."""
        scores = np.empty((len(self.by_seed), len(folds)))
        influences = np.zeros((len(self.by_seed), len(self.split.labels)))
        for s, predictions in enumerate(self.by_seed.values()):
            answered = answers(metric, self.split, predictions, self.folds)
            for f, rows in enumerate(map(self.split.rows.__getitem__, folds)):
                scores[s, f], influences[s, rows] = self.split.task.measure(
                    metric, self.split.labels[rows], answered[rows]
                )
        return scores, influences


def fold_record(split: Split, fold: int, seed: int, job: str, result: Result) -> FoldResult:
    """What the database keeps of a finished job."""
    labels, epochs = split.labels[split.rows[fold]], result.epochs if AUC in split.task.metrics else ()
    aucs = [split.task.score(AUC, labels, outputs) for outputs in epochs]
    facts = {"losses": result.losses, "report": result.report, "seconds": result.seconds}
    return FoldResult(fold=fold, seed=seed, job=job, auc=aucs[-1] if aucs else None, aucs=aucs, **facts)


def scores_by_epoch(workspace: Workspace, trial: Trial, metric: Metric) -> list[list[float]]:
    """For each of the trial's fold results, its score after each epoch. None are known if its predictions are lost."""
    if metric != AUC and metric.name in trial.scores:
        with suppress(LostArtifactError):
            return _score_epochs(workspace.artifacts, trial, metric)
    return [result.aucs if metric == AUC else [] for result in trial.fold_results]


def _score_epochs(artifacts: Artifacts, trial: Trial, metric: Metric) -> list[list[float]]:
    split = artifacts.split(trial.data_key)
    curves: dict[tuple[int, int], list[float]] = {}
    for seed in trial.seeds:
        epochs = {own.fold: artifacts.result(own.job).epochs for own in trial.fold_results if own.seed == seed}
        predictions, scores = np.zeros((len(split.labels), *split.task.shape)), []
        for outputs in zip(*epochs.values(), strict=True):
            for fold, own in zip(epochs, outputs, strict=True):
                predictions[split.rows[fold]] = split.task.link(own)
            scores.append(fold_scores(metric, split, predictions, list(epochs)))
        curves |= {(fold, seed): list(curve) for fold, curve in zip(epochs, zip(*scores, strict=True), strict=True)}
    return [curves[result.fold, result.seed] for result in trial.fold_results]


def mean_prediction(artifacts: Artifacts, task: Task, jobs: list[str]) -> Floats:
    """The mean of the jobs' predictions for their test rows."""
    return sum((task.link(artifacts.scores(job, "test")) for job in jobs), np.zeros(1)) / len(jobs)


def test_predictions(artifacts: Artifacts, task: Task, trial: Trial) -> Floats:
    """A trial's predictions for its own test file. `trial` is loaded in detail."""
    given = late_key(trial, trial.data.test_key)
    return mean_prediction(artifacts, task, [given] if given in trial.jobs else [one.job for one in trial.fold_results])


def late_key(trial: Trial, test_key: str) -> str:
    """The key of the predictions that an external trial has been given for a late test file."""
    return digest(trial.identity, "late", test_key)


def given_predictions(artifacts: Artifacts, task: Task, trial: Trial, test_key: str) -> Floats | None:
    """An external trial's predictions for the test file with this key, if it has any. It is loaded in detail."""
    if (key := late_key(trial, test_key)) in trial.jobs:
        return mean_prediction(artifacts, task, [key])
    is_own = test_key == trial.data.test_key and all(artifacts.is_whole("test", one.job) for one in trial.fold_results)
    return test_predictions(artifacts, task, trial) if is_own else None
