"""Trying a shipped folder: against its trials' own predictions, and as its users will run it."""

import subprocess
import sys
import time
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from statistics import fmean

import numpy as np

from gaic_lab.analysis.predictions import OutOfFold, mean_prediction
from gaic_lab.analysis.scoring import fold_scores
from gaic_lab.analysis.selection import Selection
from gaic_lab.arrays import Floats, Ints
from gaic_lab.data.folds import NEVER_VALIDATED
from gaic_lab.data.texts import Texts
from gaic_lab.errors import RunError
from gaic_lab.execution.options import Reporter
from gaic_lab.hashing import some_rows, stream
from gaic_lab.runtime.manifest import Manifest
from gaic_lab.runtime.predictor import Pair, Predictor
from gaic_lab.store.artifacts import Artifacts
from gaic_lab.store.live import Live

_CHECKED_ROWS, _SCORED_ROWS = 200, 10_000
"""The rows that it takes to see that a folder is right, and those on which the loss to int8 is measured."""
_STEP = 1000
_ASTRAY = 0.1
"""A mean difference, as a share of the predictions' range, that no rounding explains."""
_TIMED_PAIRS, _TIMED_SECONDS = 300, 3


@dataclass(frozen=True)
class Latency:
    """The time for one pair, tokenising included, in milliseconds."""

    median: float
    p99: float


class FolderCheck:
    """Compares a folder's members with the predictions that their trials stored."""

    def __init__(self, folder: Path, artifacts: Artifacts, selection: Selection, texts: Texts) -> None:
        self._folder, self._artifacts, self._selection, self._texts = folder, artifacts, selection, texts
        self._trials = [trial for trial, _ in selection.members]
        self.rows, self.largest_difference = 0, 0.0
        """The rows that have been compared, and the most by which a member's prediction for one has differed."""

    def _predict(self, predictor: Predictor, rows: Ints) -> list[Floats]:
        self.rows += len(rows)
        return predictor.score(pairs_of(self._texts, rows)).members

    def _compare(self, member: int, shipped: Floats, stored: Floats) -> None:
        differences, task = np.abs(shipped - stored), self._selection.study.task
        self.largest_difference = max(self.largest_difference, float(differences.max()))
        if not differences.mean() <= _ASTRAY * (task.high - task.low):
            fault = f"the folder's predictions differ from its own by {differences.mean():.2g} on average"
            raise RunError(f"trial {self._trials[member].name} was not shipped: {fault}")

    def test_rows(self, manifest: Manifest, jobs: list[list[str]]) -> None:
        """Compare each member, on some test rows, with the mean of its `jobs`."""
        texts, study = self._texts, self._selection.study
        if rows := some_rows(np.arange(texts.test_rows), _CHECKED_ROWS, stream("shipping")).tolist():
            shipped = self._predict(Predictor(self._folder, manifest=manifest), texts.train_rows + np.array(rows))
            for n, trial in enumerate(self._trials):
                if trial.data.test_key == study.data.test_key:
                    self._compare(n, shipped[n], mean_prediction(self._artifacts, study.task, jobs[n])[rows])

    def out_of_fold(self, manifests: Mapping[int, Manifest], reporter: Reporter, *, scores: bool) -> float | None:
        """Compare each fold's models on some of its validation rows. If it `scores` them, returns what they lose."""
        study, whole = self._selection.study, self._artifacts.split(self._selection.study.data_key)
        most = (_SCORED_ROWS if scores else _CHECKED_ROWS) // len(manifests)
        folds = list(manifests)
        chosen = {fold: some_rows(whole.rows[fold], most, stream("shipping")) for fold in folds}
        stored = np.stack([OutOfFold.load(self._artifacts, trial, whole).mean for trial in self._trials])
        shipped, rows, done = stored.copy(), np.concatenate(list(chosen.values())), 0
        for fold, own in chosen.items():
            predictor = Predictor(self._folder, manifest=manifests[fold])
            for some in np.split(own, range(_STEP, len(own), _STEP)):
                shipped[:, some] = self._predict(predictor, some)
                reporter.show(Live(done := done + len(some), len(rows), None, []))
        reporter.show(None)
        for n in range(len(self._trials)):
            self._compare(n, shipped[n, rows], stored[n, rows])
        if not scores:
            return None
        is_chosen = np.isin(np.arange(len(whole.folds)), rows)
        split, mix = replace(whole, folds=np.where(is_chosen, whole.folds, NEVER_VALIDATED)), manifests[folds[0]].mix
        before, after = (
            fmean(fold_scores(study.metric, split, mix(study.task.link, list(own)), folds)) for own in (stored, shipped)
        )
        return study.metric.sign * (before - after)


def pairs_of(texts: Texts, rows: Ints) -> list[Pair]:
    return list(zip(*texts.sides(rows), strict=True))


def try_program(folder: Path, pairs: list[Pair]) -> Latency:
    """See that the folder's own program answers as gaic-lab does with it, and time single pairs."""
    predictor, times = Predictor(folder), []
    lines = [(" ".join(a.split()), " ".join(b.split())) for a, b in pairs[:20]]
    ran = subprocess.run(
        [sys.executable, "-B", folder / "predict.py", "--probabilities"],
        input="".join(f"{a}\t{b}\n" for a, b in lines).encode(),
        capture_output=True,
    )
    expected = predictor.score(lines).predictions.ravel()
    found = np.array([] if ran.returncode else ran.stdout.split(), dtype=float)
    if found.shape != expected.shape or not np.allclose(found, expected, atol=1e-3):
        reason = ran.stderr.decode(errors="replace").strip().rpartition("\n")[2] or "it gave other answers"
        raise RunError(f"nothing was shipped, since the folder's predict.py failed: {reason}")

    for pair in pairs[:_TIMED_PAIRS]:
        began = time.perf_counter()
        predictor.score([predictor.clean(pair)])
        times.append(time.perf_counter() - began)
        if sum(times) > _TIMED_SECONDS:
            break
    return Latency(*(1000 * np.quantile(times, [0.5, 0.99])).tolist())
