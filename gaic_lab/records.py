"""Records as flat rows, and as CSV that is safe to open in a spreadsheet."""

import csv
import io
import json
from collections.abc import Mapping, Sequence
from itertools import chain
from typing import Any

Record = Mapping[str, Any]


def flatten(record: Record) -> dict[str, Any]:
    """The record, with its recipe's parameters as columns of their own. A script's may be called `score` too."""
    params = {f"params.{key}" if key in record else key: value for key, value in record.get("params", {}).items()}
    return {key: value for key, value in record.items() if key != "params"} | params


def _cell(value: object) -> object:
    if isinstance(value, list | dict):
        return json.dumps(value, ensure_ascii=False)
    if isinstance(value, str) and (value.lstrip()[:1] in tuple("=+-@＝＋－＠") or value[:1] in tuple("\t\r\n")):
        return f"'{value}"
    return value


def csv_text(records: Sequence[Record]) -> str:
    rows = list(map(flatten, records))
    return columns_text({key: [row.get(key) for row in rows] for key in dict.fromkeys(chain.from_iterable(rows))})


def columns_text(columns: Mapping[str, Sequence[object]]) -> str:
    """The columns as CSV. Text that a spreadsheet would take for a formula gets an apostrophe before it."""
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    writer.writerows([map(_cell, columns)] if columns else [])
    writer.writerows(zip(*(map(_cell, values) for values in columns.values()), strict=True))
    return text.getvalue()
