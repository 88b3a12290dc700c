"""Showing how a file of pairs is read."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from gaic_lab.data.pairs import read_pairs
from gaic_lab.data.summary import summarise
from gaic_lab.spec.settings import ReadingSettings


def inspect_file(path: Path, reading: Mapping[str, Any]) -> dict[str, Any]:
    """Facts about the file. `reading` has the `data` settings that say how to read it; None leaves one unset."""
    given = {name: value for name, value in reading.items() if value is not None}
    return summarise(read_pairs(path, ReadingSettings.parse(given, "data")))
