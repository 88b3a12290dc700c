"""gaic-lab from Python, for notebooks and scripts.

>>> lab = Lab()
>>> lab.run("studies/oppo.toml")
>>> lab.leaderboard("oppo").head()
"""

import time
from collections.abc import Mapping, Sequence
from dataclasses import asdict
from numbers import Integral
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import pandas as pd

from gaic_lab.errors import InputError, RunError
from gaic_lab.execution.options import Options, Reporter
from gaic_lab.lab import browse, cleanup, export, judge
from gaic_lab.lab.browse import TrialName
from gaic_lab.lab.frames import Source, as_file
from gaic_lab.lab.imports import give_late_predictions, import_trial
from gaic_lab.lab.inspect import inspect_file
from gaic_lab.lab.predict import Predictor
from gaic_lab.lab.study_rows import study_rows
from gaic_lab.lab.submit import Method, late_file, submit
from gaic_lab.lab.tracking import TrackedTrial
from gaic_lab.records import flatten
from gaic_lab.spec.settings import DATA_FILES
from gaic_lab.store.workspace import Workspace

__all__ = ["InputError", "Lab", "Options", "Predictor", "Reporter", "RunError"]

PathLike = Path | str
Trials = Sequence[TrialName] | TrialName


def _several(trials: Trials) -> list[TrialName]:
    return [trials] if isinstance(trials, Integral | int | str) else [] if trials is None else list(trials)


class Lab:
    """A workspace, with a method for each command. Relative paths are taken from its folder.

    A DataFrame can stand for any data file.
    A fault in the input raises `InputError`. The methods that train import torch when they are first called.
    """

    def __init__(self, folder: PathLike = ".") -> None:
        self._workspace = Workspace(folder)

    def _path(self, path: PathLike | None) -> Path | None:
        if not isinstance(path, Path | str | None):
            raise InputError(f"a path is needed here, not {type(path).__name__}")
        return None if path is None else self._workspace.root / path

    def _file(self, source: Source | None, role: str, folder: PathLike = "data") -> Any:
        """The path of an input, if one is given. A DataFrame is saved in `folder`."""
        root = self._workspace.root
        return None if source is None else as_file(source, role, root, root / folder)

    def _files(self, settings: Mapping[str, Any], folder: PathLike = "data") -> dict[str, Any]:
        """The `data` settings, with each of their files as a path."""

        def named(value: Any, role: str) -> Any:
            if isinstance(value, list | tuple):
                return [named(one, role) for one in value]
            if role == "lookup" and isinstance(value, Mapping) and "file" in value:
                return {**value, "file": named(value["file"], role)}
            return str(self._file(value, role, folder))

        return {key: named(own, key) if key in DATA_FILES and own is not None else own for key, own in settings.items()}

    def inspect(self, file: Source, **reading: Any) -> dict[str, Any]:
        """Facts about how a file is read. `reading` takes the `data` settings for that, such as `columns`."""
        with TemporaryDirectory() as folder:
            return inspect_file(self._file(file, "file", folder), self._files(reading, folder), self._workspace.root)

    def init(
        self,
        name: str,
        train: Source | Sequence[Source],
        *,
        base: str | None = None,
        metric: str | None = None,
        minutes: float = 30,
        options: Options | None = None,
        **data: Any,
    ) -> Path:
        """Write `studies/NAME.toml`, sized to the data, the machine and the time, and return its path.

        `data` takes that table's settings, such as `test`, `valid` and `columns`. DataFrames are saved in `data/`.
        """
        from gaic_lab.lab.init import init_study

        data, options = self._files({"train": train} | data), options or Options()
        return init_study(self._workspace, name, data, options, base=base, metric=metric, minutes=minutes)

    def run(
        self,
        file: PathLike | None = None,
        *,
        trials: int | None = None,
        minutes: float | None = None,
        submit: bool = False,
        options: Options | None = None,
    ) -> pd.DataFrame:
        """Run or resume a study file, or the demo, and return its leaderboard. `submit` ends it as the command does."""
        began = time.monotonic()
        from gaic_lab.lab.run import run_study

        options = options or Options()
        board, submission = run_study(
            self._workspace, self._path(file), options, trials, minutes, began, submits=submit
        )
        submission.finish(board)
        return pd.DataFrame(map(flatten, board.records()))

    def data(self, study: PathLike) -> tuple[pd.DataFrame, pd.DataFrame]:
        """A study's labelled rows, with `a`, `b`, `label` and `fold`, and its test rows. It trains nothing."""
        rows = study_rows(self._workspace, study, Reporter())
        return pd.DataFrame(rows.train), pd.DataFrame(rows.test)

    def track(
        self, study: PathLike, params: Mapping[str, Any] | None = None, *, seed: int = 0, note: str = ""
    ) -> TrackedTrial:
        """A trial for your own model, to use in a `with` block. `params` are its settings."""
        return TrackedTrial(self._workspace, study, {} if params is None else params, seed, note)

    def try_recipe(
        self,
        study: str,
        changes: Mapping[str, Any],
        *,
        start: TrialName = None,
        note: str = "",
        options: Options | None = None,
    ) -> int:
        """Run the `start` trial's recipe with changes, such as `{"tricks.fgm.epsilon": 0.3}`. Returns its number."""
        from gaic_lab.lab.experiments import try_recipe

        return try_recipe(self._workspace, study, start, changes, options or Options(), note).trial.number

    def ablate(self, study: str, trial: TrialName = None, *, options: Options | None = None) -> pd.DataFrame:
        """Turn off each of a trial's tricks in turn. Returns a row for each `trick`, with the keys of `compare`."""
        from gaic_lab.lab.experiments import ablate

        results = ablate(self._workspace, study, trial, options or Options())
        return pd.DataFrame({"trick": name, **result.record()} for name, result in results.items())

    def confirm(self, study: str, *, top: int = 3, seeds: int = 3, options: Options | None = None) -> pd.DataFrame:
        """Rerun the best few trials on fresh seeds. Returns the new trials, each with the one that it `confirms`."""
        from gaic_lab.lab.experiments import confirm

        reruns = confirm(self._workspace, study, top, seeds, options or Options())
        return pd.DataFrame(flatten(rerun.record()) for rerun in reruns)

    def distil(
        self,
        study: str,
        trials: Trials = (),
        changes: Mapping[str, Any] | None = None,
        *,
        blend: Method = "hill",
        options: Options | None = None,
    ) -> int:
        """Train one small model on the predictions of a blend of `trials` (by default, of all). Returns its number."""
        from gaic_lab.lab.distil import distil

        distilled = distil(self._workspace, study, _several(trials), changes or {}, options or Options(), blend)
        return distilled.student.number

    def studies(self) -> pd.DataFrame:
        """The studies that have run here, the latest first."""
        return pd.DataFrame(browse.study_records(self._workspace))

    def leaderboard(self, study: str | None = None, *, across: bool = False) -> pd.DataFrame:
        """The trials, best first, with a column for each setting. `across` adds the studies on the same folds."""
        return pd.DataFrame(map(flatten, browse.leaderboard(self._workspace, study, across=across).records()))

    def show(self, study: str, trial: TrialName = None) -> dict[str, Any]:
        """All that is stored about a trial: its recipe, version, folds and log."""
        return browse.describe_trial(self._workspace, browse.find_trial(self._workspace, study, trial))

    def note(self, study: str, trial: TrialName, text: str) -> None:
        """Keep a note with a trial, in place of any that it has."""
        browse.write_note(self._workspace, study, trial, text)

    def pin(self, study: str, trial: TrialName, *, options: Options | None = None) -> None:
        """Keep a trial's models for good, training again any that have been dropped."""
        from gaic_lab.lab.models import pin

        pin(self._workspace, study, trial, options or Options())

    def unpin(self, study: str, trial: TrialName) -> None:
        """Let a pinned trial's models be dropped again."""
        browse.unpin(self._workspace, study, trial)

    def out_of_fold(self, study: str, trial: Trials = None, *, blend: Method | None = None) -> pd.DataFrame:
        """Each train row's `row`, `fold`, `label`, `prediction` and, if multiclass, each `p_CLASS`, in order."""
        return pd.DataFrame(export.out_of_fold(self._workspace, study, _several(trial), Reporter(), blend))

    def test_predictions(self, study: str, trial: Trials = None, *, blend: Method | None = None) -> pd.DataFrame:
        """Each test row's `row` and `prediction`, the mean of the folds' models, in the file's order."""
        return pd.DataFrame(export.test_predictions(self._workspace, study, _several(trial), Reporter(), blend))

    def export(
        self,
        study: str,
        trial: Trials = None,
        *,
        blend: Method | None = None,
        folds: PathLike | None = None,
        test_predictions: PathLike | None = None,
        oof: PathLike | None = None,
        recipe: PathLike | None = None,
        model: PathLike | None = None,
        fold: int | None = None,
        pretrained: PathLike | None = None,
        force: bool = False,
        options: Options | None = None,
    ) -> list[Path]:
        """Write out the folds, predictions, a recipe or models, and return the paths written."""
        given = {"folds": folds, "oof": oof, "test": test_predictions}
        given |= {"recipe": recipe, "model": model, "pretrained": pretrained}
        paths = {name: self._path(path) for name, path in given.items()}
        trials, options = _several(trial), options or Options()
        return export.export_trial(
            self._workspace, study, trials, options, blend=blend, fold=fold, force=force, **paths
        )

    def import_predictions(self, study: str, oof: Source, *, test: Source | None = None, note: str = "") -> int:
        """Take in a teammate's predictions as a trial, and return its number."""
        with TemporaryDirectory() as folder:
            files = self._file(oof, "oof", folder), self._file(test, "predictions", folder)
            return import_trial(self._workspace, study, *files, Reporter(), note).number

    def add_late_predictions(self, study: str, trial: int | str, test: Source, predictions: Any) -> None:
        """Give an imported or tracked trial its `predictions` for the late file `test`: an array, or a submission."""
        with TemporaryDirectory() as folder:
            is_table = isinstance(predictions, Path | str | pd.DataFrame)
            given = self._file(predictions, "predictions", folder) if is_table else predictions
            late = late_file(self._file(test, "test", folder))
            if late is None:
                raise InputError("test should be a path or a DataFrame, not None")
            give_late_predictions(self._workspace, study, trial, late, given, Reporter())

    def compare(self, study: str, a: TrialName, b: TrialName) -> dict[str, Any]:
        """Trial A minus trial B: `delta`, its 95 % interval from `low` to `high`, a `verdict`, and more."""
        return judge.compare(self._workspace, study, a, b).record()

    def effects(self, study: str, *, across: bool = False) -> pd.DataFrame:
        """A row for each trick: `delta`, `low`, `high`, a `verdict`, and the `seconds` that it adds."""
        return pd.DataFrame(judge.effects(self._workspace, study, across=across).records())

    def check(
        self, study: str, trial: TrialName = None, *, by: Sequence[str] | str = (), test: Source | None = None
    ) -> dict[str, Any]:
        """How the test file, or `test`, differs from train (`drift`), and a trial's scores on `slices` of the rows."""
        from gaic_lab.lab.check import check

        columns = [by] if isinstance(by, str) else list(map(str, by))
        with TemporaryDirectory() as folder:
            late = late_file(self._file(test, "test", folder))
            return check(self._workspace, study, trial, columns, late, Reporter()).record()

    def report(self, study: str, out: PathLike, *, across: bool = False, force: bool = False) -> Path:
        """Write the contest's write-up as one HTML file, and return its path."""
        from gaic_lab.lab.report import write_report

        write_report(self._workspace, study, path := self._workspace.root / out, Reporter(), across=across, force=force)
        return path

    def merge(self, folder: PathLike, *, into: str | None = None, weights: bool = False) -> dict[str, Any]:
        """Take in another workspace's trials on the same folds. Returns those `added` and those `left_out`."""
        from gaic_lab.lab.merge import merge

        return merge(self._workspace, self._workspace.root / folder, into, Reporter(), weights=weights).record()

    def stop(self, study: str) -> None:
        """Stop the command that is running a study on this machine."""
        from gaic_lab.lab.background import stop

        stop(self._workspace, study)

    def labels(self, study: str, *, out: PathLike | None = None, force: bool = False) -> pd.DataFrame:
        """The train rows most likely to be mislabelled, the likeliest first. `out` gets them as a CSV file."""
        return pd.DataFrame(judge.suspect_labels(self._workspace, study, Reporter(), self._path(out), force=force))

    def submit(
        self,
        study: str,
        trials: Trials = (),
        *,
        blend: Method | None = None,
        across: bool = False,
        refit: bool = False,
        test: Source | None = None,
        sample_submission: Source | None = None,
        test_header: bool | None = None,
        encoding: str | None = None,
        out: PathLike | None = None,
        zipped: bool = False,
        force: bool = False,
        options: Options | None = None,
    ) -> dict[str, Any]:
        """Write the best of `trials` (by default, of all) or their `blend`. Returns its entry in the log."""
        return submit(
            self._workspace,
            study,
            _several(trials),
            options or Options(),
            blend=blend,
            across=across,
            refit=refit,
            late=late_file(
                self._file(test, "test"), self._file(sample_submission, "sample_submission"), test_header, encoding
            ),
            out=self._path(out),
            zipped=zipped,
            force=force,
        ).record()

    def ship(
        self,
        study: str,
        trials: Trials = (),
        *,
        out: PathLike,
        blend: Method | None = None,
        int8: bool = False,
        refit: bool = False,
        options: Options | None = None,
    ) -> dict[str, Any]:
        """Write the best of `trials`, or their `blend`, as a folder for `Predictor`. Returns what was measured."""
        from gaic_lab.lab.ship import ship

        given = self._workspace, study, _several(trials), self._workspace.root / out, options or Options()
        return ship(*given, blend=blend, int8=int8, refit=refit).record()

    def predict(self, folder: PathLike, pairs: Source, **reading: Any) -> pd.DataFrame:
        """A shipped folder's `prediction` for each pair and, if multiclass, each `p_CLASS`. See also `Predictor`."""
        root = self._workspace.root
        predictor = Predictor(root / folder)
        found = predictor.predict(root / pairs if isinstance(pairs, Path | str) else pairs, **reading)
        return pd.DataFrame(predictor.task.show_predictions(found))

    def submissions(self, study: str | None = None) -> pd.DataFrame:
        """The log of a study's submissions, or of every study's, oldest first."""
        return pd.DataFrame(map(browse.submission_record, browse.submissions(self._workspace, study)))

    def score(self, submission: int | PathLike, public: float) -> dict[str, Any]:
        """Record the public score of a submission, which is named by its number, its file or `"last"`."""
        return browse.submission_record(browse.record_public_score(self._workspace, str(submission), public))

    def drop(self, study: str, trial: int | str) -> None:
        """Delete one trial."""
        cleanup.drop_trial(self._workspace, study, trial)

    def delete(self, study: str) -> None:
        """Delete a study's trials and its log of submissions. Its file and the submissions' files stay."""
        cleanup.delete_study(self._workspace, study)

    def gc(self, *, dry_run: bool = False, unknown: bool = False) -> pd.DataFrame:
        """Free the weights that are not kept. Returns the bytes kept and spare, for each kind of artifact."""
        return pd.DataFrame(map(asdict, cleanup.collect_garbage(self._workspace, delete=not dry_run, unknown=unknown)))

    def doctor(self, device: str = "auto") -> dict[str, Any]:
        """What this machine can run, and how fast."""
        from gaic_lab.lab.doctor import examine_machine

        return examine_machine(self._workspace, device)
