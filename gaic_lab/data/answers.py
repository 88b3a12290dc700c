"""Reading a file in the form of a submission: a contest's sample, or somebody's predictions."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal

import numpy as np

from gaic_lab.data.column_names import ROLES, plain_name, suggests_id, suggests_label
from gaic_lab.data.formats.any_form import FORMS, read_table
from gaic_lab.data.formats.delimited import KINDS
from gaic_lab.data.table import Form, TextRow, TextTable, usual_width
from gaic_lab.errors import InputError
from gaic_lab.tasks.spelling import (
    TRUTH_WORDS,
    in_case_of,
    is_number,
    is_opposite,
    may_be_blank,
    tidy,
    truth_of,
    value_of,
)
from gaic_lab.tasks.task import Task

Fill = Literal["id", "answer"] | int
"""What a column holds: cells of the test file, the answer, or the probability of the class with this number."""

_SAMPLE_ROWS = 200


@dataclass(frozen=True)
class Answers:
    """A file with one row for each test row."""

    table: TextTable
    header: TextRow | None
    start: int
    """The table's first row of answers."""
    columns: list[list[str]]
    fills: list[Fill]
    form: Form

    def __len__(self) -> int:
        return len(self.columns[0])

    def fault(self, row: int, message: str) -> InputError:
        return self.table.fault(self.start + row, message)

    @property
    def grades(self) -> list[str]:
        """The answers that are numbers but neither whole nor probabilities."""
        numbers = {cell: value for cell in sorted(self.values) if isinstance(value := value_of(cell), float)}
        return [cell for cell, value in numbers.items() if value % 1 and not 0 < value < 1]

    def places(self, fill: Fill) -> list[int]:
        return [n for n, own in enumerate(self.fills) if own == fill]

    @property
    def ids(self) -> list[list[str]]:
        return [self.columns[n] for n in self.places("id")]

    @property
    def values(self) -> set[str]:
        """The distinct cells of the answers or, with no column for those, of the probabilities."""
        places = self.places("answer") or [n for n, fill in enumerate(self.fills) if fill != "id"]
        return set().union(*(self.columns[n] for n in places))

    def spelling(self, task: Task) -> list[str] | None:
        """Each class's label as the answers spell it, or None where that is as the train file does or is not shown."""
        shown = sorted({tidy(cell) for cell in self.values if not may_be_blank(cell) or tidy(cell) in task.words})
        are_numbers, are_words = all(map(is_number, shown)), not all(map(is_number, task.words))
        if not (shown and self.places("answer")) or (are_numbers and not all(x.lstrip("-").isdigit() for x in shown)):
            return None
        words = in_case_of(shown, task.words)
        # Beside numbers such as 1 and 2, a sample of zeros only holds places.
        if words is None and task.outputs == 1 and task.words and (are_words or not are_numbers or len(shown) == 2):
            words = next(filter(None, (in_case_of(shown, truths) for truths in TRUTH_WORDS)), None)
        if words is None and any(cell.startswith(("[", "{")) for cell in shown):
            raise InputError(f"{self.table.path}: its answers are lists, which cannot be written; give each a column")
        if words is None and (not are_numbers or (are_words and len(shown) > 1)):
            labels = ", ".join(task.words[:10]) or "numbers"
            fault = f"it answers {', '.join(map(repr, shown[:3]))}, but the train file's labels are {labels}"
            raise InputError(f"{self.table.path}: {fault}; spell them alike")
        return None if words == list(task.words) else words


def read_answers(path: Path, task: Task, encoding: str | None = None, label: str | int | None = None) -> Answers:
    """Read the file. `label` is the name that its column of answers may have."""
    table = _split_at_spaces(read_table(path, encoding))
    width = usual_width(table.rows)
    while width > 1 and not any("".join(row[width - 1 :]).strip() for row in table.rows):
        width -= 1  # Spreadsheets leave empty columns on the right.
    kept = [n for n, row in enumerate(table.rows) if "".join(row).strip()]
    rows = [tuple(map(str.strip, table.rows[n])) for n in kept]
    table = replace(table, rows=rows, lines=[table.lines[n] for n in kept])

    start = 1 if table.keyed else _first_answer(rows, width, task)
    header = rows[start - 1][:width] if 0 < start <= len(rows) and len(rows[start - 1]) >= width else None
    for n, row in enumerate(rows[start:], start):
        if len(row) < width or any(row[width:]):
            raise table.ragged(n, width)
    index = int(width > 2 and header is not None and not header[0])  # The unnamed column that pandas adds.
    header, columns = header and header[index:], [[row[n] for row in rows[start:]] for n in range(index, width)]
    return Answers(
        table, header, start, columns, _fills(table, header, columns, task, label), _form(table, columns, index)
    )


def _split_at_spaces(table: TextTable) -> TextTable:
    """The table, with its one column split where each line is an id and an answer with a space between."""
    if table.keyed or table.encoding is None or any(len(row) > 1 for row in table.rows):
        return table
    rows = [tuple(row[0].split()) for row in table.rows]
    if len({*map(len, rows)}) > 1 or len(rows[0]) < 2 or len({row[:-1] for row in rows}) < len(rows):
        return table
    return replace(table, rows=rows, form=table.form._replace(kind=KINDS[" "]))


def _first_answer(rows: list[TextRow], width: int, task: Task) -> int:
    """The first row under any title and header. Where no row shows an answer, the first one is the header."""
    full = [n for n, row in enumerate(rows) if len(row) >= width]
    last = rows[full[-1]][:width]
    for n in full[:_SAMPLE_ROWS]:
        row = rows[n][:width]
        is_named = any(_is_name(cell, task) and cell != below for cell, below in zip(row, last, strict=True))
        is_numbered = width > 1 and row == tuple(map(str, range(width))) and not "".join(last).isdecimal()
        is_answer = is_number(row[-1]) or (not is_number(last[-1]) and _is_label(row[-1], task))
        if is_answer and not is_named and not (is_numbered and (width > 2 or not last[0].isdecimal())):
            return n
    return full[0] + 1


def _is_name(cell: str, task: Task) -> bool:
    return (suggests_id(cell) or bool(ROLES["label"].fullmatch(plain_name(cell)))) and not _is_label(cell, task)


def _is_label(cell: str, task: Task) -> bool:
    return truth_of(cell) in (0, 1) or task.parse(cell) is not None or (bool(cell) and may_be_blank(cell))


def _fills(
    table: TextTable, header: TextRow | None, columns: list[list[str]], task: Task, label: str | int | None
) -> list[Fill]:
    classes = _class_columns(table, header, columns, task)
    rest = [n for n in range(len(columns)) if n not in classes]
    names = header or [""] * len(columns)
    unnamed = [n for n in rest if not suggests_id(names[n])]
    said = [n for n in unnamed if _suggests_answer(names[n])]
    said = [n for n in rest if isinstance(label, str) and plain_name(names[n]) == plain_name(label)] or said
    said = [n for n in said if len({*columns[n]}) <= len(columns[n]) / 2] or said  # The others are texts or ids.
    if len(said) > 1:
        found = " or ".join(repr(names[n]) for n in said)
        raise InputError(f"{table.path}: the answers could go in {found}; name one as data.columns.label, in train too")
    answer = (said if classes else said or unnamed or rest)[-1:]
    return [classes.get(n, "answer" if [n] == answer else "id") for n in range(len(columns))]


def _suggests_answer(name: str) -> bool:
    return suggests_label(name) or bool(re.search(r"pred|prob|预测|^y$", name.casefold()))


def _class_columns(table: TextTable, header: TextRow | None, columns: list[list[str]], task: Task) -> dict[int, int]:
    """The class whose probability each column holds, if there is a column for every class."""
    count, names = len(task.words), header or ()
    values = [[value_of(cell) if cell else 0.0 for cell in cells[:_SAMPLE_ROWS]] for cells in columns]
    chances = [n for n, own in enumerate(values) if all(isinstance(x, float) and 0 <= x <= 1 for x in own)]
    named = {n: own for n in chances if names and (own := _class_named(names[n], task.words)) is not None}
    if count and sorted(named.values()) == list(range(count)):
        return named
    last = list(range(len(columns)))[-count:]
    if not count or len(last) < count or not set(last) <= set(chances) or (names and suggests_id(names[last[0]])):
        return {}
    if not np.allclose(np.sum([values[n] for n in last], axis=0), 1, atol=0.05):
        return {}
    bare = [re.sub(r"(?i)^(prob\w*?|pred\w*?|p|is)[_ ]|[_ ](prob\w*|score)$", "", names[n]) for n in last if names]
    if len(bare) == 2 and any(map(is_opposite, bare, bare[::-1])):
        return dict(zip(last, (0, 1) if is_opposite(*bare) else (1, 0), strict=True))
    # Only names that merely count, such as class_1 and class_2, leave the order to the labels' numbers.
    counted = [re.findall(r"\d+$", name) for name in bare]
    counts = all(counted) and counted == sorted(counted, key=lambda number: int(number[0]))
    if not (counts and all(map(is_number, task.words))):
        raise InputError(f"{table.path}: name the probabilities' columns after the classes: {', '.join(task.words)}")
    return dict(zip(last, np.argsort(list(map(float, task.words))).tolist(), strict=True))


def _class_named(name: str, words: Sequence[str]) -> int | None:
    """The class that a column's name starts or ends with, as `prob_neutral` does. The longest such label counts."""
    own, *others = (re.sub(r"[_ ]|(?<=[^\W_])-(?=\D)", "", text.casefold()) for text in (name, *words))
    found = [n for n, word in enumerate(others) if own.startswith(word) or own.endswith(word)]
    return max(found, key=lambda n: (len(others[n]), own.endswith(others[n])), default=None)


def _form(table: TextTable, columns: list[list[str]], index: int) -> Form:
    """The file's form. One that a spreadsheet has saved anew, or that has no separator, goes by its suffix."""
    form = table.form._replace(literal=[n - index for n in table.form.literal if n >= index])
    has_commas = any(re.fullmatch(r"\d+,\d+", cell) for cell in columns[-1][:_SAMPLE_ROWS])
    is_resaved = has_commas or str(table.encoding).startswith("utf-16")
    if form.kind.endswith("separated") and (is_resaved or len(columns) == 1):
        return form._replace(kind=FORMS[".tsv" if form.suffix == ".tsv" else ".csv"].kind)
    return form
