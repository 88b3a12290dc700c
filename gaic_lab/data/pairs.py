"""Reading a file of text pairs."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from gaic_lab.data.column_names import Names, parse_label
from gaic_lab.data.columns import find_layout
from gaic_lab.data.header import TrainFile, repeated_headers
from gaic_lab.data.table import MAX_CELL_CHARACTERS, read_table
from gaic_lab.errors import InputError
from gaic_lab.hashing import digest
from gaic_lab.spec.settings import ReadingSettings


@dataclass(frozen=True)
class Pairs:
    """The rows of one file."""

    a: list[str]
    b: list[str]
    labels: NDArray[np.int8] | None = None
    ids: list[str] | None = None
    folds: list[str] | None = None
    kind: str = ""
    """How the file is laid out, such as `tab-separated`."""
    header: Sequence[str] = ()
    columns: Names = field(default_factory=dict)
    """The name, or else the number, of the column that each role was read from."""
    skipped: Sequence[int] = ()
    """The lines that held no pair: a title, a repeated header, or nothing but delimiters."""

    def __len__(self) -> int:
        return len(self.a)

    @cached_property
    def half_empty(self) -> int:
        """The number of rows with an empty side."""
        return len(self) - sum(map(all, zip(self.a, self.b, strict=True)))

    def describe(self) -> str:
        """The rows and columns that were read, in words."""
        roles = [role for role in ("a", "b", "label", "id", "fold") if role in self.columns]
        read = ", ".join(f"{role} = {'' if self.header else 'column '}{self.columns[role]!r}" for role in roles)
        ignored = ", ".join(repr(name) for name in self.header if name and name not in self.columns.values())
        rows = f"{len(self):,} rows" + (f", {self.half_empty:,} with an empty side" if self.half_empty else "")
        return f"{rows}; {read}" + (f"; not read: {ignored}" if ignored else "")

    @property
    def fingerprint(self) -> str:
        return digest(self.a, self.b, self.labels)


def are_ids(sentences: Iterable[str]) -> bool:
    """Whether the sentences are anonymous token ids rather than text."""
    return all(map(re.compile(r"[0-9\s]*").fullmatch, sentences))


def read_pairs(
    path: Path,
    reading: ReadingSettings | None = None,
    *,
    labelled: bool | None = None,
    train: TrainFile | None = None,
    answers: int | None = None,
) -> Pairs:
    """Read every row or refuse the file. Labels are required if `labelled`, and never read if it is False.

    `train` describes the train file that this one goes with, and `answers` counts the sample submission's rows.
    """
    reading = reading or ReadingSettings()
    table = read_table(path, reading.encoding)
    layout = find_layout(table, reading, labelled, train or TrainFile(), answers)
    roles = {role: n for role, n in layout.roles.items() if role != "label" or labelled is not False}

    # Where only its position ties a row to its prediction, a row of empty cells must keep its place.
    # Those at the end are a spreadsheet's padding, except in the bare form that no spreadsheet writes.
    is_bare = layout.header is None and layout.width == 2
    last = next((n for n in reversed(range(len(table.rows))) if is_bare or "".join(table.rows[n]).strip()), 0)
    positional = range(0 if {"id", "label"} & set(roles) else last + 1)
    skipped = table.lines[: max(0, layout.start - 1)] if not table.keyed else []
    strict = labelled is False and reading.test_header is not False
    kept, repeats = [], repeated_headers(table, layout.start, layout.header, strict=strict)
    for n in range(layout.start, len(table.rows)):
        row = table.rows[n]
        if n in repeats or (not row[0].strip() and not "".join(row).strip() and n not in positional):
            skipped.append(table.lines[n])
        elif len(row) != layout.width and (len(row) <= max(roles.values()) or "".join(row[layout.width :]).strip()):
            hint = "" if layout.header or n else "; if this is a title, remove it or add a header under it"
            raise table.fault(n, f"{len(row)} column(s) where the file has {layout.width}{hint}")
        elif len(row) < layout.width and "".join(table.rows[layout.start][len(row) :]).strip():
            raise table.fault(n, f"{len(row)} column(s) where the file has {layout.width}")
        else:
            kept.append(n)
    if not kept:
        raise InputError(f"{path}: there are no rows")
    cells = {role: [table.rows[n][column].strip() for n in kept] for role, column in roles.items()}

    for side in "ab":
        if len(longest := max(cells[side], key=len)) > MAX_CELL_CHARACTERS:
            message = f"a text of {len(longest):,} characters; the limit is {MAX_CELL_CHARACTERS:,}"
            raise table.fault(kept[cells[side].index(longest)], message)
    labels = None
    if "label" in cells and (labelled or any(cells["label"])):
        values = {cell: parse_label(cell) for cell in dict.fromkeys(cells["label"])}
        for cell, value in values.items():
            if value is None:
                n = kept[cells["label"].index(cell)]
                hint = "; if this row is a header, set data.header = true" if n == 0 else ""
                raise table.fault(n, f"the label {cell[:40]!r} is not 0 or 1{hint}")
        labels = np.array([values[cell] for cell in cells["label"]], dtype=np.int8)
    if "fold" in cells and "" in cells["fold"]:
        raise table.fault(kept[cells["fold"].index("")], "the fold is empty")
    if labelled is False and "id" in cells:
        first: dict[str, int] = {}
        for n, cell in zip(kept, cells["id"], strict=True):
            if not cell or first.setdefault(cell, n) != n:
                raise table.fault(n, f"the id {cell!r} is {'repeated' if cell else 'empty'}")

    header = layout.header or ()
    names: Names = {role: header[n] if header else n + 1 for role, n in sorted(roles.items())}
    return Pairs(cells["a"], cells["b"], labels, cells.get("id"), cells.get("fold"), table.kind, header, names, skipped)
