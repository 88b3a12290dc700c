"""A file of any form as rows of text cells."""

import json
import unicodedata
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from gaic_lab.errors import InputError

_LONGEST_WORDS = 5
"""The mean length beyond which a list's items, in a script without spaces, are texts and not words."""

TextRow = tuple[str, ...]


class Form(NamedTuple):
    """How a table is saved."""

    kind: str = "comma-separated"
    """Such as `tab-separated`, `JSON` or `Parquet`."""
    suffix: str = ".csv"
    """The end of the file's name, inside any archive."""
    literal: Sequence[int] = ()
    """The columns that hold numbers or booleans, in a form that tells those from text."""
    is_array: bool = False
    """Whether JSON is one array, and not a record a line."""
    is_nested: bool = False
    """Whether dots in the names of JSON's columns stand for objects within objects."""


class Places(NamedTuple):
    """Where some rows are in their file."""

    path: Path
    numbers: Sequence[int]
    unit: str = "line"

    def fault(self, row: int, message: str) -> InputError:
        return InputError(f"{self.path}, {self.unit} {self.numbers[row]}: {message}")


@dataclass(frozen=True)
class TextTable:
    """A file's rows, before any is known to be a header."""

    path: Path
    form: Form
    rows: list[TextRow]
    lines: Sequence[int]
    """The number of the line, or other `unit`, on which each row starts."""
    unit: str = "line"
    keyed: bool = False
    """Whether the first row is known to name the columns, as JSON's keys do."""
    encoding: str | None = None
    """The encoding that it was read in, if it is a text file."""

    def fault(self, row: int, message: str) -> InputError:
        return Places(self.path, self.lines, self.unit).fault(row, message)

    def ragged(self, row: int, width: int, advice: str = "") -> InputError:
        """The error for a row that has more or fewer cells than the file's `width`."""
        return self.fault(row, f"{len(self.rows[row])} column(s) where the file has {width}{advice}")


def usual_width(rows: list[TextRow]) -> int:
    return commonest_width(Counter(map(len, rows)))


def commonest_width(widths: Counter[int]) -> int:
    """The commonest number of cells; of two that are as common, the larger."""
    return max(widths, key=lambda width: (widths[width], width))


def as_cell(value: object) -> str:
    """A typed value as text. A list of tokens becomes a sentence, and any other structure stays JSON."""
    if isinstance(value, list) and not any(isinstance(item, list | dict | tuple) for item in value):
        text = " ".join(map(as_cell, value))
        if text.count(" ") < max(len(value), 1) and (text.isascii() or len(text) <= (_LONGEST_WORDS + 1) * len(value)):
            return text
    if isinstance(value, list | dict):
        value = value[0] if isinstance(value, list) and len(value) == 1 and isinstance(value[0], str) else value
        value = value if isinstance(value, str) else json.dumps(value, ensure_ascii=False, default=str)
    # JSON can spell half of a surrogate pair, which no file or screen can hold.
    return "" if value is None else unicodedata.normalize("NFC", str(value).encode(errors="replace").decode())


def typed_rows(form: Form, rows: Sequence[TextRow]) -> list[list[Any]]:
    """The rows, with the cells of the form's literal columns as numbers or booleans where they are such."""

    def typed(cell: str) -> Any:
        try:
            return json.loads(cell.lower() or "null")
        except ValueError:
            return cell

    return [[typed(cell) if n in form.literal else cell for n, cell in enumerate(row)] for row in rows]
