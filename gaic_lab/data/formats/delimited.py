"""Text whose cells are separated by tabs, commas, semicolons or bars."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain
from pathlib import Path

from gaic_lab.data.table import Form, TextRow, TextTable, commonest_width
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


def read_delimited(path: Path, text: Iterable[str]) -> Iterator[TextTable]:
    """A part of the table for each block of lines in `text`, which is gone through more than once."""
    delimiter = _delimiter(next(iter(text), ""))
    is_plain = delimiter == "\t" and not _is_quoted(path, text)
    return _plain_tables(path, text) if is_plain else _csv_tables(path, text, delimiter)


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


def _plain_tables(path: Path, text: Iterable[str]) -> Iterator[TextTable]:
    """A TSV in which a quote is just a character."""
    first = 1
    for block in text:
        lines = block.split("\n")
        numbers = [number for number, line in enumerate(lines, first) if "\t" in line or line.strip()]
        yield TextTable(path, Form(KINDS["\t"]), [tuple(lines[n - first].split("\t")) for n in numbers], numbers)
        first += len(lines) - 1


def _is_quoted(path: Path, text: Iterable[str]) -> bool:
    """Whether a TSV's writer has clearly applied quoting. Usually a quote is just a character there."""
    if not any('"' in block for block in text):
        return False
    widths: Counter[int] = Counter()
    widths_with_quotes: set[int] = set()
    with_quotes, are_whole, are_escaped = 0, True, False
    for table in _plain_tables(path, text):
        cells = [cell for row in table.rows for cell in row if '"' in cell]
        widths.update(map(len, table.rows))
        widths_with_quotes.update(len(row) for row in table.rows if '"' in "".join(row))
        with_quotes, are_whole = with_quotes + len(cells), are_whole and all(map(_QUOTED.fullmatch, cells))
        are_escaped = are_escaped or any('""' in cell[1:-1] for cell in cells)
    if are_whole:
        return are_escaped or with_quotes >= widths.total()
    if widths_with_quotes == {width := commonest_width(widths)}:
        return False
    try:  # Ragged rows with quotes: cells that hold a tab or a line break, if the quoting is sound and swallows no row.
        quoted = (cell for table in _csv_tables(path, text, "\t") for row in table.rows for cell in row)
        return not any("\n" in cell and cell.count("\t") >= width - 1 for cell in quoted)
    except InputError:
        return False


def _csv_tables(path: Path, text: Iterable[str], delimiter: str) -> Iterator[TextTable]:
    blocks_begun, part, line = 0, 1, 1

    def blocks() -> Iterator[io.StringIO]:
        nonlocal blocks_begun
        for blocks_begun, block in enumerate(text, 1):  # noqa: B007
            yield io.StringIO(block)

    reader = csv.reader(chain.from_iterable(blocks()), delimiter=delimiter, strict=True, skipinitialspace=True)
    rows: list[TextRow] = []
    lines: list[int] = []
    try:
        for row in reader:
            if blocks_begun > part:
                yield TextTable(path, Form(KINDS[delimiter]), rows, lines)
                part, rows, lines = blocks_begun, [], []
            if len(row) > 1 or (row and row[0].strip()):
                rows.append(tuple(row))
                lines.append(line)
            line = reader.line_num + 1
    except csv.Error as error:
        raise InputError(
            f"{path}, line {line}: bad quoting or an oversized cell ({error}); "
            'a cell that opens with " must close with it, and double any inside'
        ) from None
    yield TextTable(path, Form(KINDS[delimiter]), rows, lines)
