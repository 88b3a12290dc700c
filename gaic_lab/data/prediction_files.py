"""Reading predictions that were made elsewhere, and checking them against a study's rows."""

from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np

from gaic_lab.arrays import Floats, Ints
from gaic_lab.data.answers import read_answers
from gaic_lab.data.column_names import plain_name
from gaic_lab.data.columns import find_column
from gaic_lab.data.formats.any_form import read_table
from gaic_lab.data.split import Split
from gaic_lab.data.submission_format import SubmissionFormat, check_length, line_order
from gaic_lab.data.table import Places
from gaic_lab.errors import InputError
from gaic_lab.tasks.spelling import value_of
from gaic_lab.tasks.task import Task

Fault = Callable[[int, str], InputError]
"""A function that makes the error for a fault in one of some rows."""


def _numbers(cells: Sequence[str], what: str, fault: Fault) -> Floats:
    """The cells as numbers, with NaN for an empty one."""
    numbers = np.empty(len(cells))
    for n, cell in enumerate(cells):
        try:
            numbers[n] = float(cell.replace(",", ".").strip() or "nan")
        except ValueError:
            raise fault(n, f"the {what} {cell[:40]!r} is not a number") from None
    return numbers


def _checked(task: Task, predictions: Floats, fault: Fault) -> Floats:
    if found := task.fault_in(predictions):
        raise fault(*found)
    return predictions


def read_out_of_fold(path: Path, split: Split, encoding: str | None) -> Floats:
    """A prediction for each of the split's rows, from a file in the form that `study export --oof` writes."""
    table, task, has_label = read_table(path, encoding), split.task, split.has_label
    header, *rows = table.rows
    wanted = list(task.show_predictions(np.zeros((1, *task.shape))))[-task.outputs :]
    if any(find_column(name, header, len(header)) is None for name in ("fold", *wanted)):
        raise InputError(f"{path}: needs the columns fold and {', '.join(wanted)}, as `gaic-lab study export` writes")
    for n, row in enumerate(rows, 1):
        if len(row) != len(header):
            raise table.ragged(n, len(header))

    def cells(name: str, lines: Ints) -> list[str] | None:
        place = find_column(name, header, len(header))
        return None if place is None else [rows[n][place] for n in lines.tolist()]

    # The line of each row that validates. Lines for the other rows may be left out.
    validated = np.flatnonzero(split.validates)
    numbers = np.flatnonzero(has_label)[validated]
    if named := cells("row", np.arange(len(rows))):
        found = _numbers(named, "row", Places(path, table.lines[1:], table.unit).fault)
        if len(set(found)) < len(found) or not np.isin(found, np.arange(len(has_label))).all():
            raise InputError(f"{path}: the row column should hold each number from 0 to {len(has_label) - 1} once")
        is_whole = np.isin(numbers, found).all()
        lines = np.argsort(found)[np.searchsorted(np.sort(found), numbers)] if is_whole else None
    else:
        lines = numbers if len(rows) == len(has_label) else validated if len(rows) == len(split.labels) else None
    if lines is None:
        raise InputError(f"{path}: {len(rows):,} rows, but the train file has {len(has_label):,}")

    fault = Places(path, [table.lines[1 + n] for n in lines.tolist()], table.unit).fault
    for name, ours in (("label", task.show(split.labels[validated])), ("fold", split.folds[validated].tolist())):
        for n, (own, cell) in enumerate(zip(ours, cells(name, lines) or ours, strict=True)):
            if own != cell and not _agree(own, cell):
                raise fault(n, f"the study has {name} {own} here; train on the study's folds")
    columns = [_numbers(cells(name, lines) or (), "prediction", fault) for name in wanted]
    predictions = np.full((len(split.labels), *task.shape), np.nan)
    predictions[validated] = _checked(task, np.stack(columns, axis=1).reshape(-1, *task.shape), fault)
    return predictions


def _agree(own: float | str, cell: str) -> bool:
    ours, theirs = value_of(str(own)), value_of(cell.removeprefix("'"))
    return (
        abs(ours - theirs) < 1e-6 * (1 + abs(ours))
        if isinstance(ours, float) and isinstance(theirs, float)
        else ours == theirs
    )


def read_test_predictions(path: Path, layout: SubmissionFormat, task: Task, encoding: str | None) -> Floats:
    """A prediction for each test row, in the test file's order, from a file in the form of a submission."""
    label = layout.header[layout.fills.index("answer")] if layout.header and "answer" in layout.fills else None
    answers = read_answers(path, task, encoding, label)
    check_length(answers, len(layout.order))
    places, names = answers.places("id"), [plain_name(name) for name in answers.header or ()]
    # `Lab.test_predictions` numbers the rows, whatever ids the contest has.
    by_number = not layout.ids or (names[:1] == ["row"] and "row" not in map(plain_name, layout.header or ()))
    if places and len(places) != (1 if by_number else len(layout.ids)):
        raise InputError(f"{path}: {len(places)} column(s) of ids, where the study's submission has {len(layout.ids)}")
    lines = line_order(answers, dict(zip(places, [None] if by_number else layout.ids, strict=False)))
    rows = layout.order[lines] if places and not by_number else lines

    if 0 in answers.fills:
        columns = [answers.columns[answers.fills.index(n)] for n in range(len(task.words))]
        chances = np.stack([_numbers(cells, "prediction", answers.fault) for cells in columns], axis=1)
        values = chances[:, -task.outputs :].reshape(-1, *task.shape)
    else:
        cells = answers.columns[answers.fills.index("answer")]
        distinct = set(cells)
        if task.shape or (len(distinct) <= len(task.words) and all(task.parse(cell) in (0, 1) for cell in distinct)):
            values = _certain(task, cells, answers.fault)
        else:
            values = _numbers(cells, "prediction", answers.fault)
    return _checked(task, values, answers.fault)[np.argsort(rows)]


def _certain(task: Task, cells: list[str], fault: Fault) -> Floats:
    """The predictions of a model that is sure of the labels in the cells."""
    labels = {cell: task.parse(cell) for cell in dict.fromkeys(cells)}
    for cell, label in labels.items():
        if label is None:
            raise fault(cells.index(cell), f"{cell[:40]!r} is no label; give a column for each class's probability")
    return task.targets(task.as_labels(np.array([labels[cell] for cell in cells], dtype=np.float64)))
