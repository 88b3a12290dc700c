"""Noticing that a study's file, or a file that it names, has changed since the study last ran.

Files are first compared by their bytes, which is cheap, and read again only where those differ. So a file that was
merely saved anew is no change, and neither is one that is absent.
"""

from collections.abc import Collection
from functools import cached_property
from typing import Literal

import numpy as np
from sqlalchemy import update

from gaic_lab.data.dataset import own_folds, test_key
from gaic_lab.data.folds import NEVER_VALIDATED
from gaic_lab.data.pairs import Pairs
from gaic_lab.data.study_files import read_train, read_unlabelled
from gaic_lab.data.submission_format import plain_format, read_answers
from gaic_lab.data.texts import Texts
from gaic_lab.errors import InputError
from gaic_lab.execution.options import Reporter
from gaic_lab.lab.inputs import input_digests, stored_outline
from gaic_lab.spec.settings import ReadingSettings
from gaic_lab.spec.study import load_outline
from gaic_lab.store.tables import Study
from gaic_lab.store.workspace import Workspace

Input = Literal["train", "test", "sample_submission", "unlabelled"]
"""A kind of input, by its setting under `data`."""
EVERY_INPUT: tuple[Input, ...] = ("train", "test", "sample_submission", "unlabelled")

_SPLIT_SETTINGS = ("folds", "holdout", "only_folds", "split", "fold_seed", "fold_column")


class StudyNow:
    """A study's files as they are now, beside what the study last read from them."""

    def __init__(self, workspace: Workspace, study: Study) -> None:
        self._workspace, self._study = workspace, study
        self._then = self.file = stored_outline(workspace, study)
        """The study file as it is now or, if it is gone or has become another study's, as it last ran."""
        self._on_disk = load_outline(self._then.path) if self._then.path.is_file() else self._then
        if self._on_disk.heading.name == self._then.heading.name:
            self.file = self._on_disk

    def require(self, inputs: Collection[Input], reporter: Reporter) -> None:
        """Refuse to go on if the folds, the metric or one of these inputs has changed. Mention other edits."""
        study, now, then = self._study, self._on_disk, self._then
        command = f"`gaic-lab study run {study.file}`"
        if change := self.change(inputs):
            raise InputError(f"{change} has changed since the study {study.name!r} ran; run {command} first")
        if (now.heading, now.space, now.teacher) != (then.heading, then.space, then.teacher):
            reporter.warn(
                f"{study.file} has been edited since it ran. This goes by its trials so far; {command} adds more."
            )

    def change(self, inputs: Collection[Input]) -> str | None:
        """The name of a setting or a file that has changed, among the folds, the metric and these inputs."""
        now, then = self.file, self._then
        edited = [f"data.{name}" for name in _SPLIT_SETTINGS if getattr(now.data, name) != getattr(then.data, name)]
        edited += ["search.metric"] if now.search.metric != then.search.metric else []
        if edited:
            return f"{edited[0]} in {self._study.file}"
        return next(filter(None, map(self.changed_input, inputs)), None)

    def changed_input(self, kind: Input) -> str | None:
        """The name of the input's file or setting, if it no longer gives what the study read."""
        workspace, study = self._workspace, self._study
        names, named_then = (_listed(getattr(file.data, kind)) for file in (self.file, self._then))
        paths = [self.file.folder / name for name in names]
        digests = input_digests(workspace, paths)
        all_there = bool(paths) and all(path.is_file() for path in paths)
        if names != named_then and not (all_there and named_then):
            return f"data.{kind} in {study.file}"
        settings = {*ReadingSettings.model_fields}
        read_alike = self.file.data.model_dump(include=settings) == self._then.data.model_dump(include=settings)
        if not all_there:  # What is there cannot be read alone, so its bytes decide.
            return next((name for name, now in digests.items() if study.input_digests.get(name, now) != now), None)
        if names == named_then and read_alike and digests.items() <= study.input_digests.items():
            return None
        checks = self._same_train, self._same_test, self._same_sample, self._same_unlabelled
        if not checks[EVERY_INPUT.index(kind)]():
            return ", ".join(digests)
        if names == named_then and read_alike:
            study.input_digests = study.input_digests | digests
            with workspace.session() as session:
                session.execute(update(Study).filter_by(id=study.id).values(input_digests=study.input_digests))
        return None

    @cached_property
    def _texts(self) -> Texts:
        return self._workspace.artifacts.texts(self._study.data_key)

    @cached_property
    def train_sample(self) -> Pairs:
        """Some of the train rows as the study read them, with their columns' names, for reading other files."""
        return Pairs(*self._texts.train_sample().sides(slice(None)), columns=self._study.data.report["columns"])

    def _hold(self, files: list[Pairs], rows: slice) -> bool:
        return ([a for file in files for a in file.a], [b for file in files for b in file.b]) == self._texts.sides(rows)

    def _same_train(self) -> bool:
        data, split = self.file.data, self._workspace.artifacts.split(self._study.data_key)
        train = read_train(data, self.file.folder)
        labels = np.concatenate([file.labels for file in train if file.labels is not None])
        if not (self._hold(train, slice(self._texts.train_rows)) and np.array_equal(labels, split.labels)):
            return False
        if not data.fold_column:
            return True
        folds = own_folds(train)
        return np.array_equal(np.where(np.isin(folds, data.only_folds or folds), folds, NEVER_VALIDATED), split.folds)

    def _same_unlabelled(self) -> bool:
        data, start = self.file.data, self._texts.train_rows + self._texts.test_rows
        files = [read_unlabelled(self.file.folder / name, data, self.train_sample) for name in data.unlabelled]
        return self._hold(files, slice(start, None))

    def _same_test(self) -> bool:
        data, layout = self.file.data, self._workspace.artifacts.submission_format(self._study.format_key or "")
        answers = len(layout.order) if data.sample_submission else None
        test = read_unlabelled(self.file.folder / str(data.test), data, self.train_sample, answers)
        if test_key(test) != self._study.data.test_key:
            return False
        if not data.sample_submission:
            return plain_format(test).key == layout.key
        return not (test.ids and layout.ids) or [test.ids[row] for row in layout.order] == layout.ids

    def _same_sample(self) -> bool:
        data, layout = self.file.data, self._workspace.artifacts.submission_format(self._study.format_key or "")
        sample = read_answers(self.file.folder / str(data.sample_submission), data.encoding)
        now = list(sample.header or ()), sample.ids, len(sample.values)
        return now == (layout.header or [], layout.ids, len(layout.order))


def _listed(names: list[str] | str | None) -> list[str]:
    return [names] if isinstance(names, str) else names or []
