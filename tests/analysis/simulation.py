"""Studies with planted effects and known noise, run through the real sampler, pruner and intervals."""

from dataclasses import dataclass
from functools import cached_property
from itertools import combinations

import numpy as np
from scipy.special import ndtri

from gaic_lab.analysis.difference import difference
from gaic_lab.analysis.predictions import OutOfFold
from gaic_lab.analysis.regression import Observation, estimate
from gaic_lab.data.split import Split
from gaic_lab.search.proposals import candidates
from gaic_lab.search.pruning import trails
from gaic_lab.spec.params import nest, trick_name
from gaic_lab.spec.space import Space
from gaic_lab.store.tables import Trial
from gaic_lab.tasks.binary import BINARY
from gaic_lab.tasks.metrics import AUC, Metric
from gaic_lab.tasks.multiclass import Multiclass
from gaic_lab.tasks.regression import Regression
from gaic_lab.tasks.task import Task

PLANTED = {"fgm": 0.006, "vat": 0.003, "swap": 0.001, "transitive": 0.0, "pseudo_labels": -0.003}
PLANTED_IN_PRETRAINING = {"swap": 0.0, "fgm": 0.002}
TRAINING_NOISE = 0.003


@dataclass(frozen=True)
class Scenario:
    rows: int = 5000
    folds: int = 5
    """One fold is a hold-out of all the rows."""
    positives: float = 0.35
    pretraining_noise: float = 0.0
    """The standard deviation of a pretraining's luck. With any, two tricks of pretraining are searched too."""
    seeds: int = 1
    task: Task = BINARY
    metric: Metric = AUC

    def labels(self, rows):
        """Evenly spaced draws from a skewed distribution of labels."""
        places = np.arange(rows) / rows
        if self.task == BINARY:
            return (np.arange(rows) < round(self.positives * rows)).astype(np.int8)
        return self.task.as_labels(places**1.5 * 3 if self.task.words else (25 * places**0.7).round() / 5)

    def predictions(self, labels, aucs, noise):
        """The noise has unit variance, so the distance between two classes fixes the true AUC."""
        distance, targets = np.sqrt(2) * ndtri(aucs), self.task.targets(labels)
        if not self.task.words:
            return self.task.link(targets + noise / distance)
        return self.task.link((distance * targets.T).T + noise)

    @cached_property
    def slope(self):
        """What the metric truly gains for each unit of AUC, from a million rows."""
        if self.metric == AUC:
            return 1
        task, metric, labels = self.task, self.metric, self.labels(1_000_000)
        noise = np.random.default_rng(0).normal(size=(len(labels), *task.shape))
        low, high = (
            task.score(metric, labels, task.answers(metric, own, task.threshold(metric, labels, own)))
            for own in (self.predictions(labels, auc, noise) for auc in (0.81, 0.83))
        )
        return (high - low) / 0.02

    @property
    def planted(self):
        """The true effect of each switch."""
        stages = {"tricks": PLANTED, "pretrain.tricks": PLANTED_IN_PRETRAINING if self.pretraining_noise else {}}
        return {f"{stage}.{name}.enabled": gain for stage, gains in stages.items() for name, gain in gains.items()}

    def true_auc(self, params):
        tricks = sum(gain for key, gain in self.planted.items() if params[key])
        return 0.82 + tricks - 0.004 * np.log(params["finetune.lr"] / 4e-4) ** 2


SCENARIOS = {
    "plain": Scenario(),
    "pretraining noise 0.0015": Scenario(pretraining_noise=0.0015),
    "pretraining noise 0.003": Scenario(pretraining_noise=0.003),
    "pretraining noise 0.01, 2 seeds": Scenario(pretraining_noise=0.01, seeds=2),
    "hold-out": Scenario(rows=1000, folds=1),
    "hold-out, 3 seeds": Scenario(rows=1000, folds=1, seeds=3),
    "1 % positives": Scenario(positives=0.01),
    "1 % positives, hold-out": Scenario(rows=1000, folds=1, positives=0.01, seeds=2),
    "200 rows": Scenario(rows=200),
}
BY_METRIC = {
    f"{task.name}, {metric.name}": Scenario(task=task, metric=metric)
    for task in (BINARY, Multiclass(words=("a", "b", "c")), Regression(high=5))
    for metric in task.metrics
}


class SimulatedStudy:
    def __init__(self, seed, scenario=SCENARIOS["plain"], trials=20):
        self.rng, self.scenario, rows = np.random.default_rng(seed), scenario, np.arange(scenario.rows)
        self.split = Split(scenario.labels(len(rows)), rows % scenario.folds, rows, task=scenario.task)
        self.metric, shape = scenario.metric, (len(rows), *scenario.task.shape)
        self.hardness = self.rng.normal(size=shape)
        self.suits = {key: self.rng.normal(size=(2, *shape)) for key in scenario.planted}  # How rows like a trick.
        self.trials, self.predictions, self.observations, self.luck = [], [], [], {}
        rates = {"finetune.lr": {"low": 1e-4, "high": 1e-3, "log": True}}
        space = Space.parse(nest(rates | {key: [False, True] for key in scenario.planted}))
        for index in range(trials):
            history, seen = self.trials[: max(0, index - 1)], [trial.params for trial in self.trials]
            params, origin = next(c for c in candidates(space, history, self.metric, seed, index) if c[0] not in seen)
            self.run(params, history if origin == "search" else [])

    def predict(self, params, pretraining):
        scenario, rng = self.scenario, self.rng
        suits = sum(rows[int(params[key])] for key, rows in self.suits.items()) / np.sqrt(len(self.suits))
        noise = np.sqrt(0.92) * self.hardness + np.sqrt(0.05) * suits + np.sqrt(0.03) * rng.normal(size=suits.shape)
        luck = self.luck.setdefault(pretraining, scenario.pretraining_noise * rng.normal())
        aucs = scenario.true_auc(params) + luck + TRAINING_NOISE * rng.normal(size=scenario.folds)
        return scenario.predictions(self.split.labels, aucs[self.split.folds], noise)

    def run(self, params, rivals):
        in_pretraining = [value for key, value in sorted(params.items()) if key.startswith("pretrain.")]
        pretrainings = [repr((in_pretraining, seed)) for seed in range(self.scenario.seeds)]
        by_seed = {seed: self.predict(params, key) for seed, key in enumerate(pretrainings)}
        predictions = OutOfFold(self.split, list(self.split.rows), by_seed, frozenset(pretrainings))
        scores, influences = predictions.measure(self.metric, predictions.folds)
        trial = Trial(number=len(self.trials), params=params, state="complete", seconds=0)
        for fold, rows in self.split.rows.items():
            trial.folds, trial.scores = (
                list(range(fold + 1)),
                {self.metric.name: scores.mean(axis=0)[: fold + 1].tolist()},
            )
            for seed, key in enumerate(pretrainings):
                self.observations.append(
                    Observation(params, fold, seed, scores[seed, fold], 0, influences[seed, rows], key)
                )
            if fold < self.scenario.folds - 1 and trails(trial, rivals, self.metric):
                trial.state = "pruned"
                break
        self.trials.append(trial)
        self.predictions.append(predictions)

    def comparisons(self, count=20):
        """The interval and the truth for some pairs of complete trials."""
        pairs = list(combinations([trial for trial in self.trials if trial.state == "complete"], 2))
        for a, b in (pairs[n] for n in self.rng.choice(len(pairs), count, replace=False)):
            found = difference(self.predictions[a.number], self.predictions[b.number], self.metric)
            gain = self.scenario.true_auc(a.params) - self.scenario.true_auc(b.params)
            yield found.low, found.high, self.scenario.slope * gain

    def effects(self):
        """The interval and the truth for each trick."""
        planted = {trick_name(key): self.scenario.slope * gain for key, gain in self.scenario.planted.items()}
        for effect in estimate(self.observations, self.split, [trial.params for trial in self.trials], self.metric):
            yield effect.low, effect.high, planted[effect.trick]


def coverage(studies, scenario=SCENARIOS["plain"]):
    """The shares of the answers that hold the truth, a withheld one included, and that are withheld."""
    done = [SimulatedStudy(seed, scenario) for seed in range(studies)]
    found = {"pruned": float(np.mean([trial.state == "pruned" for study in done for trial in study.trials]))}
    for name, ask in (("compare", SimulatedStudy.comparisons), ("effects", SimulatedStudy.effects)):
        answers = [answer for study in done for answer in ask(study)]
        found[name] = float(np.mean([low is None or low <= truth <= high for low, high, truth in answers]))
        found[f"{name} withheld"] = float(np.mean([low is None for low, _, _ in answers]))
    return found
