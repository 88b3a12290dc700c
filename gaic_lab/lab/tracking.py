"""Recording a user's own script as a trial."""

import json
import math
import platform
import subprocess
import sys
import threading
import time
import traceback
import uuid
from collections import deque
from collections.abc import Iterator, Mapping
from contextlib import suppress
from datetime import datetime
from pathlib import Path
from types import TracebackType
from typing import Any, Self

import numpy as np
from sqlalchemy.orm.exc import StaleDataError

from gaic_lab.analysis.predictions import OutOfFold, fold_record
from gaic_lab.arrays import Ints
from gaic_lab.data.fold_rows import deal_rows
from gaic_lab.data.folds import NEVER_VALIDATED
from gaic_lab.data.prediction_arrays import as_predictions
from gaic_lab.data.result import Result
from gaic_lab.errors import InputError, RunError, faults_in, first_line
from gaic_lab.execution.options import Reporter
from gaic_lab.hashing import digest
from gaic_lab.lab.imports import note_any_doubt
from gaic_lab.lab.study_rows import open_study
from gaic_lab.store.edits import next_number
from gaic_lab.store.live import LiveJob, post_tracked
from gaic_lab.store.queries import in_detail
from gaic_lab.store.tables import State, Trial
from gaic_lab.store.tracked import curves_path, script_lock
from gaic_lab.store.workspace import Workspace

_FLUSH_SECONDS = 1


class TrackedTrial:
    """A trial that your own code trains. It runs from the start of its `with` block to the end.

    >>> with lab.track("oppo", params={"kind": "esim"}) as trial:
    ...     for fold, train_rows, valid_rows in trial.splits():
    ...         trial.log(fold, step=1, loss=0.5)
    ...         trial.predict(fold, valid=..., test=...)
    """

    def __init__(
        self, workspace: Workspace, study: Path | str, params: Mapping[str, Any], seed: int, note: str
    ) -> None:
        if not isinstance(params, Mapping) or not isinstance(seed, int | np.integer):
            raise InputError("params should be a dict of settings, and seed a whole number")
        self._workspace, self._reporter = workspace, Reporter()
        self._study = open_study(workspace, study, self._reporter)
        self._split, self._points = workspace.artifacts.split(self._study.data_key), deque[object]()
        self._trial = Trial(study_id=self._study.id, data_key=self._study.data_key, state="running", origin="track")
        self._trial.params, self._trial.seeds, self._trial.note = dict(_flat(params)), [int(seed)], str(note)
        self._trial.identity, self._trial.precision, self._trial.software = uuid.uuid4().hex, "", _software()
        self._lock, self._ended = script_lock(workspace, self._trial), threading.Event()
        self._writer = threading.Thread(target=self._write_while_running, daemon=True)

    @property
    def number(self) -> int:
        return self._trial.number

    @property
    def score(self) -> float | None:
        """The mean score of the folds that have been predicted, in the study's metric."""
        return self._trial.score(self._study.metric)

    @property
    def classes(self) -> list[Any]:
        """The labels, in the order of the columns that `predict` takes. A regression has none."""
        return self._split.task.show(np.arange(len(self._split.task.words)))

    def __enter__(self) -> Self:
        if self._writer.ident is not None:
            raise InputError("a tracked trial runs once; call lab.track again for another")
        self._lock.acquire()
        with self._workspace.session() as session:
            self._trial.number = next_number(session, self._study)
            session.add(self._trial)
        (self._trial,) = in_detail(self._workspace, [self._trial])
        self._began = self._fold_began = time.monotonic()
        self._writer.start()
        return self

    def splits(self) -> Iterator[tuple[int, Ints, Ints]]:
        """Each fold that the study runs, with the positions of the rows that train and of those that validate.

        They are the rows that gaic-lab's own trials get, so none gives a validation label away.
        """
        parts = deal_rows(self._workspace.artifacts.texts(self._study.data_key), self._split)
        return ((fold, parts[fold].train, parts[fold].valid) for fold in self._study.folds)

    def log(self, fold: int, step: float, **values: float) -> None:
        """Add a point to each named curve of a fold, as in `loss=0.5`. It never waits for the disk."""
        self._require_running()
        try:
            numbers = {name: float(value) for name, value in values.items()}
            self._points.append((int(fold), float(step), {k: v for k, v in numbers.items() if math.isfinite(v)}))
        except (TypeError, ValueError, RuntimeError):
            raise InputError(
                f"trial.log takes single numbers, but got fold={fold!r}, step={step!r}, {values}"
            ) from None

    def predict(self, fold: int, valid: Any, test: Any = None) -> None:
        """Record the predictions of one fold's model, for that fold's rows and for the test rows, each in their order.

        They are chances of a match, a column of chances for each of `classes`, or grades. Without `test` in every
        fold, the trial is ranked and compared, but not submitted.
        """
        self._require_running()
        trial, split, task, artifacts = self._trial, self._split, self._split.task, self._workspace.artifacts
        if fold == NEVER_VALIDATED:
            return self._reporter.warn("The rows of fold -1 only ever train, so their predictions are not kept.")
        if fold not in split.rows or fold in trial.folds:
            fault = "has been predicted already" if fold in trial.folds else f"is not one of {list(split.rows)}"
            raise InputError(f"the fold {fold!r} {fault}")
        fold, test_rows, now = int(fold), self._study.data.report["test_rows"], time.monotonic()
        with faults_in(f"fold {fold}, valid"):
            outputs = task.link.inverse(as_predictions(valid, len(split.rows[fold]), task))
        with faults_in(f"fold {fold}, test"):
            tests = outputs[:0] if test is None else task.link.inverse(as_predictions(test, test_rows, task))
        result = Result(outputs[None], tests, seconds=now - self._fold_began, has_test=len(tests) == test_rows)
        artifacts.save_result(job := digest(trial.identity, fold), result)
        trial.fold_results.append(fold_record(split, fold, trial.seeds[0], job, result))
        trial.jobs, trial.seconds, self._fold_began = trial.jobs | {job: "fold"}, now - self._began, now
        OutOfFold.load(artifacts, trial, split).write_scores(trial)
        return self._save()

    def __exit__(self, kind: object, error: BaseException | None, where: TracebackType | None) -> None:
        trial = self._trial
        self._ended.set()
        self._writer.join()
        lacking = sorted({*self._study.folds} - {*trial.folds})
        state: State = "pruned" if lacking else "complete"
        if error and not (isinstance(error, SystemExit) and not error.code):
            state, trial.failure = "failed", f"{type(error).__name__}: {first_line(error)}".removesuffix(": ")
            trial.log = "".join(traceback.format_exception(error))
        elif not trial.folds:
            state, trial.failure = "failed", "its script predicted no fold"
        trial.state, trial.finished, trial.seconds = state, datetime.now(), time.monotonic() - self._began
        try:
            self._save()
        finally:
            self._lock.release()
        if state == "complete":
            note_any_doubt(self._workspace, trial, self._reporter)
        elif not error:
            self._reporter.warn(f"Trial {trial.name} has not predicted the fold(s) {lacking}, so it is not ranked.")

    def _require_running(self) -> None:
        if not self._writer.is_alive():
            raise InputError("a tracked trial takes points and predictions only inside its `with` block")

    def _save(self) -> None:
        try:
            with self._workspace.session() as session:
                session.add(self._trial)
        except StaleDataError:
            raise RunError(f"the study {self._study.name!r} was deleted while its trial was running") from None

    def _write_while_running(self) -> None:
        """Every second, and once at the end, write the new points and say how far the trial has come."""
        path, name, has_ended = curves_path(self._workspace, self._trial), self._trial.identity, False
        title = f"trial {self._trial.name}, a script"
        while not has_ended:
            done = min(len(self._trial.folds) / len(self._study.folds), 1)
            post_tracked(self._workspace, self._study, name, LiveJob(title, done))
            has_ended = self._ended.wait(_FLUSH_SECONDS)
            if points := [self._points.popleft() for _ in range(len(self._points))]:
                with suppress(OSError):  # A full disk is no reason to lose the user's training.
                    path.parent.mkdir(exist_ok=True)
                    with path.open("a", encoding="utf-8") as file:
                        file.write(json.dumps(points) + "\n")
        post_tracked(self._workspace, self._study, name, None)


def _flat(params: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    """The settings under dotted names, each as a number, a truth value or a text. One that is None is left out."""
    for name, given in params.items():
        value = given.item() if isinstance(given, np.generic) else given
        if isinstance(value, Mapping):
            yield from _flat(value, f"{prefix}{name}.")
        elif value is not None:
            is_plain = isinstance(value, str | int) or (isinstance(value, float) and math.isfinite(value))
            yield f"{prefix}{name}", value if is_plain else str(value)


def _software() -> dict[str, str]:
    """The script, and the git commit of its folder, which ends in `-dirty` if tracked files have been edited."""
    script = Path(getattr(sys.modules["__main__"], "__file__", None) or "notebook")
    found = {"script": script.name, "python": platform.python_version()}
    with suppress(OSError, subprocess.SubprocessError):
        command = ["git", "describe", "--always", "--dirty", "--abbrev=40", "--exclude=*"]
        found["git"] = subprocess.check_output(command, cwd=script.parent, stderr=subprocess.DEVNULL, text=True).strip()
    return found
