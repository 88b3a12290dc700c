"""Taking in a teammate's trials."""

import shutil
from collections import Counter
from contextlib import nullcontext
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import Any, get_args

import numpy as np
from sqlalchemy import delete, update

from gaic_lab.analysis.predictions import OutOfFold, fold_record
from gaic_lab.data.dataset import Dataset
from gaic_lab.data.split import Split
from gaic_lab.errors import InputError, RunError
from gaic_lab.execution.options import Reporter
from gaic_lab.files import written_whole
from gaic_lab.lab.study_rows import open_study
from gaic_lab.spec.settings import Precision
from gaic_lab.store import foreign
from gaic_lab.store.edits import next_number
from gaic_lab.store.queries import load_trials, studies
from gaic_lab.store.tables import DataVersion, Study, Trial
from gaic_lab.store.tracked import curves_path
from gaic_lab.store.workspace import Workspace

_AS_THEY_ARE = ("state", "identity", "data_key", "seeds", "version", "seconds", "finished", "jobs", "software", "log")


@dataclass
class Merged:
    """What became of the other workspace's trials."""

    added: dict[str, str] = field(default_factory=dict)
    """Each new trial's name here, by its name there."""
    known: int = 0
    models: int = 0
    with_other_test: int = 0
    left_out: Counter[str] = field(default_factory=Counter)
    """The number of trials for each reason."""

    def record(self) -> dict[str, Any]:
        return vars(self) | {"left_out": dict(self.left_out)}

    def summary(self) -> list[str]:
        lines = [f"Merged {len(self.added):,} trial(s) and {self.models:,} model(s); {self.known:,} were here already."]
        lines += [f"  {theirs} is {ours}" for theirs, ours in list(self.added.items())[:10]]
        if self.with_other_test:
            lines.append(
                f"{self.with_other_test:,} ran with another test file, so only `submit --test FILE` can use them."
            )
        return lines + [f"Left out {count:,} trial(s): {reason}." for reason, count in self.left_out.items()]


def merge(workspace: Workspace, folder: Path, into: str | None, reporter: Reporter, *, weights: bool) -> Merged:
    """Add the finished trials of the workspace in `folder` to the studies here that have the same data and folds.

    They go to the study `into` or else to the one of the same name, or else to the latest.
    """
    if Workspace(folder).root == workspace.root:
        raise InputError(f"{folder} is this workspace; name the folder that holds a teammate's db/")
    ours, merged = [open_study(workspace, into, reporter)] if into else studies(workspace), Merged()
    if not ours:
        raise InputError("no study is here to take the trials; name a study file with --into")
    with foreign.opened(folder) as theirs:
        merger = _Merger(workspace, theirs, folder.resolve().name, weights, merged)
        for trial in load_trials(theirs, Trial.state.in_(("complete", "pruned")), Trial.number >= 0, detail=True):
            fitting = [study for study in ours if study.data.split_key == trial.data.split_key]
            try:
                if not fitting:
                    raise InputError(f"the study {trial.study.name!r} ran on other data or folds than any here")
                merger.take(trial, next((one for one in fitting if one.name == trial.study.name), fitting[0]))
            except InputError as error:
                merged.left_out[str(error)] += 1
    return merged


class _Merger:
    def __init__(self, workspace: Workspace, theirs: Workspace, sender: str, weights: bool, merged: Merged) -> None:
        self._ours, self._theirs, self._sender, self._weights, self._merged = workspace, theirs, sender, weights, merged
        self._split = cache(workspace.artifacts.split)
        self._has_data: set[str] = set()
        own = load_trials(workspace, detail=True)
        self._known = {(trial.study_id, trial.data_key, trial.identity): trial for trial in own}

    def take(self, trial: Trial, study: Study) -> None:
        """Copy a trial's files, and then add its row. It takes the place of an unfinished twin of ours."""
        if not foreign.has_plain_keys(trial) or not trial.fold_results:
            raise InputError("its record is damaged" if trial.fold_results else "it has finished no fold")
        same = self._known.get(place := (study.id, trial.data_key, trial.identity))
        is_fuller = same is not None and same.state != "complete" and trial.state == "complete"
        if same and same.jobs.keys() >= trial.jobs.keys() and not (self._weights or is_fuller):
            self._merged.known += 1
            return
        try:
            self._copy_data(trial, study)
            own = self._scored(trial, self._split(study.data_key))
        except (RunError, ValueError, KeyError, TypeError):
            raise InputError("its predictions or its pairs are missing or damaged") from None
        has_models = self._weights and self._copy_weights(trial)
        if trial.origin == "track" and (curves := curves_path(self._theirs, trial)).is_file():
            _copy(curves, curves_path(self._ours, trial))
        with self._ours.running(study.name) if is_fuller else nullcontext(), self._ours.session() as session:
            if same and not is_fuller:
                changes = {"jobs": own.jobs | same.jobs, "pinned": same.pinned or has_models}
                session.execute(update(Trial).filter_by(id=same.id).values(changes))
                self._merged.known += 1
                return
            if same:
                session.execute(delete(Trial).filter_by(id=same.id))
                own.note = "; ".join(filter(None, (same.note, own.note)))
            own.study_id, own.pinned = study.id, has_models or bool(same and same.pinned)
            own.number = same.number if same else next_number(session, study)
            session.add(own)
        self._known[place] = own
        self._merged.added[trial.full_name] = f"{study.name}:{own.number}"
        self._merged.with_other_test += trial.data.test_key != study.data.test_key

    def _copy_data(self, trial: Trial, study: Study) -> None:
        """Their test or unlabelled pairs may differ from ours, which makes another version of the data."""
        key, data = trial.data_key, trial.data
        if key not in self._has_data and key != study.data_key:
            theirs = self._theirs.artifacts
            dataset = Dataset(theirs.texts(key), theirs.split(key), data.report, data.split_key, data.test_key)
            ours = self._split(study.data_key)
            is_same = np.array_equal([dataset.split.labels, dataset.split.folds], [ours.labels, ours.folds])
            if dataset.key != key or not is_same:
                raise ValueError
            if not self._ours.artifacts.is_whole("data", key):
                self._ours.artifacts.save_dataset(dataset)
            with self._ours.session() as session:
                if session.get(DataVersion, key) is None:
                    session.add(
                        DataVersion(key=key, split_key=data.split_key, test_key=data.test_key, report=data.report)
                    )
        self._has_data.add(key)

    def _scored(self, trial: Trial, split: Split) -> Trial:
        """Our copy of the trial, once its predictions are here. It is scored anew, on our labels."""
        ours, theirs, folds = self._ours.artifacts, self._theirs.artifacts, {one.job: one for one in trial.fold_results}
        for key in {*trial.jobs, *folds}:
            is_fuller = not ours.is_whole("results", key) or (not ours.is_whole("test", key) and key in folds)
            if is_fuller and (key in folds or theirs.is_whole("results", key)):
                result = theirs.result(key)
                if key in folds and result.valid.shape != (len(split.rows[folds[key].fold]), *split.task.shape):
                    raise ValueError
                if result.has_test or not ours.is_whole("results", key):
                    ours.save_result(key, result)
        own = Trial(
            **{name: getattr(trial, name) for name in _AS_THEY_ARE}, pretraining_losses=trial.pretraining_losses
        )
        own.origin, own.params = (trial.origin, trial.params) if trial.is_external else ("merge", {})
        if trial.has_recipe:  # Their tricks' sources stay behind, so that nothing here can run them.
            own.params = foreign.without_paths(trial.params)
            own.teacher = trial.teacher and foreign.without_paths(trial.teacher)
        own.precision = trial.precision if trial.precision in ("", *get_args(Precision)) else "fp32"
        own.note = "; ".join(filter(None, (f"{trial.full_name} of {self._sender}", trial.note)))
        for one in trial.fold_results:
            own.fold_results.append(record := fold_record(split, one.fold, one.seed, one.job, ours.result(one.job)))
            record.seconds, record.pretraining = one.seconds, one.pretraining
        OutOfFold.load(ours, own, split).write_scores(own)
        return own

    def _copy_weights(self, trial: Trial) -> bool:
        """Copy those of the trial's models that stand alone. Returns whether any was new here."""
        from gaic_lab.inference.stored_model import is_stored_model, read_description  # Only this imports torch.

        ours, theirs, before = self._ours.artifacts, self._theirs.artifacts, self._merged.models
        for key in [key for key, role in trial.jobs.items() if role in ("fold", "pretraining")]:
            path = theirs.weights_path(key)
            if ours.is_whole("weights", key) or not theirs.is_whole("weights", key) or not is_stored_model(path):
                continue
            source = read_description(path).other_words
            if source is None or (foreign.is_hub_name(source.base) and (source.revision or "").isalnum()):
                _copy(path, ours.weights_path(key))
                self._merged.models += 1
        return self._merged.models > before


def _copy(source: Path, target: Path) -> None:
    with written_whole(target) as scratch:
        shutil.copyfile(source, scratch)
