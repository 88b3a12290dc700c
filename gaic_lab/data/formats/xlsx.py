"""Excel workbooks, through openpyxl."""

import io
import warnings
from collections.abc import Sequence
from pathlib import Path
from typing import Any
from zipfile import ZipFile

from gaic_lab.data.table import Form, TextRow, TextTable, as_cell, typed_rows
from gaic_lab.errors import InputError
from gaic_lab.files import check_size

XLSX = "xlsx"
MOST_ROWS = 2**20


def is_workbook(archive: ZipFile) -> bool:
    return "xl/workbook.xml" in archive.namelist()


def read_xlsx(path: Path, raw: bytes) -> TextTable:
    """The workbook's one table. Hidden sheets, and sheets of notes beside a table, are passed over."""
    from openpyxl import load_workbook

    # No member of an archive is read beyond the size that it declares.
    check_size(path, sum(member.file_size for member in ZipFile(io.BytesIO(raw)).infolist()), " once unpacked")
    try:
        with warnings.catch_warnings(action="ignore"):  # They are about styles and extensions.
            book = load_workbook(io.BytesIO(raw), read_only=True, data_only=True)
            sheets = {sheet.title: _read(path, sheet) for sheet in book.worksheets if sheet.sheet_state == "visible"}
    except InputError:
        raise
    except Exception as error:  # Parsing a damaged workbook can raise anything.
        raise InputError(f"{path}: damaged workbook: {error}") from None
    tables = [name for name, table in sheets.items() if len(table.rows) > 1 and len(table.rows[0]) > 1]
    tables = tables or [name for name, table in sheets.items() if table.rows]
    if len(tables) > 1:
        raise InputError(f"{path}: the sheets {', '.join(map(repr, tables))} each hold a table; save one on its own")
    return sheets[tables[0]] if tables else TextTable(path, Form(XLSX), [], [])


def _read(path: Path, sheet: Any) -> TextTable:
    sheet.reset_dimensions()  # Some writers declare them wrongly.
    rows: dict[int, TextRow] = {}
    size = width = 0
    literal: tuple[int, ...] = ()
    for number, values in enumerate(sheet.iter_rows(values_only=True), 1):
        cells = tuple(map(as_cell, values))
        size, width = size + sum(map(len, cells)), max(width, len(cells))
        check_size(path, size + 8 * width * len(rows), " once unpacked")
        if any(cells):
            rows[number] = cells
            literal = tuple(n for n, value in enumerate(values) if isinstance(value, int | float))
    width = max((n + 1 for row in rows.values() for n, cell in enumerate(row) if cell), default=0)
    padded = [(row + ("",) * width)[:width] for row in rows.values()]
    return TextTable(path, Form(XLSX, literal=literal), padded, list(rows), "row")


def write_xlsx(form: Form, rows: Sequence[TextRow]) -> bytes:
    from openpyxl import Workbook
    from openpyxl.cell import WriteOnlyCell

    def cell(value: Any) -> Any:
        made = WriteOnlyCell(sheet, value)
        made.data_type = "s" if isinstance(value, str) else made.data_type  # Text is never a formula.
        return made

    if len(rows) > MOST_ROWS:
        raise InputError(f"a workbook holds at most {MOST_ROWS:,} rows")
    book = Workbook(write_only=True)
    sheet = book.create_sheet()
    for row in typed_rows(form, rows):
        sheet.append(list(map(cell, row)))
    book.save(content := io.BytesIO())
    return content.getvalue()
