"""A CSV, TSV or JSON Lines file as rows of text cells."""

import csv
import io
import json
import re
import unicodedata
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

from gaic_lab.errors import InputError
from gaic_lab.files import read_text

DELIMITERS = {"\t": "tab", ",": "comma", ";": "semicolon", "|": "bar"}
MAX_CELL_CHARACTERS = 100_000
_SAMPLE_LINES = 200
_ENCODING_ADVICE = (
    "save it as UTF-8 CSV, or give its encoding as data.encoding or --encoding: "
    "gb18030 for Chinese Excel, cp1252 for Western Excel"
)
_QUOTED = re.compile(r'"(?:[^"]|"")*"')

TextRow = tuple[str, ...]


@dataclass(frozen=True)
class TextTable:
    """A file's rows, before any is known to be a header."""

    path: Path
    kind: str
    """How the file is laid out, such as `tab-separated` or `JSON`."""
    rows: list[TextRow]
    lines: list[int]
    """The line on which each row starts."""
    keyed: bool = False
    """Whether the first row is known to name the columns, as JSON's keys do."""

    def fault(self, row: int, message: str) -> InputError:
        return InputError(f"{self.path}, line {self.lines[row]}: {message}")


def read_table(path: Path, encoding: str | None = None) -> TextTable:
    """Every row that is not a blank line. Rows may differ in width; cells keep their outer spaces."""
    text = unicodedata.normalize("NFC", read_text(path, encoding, _ENCODING_ADVICE))
    if not text or text.isspace():
        raise InputError(f"{path}: the file is empty")
    if re.match(r'\s*\{\s*"', text) or path.suffix.lower() in (".json", ".jsonl", ".ndjson"):
        return _json_table(path, text)
    delimiter = _delimiter(text)
    return _tab_table(path, text) if delimiter == "\t" else _csv_table(path, text, delimiter)


def usual_width(rows: list[TextRow]) -> int:
    """The commonest number of cells; of two that are as common, the larger."""
    widths = Counter(map(len, rows))
    return max(widths, key=lambda width: (widths[width], width))


def _delimiter(text: str) -> str:
    """The delimiter that splits most of the first lines alike. Text seldom holds a tab, so tabs win readily."""
    lines = [line for line in text[:1_000_000].split("\n", _SAMPLE_LINES)[:_SAMPLE_LINES] if line.strip(" ")]
    # A quoted cell may hold delimiters and line breaks that are not the file's own.
    unquoted = re.sub(r'(?:^|(?<=[,;|\t])) ?"(?:[^"]|"")*"(?=[,;|\t]|$)', "x", "\n".join(lines), flags=re.M)

    def fit(delimiter: str) -> tuple[float, int]:
        counts = [line.count(delimiter) for line in unquoted.split("\n")]
        usual = Counter(filter(None, counts)).most_common(1) or [(0, 0)]
        return usual[0][1] / len(counts), usual[0][0]

    fits = {delimiter: fit(delimiter) for delimiter in DELIMITERS}
    return "\t" if fits["\t"][0] >= 0.5 else max(fits, key=fits.__getitem__)


def _tab_table(path: Path, text: str) -> TextTable:
    """Read a TSV.

    There a quote is usually just a character, so quoting is undone only where a writer clearly applied it.
    """
    lines = text.split("\n")
    numbers = [number for number, line in enumerate(lines, 1) if "\t" in line or line.strip()]
    rows = [tuple(lines[number - 1].split("\t")) for number in numbers]
    table = TextTable(path, "tab-separated", rows, numbers)
    if '"' not in text:
        return table
    with_quotes = [cell for row in rows for cell in row if '"' in cell]
    if all(_QUOTED.fullmatch(cell) for cell in with_quotes):
        escaped = any('""' in cell[1:-1] for cell in with_quotes)
        return _csv_table(path, text, "\t") if escaped or len(with_quotes) >= len(rows) else table
    width = usual_width(rows)
    if all(len(row) == width for row in rows if '"' in "".join(row)):
        return table
    try:  # Ragged rows with quotes: cells that hold a tab or a line break, if the quoting is sound throughout.
        quoted = _csv_table(path, text, "\t")
    except InputError:
        return table
    swallowed_a_row = any("\n" in cell and cell.count("\t") >= width - 1 for row in quoted.rows for cell in row)
    return table if swallowed_a_row else quoted


def _csv_table(path: Path, text: str, delimiter: str) -> TextTable:
    reader = csv.reader(io.StringIO(text), delimiter=delimiter, strict=True, skipinitialspace=True)
    rows, lines, line = [], [], 1
    try:
        for row in reader:
            if len(row) > 1 or (row and row[0].strip()):
                rows.append(tuple(row))
                lines.append(line)
            line = reader.line_num + 1
    except csv.Error as error:
        raise InputError(
            f"{path}, line {line}: bad quoting or an oversized cell ({error}); "
            'a cell that opens with " must close with it, and double any inside'
        ) from None
    if not rows:
        raise InputError(f"{path}: the file is empty")
    return TextTable(path, f"{DELIMITERS[delimiter]}-separated", rows, lines)


def _json_table(path: Path, text: str) -> TextTable:
    is_array = text.lstrip().startswith("[")
    records, lines = [], []
    for number, line in enumerate([text] if is_array else text.split("\n"), 1):
        if not line.strip():
            continue
        try:
            # Numbers stay as they were typed: an id of 1.10 is not 1.1.
            value = json.loads(line, parse_float=str, parse_int=str, parse_constant=str)
        except (json.JSONDecodeError, RecursionError) as error:
            where = number + getattr(error, "lineno", 1) - 1
            raise InputError(f"{path}, line {where}: not JSON Lines: {getattr(error, 'msg', error)}") from None
        for record in value if is_array else [value]:
            if not isinstance(record, dict):
                raise InputError(f"{path}, line {number}: each record should be a JSON object")
            records.append(record)
            lines.append(number)
    if not records:
        raise InputError(f"{path}: the file is empty")
    keys = tuple(dict.fromkeys(key for record in records for key in record))
    rows = [tuple(_json_cell(record.get(key)) for key in keys) for record in records]
    return TextTable(path, "JSON", [tuple(map(_json_cell, keys)), *rows], [lines[0], *lines], keyed=True)


def _json_cell(value: object) -> str:
    if isinstance(value, list):
        return " ".join(map(_json_cell, value))
    # JSON can spell half of a surrogate pair, which no file or screen can hold.
    return "" if value is None else unicodedata.normalize("NFC", str(value).encode(errors="replace").decode())
