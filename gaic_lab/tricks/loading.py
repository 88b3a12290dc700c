"""Tricks' classes: the built-in ones, and a user's own, which `file = "mine.py"` names in the trick's table."""

import copyreg
import sys
import traceback
from collections.abc import Mapping
from functools import cache
from importlib import import_module
from pathlib import Path
from types import ModuleType
from typing import Any

from pydantic import Field, create_model

from gaic_lab.errors import InputError
from gaic_lab.files import read_text
from gaic_lab.hashing import digest
from gaic_lab.spec.recipe import idle_because
from gaic_lab.training.trick import Trick
from gaic_lab.tricks import TRICKS
from gaic_lab.tricks.source import code_digest, trick_files


def _tricks_in(module: ModuleType) -> list[type[Trick]]:
    classes = [value for value in vars(module).values() if isinstance(value, type)]
    return [kind for kind in classes if issubclass(kind, Trick) and kind.__module__ == module.__name__]


BUILT_IN = {name: _tricks_in(import_module(f"gaic_lab.tricks.{name}"))[0] for name in TRICKS}


class TrickLoader:
    """Loads the tricks of one study. It reads each file once, so that an edit cannot change a running study."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._read = cache(read_text)

    def table(self, params: Mapping[str, Any], recorded: Mapping[str, str] | None = None) -> dict[str, type[Trick]]:
        """The built-in tricks, then the user's tricks that `params` names.

        `recorded` holds sources by the trick's name, which are used instead of the files.
        """
        tricks = dict(BUILT_IN)
        for key, name, file in trick_files(params):
            if name in TRICKS or not isinstance(file, str):
                raise InputError(f"{key} should be a path, in a table that is not named after a built-in trick")
            if idle_because(key, params):
                continue
            path = self.folder / file
            kind = _define((recorded or {}).get(name) or self._read(path), str(path))
            if tricks.setdefault(name, kind).file_version != kind.file_version:
                raise InputError(f"{key}: the name {name!r} stands for two different files; rename one of the tables")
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
    found = _tricks_in(module)
    if len(found) != 1:
        raise InputError(f"{path}: should define one subclass of gaic_lab.training.trick.Trick, not {len(found)}")

    # The job key takes the code, and leaves the path out.
    kind = create_model(found[0].__name__, __base__=found[0], file=(str, Field(exclude=True)))
    kind.file_source, kind.file_version = source, code_digest(source)
    # A worker, perhaps on another machine, is sent the source and defines the class for itself.
    copyreg.pickle(kind, lambda trick: (_revive, (source, path, dict(trick))))
    return kind


def _revive(source: str, path: str, settings: dict[str, Any]) -> Trick:
    return _define(source, path)(**settings)
