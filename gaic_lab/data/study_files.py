"""Reading the files that a study names, each in the light of its train file."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from gaic_lab.data.dataset import Dataset, split_dataset
from gaic_lab.data.header import TrainFile
from gaic_lab.data.pairs import Pairs, are_ids, read_pairs
from gaic_lab.data.submission_format import SubmissionFormat, plain_format, read_answers, sample_format
from gaic_lab.data.texts import Texts
from gaic_lab.errors import InputError, faults_in
from gaic_lab.spec.settings import DataSettings

_SAMPLE_ROWS = 2000
# A file is refused where this many rows, and this much more of it than of the train file, have an empty side.
_FEWEST_EMPTY, _MOST_EMPTY = 10, 0.25
_ONE_NUMBER = re.compile(r"[-+]?\d*[.,]?\d+(e[-+]?\d+)?", re.IGNORECASE)
_IDS = re.compile(r"[0-9\s]+")


@dataclass(frozen=True)
class StudyData:
    """All that was read from a study's files."""

    dataset: Dataset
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


def load_data(data: DataSettings, folder: Path) -> StudyData:
    """Read and split the files, whose names start from `folder`."""
    train = read_train(data, folder)
    files, test, layout = dict(zip(data.train, train, strict=True)), None, None
    if data.test:
        sample = folder / data.sample_submission if data.sample_submission else None
        test, layout = read_test(folder / data.test, sample, data, train[0])
        files[data.test] = test
    unlabelled = [read_unlabelled(folder / name, data, train[0]) for name in data.unlabelled]
    files |= zip(data.unlabelled, unlabelled, strict=True)
    with faults_in(", ".join(str(folder / name) for name in data.train)):
        return StudyData(split_dataset(Texts.gather(train, test, unlabelled), train, test, data), layout, files)


def read_train(data: DataSettings, folder: Path) -> list[Pairs]:
    first = read_pairs(folder / data.train[0], data, labelled=True)
    like = TrainFile(first.columns)
    return [first, *(read_pairs(folder / name, data, labelled=True, train=like) for name in data.train[1:])]


def read_test(path: Path, sample: Path | None, data: DataSettings, train: Pairs) -> tuple[Pairs, SubmissionFormat]:
    """A test file, and the format of its submission."""
    answers = read_answers(sample, data.encoding) if sample else None
    test = read_unlabelled(path, data, train, len(answers.values) if answers else None)
    return test, sample_format(answers, test) if answers else plain_format(test)


def read_unlabelled(path: Path, data: DataSettings, train: Pairs, answers: int | None = None) -> Pairs:
    """A file of pairs without labels. It is refused unless it holds the same kind of pairs as `train`."""
    holds_ids = are_ids(train.a + train.b)
    pairs = read_pairs(path, data, labelled=False, train=TrainFile(train.columns, holds_ids), answers=answers)
    for side, ours, theirs in (("a", pairs.a, train.a), ("b", pairs.b, train.b)):
        are_numbers = _share(_ONE_NUMBER, ours) == 1 and (len(ours) > 2 or not are_ids(ours))
        if are_numbers and _share(_ONE_NUMBER, theirs) < 0.5:
            column = pairs.columns[side]
            raise InputError(f"{path}: column {column!r} holds a single number a row, not texts; is it a submission?")
    if pairs.half_empty >= max(_FEWEST_EMPTY, (_MOST_EMPTY + train.half_empty / len(train)) * len(pairs)):
        raise InputError(f"{path}: too many rows lack a text ({pairs.describe()}); see data.columns")
    if holds_ids and data.tokens is None and not are_ids(pairs.a + pairs.b):
        row = next(n for n, pair in enumerate(zip(pairs.a, pairs.b, strict=True)) if not are_ids(pair))
        raise InputError(f"{path}: row {row + 1} is text, but the train file holds token ids; see data.tokens")
    if _share(_IDS, pairs.a + pairs.b) > 0.9 and _share(_IDS, " ".join(train.a[:_SAMPLE_ROWS]).split()) <= 0.5:
        raise InputError(f"{path}: it holds token ids, but the train file holds text")
    return pairs


def _share(pattern: re.Pattern[str], cells: Sequence[str]) -> float:
    """The share of the filled cells that match, in a sample of them."""
    sample = list(filter(None, cells[:: len(cells) // _SAMPLE_ROWS + 1]))
    return sum(bool(pattern.fullmatch(cell)) for cell in sample) / max(len(sample), 1)
