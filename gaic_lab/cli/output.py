"""Printing: JSON or CSV for programs, tables for people."""

import sys
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from gaic_lab.errors import InputError


def emit(content: Mapping[str, Any] | Sequence[Mapping[str, Any]], as_json: bool, as_csv: bool = False) -> bool:
    """Print `content` if a program asked for it, and say whether one did."""
    if as_json and as_csv:
        raise InputError("--json and --csv each fill the output; choose one")
    if as_json:
        from pydantic_core import to_json

        print(to_json(content, indent=2 if sys.stdout.isatty() else None, ensure_ascii=True).decode())
    elif as_csv:
        from gaic_lab.records import csv_text

        sys.stdout.write(csv_text([content] if isinstance(content, Mapping) else content))
    return as_json or as_csv


def _console() -> Any:
    from rich.console import Console

    return Console(width=None if sys.stdout.isatty() else 400, highlight=False)


def say(text: str = "", style: str = "") -> None:
    from gaic_lab.display import lines

    _console().print(lines(text, style), soft_wrap=True)


def table(columns: Sequence[str], rows: Iterable[Sequence[object]], styles: Sequence[str] = ()) -> None:
    """Print a table, with no header if it has no headings.

    A heading that ends in `>` aligns its column right, and one that ends in `~` lets it wrap.
    """
    from rich.box import SIMPLE_HEAD
    from rich.table import Table

    from gaic_lab.display import plain

    headed = any(column.strip(">~") for column in columns)
    grid = Table(box=SIMPLE_HEAD if headed else None, show_header=headed, pad_edge=False, show_edge=False)
    for column in columns:
        justify: Any = "right" if column.endswith(">") else "left"
        grid.add_column(plain(column.rstrip(">~")), justify=justify, no_wrap=not column.endswith("~"), overflow="fold")
    for n, row in enumerate(rows):
        grid.add_row(*map(plain, row), style=styles[n] if styles else None)
    _console().print(grid)
