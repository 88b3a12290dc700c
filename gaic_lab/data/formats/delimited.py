"""Text whose cells are separated by tabs, commas, semicolons or bars."""

import csv
import io
import re
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

from gaic_lab.data.table import Form, TextRow, TextTable, usual_width
from gaic_lab.errors import InputError

KINDS = {
    "\t": "tab-separated",
    ",": "comma-separated",
    ";": "semicolon-separated",
    "|": "bar-separated",
    " ": "space-separated",
}
_SAMPLE_LINES = 200
_QUOTED = re.compile(r'"(?:[^"]|"")*"')


def read_delimited(path: Path, text: str) -> TextTable:
    delimiter = _delimiter(text)
    return _tab_table(path, text) if delimiter == "\t" else _csv_table(path, text, delimiter)


def write_delimited(form: Form, rows: Sequence[TextRow]) -> bytes:
    delimiter, text = next(sign for sign, kind in KINDS.items() if kind == form.kind), io.StringIO()
    csv.writer(text, delimiter=delimiter, lineterminator="\n").writerows(rows)
    return text.getvalue().encode()


def _delimiter(text: str) -> str:
    """The delimiter that splits most of the first lines alike. Text seldom holds a tab, so tabs win readily."""
    lines = [line for line in text[:1_000_000].split("\n", _SAMPLE_LINES)[:_SAMPLE_LINES] if line.strip(" ")]
    # A quoted cell may hold delimiters and line breaks that are not the file's own.
    unquoted = re.sub(r'(?:^|(?<=[,;|\t])) ?"(?:[^"]|"")*"(?=[,;|\t]|$)', "x", "\n".join(lines), flags=re.M)

    def fit(delimiter: str) -> tuple[float, int]:
        counts = [line.count(delimiter) for line in unquoted.split("\n")]
        usual = Counter(filter(None, counts)).most_common(1) or [(0, 0)]
        return usual[0][1] / len(counts), usual[0][0]

    fits = {delimiter: fit(delimiter) for delimiter in KINDS if delimiter != " "}  # Texts are full of those.
    return "\t" if fits["\t"][0] >= 0.5 else max(fits, key=fits.__getitem__)


def _tab_table(path: Path, text: str) -> TextTable:
    """Read a TSV.

    There a quote is usually just a character, so quoting is undone only where a writer clearly applied it.
    """
    lines = text.split("\n")
    numbers = [number for number, line in enumerate(lines, 1) if "\t" in line or line.strip()]
    rows = [tuple(lines[number - 1].split("\t")) for number in numbers]
    table = TextTable(path, Form(KINDS["\t"]), rows, numbers)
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
    return TextTable(path, Form(KINDS[delimiter]), rows, lines)
