"""Opening `db/lab.db`: creating it, migrating it, or refusing it."""

import sqlite3
from contextlib import closing
from pathlib import Path
from typing import Any

from pydantic_core import from_json
from sqlalchemy import URL, Engine, NullPool, create_engine, event, inspect, text

from gaic_lab.errors import InputError
from gaic_lab.files import written_whole

REVISION = "0002"
VERSION_TABLE = "lab_version"
MIGRATIONS = Path(__file__).with_name("migrations")
BUSY_SECONDS = 120


def database_url(path: Path) -> URL:
    return URL.create("sqlite", database=str(path))


def schema_lock(path: Path) -> Any:
    """The lock to hold while tables are created or changed.

    SQLite does not survive several processes doing so at once.
    """
    from filelock import FileLock

    return FileLock(path.with_suffix(".lock"))


def open_database(path: Path) -> Engine:
    path.parent.mkdir(parents=True, exist_ok=True)
    engine = create_engine(
        database_url(path), connect_args={"timeout": BUSY_SECONDS}, poolclass=NullPool, json_deserializer=from_json
    )
    if _revision(engine) != REVISION:
        with schema_lock(path):
            _migrate(engine, path)
    # After any migration, which may rebuild a table and must not cascade into its children.
    event.listen(engine, "connect", lambda connection, _: connection.execute("PRAGMA foreign_keys = ON"))
    return engine


def _revision(engine: Engine) -> str | None:
    with engine.connect() as connection:
        if not inspect(connection).has_table(VERSION_TABLE):
            return None
        return connection.scalar(text(f"SELECT version_num FROM {VERSION_TABLE}"))


def _migrate(engine: Engine, path: Path) -> None:
    from alembic import command
    from alembic.config import Config
    from alembic.script import ScriptDirectory

    config = Config()
    config.set_main_option("script_location", str(MIGRATIONS).replace("%", "%%"))
    found = _revision(engine)
    if found == REVISION:
        return
    if found is not None:
        if found not in {script.revision for script in ScriptDirectory.from_config(config).walk_revisions()}:
            raise InputError(f"{path} was written by a newer gaic-lab (format {found}); upgrade gaic-lab to open it")
        with (
            written_whole(path.with_name(f"{path.name}.{found}.backup")) as scratch,
            closing(sqlite3.connect(path)) as source,
            closing(sqlite3.connect(scratch)) as backup,
        ):
            source.backup(backup)
    with engine.connect() as connection:
        # sqlite3 opens no transaction for schema changes, and a kill must not leave half of them.
        connection.exec_driver_sql("BEGIN IMMEDIATE")
        config.attributes["connection"] = connection
        command.upgrade(config, REVISION)
        connection.commit()
