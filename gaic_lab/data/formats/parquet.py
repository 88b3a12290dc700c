"""Parquet, through pyarrow."""

import io
import unicodedata
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from gaic_lab.data.table import Form, TextRow, TextTable, as_cell, typed_rows
from gaic_lab.errors import InputError
from gaic_lab.files import check_size

PARQUET = "Parquet"
_BATCH_ROWS = 2048


def read_parquet(path: Path, raw: bytes) -> TextTable:
    import pyarrow as pa
    from pyarrow.parquet import ParquetFile

    try:
        file, batches, size = ParquetFile(pa.BufferReader(raw)), [], 0
        declared = sum(file.metadata.row_group(n).total_byte_size for n in range(file.num_row_groups))
        check_size(path, declared, " once unpacked")
        for batch in file.iter_batches(_BATCH_ROWS, use_threads=False):
            batches.append(batch)
            check_size(path, size := size + batch.nbytes, " once unpacked")
        table = pa.Table.from_batches(batches, file.schema_arrow)
        for index in (table.schema.pandas_metadata or {}).get("index_columns", ()):
            if isinstance(index, dict) and index.get("name"):  # Of evenly spaced ids, pandas stores only the range.
                ids = range(index["start"], index["stop"], index["step"])
                table = table.add_column(0, str(index["name"]), pa.array(ids)) if len(ids) == len(table) else table
        while any(map(pa.types.is_struct, table.schema.types)):
            table = table.flatten()
        rows = list(zip(*(_cells(column.to_pylist()) for column in table.columns), strict=True))
    except (pa.ArrowException, OSError, ValueError) as error:
        raise InputError(f"{path}: damaged Parquet: {error}") from None
    # The index that pandas stores has no name in a CSV file either.
    header = tuple("" if name.startswith("__index_level_") else as_cell(name) for name in table.column_names)
    literal = tuple(n for n, kind in enumerate(table.schema.types) if pa.types.is_primitive(kind))
    return TextTable(path, Form(PARQUET, literal=literal), [header, *rows], range(len(rows) + 1), "row", keyed=True)


def _cells(values: list[Any]) -> list[str]:
    kinds = set(map(type, values))
    if kinds == {str}:
        return [unicodedata.normalize("NFC", value) for value in values]
    if bytes in kinds:  # Older writers do not mark their strings as text.
        values = [value and value.decode(errors="replace") for value in values]
    return list(map(str if kinds <= {int, float} else as_cell, values))


def write_parquet(form: Form, rows: Sequence[TextRow]) -> bytes:
    import pyarrow as pa
    from pyarrow.parquet import write_table

    columns = [pa.array(column) for column in zip(*typed_rows(form, rows[1:]), strict=True)]
    write_table(pa.table(columns, list(rows[0])), content := io.BytesIO())
    return content.getvalue()
