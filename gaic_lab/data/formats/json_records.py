"""JSON Lines, or a JSON array of objects. An object within a record gives columns with dotted names."""

import json
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

from gaic_lab.data.table import Form, TextRow, TextTable, as_cell, typed_rows
from gaic_lab.errors import InputError
from gaic_lab.spec.params import nest

JSON = "JSON"
_DEEPEST = 20
_Records = tuple[list[dict[str, Any]], list[int], bool]
"""Some flattened records, the place of each, and whether any was nested."""


class _Number(str):
    """A number as it was typed: an id of 1.10 is not 1.1."""


def read_json(path: Path, text: Iterable[str]) -> Iterator[TextTable]:
    """A part of the table for each block of lines in `text`; an array is one part. The first has the columns' names."""
    is_array = next(iter(text), "").lstrip().startswith("[")
    blocks = ["".join(text)] if is_array else text
    held = list(_parsed(path, blocks, is_array)) if isinstance(blocks, list) else None  # It is in memory already.
    keys = dict.fromkeys(key for own, _, _ in held or _parsed(path, blocks, is_array) for one in own for key in one)
    header = [tuple(map(as_cell, keys))] if keys else []
    for records, lines, is_nested in held or _parsed(path, blocks, is_array):
        rows = [tuple(as_cell(record.get(key)) for key in keys) for record in records]
        literal = [
            n for n, key in enumerate(keys) if records and isinstance(records[0].get(key), _Number | bool | None)
        ]
        form = Form(JSON, literal=tuple(literal), is_array=is_array, is_nested=is_nested)
        yield TextTable(path, form, header + rows, lines[: len(header)] + lines, "record" if is_array else "line", True)
        header = []


def _parsed(path: Path, blocks: Iterable[str], is_array: bool) -> Iterator[_Records]:
    first = 1
    for block in blocks:
        yield _records(path, block, first, is_array)
        first += block.count("\n")


def _records(path: Path, text: str, first: int, is_array: bool) -> _Records:
    """The records in a text that starts at line `first`."""
    records, lines, is_nested = [], [], False
    decoder = json.JSONDecoder(parse_float=_Number, parse_int=_Number, parse_constant=_Number)
    for number, line in enumerate([text] if is_array else text.split("\n"), first):
        if not line.strip():
            continue
        try:
            value = decoder.decode(line)
            for record in value if is_array else [value]:
                if not isinstance(record, dict):
                    raise InputError(f"{path}, line {number}: each record should be a JSON object")
                if not {dict, list}.isdisjoint(map(type, record.values())):
                    is_nested |= dict in map(type, record.values())
                    record = dict(_leaves(record))
                records.append(record)
                lines.append(len(records) if is_array else number)
        except json.JSONDecodeError as error:
            raise InputError(f"{path}, line {number + error.lineno - 1}: not JSON Lines: {error.msg}") from None
        except RecursionError:
            raise InputError(f"{path}, line {number}: a record is nested over {_DEEPEST} deep") from None
    return records, lines, is_nested


def _leaves(record: dict[str, Any], prefix: str = "", depth: int = 0) -> Iterator[tuple[str, Any]]:
    if depth > _DEEPEST:
        raise RecursionError
    for key, value in record.items():
        if isinstance(value, dict):
            yield from _leaves(value, f"{prefix}{key}.", depth + 1)
        else:
            yield prefix + key, as_cell(value) if isinstance(value, list) else value


def write_json(form: Form, rows: Sequence[TextRow]) -> bytes:
    records = (dict(zip(rows[0], row, strict=True)) for row in typed_rows(form, rows[1:]))
    lines = [json.dumps(nest(record) if form.is_nested else record, ensure_ascii=False) for record in records]
    return ("[\n" + ",\n".join(lines) + "\n]\n" if form.is_array else "\n".join(lines) + "\n").encode()
