"""A trial's stored predictions, laid out over the train and test rows."""

from dataclasses import dataclass

import numpy as np

from gaic_lab.analysis.scoring import answers, fold_scores
from gaic_lab.arrays import Floats
from gaic_lab.data.split import Split
from gaic_lab.errors import InputError
from gaic_lab.store.artifacts import Artifacts
from gaic_lab.store.tables import Trial
from gaic_lab.tasks.binary import probability, score_with_influence
from gaic_lab.tasks.metrics import METRICS, Metric


@dataclass(frozen=True)
class OutOfFold:
    """A trial's predictions for the train rows, each from the model that did not train on that row."""

    split: Split
    folds: list[int]
    """The folds that have been run."""
    by_seed: dict[int, Floats]
    """Each seed's probability for each train row, or NaN where the row's fold has not been run."""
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
        by_seed = {seed: np.full(len(split.labels), np.nan) for seed in trial.seeds}
        for result in trial.fold_results:
            by_seed[result.seed][split.rows[result.fold]] = probability(artifacts.scores(result.job, "valid"))
        pretrainings = frozenset(result.pretraining for result in trial.fold_results if result.pretraining)
        return cls(
            split, sorted({result.fold for result in trial.fold_results}), by_seed, pretrainings, trial.has_recipe
        )

    @property
    def mean(self) -> Floats:
        return np.mean(list(self.by_seed.values()), axis=0)

    def all_scores(self) -> dict[str, list[float]]:
        """For each metric, each fold's score as a mean over the seeds."""
        return {
            name: np.mean([fold_scores(metric, self.split, p, self.folds) for p in self.by_seed.values()], 0).tolist()
            for name, metric in METRICS.items()
        }

    def measure(self, metric: Metric, folds: list[int]) -> tuple[Floats, Floats]:
        """The scores, as [seeds, folds], and the rows' influence on them, as [seeds, rows]."""
        scores = np.empty((len(self.by_seed), len(folds)))
        influences = np.zeros((len(self.by_seed), len(self.split.labels)))
        for s, predictions in enumerate(self.by_seed.values()):
            answered = answers(metric, self.split, predictions, self.folds)
            for f, rows in enumerate(map(self.split.rows.__getitem__, folds)):
                scores[s, f], influences[s, rows] = score_with_influence(
                    metric, self.split.labels[rows], answered[rows]
                )
        return scores, influences


def mean_probability(artifacts: Artifacts, jobs: list[str]) -> Floats:
    """The mean of the jobs' probabilities for their test rows."""
    return sum((probability(artifacts.scores(job, "test")) for job in jobs), np.zeros(1)) / len(jobs)


def test_probabilities(artifacts: Artifacts, trial: Trial) -> Floats:
    """A trial's predictions for its own test file. `trial` is loaded in detail."""
    return mean_probability(artifacts, [result.job for result in trial.fold_results])
