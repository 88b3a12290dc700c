"""Reading another workspace, without changing it and without trusting the names in it."""

import re
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path, PureWindowsPath
from tempfile import TemporaryDirectory

from gaic_lab.errors import InputError, RunError
from gaic_lab.spec.params import Params, is_path, names_a_trial
from gaic_lab.store.database import BUSY_SECONDS
from gaic_lab.store.tables import Trial
from gaic_lab.store.workspace import Workspace

_KEY = re.compile(r"[0-9a-f]{32}")
_HUB_NAME = re.compile(r"\w[\w.-]*(/\w[\w.-]*)?")


@contextmanager
def opened(folder: Path) -> Iterator[Workspace]:
    """The workspace in `folder`, with a copy of its database, which may be migrated. Only read its artifacts."""
    theirs = Workspace(folder)
    if not theirs.database.is_file():
        raise InputError(f"{folder}: not a workspace, since it has no db/lab.db")
    with TemporaryDirectory() as scratch:
        (copy := Workspace(scratch)).database.parent.mkdir()
        try:
            source = sqlite3.connect(f"{theirs.database.as_uri()}?mode=ro", uri=True, timeout=BUSY_SECONDS)
            with closing(source), closing(sqlite3.connect(copy.database)) as target:
                source.backup(target)
            copy.check_database()
        except (sqlite3.Error, RunError) as error:
            reason = error if isinstance(error, sqlite3.Error) else "it is damaged"
            raise InputError(f"{theirs.database} cannot be read ({reason}); copy it again") from None
        except InputError as error:
            raise InputError(str(error).replace(str(copy.database), str(theirs.database))) from None
        copy.artifact_folder = theirs.artifact_folder
        yield copy


def has_plain_keys(trial: Trial) -> bool:
    """Whether every key of the trial, which is loaded in detail, is a digest. Keys become the names of files."""
    keys = [trial.identity, trial.data_key, *trial.jobs, *(result.job for result in trial.fold_results)]
    keys += [result.pretraining for result in trial.fold_results if result.pretraining]
    return all(isinstance(key, str) and _KEY.fullmatch(key) for key in keys)


def is_hub_name(name: str) -> bool:
    return bool(_HUB_NAME.fullmatch(name))


def without_paths(params: Params) -> Params:
    """The recipe, with each path cut to a name beside the study file. A `STUDY:N` of theirs is no trial here."""

    def local(key: str, value: str) -> str:
        if key == "model.base" and is_hub_name(value):
            return value
        name = value.replace(":", "-") if names_a_trial(value) else PureWindowsPath(value).name
        return name if is_hub_name(name) else "unnamed"

    return {key: local(key, str(value)) if is_path(key) else value for key, value in params.items()}
