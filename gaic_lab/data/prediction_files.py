"""Reading predictions that were made elsewhere, and checking them against a study's rows."""

from pathlib import Path

import numpy as np

from gaic_lab.arrays import Floats
from gaic_lab.data.column_names import plain_name
from gaic_lab.data.folds import NEVER_VALIDATED
from gaic_lab.data.split import Split
from gaic_lab.data.submission_format import SubmissionFormat, read_answers
from gaic_lab.data.table import TextTable, read_table
from gaic_lab.errors import InputError


def _numbers(table: TextTable, start: int, cells: list[str], what: str) -> Floats:
    """The cells as numbers, with NaN for an empty one."""
    numbers = np.empty(len(cells))
    for n, cell in enumerate(cells):
        try:
            numbers[n] = float(cell.replace(",", ".").strip() or "nan")
        except ValueError:
            raise table.fault(start + n, f"the {what} {cell[:40]!r} is not a number") from None
    return numbers


def _check_probabilities(table: TextTable, start: int, values: Floats, needed: np.ndarray | bool = True) -> None:
    if len(bad := np.flatnonzero(needed & ~((values >= 0) & (values <= 1)))):
        raise table.fault(start + int(bad[0]), "the prediction should be a probability, from 0 to 1")


def read_out_of_fold(path: Path, split: Split, encoding: str | None) -> Floats:
    """A probability for each train row, from a file in the form that `study export --oof` writes."""
    table = read_table(path, encoding)
    names = [plain_name(name) for name in table.rows[0]]
    rows, count = table.rows[1:], len(split.labels)
    if not {"fold", "prediction"} <= set(names):
        raise InputError(f"{path}: needs the columns fold and prediction, as `gaic-lab study export` writes them")
    if len(rows) != count:
        raise InputError(f"{path}: {len(rows):,} rows, but the train file has {count:,}")
    for n, row in enumerate(rows, 1):
        if len(row) != len(names):
            raise table.fault(n, f"{len(row)} column(s) where the file has {len(names)}")
    wanted = [name for name in ("row", "fold", "label", "prediction") if name in names]
    columns = {name: _numbers(table, 1, [row[names.index(name)] for row in rows], name) for name in wanted}

    numbers = columns.get("row", np.arange(count))
    if not np.array_equal(np.sort(numbers), np.arange(count)):
        raise InputError(f"{path}: the row column should hold each number from 0 to {count - 1} once")
    order = numbers.astype(np.int64)
    validated = split.folds[order] != NEVER_VALIDATED
    for name, ours in (("label", split.labels[order]), ("fold", split.folds[order])):
        if name in columns and len(bad := np.flatnonzero((columns[name] != ours) & validated)):
            raise table.fault(1 + int(bad[0]), f"the study has {name} {ours[bad[0]]} here; train on the study's folds")
    _check_probabilities(table, 1, columns["prediction"], validated)
    return columns["prediction"][np.argsort(order)]


def read_test_predictions(path: Path, layout: SubmissionFormat, encoding: str | None) -> Floats:
    """A probability for each test row, in the test file's order, from a file in the form of a submission."""
    answers = read_answers(path, encoding)
    lines = answers.order(layout.ids, len(layout.order))
    values = _numbers(answers.table, answers.start, answers.values, "prediction")
    _check_probabilities(answers.table, answers.start, values)
    return values[np.argsort(layout.order[lines] if answers.ids else lines)]
