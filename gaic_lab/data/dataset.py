"""A study's data, read and split."""

import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import chain, count
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gaic_lab.arrays import Ints
from gaic_lab.data.folds import NEVER_VALIDATED, assign_folds, group_rows
from gaic_lab.data.pairs import Pairs, are_ids, read_pairs
from gaic_lab.errors import InputError, faults_in
from gaic_lab.hashing import digest, stream
from gaic_lab.spec.settings import DataSettings


@dataclass(frozen=True)
class Texts:
    """Every pair of a study, with no labels: train rows, then test rows, then unlabelled ones."""

    sentences: list[str]
    pairs: Ints
    """[rows, 2], into `sentences`."""
    train_rows: int
    test_rows: int

    @classmethod
    def gather(cls, train: Sequence[Pairs], test: Pairs | None, unlabelled: Sequence[Pairs] = ()) -> "Texts":
        files = [*train, *([test] if test else []), *unlabelled]
        sentences, numbers = intern(chain.from_iterable(pair for f in files for pair in zip(f.a, f.b, strict=True)))
        return cls(sentences, numbers.reshape(-1, 2), sum(map(len, train)), len(test or ()))

    @cached_property
    def key(self) -> str:
        return digest(self.sentences, self.pairs, self.train_rows, self.test_rows)

    @cached_property
    def are_ids(self) -> bool:
        return are_ids(self.sentences)

    @property
    def test(self) -> Ints:
        return self.pairs[self.train_rows : self.train_rows + self.test_rows]

    def take(self, rows: Ints) -> "Texts":
        """Some of the rows, as test rows of their own."""
        used, numbers = np.unique(self.pairs[rows], return_inverse=True)
        return Texts([self.sentences[n] for n in used], numbers.reshape(-1, 2), 0, len(rows))

    def pair(self, row: int) -> tuple[str, str]:
        a, b = self.pairs[row]
        return self.sentences[a], self.sentences[b]


@dataclass(frozen=True)
class Split:
    """The train rows' labels and folds. Only the coordinator and the analysis ever hold all of it."""

    labels: NDArray[np.int8]
    folds: Ints
    groups: Ints
    """Rows that share sentences, whose errors are therefore not independent."""

    @cached_property
    def rows(self) -> dict[int, Ints]:
        """The validation rows of each fold that is run."""
        return {int(k): np.flatnonzero(self.folds == k) for k in np.unique(self.folds) if k != NEVER_VALIDATED}


@dataclass(frozen=True)
class Dataset:
    texts: Texts
    split: Split
    report: dict[str, Any]
    split_key: str
    """Equal where the train pairs, labels and folds are: such trials can be ranked and compared."""
    test_key: str
    """Equal where the test pairs are too: such trials can be blended."""

    @cached_property
    def key(self) -> str:
        return digest(self.texts.key, self.split_key)


def intern(words: Iterable[str]) -> tuple[list[str], Ints]:
    """The distinct words in order of first appearance, and each word's number among them."""
    numbers: dict[str, int] = defaultdict(count().__next__)
    numbered = np.fromiter(map(numbers.__getitem__, words), dtype=np.int64)
    return list(numbers), numbered


def load_dataset(data: DataSettings, folder: Path) -> tuple[Dataset, Pairs | None]:
    """The dataset, and the test file as it was read."""
    train = [read_pairs(folder / data.train[0], data, labelled=True)]
    train += [read_pairs(folder / name, data, labelled=True, like=train[0].columns) for name in data.train[1:]]

    def unlabelled(name: str) -> Pairs:
        pairs = read_pairs(folder / name, data, labelled=False, like=train[0].columns)
        check_same_kind(folder / name, pairs, are_ids(train[0].a + train[0].b) and data.tokens is None)
        return pairs

    test = unlabelled(data.test) if data.test else None
    texts = Texts.gather(train, test, [unlabelled(name) for name in data.unlabelled])
    with faults_in(", ".join(str(folder / name) for name in data.train)):
        return split_dataset(texts, train, test, data), test


def check_same_kind(path: Path, pairs: Pairs, expect_ids: bool) -> None:
    if expect_ids and not are_ids(pairs.a + pairs.b):
        row = next(n for n, pair in enumerate(zip(pairs.a, pairs.b, strict=True)) if not are_ids(pair))
        raise InputError(f"{path}: row {row + 1} is text, but the train file holds token ids; see data.tokens")


def split_dataset(texts: Texts, train: Sequence[Pairs], test: Pairs | None, data: DataSettings) -> Dataset:
    labels = np.concatenate([file.labels for file in train if file.labels is not None])
    if labels.min() == labels.max():
        raise InputError(f"every label is {labels[0]}; both classes are needed")
    if any(not any(file.a) or not any(file.b) for file in train):
        raise InputError("one of the two texts is empty in every row; see data.columns")
    shares = [data.holdout, 1 - data.holdout] if data.holdout else [1 / data.folds] * data.folds
    if len(labels) < len(shares) and not data.fold_column:
        raise InputError(f"{len(labels)} rows are too few for data.folds = {len(shares)}")

    # Sentences that differ only in case or spacing are the same to a model, so they must not straddle folds.
    plain, same = intern(" ".join(sentence.casefold().split()) for sentence in texts.sentences)
    pairs = same[texts.pairs[: texts.train_rows]]
    groups, split_rows = group_rows(pairs, int(len(labels) * shares[0]), plain.index("") if "" in plain else None)
    if data.fold_column:
        folds = _own_folds([fold for file in train for fold in file.folds or ()])
    else:
        units = groups if data.split == "grouped" else np.arange(len(labels))
        folds = assign_folds(units, labels, shares, stream("folds", data.fold_seed))

    available = np.unique(folds[folds != NEVER_VALIDATED]).tolist() if data.fold_column else range(len(shares))
    run = data.only_folds or ([0] if data.holdout else list(available))
    if not run or set(run) - set(available):
        raise InputError(f"data.only_folds = {run}, but the folds are {list(available)}")
    for fold in run:
        if len(np.unique(labels[folds == fold])) < 2 or len(np.unique(labels[folds != fold])) < 2:
            way = "data.fold_column" if data.fold_column else "data.holdout" if data.holdout else "data.folds"
            raise InputError(f"too few rows: fold {fold} or its training part lacks one of the classes; change {way}")
    split = Split(labels, np.where(np.isin(folds, run), folds, NEVER_VALIDATED), groups)

    report = {
        "rows": len(labels),
        "positives": int(labels.sum()),
        "test_rows": texts.test_rows,
        "unlabelled_rows": len(texts.pairs) - texts.train_rows - texts.test_rows,
        "folds": list(split.rows),
        "columns": train[0].columns,
        "split": "own" if data.fold_column else data.split,
        "rows_in_split_components": split_rows,
        "test_overlap": float(np.isin(same[texts.test], pairs).any(axis=1).mean()) if test else None,
    }
    split_key = digest([a for f in train for a in f.a], [b for f in train for b in f.b], labels, split.folds)
    return Dataset(texts, split, report, split_key, digest(test.a, test.b) if test else "")


def _own_folds(cells: list[str]) -> Ints:
    """Whole numbers keep their value, and negative ones only train; other names are numbered in sorted order."""
    names = sorted(set(cells))
    if len(names) > 100:
        raise InputError(f"data.fold_column has {len(names):,} different values; the limit is 100 folds")
    if all(re.fullmatch(r"-?[0-9]{1,9}(\.0*)?", name) for name in names):
        numbers = {name: max(int(float(name)), NEVER_VALIDATED) for name in names}
    else:
        numbers = {name: number for number, name in enumerate(names)}
    return np.array([numbers[cell] for cell in cells], dtype=np.int64)
