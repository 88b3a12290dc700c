"""Finding which of a table's columns holds what."""

import re
from dataclasses import dataclass

from gaic_lab.data.column_names import (
    NUMBER,
    ROLES,
    SIDES,
    parse_label,
    plain_name,
    suggests_bookkeeping,
    suggests_label,
)
from gaic_lab.data.header import TrainFile, find_header, known_names, starts_with_header
from gaic_lab.data.table import TextRow, TextTable, usual_width
from gaic_lab.errors import InputError, suggest
from gaic_lab.spec.settings import ReadingSettings

_SAMPLE_ROWS = 2000
_MOST_CLASSES = 10


@dataclass(frozen=True)
class Layout:
    """Where a table's data start, and what its columns hold."""

    header: TextRow | None
    start: int
    """The first row of data; anything above the header is a title."""
    width: int
    roles: dict[str, int]
    """The column of `a`, `b` and, where there is one, `label`, `id` and `fold`."""


def find_layout(
    table: TextTable, reading: ReadingSettings, labelled: bool | None, train: TrainFile, answers: int | None
) -> Layout:
    """Find the header and the columns' roles. The arguments are those of `read_pairs`."""
    like = train.columns
    given = {role: column for role, column in reading.columns if column is not None}
    if reading.fold_column is not None:
        given["fold"] = reading.fold_column
    names = {plain_name(name) for name in [*like.values(), *given.values()] if isinstance(name, str)} - {""}
    is_told = labelled is False and reading.test_header is not None
    at = find_header(table, reading.test_header if is_told else reading.header, names)
    if at is None and labelled is False and not is_told:
        at = 0 if starts_with_header(table, reading.header, train, names, answers) else None
    header = None if at is None else tuple(cell.strip() for cell in table.rows[at])
    start = 0 if at is None else at + 1
    rows = table.rows[start:]
    if not rows:
        raise InputError(f"{table.path}: there are no rows under the header")
    sample = rows[:: max(1, len(rows) // _SAMPLE_ROWS)]
    width = len(header) if header else usual_width(sample)
    if width < 2:
        raise table.fault(start, "a row needs two texts, separated by a tab, a comma or a semicolon")
    sample = [row for row in sample if len(row) >= width and any(row)] or [("",) * width]
    columns = [[row[column].strip() for row in sample] for column in range(width)]

    if like and reading.header and not is_told and header and not known_names(header, names):
        message = "data.header is true, but this row has none of the train file's column names; see data.test_header"
        raise table.fault(start - 1, message)
    sides = {side: like[side] for side in SIDES if isinstance(like.get(side), str) and like[side]}
    if len({_find_column(name, header, width) for name in sides.values()} - {None}) == 2:
        given |= sides  # The same names hold the same texts, wherever they stand.

    roles: dict[str, int] = {}
    for role, column in given.items():
        if labelled is False and role in ("label", "fold"):
            continue
        if (found := _find_column(column, header, width)) is not None:
            roles[role] = found
        elif role != "id" or labelled is False:  # A train file needs no id.
            key = "data.fold_column" if role == "fold" else f"data.columns.{role}"
            hint = suggest(str(column), header or [str(n + 1) for n in range(width)])
            raise InputError(f"{table.path}: there is no column {column!r} for {key}; {hint}")
    if len(set(roles.values())) < len(roles):
        raise InputError(f"{table.path}: data.columns and data.fold_column give one column two roles")
    for role, pattern in ROLES.items():
        named = [n for n, name in enumerate(header or ()) if pattern.fullmatch(plain_name(name))]
        named = [n for n in named if n not in roles.values()]
        if len(named) > 1 and role not in roles and (role != "id" or labelled is False):
            raise _ambiguous(table, header, named, role)
        if named:
            roles.setdefault(role, named[0])
    _infer_roles(table, header, columns, roles, labelled)
    if "label" in roles and "label" not in given and labelled is not False:
        _check_label(table, header, columns, roles)
    numeric = [all(map(NUMBER.fullmatch, columns[roles[side]])) for side in SIDES]
    if like and width > 2 and isinstance(given.get("a"), int) and numeric[0] != numeric[1]:
        message = (
            "by its numbers, data.columns takes an id for a text here; give both files a header, and use its names"
        )
        raise InputError(f"{table.path}: {message}")
    return Layout(header, start, width, roles)


def _find_column(column: str | int, header: TextRow | None, width: int) -> int | None:
    if isinstance(column, int):
        return column - 1 if column <= width else None
    if header and column in header:
        return header.index(column)
    return next((n for n, name in enumerate(header or ()) if plain_name(name) == plain_name(column)), None)


def _infer_roles(
    table: TextTable, header: TextRow | None, columns: list[list[str]], roles: dict[str, int], labelled: bool | None
) -> None:
    """Fill in the roles that neither the settings nor the header gave, from what the columns hold."""

    def free() -> list[int]:
        return [n for n, cells in enumerate(columns) if n not in roles.values() and (any(cells) or len(columns) == 2)]

    def share(column: int, test: re.Pattern[str]) -> float:
        return sum(bool(test.fullmatch(cell)) for cell in columns[column]) / len(columns[column])

    missing = [side for side in SIDES if side not in roles]
    if "label" not in roles and len(free()) > len(missing):
        binary = [n for n in free() if sum(parse_label(c) is not None for c in columns[n]) > 0.6 * len(columns[n])]
        if labelled is not True:  # A short test file's row numbers are not labels.
            binary = [n for n in binary if n > 0 or len(set(columns[n])) < len(columns[n])]
        if len(binary) > 1 and labelled is not False:
            raise _ambiguous(table, header, binary, "label")
        if binary or labelled:  # With no binary column, the last one is taken, and its first bad label is reported.
            roles["label"] = (binary or free())[-1]
    if labelled and "label" not in roles:
        raise InputError(f"{table.path}: there is no label column; a train file needs two texts and a 0/1 label")

    texts = free()
    if len(texts) > len(missing):
        texts = [n for n in texts if share(n, NUMBER) < 0.9]
    if len(texts) > len(missing):
        texts = [n for n in texts if share(n, re.compile(r"[A-Za-z_-]*\d[\w-]*", re.ASCII)) < 0.9]
    if missing and len(texts) != len(missing):
        raise _ambiguous(table, header, free(), "a and data.columns.b")
    roles.update(zip(missing, texts, strict=False))

    # An unnamed first column under a header is the index that pandas and R write, not the contest's id.
    unique = [n for n in free() if len(set(columns[n])) == len(columns[n]) and (header is None or header[n])]
    if "id" not in roles and unique and (unique[0] < roles["a"] or labelled is False):
        if len(unique) > 1 and labelled is False:
            raise _ambiguous(table, header, unique, "id")
        roles["id"] = unique[0]


def _check_label(table: TextTable, header: TextRow | None, columns: list[list[str]], roles: dict[str, int]) -> None:
    """Refuse to have guessed the label where a column that has no role could as well be it."""
    names = header or [""] * len(columns)
    if suggests_label(names[roles["label"]]):
        return

    def could_be_label(cells: list[str], name: str) -> bool:
        values = set(cells) - {""}
        numbers = all(map(NUMBER.fullmatch, values))
        graded = numbers and (suggests_label(name) or not all(map(str.isdecimal, values)))
        few = len(values) <= min(_MOST_CLASSES, len(cells) // 4)
        return len(values) > 1 and (graded or few) and not suggests_bookkeeping(name)

    if rivals := [n for n, name in enumerate(names) if n not in roles.values() and could_be_label(columns[n], name)]:
        raise _ambiguous(table, header, sorted([*rivals, roles["label"]]), "label")


def _ambiguous(table: TextTable, header: TextRow | None, candidates: list[int], role: str) -> InputError:
    names = ", ".join(repr(header[n]) if header else str(n + 1) for n in candidates) or "none left"
    return InputError(f"{table.path}: cannot tell which column is which (candidates: {names}); set data.columns.{role}")
