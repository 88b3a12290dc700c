"""Parquet, through pyarrow."""

import io
import unicodedata
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, BinaryIO

from gaic_lab.data.table import Form, TextRow, TextTable, as_cell, typed_rows
from gaic_lab.errors import InputError
from gaic_lab.files import check_size

PARQUET = "Parquet"
_BATCH_ROWS, _PART_BYTES = 2048, 2**20


def read_parquet(path: Path, source: BinaryIO, *, in_parts: bool) -> Iterator[TextTable]:
    """The whole table or, `in_parts`, some thousands of rows at a time. The first part has the columns' names."""
    import pyarrow as pa
    from pyarrow.parquet import ParquetFile

    try:
        file, size, first = ParquetFile(source, buffer_size=_PART_BYTES, pre_buffer=False), 0, 0
        batches: list[Any] = []
        declared = sum(file.metadata.row_group(n).total_byte_size for n in range(file.num_row_groups))
        check_size(path, 0 if in_parts else declared, " once unpacked")
        for batch in file.iter_batches(_BATCH_ROWS, use_threads=False):
            if in_parts and size > _PART_BYTES:
                yield _as_text(path, file, batches, first)
                batches, size, first = [], 0, first + sum(own.num_rows for own in batches)
            batches.append(batch)
            check_size(path, size := size + batch.nbytes, " once unpacked")
        yield _as_text(path, file, batches, first)
    except (pa.ArrowException, OSError, ValueError) as error:
        raise InputError(f"{path}: damaged Parquet: {error}") from None


def _as_text(path: Path, file: Any, batches: list[Any], first: int) -> TextTable:
    """The batches' rows, which follow `first` others."""
    import pyarrow as pa

    table = pa.Table.from_batches(batches, file.schema_arrow)
    for index in (table.schema.pandas_metadata or {}).get("index_columns", ()):
        if isinstance(index, dict) and index.get("name"):  # Of evenly spaced ids, pandas stores only the range.
            ids = range(index["start"], index["stop"], index["step"])
            if len(ids) == file.metadata.num_rows:
                table = table.add_column(0, str(index["name"]), pa.array(ids[first : first + len(table)]))
    while any(map(pa.types.is_struct, table.schema.types)):
        table = table.flatten()
    rows = list(zip(*(_cells(column.to_pylist()) for column in table.columns), strict=True))
    if not first:  # The index that pandas stores has no name in a CSV file either.
        rows.insert(0, tuple("" if name.startswith("__index_level_") else as_cell(name) for name in table.column_names))
    literal = tuple(n for n, kind in enumerate(table.schema.types) if pa.types.is_primitive(kind))
    numbers = range(first + bool(first), first + len(table) + 1)
    return TextTable(path, Form(PARQUET, literal=literal), rows, numbers, "row", keyed=True)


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
