"""The form of a submission: its header, its ids and its order."""

import csv
import io
import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np

from gaic_lab.arrays import Floats, Ints
from gaic_lab.data.pairs import Pairs
from gaic_lab.data.table import TextRow, TextTable, read_table, usual_width
from gaic_lab.errors import InputError, RunError
from gaic_lab.hashing import digest

_NUMBER = re.compile(r"[-+]?(\d+[.,]?\d*|[.,]\d+)([eE][-+]?\d+)?|true|false", re.IGNORECASE)
_WHOLE = re.compile(r"[-+]?\d+|true|false", re.IGNORECASE)


@dataclass(frozen=True)
class SubmissionFormat:
    """The lines of a submission, but for their answers."""

    header: list[str] | None
    ids: list[str] | None
    """The ids, in the submission's order."""
    order: Ints
    """The test row that each line answers."""
    whole_numbers: bool = False
    """Whether the sample's answers are all whole numbers, as they are where a contest wants labels."""

    @cached_property
    def key(self) -> str:
        return digest(self.header, self.ids, self.order, *["whole numbers"] * self.whole_numbers)

    def in_manner_of(self, usual: "SubmissionFormat", *, binding: bool) -> "SubmissionFormat":
        """This format of a late file, made like the `usual` one: the same header, and row numbers if it had them.

        A `binding` format is the contest's sample. It decides whether there are ids, whatever the late file has.
        """
        ids = None if binding and not usual.ids else self.ids
        for first in (0, 1):
            if not ids and usual.ids and set(usual.ids) == set(map(str, range(first, first + len(usual.ids)))):
                ids = [str(first + row) for row in self.order]
        if bool(usual.ids) == bool(ids):
            return SubmissionFormat(usual.header, ids, self.order, usual.whole_numbers)
        if binding:
            raise InputError("the study's sample submission has ids, but this file has none; give --sample-submission")
        return self

    def render(self, answers: Floats | Ints, delimiter: str) -> bytes:
        """The submission for answers in the test file's order. It is read back and checked first."""
        values, text = answers[self.order], io.StringIO()
        writer = csv.writer(text, delimiter=delimiter, lineterminator="\n")
        writer.writerows([self.header] if self.header else [])
        writer.writerows(zip(*([self.ids] if self.ids else []), values.tolist(), strict=True))
        rows = list(map(tuple, csv.reader(io.StringIO(text.getvalue()), delimiter=delimiter)))[bool(self.header) :]
        read = np.array([row[-1] for row in rows], dtype=np.float64)
        same_ids = self.ids is None or [row[0] for row in rows] == self.ids
        if not (len(answers) == len(values) and same_ids and np.array_equal(read, values) and np.isfinite(read).all()):
            raise RunError("the submission was not written, since it did not read back as finite predictions in order")
        return text.getvalue().encode()


def plain_format(test: Pairs) -> SubmissionFormat:
    """The format with no sample: the test file's ids under a header or, with no ids, the predictions alone."""
    name = test.columns.get("id")
    header = [name if name and isinstance(name, str) else "id", "prediction"]
    return SubmissionFormat(header if test.ids else None, test.ids, np.arange(len(test)))


@dataclass(frozen=True)
class Answers:
    """A file of one value a row, with or without ids: a sample submission, or somebody's predictions."""

    table: TextTable
    header: TextRow | None
    start: int
    """The table's first row of values."""
    ids: list[str] | None
    values: list[str]

    def order(self, ids: Sequence[str] | None, rows: int) -> Ints:
        """Which of `rows` rows each line stands for: by id, else by its row number, else by its place."""
        path = self.table.path
        if len(self.values) != rows:
            raise InputError(f"{path}: {len(self.values):,} rows, but the test file has {rows:,}")
        if self.ids is None:
            return np.arange(rows)
        first = 0 if "0" in self.ids else 1
        places = {name: row for row, name in enumerate(ids or map(str, range(first, first + rows)))}
        order = [places.pop(name, -1) for name in self.ids]
        if -1 in order:
            at = order.index(-1)
            lack = "not in the test file" if ids else "not a row number, and the test file has no ids (data.columns.id)"
            raise self.table.fault(self.start + at, f"the id {self.ids[at]!r} is repeated or {lack}")
        return np.array(order, dtype=np.int64)


def read_answers(path: Path, encoding: str | None = None) -> Answers:
    table = read_table(path, encoding)
    width = usual_width(table.rows)
    while width > 1 and not any("".join(row[width - 1 :]).strip() for row in table.rows):
        width -= 1  # Spreadsheets leave empty columns on the right.
    kept = [n for n, row in enumerate(table.rows) if "".join(row).strip()]
    table = TextTable(
        path, table.kind, [tuple(map(str.strip, table.rows[n])) for n in kept], [table.lines[n] for n in kept]
    )

    def has_value(row: TextRow) -> bool:
        return len(row) >= width and bool(_NUMBER.fullmatch(row[width - 1]))

    # The header is the last line above the first value, under any title; with no values at all, it is the first line.
    start = next((n for n, row in enumerate(table.rows) if has_value(row)), 1)
    header = table.rows[start - 1][:width] if 0 < start <= len(kept) and len(table.rows[start - 1]) >= width else None
    index = int(width > 1 and header is not None and not header[0])  # The unnamed column that pandas writes.
    if width - index > 2:
        raise InputError(f"{path}: {width} columns, but a submission has the prediction and at most an id before it")
    rows = table.rows[start:]
    for n, row in enumerate(rows):
        if len(row) < width or any(row[width:]):
            raise table.fault(start + n, f"{len(row)} column(s) where the file has {width}")
    ids = [row[index] for row in rows] if width - index == 2 else None
    return Answers(table, header and header[index:], start, ids, [row[width - 1] for row in rows])


def sample_format(sample: Answers, test: Pairs) -> SubmissionFormat:
    """The format that a sample submission shows, for the rows of `test`."""
    header, order = list(sample.header) if sample.header else None, sample.order(test.ids, len(test))
    return SubmissionFormat(header, sample.ids, order, all(map(_WHOLE.fullmatch, set(sample.values))))
