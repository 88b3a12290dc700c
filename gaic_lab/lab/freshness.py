"""Noticing that a study's file, or a file that it names, has changed since the study last ran.

Files are first compared by their bytes, which is cheap, and read again only where those differ. So a file that was
merely saved anew is no change, and neither is one that is absent.
"""

from collections.abc import Collection
from dataclasses import replace
from functools import cached_property
from typing import Literal

import numpy as np
from sqlalchemy import update

from gaic_lab.data.dataset import given_folds, row_details, split_labels, test_key
from gaic_lab.data.pairs import Pairs
from gaic_lab.data.study_files import StudyReader
from gaic_lab.data.submission_format import SubmissionFormat, plain_format
from gaic_lab.data.texts import Texts
from gaic_lab.errors import InputError
from gaic_lab.execution.options import Reporter
from gaic_lab.hashing import digest
from gaic_lab.lab.inputs import input_digests, stored_outline
from gaic_lab.spec.settings import ReadingSettings
from gaic_lab.spec.study import StudyOutline, load_outline
from gaic_lab.store.tables import Study
from gaic_lab.store.workspace import Workspace

Input = Literal["train", "test", "sample_submission", "unlabelled"]
"""A kind of input, by its setting under `data`. `train` stands for all the labelled files."""
SUBMITTED_INPUTS: tuple[Input, ...] = ("train", "test", "sample_submission")
"""The inputs that a submission from stored predictions depends on."""
EVERY_INPUT: tuple[Input, ...] = (*SUBMITTED_INPUTS, "unlabelled")
_SETTINGS = {"train": ("train", "valid", "extra")}
_SPLIT_SETTINGS = ("folds", "holdout", "split", "fold_seed", "fold_column")


class StudyNow:
    """A study's files as they are now, beside what the study last read from them."""

    def __init__(self, workspace: Workspace, study: Study) -> None:
        self._workspace, self._study = workspace, study
        self._then = self.file = stored_outline(workspace, study)
        """The study file as it is now or, if it is gone or has become another study's, as it last ran."""
        self._on_disk = load_outline(self._then.path) if self._then.path.is_file() else self._then
        if self._on_disk.heading.name == self._then.heading.name:
            self.file = self._on_disk

    @property
    def _run_command(self) -> str:
        return f"`gaic-lab study run {self._study.file}`"

    def refuse_changes(self, inputs: Collection[Input]) -> None:
        """Refuse to go on if the folds, the metric or one of these inputs has changed."""
        if change := self.change(inputs):
            raise InputError(
                f"{change} has changed since the study {self._study.name!r} ran; run {self._run_command} first"
            )

    def require(self, inputs: Collection[Input], reporter: Reporter) -> None:
        """Refuse such changes, and mention other edits."""
        self.refuse_changes(inputs)
        study, now, then, command = self._study, self._on_disk, self._then, self._run_command
        if any(getattr(now, part) != getattr(then, part) for part in ("heading", "space", "teacher", "start", "trees")):
            reporter.warn(
                f"{study.file} has been edited since it ran. This goes by its trials so far; {command} adds more."
            )

    def change(self, inputs: Collection[Input]) -> str | None:
        """The name of a setting or a file that has changed, among the folds, the metric and these inputs."""
        now, then = self.file, self._then
        edited = [f"data.{name}" for name in _SPLIT_SETTINGS if getattr(now.data, name) != getattr(then.data, name)]
        edited += ["data.only_folds"] if self._has_other_folds() else []
        if now.search.metric not in (then.search.metric, self._study.metric_name):
            is_default = now.search.metric is None and self._study.metric == self._study.task.metrics[0]
            edited += [] if is_default else ["search.metric"]
        if edited:
            return f"{edited[0]} in {self._study.file}"
        return next(filter(None, map(self.changed_input, inputs)), None)

    def _folds(self, file: StudyOutline) -> list[int]:
        return sorted(set(file.data.only_folds or self._study.data.report["folds"]))

    def _has_other_folds(self) -> bool:
        is_edited = self.file.data.only_folds != self._then.data.only_folds
        return self._folds(self.file) != self._study.folds or (
            is_edited and self._folds(self._then) == self._study.folds
        )

    def take_up_folds(self) -> None:
        """Have the study run the folds that its file names now, if they are among its data's."""
        if set(folds := self._folds(self.file)) <= set(self._study.data.report["folds"]):
            self._update(folds=folds)

    def _update(self, **values: object) -> None:
        for name, value in values.items():
            setattr(self._study, name, value)
        with self._workspace.session() as session:
            session.execute(update(Study).filter_by(id=self._study.id).values(values))

    def changed_input(self, kind: Input) -> str | None:
        """The name of the input's file or setting, if it no longer gives what the study read."""
        study, now, then = self._study, self.file.data, self._then.data
        settings = _SETTINGS.get(kind, (kind,))
        paths = [self.file.folder / name for setting in settings for name in now.files(setting)]
        tables = [self.file.folder / name for name in now.files("lookup") if paths and kind != "sample_submission"]
        own = input_digests(self._workspace, paths)
        digests = own | input_digests(self._workspace, tables)
        all_there = bool(paths) and all(path.is_file() for path in (*paths, *tables))
        renamed = [setting for setting in settings if now.files(setting) != then.files(setting)]
        for setting in renamed:
            if not (all_there and then.files(setting) and now.files(setting)):
                return f"data.{setting} in {study.file}"
        reading = {*ReadingSettings.model_fields}
        read_alike = not renamed and now.model_dump(include=reading) == then.model_dump(include=reading)
        differing = [name for name, found in digests.items() if study.input_digests.get(name) != found]
        if not all_there:  # What is there cannot be read alone, so its bytes decide.
            return next((name for name in differing if name in study.input_digests), None)
        if read_alike and not differing:
            return None
        checks = self._same_train, self._same_test, self._same_sample, self._same_unlabelled
        if not checks[EVERY_INPUT.index(kind)]():
            return ", ".join(differing) or f"the way to read {', '.join(own)}"
        if read_alike:  # A table of texts serves other inputs too, so this check does not vouch for it.
            self._update(input_digests=study.input_digests | own)
        return None

    @cached_property
    def _texts(self) -> Texts:
        return self._workspace.artifacts.texts(self._study.data_key)

    @cached_property
    def _reader(self) -> StudyReader:
        return StudyReader(self.file.data, self.file.folder, self.file.search.metric)

    @cached_property
    def submission_format(self) -> SubmissionFormat:
        """The format that the study last read. It must have a test file."""
        return self._workspace.artifacts.submission_format(self._study.format_key or "")

    @cached_property
    def train_sample(self) -> Pairs:
        """Some of the train rows as the study read them, with their columns' names, for reading other files."""
        return Pairs(*self._texts.train_sample().sides(slice(None)), columns=self._study.data.report["columns"])

    @property
    def _without_label(self) -> int:
        """The place, among all the pairs, from which on they are the labelled files' rows that have no label."""
        return len(self._texts.pairs) - self._study.data.report.get("rows_without_label", 0)

    def _hold(self, files: list[Pairs], rows: slice) -> bool:
        return ([a for file in files for a in file.a], [b for file in files for b in file.b]) == self._texts.sides(rows)

    def _same_train(self) -> bool:
        rows, split = self._reader.labelled(), self._workspace.artifacts.split(self._study.data_key)
        same_pairs = self._hold([rows.pairs()], slice(self._texts.train_rows))
        same_pairs &= self._hold([rows.pairs(labelled=False)], slice(self._without_label, None))
        labels = digest(split_labels(rows), row_details(rows).given) == digest(split.labels, split.details.given)
        if not (same_pairs and labels and rows.task == self._study.task):
            return False
        if (folds := given_folds(rows, self.file.data)) is None:
            return True
        as_run = replace(split, folds=folds).only(self._study.folds).folds  # Release 0.1.0 kept no other fold.
        return np.array_equal(folds, split.folds) or (
            bool(self.file.data.only_folds) and np.array_equal(as_run, split.folds)
        )

    def _same_unlabelled(self) -> bool:
        start, folder = self._texts.train_rows + self._texts.test_rows, self.file.folder
        files = [self._reader.unlabelled(folder / name, self.train_sample) for name in self.file.data.unlabelled]
        return self._hold(files, slice(start, self._without_label))

    def _same_test(self) -> bool:
        data, layout, study = self.file.data, self.submission_format, self._study
        sample = (len(layout.order), len(layout.ids)) if data.sample_submission else ()
        test = self._reader.unlabelled(self.file.folder / str(data.test), self.train_sample, *sample)
        if test_key(test) != study.data.test_key:
            return False
        return layout.fits(test) if sample else plain_format(test, study.task, study.metric).key == layout.key

    def _same_sample(self) -> bool:
        sample = self._reader.sample(self.file.folder / str(self.file.data.sample_submission), self._study.task)
        return self.submission_format.follows(sample, self._study.task)
