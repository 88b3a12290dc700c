"""Finding a table's header, and which of its columns holds what."""

import re
from dataclasses import dataclass

from gaic_lab.data.table import TextRow, TextTable, usual_width
from gaic_lab.errors import InputError, suggest
from gaic_lab.spec.settings import ReadingSettings

_LABEL_WORDS = {"false": 0, "true": 1, "no": 0, "yes": 1, "否": 0, "是": 1}
_LABEL = re.compile(
    r"(gold)?labels?|is(duplicate|paraphrase|match|similar)|duplicate|target|quality|match|class|y"
    r"|标签|标注|类别|是否(相似|匹配|相同|重复)"
)
_ID = re.compile(r"(test|pair|row|sample)?(id|idx|index)|guid|编号|序号")
_TEXT = r"(?:sentence|sent|text|question|query|string|seq|ids|tokens|title|q|s|句子|文本|问题|问句|查询|语句)"
_SIDES = {
    role: re.compile(rf"{_TEXT}(?:{marks})|(?:{marks}){_TEXT}|{alone}")
    for role, marks, alone in (
        ("a", "1|a|一|left|first", "a|left|premise"),
        ("b", "2|b|二|right|second", "b|right|hypothesis"),
    )
}
_ROLES = {**_SIDES, "label": _LABEL, "id": _ID}
_NUMBER = re.compile(r"[-+]?[\d.,]+")
_SAMPLE_ROWS = 2000
_TITLE_ROWS = 20

Names = dict[str, str | int]
"""By role, a column's name or, where it has none, its number from 1."""


def parse_label(cell: str) -> int | None:
    word = cell.strip().lower()
    return int(word[0]) if re.fullmatch(r"[01]([.,]0*)?(e[-+]?0+)?", word) else _LABEL_WORDS.get(word)


def plain_name(name: str) -> str:
    """A column's name without case, spaces or punctuation."""
    return re.sub(r"[\W_]", "", name.casefold())


@dataclass(frozen=True)
class Layout:
    header: TextRow | None
    start: int
    """The first row of data; anything above the header is a title."""
    width: int
    roles: dict[str, int]
    """The column of `a`, `b` and, where there is one, `label`, `id` and `fold`."""


def find_layout(table: TextTable, reading: ReadingSettings, labelled: bool | None, like: Names) -> Layout:
    """`labelled` is None where a label is welcome but not needed; `like` is what the train file's columns were."""
    given = {role: column for role, column in reading.columns if column is not None}
    if reading.fold_column is not None:
        given["fold"] = reading.fold_column
    names = {plain_name(name) for name in [*like.values(), *given.values()] if isinstance(name, str)} - {""}
    at = _header_row(table, reading.header, names)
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

    if like and reading.header and header and not _known(header, names):
        raise table.fault(start - 1, "data.header is true, but this row has none of the train file's column names")
    sides = {side: like[side] for side in _SIDES if isinstance(like.get(side), str) and like[side]}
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
    for role, pattern in _ROLES.items():
        named = [n for n, name in enumerate(header or ()) if pattern.fullmatch(plain_name(name))]
        named = [n for n in named if n not in roles.values()]
        if len(named) > 1 and role not in roles and (role != "id" or labelled is False):
            raise _ambiguous(table, header, named, role)
        if named:
            roles.setdefault(role, named[0])
    _infer_roles(table, header, columns, roles, labelled)
    numeric = [all(map(_NUMBER.fullmatch, columns[roles[side]])) for side in _SIDES]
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


def _known(row: TextRow, names: set[str]) -> int:
    """How many of the cells are among `names`, or are what columns are usually called."""
    return sum(
        name in names or any(usual.fullmatch(name) for usual in _ROLES.values()) for name in map(plain_name, row)
    )


def _header_row(table: TextTable, stated: bool | None, names: set[str]) -> int | None:
    if table.keyed or stated is False:
        return 0 if table.keyed else None

    width = usual_width(table.rows[:_SAMPLE_ROWS])
    for at, row in enumerate(table.rows[:_TITLE_ROWS]):
        filled = sum(bool(cell.strip()) for cell in row)
        has_values = any(parse_label(cell) is not None or _NUMBER.fullmatch(cell.strip()) for cell in row)
        if _known(row, names) >= 2 and not has_values:
            return at
        if len(row) >= width and filled >= 2:  # The first full row: a header with unusual names, or data.
            numbered = [cell.strip() for cell in row if cell.strip()] == [str(n) for n in range(filled)] and filled > 2
            unusual = not has_values and _names_numbers(row, table.rows[at + 1 : at + 50], _known(row, names) > 0)
            return at if stated or numbered or unusual else None
    return 0 if stated else None


def _names_numbers(row: TextRow, below: list[TextRow], one_is_known: bool) -> bool:
    """Whether `row` reads as names, and one of them stands over a column of numbers, token ids or labels."""
    below = [other for other in below if len(other) == len(row) and any(other)]
    wordlike = all(re.fullmatch(r"([A-Za-z_#][\w.#-]*)?", cell.strip(), re.ASCII) for cell in row)
    return (one_is_known or wordlike) and any(
        all(re.fullmatch(r"[\d., ]+", cell) or parse_label(cell) is not None for cell in column)
        for column in zip(*below, strict=True)
    )


def _infer_roles(
    table: TextTable, header: TextRow | None, columns: list[list[str]], roles: dict[str, int], labelled: bool | None
) -> None:
    """Fill in the roles that neither the settings nor the header gave, from what the columns hold."""

    def free() -> list[int]:
        return [n for n, cells in enumerate(columns) if n not in roles.values() and (any(cells) or len(columns) == 2)]

    def share(column: int, test: re.Pattern[str]) -> float:
        return sum(bool(test.fullmatch(cell)) for cell in columns[column]) / len(columns[column])

    missing = [side for side in _SIDES if side not in roles]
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
        texts = [n for n in texts if share(n, _NUMBER) < 0.9]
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


def _ambiguous(table: TextTable, header: TextRow | None, candidates: list[int], role: str) -> InputError:
    names = ", ".join(repr(header[n]) if header else str(n + 1) for n in candidates) or "none left"
    return InputError(f"{table.path}: cannot tell which column is which (candidates: {names}); set data.columns.{role}")
