"""Reading the files that a study names, each in the light of its train file."""

from dataclasses import dataclass, replace
from pathlib import Path

from gaic_lab.data.answers import Answers, read_answers
from gaic_lab.data.dataset import Dataset, split_dataset
from gaic_lab.data.header import Hints
from gaic_lab.data.labelled import LabelledRows, label_rows
from gaic_lab.data.pairs import Pairs
from gaic_lab.data.sides import PairReader
from gaic_lab.data.submission_format import SubmissionFormat, plain_format, sample_format
from gaic_lab.data.texts import Texts
from gaic_lab.data.train_kind import TrainKind
from gaic_lab.errors import InputError, faults_in
from gaic_lab.spec.settings import DataSettings
from gaic_lab.tasks.choice import Wanted
from gaic_lab.tasks.metrics import ACCURACY, LOG_LOSS, METRICS, Metric
from gaic_lab.tasks.spelling import is_number, may_be_blank
from gaic_lab.tasks.task import Task


@dataclass(frozen=True)
class StudyData:
    """All that was read from a study's files."""

    dataset: Dataset
    rows: LabelledRows
    metric: Metric
    submission_format: SubmissionFormat | None
    files: dict[str, Pairs]
    """Each file of pairs, by its name in the study file."""


@dataclass(frozen=True)
class LateFile:
    """A test file other than the study's own, and what the user says about it."""

    path: Path
    sample: Path | None = None
    """Its sample submission."""
    header: bool | None = None
    encoding: str | None = None


class StudyReader:
    """Reads one study's files, whose names start from `folder`. `metric` is the one that the user has named."""

    def __init__(self, data: DataSettings, folder: Path, metric: str | None = None) -> None:
        self._data, self._folder, self._reader = data, folder, PairReader(data, folder)
        self._wanted = Wanted(data.task, metric, data.positive, data.missing)

    def load(self) -> StudyData:
        """Read every file, and split the labelled rows."""
        data, rows = self._data, self.labelled()
        task, first = rows.task, rows.train[0]
        files = dict(zip([*data.train, *data.files("valid"), *data.extra], rows.files, strict=True))
        sample = self.sample(self._folder / data.sample_submission, task) if data.sample_submission else None
        if sample:
            self._check_labels(sample, rows)
        metric, test, layout = self._metric(task, sample), None, None
        if data.test:
            test, layout = self.test(self._folder / data.test, first, task, metric, sample)
            files[data.test] = test
        unlabelled = [self.unlabelled(self._folder / name, first) for name in data.unlabelled]
        files |= zip(data.unlabelled, unlabelled, strict=True)
        texts = Texts.gather([rows.pairs()], test, [*unlabelled, rows.pairs(labelled=False)])
        with faults_in(", ".join(str(self._folder / name) for name in data.train)):
            return StudyData(split_dataset(texts, rows, test, data), rows, metric, layout, files)

    def labelled(self) -> LabelledRows:
        data, hints = self._data, Hints(is_graded=self._wanted.is_graded)
        first = self._reader.read(self._folder / data.train[0], True, hints)

        def others(names: list[str], *optional: str) -> list[Pairs]:
            own = replace(hints, columns=first.columns, optional=optional)
            files = [self._reader.read(self._folder / name, True, own) for name in names]
            for file in files if optional else ():
                TrainKind.of(first).check(file, tokens_are_stated=data.tokens is not None)
            return files

        valid = others(data.files("valid"), "group", "weight")
        extra = others(data.extra, "a", "b", "label", "fold", "group", "weight")
        return label_rows([first, *others(data.train[1:])], valid, extra, self._wanted)

    def sample(self, path: Path, task: Task) -> Answers:
        return read_answers(path, task, self._data.encoding, self._data.columns.label)

    def test(
        self, path: Path, train: Pairs, task: Task, metric: Metric, sample: Answers | None
    ) -> tuple[Pairs, SubmissionFormat]:
        """A test file, and the format of its submission."""
        if sample is None:
            return (test := self.unlabelled(path, train)), plain_format(test, task, metric)
        _check_sample(sample, task, metric)
        test = self.unlabelled(path, train, len(sample), len(sample.ids))
        return test, sample_format(sample, test, task)

    def unlabelled(self, path: Path, train: Pairs, answers: int | None = None, ids: int = 0) -> Pairs:
        """A file of pairs without labels, whose sample has so many `answers` and columns of `ids`."""
        hints = Hints(train.columns, train.holds_ids, self._wanted.is_graded, (), answers, ids)
        pairs = self._reader.read(path, False, hints)
        TrainKind.of(train).check(pairs, tokens_are_stated=self._data.tokens is not None)
        return pairs

    def _metric(self, task: Task, sample: Answers | None) -> Metric:
        """The metric that was named or, failing that, the task's first among those that the sample allows."""
        if self._wanted.metric:
            return METRICS[self._wanted.metric]
        if sample and "answer" not in sample.fills and task.shape:
            return LOG_LOSS
        return ACCURACY if sample and _wants_words(sample) else task.metrics[0]

    def _check_labels(self, sample: Answers, rows: LabelledRows) -> None:
        """Refuse what was inferred from the labels alone, where the sample shows otherwise."""
        path, wanted = sample.table.path, self._wanted
        dropped = {cell for cell in rows.placeholders if is_number(cell)} & sample.values
        if dropped and len(sample.values) > 1 and wanted.missing is None:
            fault = f"it answers {min(dropped)}, which in the train file seems to say that a row has no label"
            raise InputError(f"{path}: {fault}; set data.missing to '' if it is a label, or else to {min(dropped)}")
        if rows.task.shape and sample.grades and not (wanted.task or wanted.metric):
            fault = f"it answers {sample.grades[0]}, so the labels may be grades and not classes"
            raise InputError(f"{path}: {fault}; set search.metric to pearson, spearman or rmse")


def _wants_words(sample: Answers) -> bool:
    return 0 not in sample.fills and not all(is_number(cell) or may_be_blank(cell) for cell in sample.values)


def _check_sample(sample: Answers, task: Task, metric: Metric) -> None:
    """Refuse a sample that has no place for the answers that the metric scores."""
    sample.spelling(task)
    if not metric.hard and 0 not in sample.fills and (task.shape or _wants_words(sample)):
        hard = ", ".join(own.name for own in task.metrics if own.hard)
        fault = f"it has one label a row, but {metric.label} scores probabilities"
        raise InputError(f"{sample.table.path}: {fault}; set search.metric to one of {hard}")
