"""Showing how a file of pairs is read."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from gaic_lab.data.summary import summarise
from gaic_lab.spec.settings import FileSettings


def inspect_file(path: Path, reading: Mapping[str, Any], folder: Path) -> dict[str, Any]:
    """Facts about the file. `reading` has the `data` settings that say how to read it, with names from `folder`."""
    given = {name: value for name, value in reading.items() if value is not None}
    return summarise(path, FileSettings.parse(given, "data"), folder)
