"""A study's data, read and split."""

import re
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from gaic_lab.arrays import Ints, Labels
from gaic_lab.data.fold_rows import deal_rows
from gaic_lab.data.folds import NEVER_VALIDATED, assign_folds, group_rows
from gaic_lab.data.labelled import LabelledRows
from gaic_lab.data.pairs import Pairs
from gaic_lab.data.split import RowDetails, Split
from gaic_lab.data.texts import Texts
from gaic_lab.errors import InputError
from gaic_lab.hashing import digest, stream
from gaic_lab.spec.settings import DataSettings
from gaic_lab.tasks.task import Task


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
        details = self.split.details.given
        return digest(self.texts.key, self.split_key, *[details] * bool(details))


def split_dataset(texts: Texts, rows: LabelledRows, test: Pairs | None, data: DataSettings) -> Dataset:
    """Deal the labelled rows into folds, as the settings ask."""
    task, details = rows.task, row_details(rows)
    labels = split_labels(rows)
    if labels.min() == labels.max():
        raise InputError(f"every label is {task.show(labels[:1])[0]}; at least two different ones are needed")
    if any(not any(file.a) or not any(file.b) for file in rows.files):
        raise InputError("one of the two texts is empty in every row; see data.columns")

    shares = [data.holdout, 1 - data.holdout] if data.holdout else [1 / data.folds] * data.folds
    folds, way = given_folds(rows, data), "fold_column" if data.fold_column else "holdout" if data.holdout else "folds"
    if folds is None and len(labels) < len(shares):
        raise InputError(f"{len(labels)} rows are too few for data.folds = {len(shares)}")
    pairs = texts.identities[texts.pairs[: len(labels)]]
    own = None if details.own_groups is None else details.own_groups[: len(labels)]
    groups, split_rows = group_rows(pairs, task.matches(labels), int(len(labels) * shares[0]), texts.empty, own)
    between_clusters = bool(split_rows) and data.split == "grouped" and folds is None
    if folds is None:
        units = groups if data.split == "grouped" else np.arange(len(labels)) if own is None else own
        if own is not None and units.max() + 1 < len(shares):
            raise InputError(f"data.columns.group has {units.max() + 1} value(s), too few for {len(shares)} folds")
        folds = assign_folds(units, task.strata(labels), shares, stream("folds", data.fold_seed))
        folds[folds >= (1 if data.holdout else len(shares))] = NEVER_VALIDATED
        available = [0] if data.holdout else list(range(len(shares)))
    else:
        available = np.unique(folds[folds != NEVER_VALIDATED]).tolist()

    split = Split(labels, folds, groups, between_clusters, task, details)
    parts = deal_rows(texts, split)
    for fold in folds_to_run(data, available):
        if fold in parts and not len(parts[fold].train) and (folds != fold).any():
            why = "repeats a validation pair, shares its group or has a weight of 0"
            raise InputError(f"no row is left to train fold {fold}: each {why}")
        if fold not in parts or not all(_is_varied(task, y) for y in (labels[folds == fold], parts[fold].labels)):
            advice = f"change data.{'valid' if data.valid else way}"
            raise InputError(f"too few rows: fold {fold} or its training part has labels of only one kind; {advice}")

    report = {
        "rows": len(labels),
        "extra_rows": texts.train_rows - len(labels),
        "rows_without_label": int((~rows.has_label).sum()),
        "test_rows": texts.test_rows,
        "unlabelled_rows": len(texts.pairs) - texts.train_rows - texts.test_rows,
        "folds": list(split.rows),
        "columns": rows.train[0].columns,
        "rows_in_split_components": split_rows,
        "rows_withheld": sum(len(part.withheld) for part in parts.values()),
        "test_overlap": float(np.isin(texts.identities[texts.test], pairs).any(axis=1).mean()) if test else None,
    }
    # Release 0.1.0 trained on the withheld rows, so its trials on such folds must not be ranked with today's.
    # The details may withhold other rows, and must not set a study apart from one without them.
    plain = deal_rows(texts.first(len(labels)), replace(split, details=RowDetails())) if details.given else parts
    guarded = ["withheld"] if any(len(part.withheld) for part in plain.values()) else []
    split_key = digest(*texts.sides(slice(len(labels))), labels, folds, *guarded, *task.key)
    return Dataset(texts, split, report, split_key, test_key(test))


def _is_varied(task: Task, labels: Labels) -> bool:
    return len(labels) > 1 and bool(np.ptp(task.strata(labels)))


def folds_to_run(data: DataSettings, available: list[int]) -> list[int]:
    run = sorted(set(data.only_folds or available))
    if not run or set(run) - set(available):
        raise InputError(f"data.only_folds = {run}, but the folds are {available}")
    return run


def test_key(test: Pairs | None) -> str:
    return digest(test.a, test.b) if test else ""


def split_labels(rows: LabelledRows) -> Labels:
    """The labels of the train and dev files, in a type that does not depend on the extra files' labels."""
    return rows.task.as_labels(rows.labels[: rows.count(*rows.train, *rows.valid)].astype(np.float64))


def row_details(rows: LabelledRows) -> RowDetails:
    own = [*rows.train, *rows.valid]
    has_label, sources = rows.has_label[: sum(map(len, own))], np.flatnonzero(rows.has_label)
    return RowDetails(
        extra_labels=rows.labels[rows.count(*own) :] if rows.extra else None,
        weights=rows.weights(),
        own_groups=rows.groups(),
        has_label=None if has_label.all() else has_label,
        sources=None if sources[-1] == len(sources) - 1 else sources,
    )


def given_folds(rows: LabelledRows, data: DataSettings) -> Ints | None:
    """The folds that the files themselves give, by a dev file or a fold column, or None if they give none.

    In a fold column, whole numbers keep their value, and negative ones only train. Names are numbered in sorted order.
    """
    train, count = rows.count(*rows.train), rows.count(*rows.train, *rows.valid)
    if data.valid:
        return np.where(np.arange(count) < train, NEVER_VALIDATED, 0)
    if data.fold_column is None:
        return None
    cells = rows.cells("fold")[:count]
    names = sorted(set(cells))
    if "" in names:
        raise rows.fault(cells.index(""), "the fold is empty")
    if len(names) > 100:
        raise InputError(f"data.fold_column has {len(names):,} different values; the limit is 100 folds")
    if all(re.fullmatch(r"-?[0-9]{1,9}(\.0*)?", name) for name in names):
        numbers = {name: max(int(float(name)), NEVER_VALIDATED) for name in names}
    else:
        numbers = {name: number for number, name in enumerate(names)}
    return np.array([numbers[cell] for cell in cells], dtype=np.int64)
