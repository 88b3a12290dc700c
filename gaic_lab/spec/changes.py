"""Changing some settings of a stored recipe, and moving its paths to another folder."""

import os
from collections.abc import Container, Mapping
from pathlib import Path
from typing import Any

from gaic_lab.errors import InputError
from gaic_lab.spec.params import TRICK_TABLES, Params, is_path
from gaic_lab.spec.recipe import dependent_defaults, idle_because
from gaic_lab.spec.settings import SCRATCH


def relative(path: Path, folder: Path) -> str:
    """The path as a study file in `folder` would name it."""
    return Path(os.path.relpath(path.resolve(), folder.resolve())).as_posix()


def moved(params: Mapping[str, Any], source: Path, target: Path) -> Params:
    """The settings, with each path that exists from the folder `source` written for the folder `target`."""
    paths = {key: value for key, value in params.items() if is_path(key)}
    if source.resolve() == target.resolve():
        return dict(params)
    found = {key: source / path for key, path in paths.items() if isinstance(path, str) and path != SCRATCH}
    return dict(params) | {key: relative(path, target) for key, path in found.items() if path.exists()}


def changed(params: Params, changes: Mapping[str, Any], chosen: Container[str] = ()) -> Params:
    """The recipe with changes.

    `tricks.fgm = true` is short for that trick's switch, and any other setting of a trick turns it on. Some defaults
    depend on the base and the width. A setting that is at its default follows those, unless the user has `chosen` it.
    """
    given = {
        f"{key}.enabled" if key.rpartition(".")[0] in TRICK_TABLES else key: value for key, value in changes.items()
    }
    tables = {key.rpartition(".")[0] for key in given}
    implied = {f"{table}.enabled": True for table in tables if table.rpartition(".")[0] in TRICK_TABLES}
    before, after = dependent_defaults(params), dependent_defaults(params | given)
    following = [key for key in before if before[key] != after[key] and key not in chosen]
    params = {key: value for key, value in params.items() if key not in following or value != before[key]}
    params = params | implied | given
    for key in given:
        if reason := idle_because(key, params):
            raise InputError(f"{key} {reason}")
    return params
