"""Finding which of a table's columns holds what."""

from dataclasses import dataclass

from gaic_lab.data.column_names import (
    NUMBER,
    ROLES,
    SIDES,
    Names,
    has_column_word,
    plain_name,
    suggests_bookkeeping,
    suggests_label,
)
from gaic_lab.data.header import Hints, find_header, known_names, starts_with_header
from gaic_lab.data.label_column import Column, label_candidates
from gaic_lab.data.table import TextRow, TextTable, usual_width
from gaic_lab.errors import InputError, suggest
from gaic_lab.spec.settings import ReadingSettings

_SAMPLE_ROWS = 2000
TRAINING_ROLES = ("label", "fold", "group", "weight")
"""The roles that only a labelled file has."""


@dataclass(frozen=True)
class Layout:
    """Where a table's data start, and what its columns hold."""

    header: TextRow | None
    start: int
    """The first row of data; anything above the header is a title."""
    width: int
    roles: dict[str, int]
    """The column of `a`, `b` and, where there is one, `id` and each of `TRAINING_ROLES`."""


def find_layout(table: TextTable, reading: ReadingSettings, labelled: bool | None, hints: Hints) -> Layout:
    """Find the header and the columns' roles. The arguments are those of `read_pairs`."""
    like = hints.columns
    given = {role: column for role, column in reading.columns if column is not None}
    if reading.fold_column is not None:
        given["fold"] = reading.fold_column
    names = {plain_name(name) for name in [*like.values(), *given.values()] if isinstance(name, str)} - {""}
    is_told = labelled is False and reading.test_header is not None
    at = find_header(table, reading.test_header if is_told else reading.header, names)
    if at is None and labelled is False and not is_told:
        at = 0 if starts_with_header(table, reading.header, hints, names) else None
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
    columns = [Column(n, header[n] if header else "", [row[n].strip() for row in sample]) for n in range(width)]

    if like and reading.header and not is_told and header and not known_names(header, names):
        message = "data.header is true, but this row has none of the train file's column names; see data.test_header"
        raise table.fault(start - 1, message)
    sides = {side: like[side] for side in SIDES if isinstance(like.get(side), str) and like[side]}
    found = {side: name for side, name in sides.items() if find_column(name, header, width) is not None}
    if len(found) == 1 and not set(SIDES) & set(given):
        given |= found
    if len({find_column(name, header, width) for name in found.values()}) == 2:
        given |= sides  # The same names hold the same texts, wherever they stand.
        label = like.get("label")
        given |= {"label": label} if isinstance(label, str) and label in (header or ()) else {}

    roles = _given_roles(table, header, width, given, labelled, hints)
    _infer_roles(table, columns, roles, labelled, hints)
    for side in sides.keys() - given.keys():
        if any(_is_poor_match(columns[roles[side]], columns[roles[known]]) for known in found):
            raise InputError(f"{table.path}: there is no column {sides[side]!r} for one of the two texts")
    numeric = [all(map(NUMBER.fullmatch, columns[roles[side]].cells)) for side in SIDES]
    if like and width > 2 and isinstance(given.get("a"), int) and numeric[0] != numeric[1] and not reading.lookup:
        message = (
            "by its numbers, data.columns takes an id for a text here; give both files a header, and use its names"
        )
        raise InputError(f"{table.path}: {message}")
    return Layout(header, start, width, roles)


def find_column(column: str | int, header: TextRow | None, width: int) -> int | None:
    """The place of the column with this name, or with this number from 1."""
    if isinstance(column, int):
        return column - 1 if column <= width else None
    if header and column in header:
        return header.index(column)
    return next((n for n, name in enumerate(header or ()) if plain_name(name) == plain_name(column)), None)


def no_column(table: TextTable, header: TextRow | None, width: int, column: str | int, key: str) -> InputError:
    hint = suggest(str(column), header or [str(n + 1) for n in range(width)])
    return InputError(f"{table.path}: there is no column {column!r} for {key}; {hint}")


def _is_poor_match(guess: Column, text: Column) -> bool:
    """Whether a column that was guessed to go with `text` is more likely a label or a note than the other text."""
    is_named_as_text = has_column_word(guess.name) and not suggests_bookkeeping(guess.name)
    return guess.could_be_label and not text.could_be_label and not is_named_as_text


def _given_roles(
    table: TextTable, header: TextRow | None, width: int, given: Names, labelled: bool | None, hints: Hints
) -> dict[str, int]:
    roles: dict[str, int] = {}
    for role, column in given.items():
        found = find_column(column, header, width)
        if labelled is False and role in TRAINING_ROLES:  # Its label is only kept from being taken for a text.
            roles |= {role: found} if role == "label" and found is not None and isinstance(column, str) else {}
        elif found is not None:
            roles[role] = found
        elif role not in hints.optional and (role != "id" or labelled is False):  # A train file needs no id.
            key = "data.fold_column" if role == "fold" else f"data.columns.{role}"
            raise no_column(table, header, width, column, key)
    apart = [column for role, column in roles.items() if role != "group"]  # A group may be one of the texts.
    if len(set(apart)) < len(apart):
        raise InputError(f"{table.path}: data.columns and data.fold_column give one column two roles")
    return roles


def _infer_roles(
    table: TextTable, columns: list[Column], roles: dict[str, int], labelled: bool | None, hints: Hints
) -> None:
    """Fill in the roles that the settings did not give, from the columns' names and from what they hold."""

    def free() -> list[Column]:
        taken = {n for role, n in roles.items() if role != "group" or not columns[n].could_be_text}
        return [column for column in columns if column.number not in taken]

    def named(role: str) -> list[Column]:
        return [column for column in free() if ROLES[role].fullmatch(plain_name(column.name))]

    def take(role: str, candidates: list[Column], *, must_be_clear: bool) -> None:
        if len(candidates) > 1 and must_be_clear and role not in roles:
            raise _ambiguous(table, candidates, f"data.columns.{role}")
        if candidates:
            roles.setdefault(role, candidates[0].number)

    for side in SIDES:
        take(side, named(side), must_be_clear=True)
    # A sample's ids are found among all the columns, so with one there is no need to choose.
    needs_id = labelled is False and not hints.sample_ids
    take("id", named("id"), must_be_clear=needs_id)
    missing = [side for side in SIDES if side not in roles]
    if "label" not in roles:
        spare = [column for column in free() if column.number != roles.get("group")]
        texts = len(missing) - (len(free()) - len(spare) if missing else 0)
        take("label", label_candidates(spare, texts, hints.is_graded, labelled), must_be_clear=labelled is not False)
    if labelled and "label" not in roles:
        raise InputError(f"{table.path}: there is no label column beside the two texts; see data.columns.label")

    texts_left = [column for column in free() if any(column.cells) or len(columns) == 2]
    if len(texts_left) > len(missing):
        texts_left = [column for column in texts_left if column.number != roles.get("group")]
    if len(texts_left) > len(missing):
        texts_left = [column for column in texts_left if not column.holds_numbers]
    if len(texts_left) > len(missing):
        texts_left = [column for column in texts_left if not column.holds_keys]
    if len(texts_left) > len(missing):  # One of two judgements is left over.
        texts_left = [column for column in texts_left if not (suggests_label(column.name) and column.could_be_label)]
    if missing and len(texts_left) != len(missing):
        raise _ambiguous(table, free(), "data.columns.a and data.columns.b")
    roles.update((side, column.number) for side, column in zip(missing, texts_left, strict=False))

    # An unnamed first column under a header is the index that pandas and R write, not the contest's id.
    has_names = any(column.name for column in columns)
    unique = [column for column in free() if column.is_unique and (column.name or not has_names)]
    unique = [column for column in unique if not suggests_label(column.name)]
    if unique and (unique[0].number < roles["a"] or labelled is False) and (len(unique) == 1 or not hints.sample_ids):
        take("id", unique, must_be_clear=needs_id)


def _ambiguous(table: TextTable, candidates: list[Column], setting: str) -> InputError:
    names = ", ".join(repr(column.name) if column.name else str(column.number + 1) for column in candidates)
    return InputError(f"{table.path}: cannot tell which column is which (candidates: {names or 'none'}); set {setting}")
