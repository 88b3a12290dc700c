"""A user's own trick: `file = "mine.py"` in its table names a Python file that defines one subclass of Trick."""

import copyreg
import re
import sys
import traceback
from collections.abc import Container, Mapping
from functools import cache
from pathlib import Path
from types import ModuleType
from typing import Any

from pydantic import Field, create_model

from gaic_lab.errors import InputError
from gaic_lab.files import read_text
from gaic_lab.hashing import digest
from gaic_lab.training.trick import Trick


def own_tricks(params: Mapping[str, Any], folder: Path, taken: Container[str]) -> dict[str, type[Trick]]:
    tricks = {}
    for key, value in sorted(params.items()):
        if named := re.fullmatch(r"(?:pretrain\.)?tricks\.([^.]+)\.file", key):
            if named[1] in taken or not isinstance(value, str):
                raise InputError(f"{key} should be a path, in a table that is not named after a built-in trick")
            tricks[named[1]] = _define(read_text(folder / value), str(folder / value))
    return tricks


@cache
def _define(source: str, path: str) -> type[Trick]:
    name = f"gaic_lab_trick_{digest(source)}"
    module = sys.modules[name] = ModuleType(name)
    try:
        exec(compile(source, path, "exec"), vars(module))
    except Exception as error:
        lines = [frame.lineno for frame in traceback.extract_tb(error.__traceback__) if frame.filename == path]
        line = lines[-1] if lines else getattr(error, "lineno", 1)
        raise InputError(f"{path}, line {line}: {type(error).__name__}: {error}") from None
    found = [x for x in vars(module).values() if isinstance(x, type) and issubclass(x, Trick) and x.__module__ == name]
    if len(found) != 1:
        raise InputError(f"{path}: should define one subclass of gaic_lab.training.trick.Trick, not {len(found)}")

    # The job key takes the source, as the version, and leaves the path out.
    kind = create_model(found[0].__name__, __base__=found[0], file=(str, Field(exclude=True)))
    kind.version = digest(source)
    # A worker, perhaps on another machine, is sent the source and defines the class for itself.
    copyreg.pickle(kind, lambda trick: (_revive, (source, path, dict(trick))))
    return kind


def _revive(source: str, path: str, settings: dict[str, Any]) -> Trick:
    return _define(source, path)(**settings)
