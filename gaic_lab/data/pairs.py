"""Reading a file of text pairs."""

import re
from bisect import bisect_left
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path

from gaic_lab.data.column_names import Names
from gaic_lab.data.columns import TRAINING_ROLES, Layout, find_layout
from gaic_lab.data.formats.any_form import read_table, stream_table
from gaic_lab.data.header import Hints, repeated_headers
from gaic_lab.data.table import Places, TextTable
from gaic_lab.errors import InputError
from gaic_lab.runtime.vocabulary import too_long
from gaic_lab.spec.settings import ReadingSettings

_NUMBERS = re.compile(r"[0-9\s]*")


@dataclass(frozen=True)
class Pairs:
    """The rows of one file."""

    a: list[str]
    b: list[str]
    cells: Mapping[str, list[str]] = field(default_factory=dict)
    """The cells of each other role that the file has, such as `label` and `id`."""
    table: Mapping[str | int, list[str]] = field(default_factory=dict)
    """For a test file with a sample, every column that the sample's ids could come from, by its name or number."""
    columns: Names = field(default_factory=dict)
    """The name, or else the number, of the column that each role was read from."""
    header: Sequence[str] = ()
    places: Places = field(default_factory=lambda: Places(Path(), ()))
    skipped: Sequence[int] = ()
    """The lines that held no pair: a title, a repeated header, or nothing but delimiters."""
    kind: str = ""
    """How the file is laid out, such as `tab-separated`."""
    encoding: str | None = None

    def __len__(self) -> int:
        return len(self.a)

    @property
    def ids(self) -> list[str] | None:
        return self.cells.get("id")

    @property
    def ignored(self) -> list[str]:
        """The names of the columns that have no role."""
        return [name for name in self.header if name and name not in self.columns.values()]

    @cached_property
    def half_empty(self) -> int:
        """The number of rows with an empty side."""
        return len(self) - sum(map(all, zip(self.a, self.b, strict=True)))

    @cached_property
    def holds_ids(self) -> bool:
        return are_ids(self.a + self.b)

    def describe(self) -> str:
        """The rows and columns that were read, in words."""
        rows = f"{len(self):,} rows" + (f", {self.half_empty:,} with an empty side" if self.half_empty else "")
        return f"{rows}; {self.describe_columns()}"

    def describe_columns(self) -> str:
        roles = [role for role in ("a", "b", "label", "id", *TRAINING_ROLES[1:]) if role in self.columns]
        read = ", ".join(f"{role} = {'' if self.header else 'column '}{self.columns[role]!r}" for role in roles)
        return read + (f"; not read: {', '.join(map(repr, self.ignored))}" if self.ignored else "")

    def check_ids(self) -> None:
        """Refuse ids that could not name the rows of a submission."""
        first: dict[str, int] = {}
        for row, cell in enumerate(self.ids or ()):
            if not cell or first.setdefault(cell, row) != row:
                raise self.places.fault(row, f"the id {cell!r} is {'repeated' if cell else 'empty'}")


def are_numbers(sentences: Sequence[str]) -> bool:
    return all(map(_NUMBERS.fullmatch, sentences))


def id_pattern(sentences: Sequence[str]) -> re.Pattern[str]:
    """What the sentences match if they are anonymous tokens: numbers, bare or after one prefix, as in `W104`."""
    prefix = re.match(r"[A-Za-z]{1,2}_?(?=[0-9])", next(filter(None, sentences), ""))
    return re.compile(rf"(?:{prefix[0]}[0-9]++(?:\s++|$))*+") if prefix else _NUMBERS


def are_ids(sentences: Sequence[str]) -> bool:
    """Whether the sentences are anonymous tokens rather than text."""
    return all(map(id_pattern(sentences).fullmatch, sentences))


def read_pairs(
    path: Path, reading: ReadingSettings | None = None, *, labelled: bool | None = None, hints: Hints | None = None
) -> Pairs:
    """Read every row or refuse the file. A label column is required if `labelled`, and never read if it is False."""
    reading, hints = reading or ReadingSettings(), hints or Hints()
    table = read_table(path, reading.encoding)
    pairs = _pairs_in(table, find_layout(table, reading, labelled, hints), reading, labelled, hints)
    if not pairs:
        raise InputError(f"{path}: there are no rows")
    if labelled is False and hints.sample_ids < 2:
        pairs.check_ids()
    return pairs


def stream_pairs(path: Path, reading: ReadingSettings, hints: Hints) -> Iterator[Pairs]:
    """The pairs that `read_pairs` finds in a file without labels, a part at a time.

    The first part shows the layout, and an id is seen to be repeated only within a part.
    """
    first = next(tables := _ending_on_filled_rows(stream_table(path, reading.encoding)))
    if not first.rows:
        raise InputError(f"{path}: the file is empty")
    layout = find_layout(first, reading, False, hints)
    if not (pairs := _pairs_in(first, layout, reading, False, hints)):
        raise InputError(f"{path}: there are no rows")
    pairs.check_ids()
    yield pairs
    head = layout.start + 1  # Each part is judged under the header and the first row.
    for table in tables:
        whole = replace(first, rows=first.rows[:head] + table.rows, lines=[*first.lines[:head], *table.lines])
        if pairs := _pairs_in(whole, layout, reading, False, hints, head):
            pairs.check_ids()
            yield pairs


def _ending_on_filled_rows(tables: Iterator[TextTable]) -> Iterator[TextTable]:
    """The parts, joined where one ends in a row of empty cells. Only at the file's end is such a row padding."""
    held = next(tables)
    for table in tables:
        if held.rows and "".join(held.rows[-1]).strip():
            yield held
            held = table
        else:
            held = replace(held, rows=held.rows + table.rows, lines=[*held.lines, *table.lines])
    yield held


def _pairs_in(
    table: TextTable, layout: Layout, reading: ReadingSettings, labelled: bool | None, hints: Hints, start: int = 0
) -> Pairs:
    """The pairs in the table's rows from `start` on."""
    roles = {role: n for role, n in layout.roles.items() if role != "label" or labelled is not False}
    kept, skipped = _rows_of_pairs(table, layout, roles, strict=labelled is False and reading.test_header is not False)
    kept = kept[bisect_left(kept, start) :]
    rows, header = list(map(table.rows.__getitem__, kept)), layout.header or ()
    places = Places(table.path, list(map(table.lines.__getitem__, kept)), table.unit)

    cells = {role: [row[column].strip() for row in rows] for role, column in roles.items()}
    a, b = cells.pop("a"), cells.pop("b")
    for side in (a, b):
        if fault := too_long(longest := max(side, key=len, default="")):
            raise places.fault(side.index(longest), fault)
    others = [n for n in range(layout.width) if hints.sample_ids and (not header or header[n])]
    whole = {header[n] if header else n + 1: ["".join(row[n : n + 1]).strip() for row in rows] for n in others}
    names: Names = {role: header[n] if header else n + 1 for role, n in sorted(roles.items())}
    return Pairs(a, b, cells, whole, names, header, places, skipped, table.form.kind, table.encoding)


def _rows_of_pairs(
    table: TextTable, layout: Layout, roles: dict[str, int], *, strict: bool
) -> tuple[list[int], list[int]]:
    """The table's rows that hold a pair, and the lines that are skipped. `strict` refuses a second header."""
    # Where only its position ties a row to its prediction, a row of empty cells must keep its place.
    # Those at the end are a spreadsheet's padding, except in the bare form that no spreadsheet writes.
    is_bare = layout.header is None and layout.width == 2
    last = next((n for n in reversed(range(len(table.rows))) if is_bare or "".join(table.rows[n]).strip()), 0)
    positional = range(0 if {"id", "label"} & set(roles) else last + 1)
    skipped = list(table.lines[: max(0, layout.start - 1)]) if not table.keyed else []
    kept, repeats = [], repeated_headers(table, layout.start, layout.header, strict=strict)
    for n in range(layout.start, len(table.rows)):
        row = table.rows[n]
        if n in repeats or (not row[0].strip() and not "".join(row).strip() and n not in positional):
            skipped.append(table.lines[n])
        elif len(row) != layout.width and (len(row) <= max(roles.values()) or "".join(row[layout.width :]).strip()):
            hint = "" if layout.header or n else "; if this is a title, remove it or add a header under it"
            raise table.ragged(n, layout.width, hint)
        elif len(row) < layout.width and "".join(table.rows[layout.start][len(row) :]).strip():
            raise table.ragged(n, layout.width)
        else:
            kept.append(n)
    return kept, skipped
