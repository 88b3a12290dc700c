"""A workspace: the folder that holds `studies/`, `db/` and `submissions/`."""

from __future__ import annotations

import json
import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from sqlalchemy import Engine, text
from sqlalchemy.exc import DatabaseError, IntegrityError
from sqlalchemy.orm import Session

from gaic_lab.errors import InputError, RunError
from gaic_lab.store.database import open_database

if TYPE_CHECKING:
    from gaic_lab.store.artifacts import Artifacts
    from gaic_lab.store.tables import Study


class Workspace:
    """The paths, the database and the artifacts of one folder."""

    def __init__(self, root: Path | str = ".", *, is_command: bool = False) -> None:
        self.is_command = is_command
        """Whether this process is a gaic-lab command, which may be told to stop, unlike a notebook."""
        self.root = Path(root).resolve()
        self.studies = self.root / "studies"
        self.submissions = self.root / "submissions"
        self.earlier_submissions = self.submissions / "earlier"
        """The submissions that a run has replaced with better ones."""
        self.database = self.root / "db" / "lab.db"
        self.artifact_folder = self.root / "db" / "artifacts"

    @cached_property
    def artifacts(self) -> Artifacts:
        from gaic_lab.store.artifacts import Artifacts  # It imports numpy, which a listing can do without.

        return Artifacts(self.artifact_folder)

    @cached_property
    def _engine(self) -> Engine:
        if self.database.exists() and not self.database.stat().st_size and any(self.artifact_folder.glob("results/*")):
            raise self._damaged("the file is empty")
        return open_database(self.database)

    def _damaged(self, fault: object) -> RunError:
        return RunError(
            f"{self.database} is damaged: {fault}. Restore a copy of it, or move it away and run each study again: "
            "finished jobs are reused, but notes, imports and the log of submissions are lost"
        )

    def check_database(self) -> None:
        """Read the whole database, and raise RunError if it is damaged."""
        with self.session() as session:
            if (found := session.scalar(text("PRAGMA quick_check(1)"))) != "ok":
                raise self._damaged(" ".join(found.split()))

    @contextmanager
    def session(self) -> Iterator[Session]:
        """One transaction. What it loaded stays readable afterwards."""
        with self.explaining_faults(), Session(self._engine, expire_on_commit=False) as session, session.begin():
            yield session

    @contextmanager
    def explaining_faults(self) -> Iterator[None]:
        """Turn a fault of the database, such as a full disk, into a RunError that says what to do."""
        try:
            yield
        except IntegrityError:
            raise
        except DatabaseError as error:
            if getattr(error.orig, "sqlite_errorname", "").startswith(("SQLITE_CORRUPT", "SQLITE_NOTADB")):
                raise self._damaged(error.orig) from None
            raise RunError(f"{self.database}: {error.orig}. Finished work is kept: mend that and run again") from None

    def folder_of(self, study: Study) -> Path:
        """The folder of a study's file, from which the paths in its recipes start."""
        return (self.root / study.file).parent

    def shorten(self, path: Path) -> str:
        """A path as it is stored and shown: relative if it lies inside, so that the workspace can be moved."""
        path = path.resolve()
        return path.relative_to(self.root).as_posix() if path.is_relative_to(self.root) else str(path)

    @contextmanager
    def running(self, study: str) -> Iterator[None]:
        """The sole right to add trials to a study or delete it. The system frees it if its holder is killed."""
        from filelock import FileLock, Timeout

        lock = FileLock(self.artifact_folder / "locks" / f"study-{study}.lock")
        try:
            lock.acquire(blocking=False)
        except Timeout:
            raise InputError(f"the study {study!r} is already running; watch it with `gaic-lab tui`") from None
        try:
            if self.is_command:
                self._runner_file(study).write_text(json.dumps([os.getpid(), _process(os.getpid()).create_time()]))
            yield
        finally:
            self._runner_file(study).unlink(missing_ok=True)
            lock.release()

    def _runner_file(self, study: str) -> Path:
        return self.artifact_folder / "locks" / f"study-{study}.json"

    def runner_of(self, study: str) -> Any:
        """The process of the command that is running a study on this machine, if one is."""
        from psutil import NoSuchProcess

        with suppress(OSError, ValueError, NoSuchProcess):
            number, began = json.loads(self._runner_file(study).read_text())
            if (process := _process(number)).create_time() == began:  # Its number may have gone to another.
                return process
        return None


def _process(number: int) -> Any:
    from psutil import Process

    return Process(number)
