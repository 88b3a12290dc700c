"""A study's data, read and split."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from gaic_lab.arrays import Ints
from gaic_lab.data.fold_rows import deal_rows
from gaic_lab.data.folds import NEVER_VALIDATED, assign_folds, group_rows
from gaic_lab.data.pairs import Pairs
from gaic_lab.data.split import Split
from gaic_lab.data.texts import Texts
from gaic_lab.errors import InputError
from gaic_lab.hashing import digest, stream
from gaic_lab.spec.settings import DataSettings


@dataclass(frozen=True)
class Dataset:
    """One version of a study's pairs, labels and folds."""

    texts: Texts
    split: Split
    report: dict[str, Any]
    """Facts about the data, for display."""
    split_key: str
    """A digest of the train pairs, labels and folds. Trials that share it can be ranked and compared."""
    test_key: str
    """A digest of the test pairs. Trials that share it too can be blended."""

    @cached_property
    def key(self) -> str:
        return digest(self.texts.key, self.split_key)


def split_dataset(texts: Texts, train: Sequence[Pairs], test: Pairs | None, data: DataSettings) -> Dataset:
    """Deal the train files' rows into folds, as the settings ask."""
    labels = np.concatenate([file.labels for file in train if file.labels is not None])
    if labels.min() == labels.max():
        raise InputError(f"every label is {labels[0]}; both classes are needed")
    if any(not any(file.a) or not any(file.b) for file in train):
        raise InputError("one of the two texts is empty in every row; see data.columns")
    shares = [data.holdout, 1 - data.holdout] if data.holdout else [1 / data.folds] * data.folds
    if len(labels) < len(shares) and not data.fold_column:
        raise InputError(f"{len(labels)} rows are too few for data.folds = {len(shares)}")

    pairs = texts.identities[texts.pairs[: texts.train_rows]]
    groups, split_rows = group_rows(pairs, labels, int(len(labels) * shares[0]), texts.empty)
    if data.fold_column:
        folds = own_folds(train)
    else:
        units = groups if data.split == "grouped" else np.arange(len(labels))
        folds = assign_folds(units, labels, shares, stream("folds", data.fold_seed))

    available = np.unique(folds[folds != NEVER_VALIDATED]).tolist() if data.fold_column else range(len(shares))
    run = data.only_folds or ([0] if data.holdout else list(available))
    if not run or set(run) - set(available):
        raise InputError(f"data.only_folds = {run}, but the folds are {list(available)}")
    between_clusters = bool(split_rows) and data.split == "grouped" and not data.fold_column
    split = Split(labels, np.where(np.isin(folds, run), folds, NEVER_VALIDATED), groups, between_clusters)
    parts = deal_rows(texts, split)
    for fold in run:
        if len(np.unique(labels[folds == fold])) < 2 or len(np.unique(parts[fold].labels)) < 2:
            way = "data.fold_column" if data.fold_column else "data.holdout" if data.holdout else "data.folds"
            raise InputError(f"too few rows: fold {fold} or its training part lacks one of the classes; change {way}")

    withheld = sum(part.withheld for part in parts.values())
    report = {
        "rows": len(labels),
        "positives": int(labels.sum()),
        "test_rows": texts.test_rows,
        "unlabelled_rows": len(texts.pairs) - texts.train_rows - texts.test_rows,
        "folds": list(split.rows),
        "columns": train[0].columns,
        "split": "own" if data.fold_column else data.split,
        "rows_in_split_components": split_rows,
        "rows_withheld": withheld,
        "test_overlap": float(np.isin(texts.identities[texts.test], pairs).any(axis=1).mean()) if test else None,
    }
    # Release 0.1.0 trained on the withheld rows, so its trials on such folds must not be ranked with today's.
    guarded = ["withheld"] if withheld else []
    sides = [a for file in train for a in file.a], [b for file in train for b in file.b]
    return Dataset(texts, split, report, digest(*sides, labels, split.folds, *guarded), test_key(test))


def test_key(test: Pairs | None) -> str:
    return digest(test.a, test.b) if test else ""


def own_folds(train: Sequence[Pairs]) -> Ints:
    """The folds in the files' fold column.

    Whole numbers keep their value, and negative ones only train. Other names are numbered in sorted order.
    """
    cells = [fold for file in train for fold in file.folds or ()]
    names = sorted(set(cells))
    if len(names) > 100:
        raise InputError(f"data.fold_column has {len(names):,} different values; the limit is 100 folds")
    if all(re.fullmatch(r"-?[0-9]{1,9}(\.0*)?", name) for name in names):
        numbers = {name: max(int(float(name)), NEVER_VALIDATED) for name in names}
    else:
        numbers = {name: number for number, name in enumerate(names)}
    return np.array([numbers[cell] for cell in cells], dtype=np.int64)
