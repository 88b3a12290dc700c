"""Studies with planted effects, row noise and training noise, run through the real sampler, pruner and intervals."""

from itertools import combinations

import numpy as np
from scipy.special import expit, ndtri

from gaic_lab.analysis.compare import difference
from gaic_lab.analysis.effects import Observation, estimate
from gaic_lab.analysis.predictions import OutOfFold
from gaic_lab.data.dataset import Split
from gaic_lab.search.proposals import candidates
from gaic_lab.search.pruning import trails
from gaic_lab.spec.space import Space
from gaic_lab.store.tables import Trial
from gaic_lab.tasks.metrics import AUC

PLANTED = {"fgm": 0.006, "vat": 0.003, "swap": 0.001, "transitive": 0.0, "pseudo_labels": -0.003}
SPACE = Space.parse(
    {
        "finetune": {"lr": {"low": 1e-4, "high": 1e-3, "log": True}},
        "tricks": {name: {"enabled": [False, True]} for name in PLANTED},
    }
)
ROWS, FOLDS, TRAINING_NOISE = 5000, 5, 0.003


def true_auc(params):
    tricks = sum(effect for name, effect in PLANTED.items() if params[f"tricks.{name}.enabled"])
    return 0.82 + tricks - 0.004 * np.log(params["finetune.lr"] / 4e-4) ** 2


class SimulatedStudy:
    def __init__(self, seed, trials=20):
        self.rng = np.random.default_rng(seed)
        self.split = Split((self.rng.random(ROWS) < 0.35).astype(np.int8), np.arange(ROWS) % FOLDS, np.arange(ROWS))
        self.hardness = self.rng.normal(size=ROWS)
        self.suits = {name: self.rng.normal(size=(2, ROWS)) for name in PLANTED}  # How each row likes each trick.
        self.trials, self.predictions, self.cells = [], [], []
        for index in range(trials):
            history, seen = self.trials[: max(0, index - 1)], [trial.params for trial in self.trials]
            params, origin = next(c for c in candidates(SPACE, history, AUC, seed, index) if c[0] not in seen)
            self.run(params, history if origin == "search" else [])

    def run(self, params, rivals):
        """Scores are binormal with unit variance, so the distance between the classes fixes the true AUC."""
        suits = sum(rows[int(params[f"tricks.{name}.enabled"])] for name, rows in self.suits.items())
        noise = np.sqrt(0.92) * self.hardness + np.sqrt(0.01) * suits + np.sqrt(0.03) * self.rng.normal(size=ROWS)
        distance = np.sqrt(2) * ndtri(true_auc(params) + TRAINING_NOISE * self.rng.normal(size=FOLDS))
        scores = expit(distance[self.split.folds] * self.split.labels + noise)
        predictions = OutOfFold(self.split, list(range(FOLDS)), {0: scores})
        (aucs,), (influence,) = predictions.measure(AUC, predictions.folds)
        trial = Trial(number=len(self.trials), params=params, state="complete", seconds=0)
        for fold, rows in self.split.rows.items():
            trial.scores = {"auc": aucs[: fold + 1].tolist()}
            self.cells.append(Observation(params, fold, 0, aucs[fold], 0, influence[rows]))
            if fold < FOLDS - 1 and trails(trial, rivals, AUC):
                trial.state = "pruned"
                break
        self.trials.append(trial)
        self.predictions.append(predictions)

    def comparisons_covered(self, count=20):
        pairs = list(combinations([trial for trial in self.trials if trial.state == "complete"], 2))
        for a, b in (pairs[n] for n in self.rng.choice(len(pairs), count, replace=False)):
            found = difference(self.predictions[a.number], self.predictions[b.number], AUC)
            yield found.low <= true_auc(a.params) - true_auc(b.params) <= found.high

    def effects_covered(self):
        for effect in estimate(self.cells, self.split, [trial.params for trial in self.trials]):
            yield effect.low <= PLANTED[effect.trick] <= effect.high


def coverage(studies):
    """The shares of `compare`'s and `effects`' intervals that hold the truth, and of trials that were pruned."""
    done = [SimulatedStudy(seed) for seed in range(studies)]
    return {
        "compare": float(np.mean([hit for study in done for hit in study.comparisons_covered()])),
        "effects": float(np.mean([hit for study in done for hit in study.effects_covered()])),
        "pruned": float(np.mean([trial.state == "pruned" for study in done for trial in study.trials])),
    }
