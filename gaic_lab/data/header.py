"""Telling a table's header from its data. In a test file, one row too many or too few shifts every answer."""

import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field

from gaic_lab.data.column_names import (
    NUMBER,
    Names,
    has_column_word,
    is_column_phrase,
    is_role_name,
    is_truth,
    plain_name,
    suggests_id,
    suggests_label,
)
from gaic_lab.data.table import TextRow, TextTable, usual_width
from gaic_lab.runtime.vocabulary import UNSPACED

_SAMPLE_ROWS = 2000
_TITLE_ROWS = 20
_LONGEST_NAME = 40
_NAME = re.compile(rf"(?!.*[{UNSPACED}])[^\W\d][\w.#:()-]*(?: [\w.#()-]+)?|(?=.*[{UNSPACED}])\w{{1,6}}")
_HOW_TO_SAY = "set data.test_header to true or false"


@dataclass(frozen=True)
class Hints:
    """What a study's settings and its other files say about a file."""

    columns: Names = field(default_factory=dict)
    """The train file's columns."""
    holds_ids: bool = False
    """Whether the train file holds anonymous tokens."""
    is_graded: bool | None = None
    """Whether the labels must be grades or must be classes, if the settings say."""
    optional: Collection[str] = ()
    """The roles that this file need not have under the names that the settings give."""
    answers: int | None = None
    """The number of rows in its sample submission."""
    sample_ids: int = 0
    """The number of columns of ids in its sample submission."""

    @property
    def has_header(self) -> bool:
        return any(isinstance(name, str) for name in self.columns.values())


def known_names(row: TextRow, names: set[str]) -> int:
    """How many of the cells are among `names`, or are what columns are usually called."""
    return sum(plain_name(cell) in names or is_role_name(cell) for cell in row)


def find_header(table: TextTable, stated: bool | None, names: set[str]) -> int | None:
    """The number of the row that plainly names the columns, or None. `stated` is the user's word on it."""
    if table.keyed or stated is False:
        return 0 if table.keyed else None

    width = usual_width(table.rows[:_SAMPLE_ROWS])
    for at, row in enumerate(table.rows[:_TITLE_ROWS]):
        filled = sum(bool(cell.strip()) for cell in row)
        has_values = any(is_truth(cell) or NUMBER.fullmatch(cell.strip()) for cell in row)
        if known_names(row, names) >= 2 and not has_values:
            return at
        if len(row) >= width and filled >= 2:  # The first full row: a header with unusual names, or data.
            below = table.rows[at + 1 : at + _SAMPLE_ROWS]
            one_is_known = known_names(row, names) > 0 or any(map(suggests_id, row))
            unusual = not has_values and _names_numbers(row, below, one_is_known)
            return at if stated or (_is_numbered(row) and filled > 2) or unusual else None
    return 0 if stated else None


def _is_numbered(row: TextRow, start: int = 0) -> bool:
    """Whether the row is 0, 1, 2 …, which is how pandas names columns that have no names."""
    cells = [cell.strip() for cell in row if cell.strip()]
    return len(cells) > 1 and cells == [str(start + n) for n in range(len(cells))]


def _names_numbers(row: TextRow, below: list[TextRow], one_is_known: bool) -> bool:
    """Whether `row` reads as names, and one of them stands over a column of numbers, token ids or labels."""
    below = [other for other in below if len(other) == len(row) and any(other)]
    wordlike = all(re.fullmatch(r"([A-Za-z_#][\w.#-]*)?", cell.strip(), re.ASCII) for cell in row)

    def is_named(name: str, column: TextRow) -> bool:
        cells = set(_filled(column))
        if suggests_label(name) and name.strip() not in cells and 1 < len(cells) <= len(column) / 4:
            return True
        return bool(cells) and all(re.fullmatch(r"[-\d., ]+", cell) or is_truth(cell) for cell in _filled(column[:49]))

    return (one_is_known or wordlike) and any(map(is_named, row, zip(*below, strict=True)))


def _filled(row: TextRow) -> list[str]:
    return [cell.strip() for cell in row if cell.strip()]


def _could_be_names(row: TextRow) -> bool:
    """Whether each cell is as short as a column's name: a word or two, or a few more around a word such as `query`."""

    def could_be_name(cell: str) -> bool:
        phrase = has_column_word(cell) and len(re.findall(rf"[{UNSPACED}]{{1,2}}|[^\s{UNSPACED}]+", cell)) <= 4
        return len(cell) <= _LONGEST_NAME and bool(_NAME.fullmatch(cell) or (phrase and cell[-1] not in "?.!？。！"))

    return len(_filled(row)) > 1 and all(map(could_be_name, _filled(row)))


def _are_twins(a: str, b: str) -> bool:
    """Whether the two cells differ only in a last character that counts, as `q1` and `q2` do."""
    return a[:-1] == b[:-1] != "" and (a[-1] + b[-1]).lower() in ("01", "12", "ab", "一二")


def _script(row: TextRow) -> bool | None:
    """Whether a row that could be names is written in ASCII, or None for a row that could not."""
    return "".join(row).isascii() if _could_be_names(row) else None


def starts_with_header(table: TextTable, stated: bool | None, train: Hints, names: set[str]) -> bool:
    """Whether the first row of a test file in which `find_header` found none is a header after all.

    Where nothing settles a real doubt, the file is refused.
    """
    first, rest, answers = table.rows[0], table.rows[1:_SAMPLE_ROWS], train.answers
    cells = _filled(first)
    if len(cells) == 1 < len(first) and answers is None and not any(len(_filled(row)) == 1 for row in rest[2:]):
        raise table.fault(
            0, f"if {cells[0]!r} is a title, remove it; if it is a pair with an empty side, {_HOW_TO_SAY}"
        )
    numbered = _is_numbered(first) or (not train.holds_ids and _is_numbered(first, start=1))
    if not (numbered or _could_be_names(first)):
        return False
    known = [plain_name(cell) in names or is_column_phrase(cell) for cell in cells]
    stands_out = bool(rest) and list(map(_script, rest)).count(_script(first)) <= 0.05 * len(rest)
    suspect = numbered or _are_twins(*cells[-2:]) or any(known) or all(map(has_column_word, cells))
    if not (suspect or (stated is None and (stands_out or train.has_header))):
        return False
    rows = sum(bool(_filled(row)) for row in table.rows)
    if answers in (rows, rows - 1):
        return answers == rows - 1
    if numbered:
        certain = not train.holds_ids or "0" in names
    else:
        certain = train.holds_ids or (any(known) and train.has_header) or (all(known) and stands_out)
    if certain and stated is None:
        return True
    raise table.fault(0, f"cannot tell whether {', '.join(map(repr, cells))} is a header or a pair; {_HOW_TO_SAY}")


def repeated_headers(table: TextTable, start: int, header: Sequence[str] | None, *, strict: bool) -> set[int]:
    """The rows from `start` on that repeat the header, as they do where files were joined end to end.

    If `strict`, a row that looks like some other header is refused.
    """
    if table.keyed or not (header or strict):
        return set()
    own = [plain_name(cell) for cell in _filled(tuple(header or ()))]
    last = max((n for n, cell in enumerate(header or table.rows[start]) if cell.strip()), default=0)
    # Few distinct cells could end a header, so only the rows that end in one are looked at closely.
    ends = {row[last] for row in table.rows if len(row) > last and len(row[last]) <= _LONGEST_NAME}
    ends = {cell for cell in ends if plain_name(cell) in own or (strict and is_column_phrase(cell))}
    repeats = set()
    for n, row in enumerate(table.rows[start:] if ends else [], start):
        if len(row) > last and row[last] in ends:
            same = list(map(plain_name, _filled(row))) == own
            if same and not _is_numbered(row):
                repeats.add(n)
            elif strict and n and (same or (len(_filled(row)) > 1 and all(map(is_column_phrase, _filled(row))))):
                raise table.fault(n, f"this row looks like a header; remove it or, if it is a pair, {_HOW_TO_SAY}")
    return repeats
