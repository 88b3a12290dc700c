"""Files that users ask for: where they may go, and tables that are safe to open in a spreadsheet."""

import csv
import io
import json
from collections.abc import Mapping, Sequence
from itertools import chain
from pathlib import Path
from typing import Any

from gaic_lab.errors import InputError
from gaic_lab.files import write_text
from gaic_lab.store.queries import studies
from gaic_lab.store.workspace import Workspace

Record = Mapping[str, Any]


def check_output(workspace: Workspace, path: Path, *also_read: Path) -> None:
    """Refuse a place where writing would destroy something that a study needs."""
    target = path.resolve()
    needed = [workspace.root / name for study in studies(workspace) for name in (study.file, *study.inputs)]
    if target.is_relative_to(workspace.database.parent) or target in {file.resolve() for file in (*needed, *also_read)}:
        raise InputError(f"{path}: gaic-lab reads that file, so it will not overwrite it")
    if target.is_dir() or any(parent.is_file() for parent in target.parents):
        raise InputError(f"{path}: not a place for a file")


def write_output(workspace: Workspace, path: Path, text: str, encoding: str = "utf-8") -> None:
    check_output(workspace, path)
    write_text(path, text, encoding)


def flatten(record: Record) -> dict[str, Any]:
    """A recipe's parameters become columns of their own."""
    return {key: value for key, value in record.items() if key != "params"} | dict(record.get("params", {}))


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
    """As CSV. Text that a spreadsheet would take for a formula gets an apostrophe before it."""
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    writer.writerows([map(_cell, columns)] if columns else [])
    writer.writerows(zip(*(map(_cell, values) for values in columns.values()), strict=True))
    return text.getvalue()
