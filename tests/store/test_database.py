import shutil
import sqlite3
import subprocess
import sys
from contextlib import closing

import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext

from gaic_lab.errors import InputError
from gaic_lab.store import database
from gaic_lab.store.queries import studies
from gaic_lab.store.tables import TableBase


def sql(path, statement):
    with closing(sqlite3.connect(path)) as connection, connection:
        return connection.execute(statement).fetchall()


def test_the_migrations_build_exactly_the_tables(tmp_path):
    with database.open_database(tmp_path / "lab.db").connect() as connection:
        context = MigrationContext.configure(connection, opts={"version_table": database.VERSION_TABLE})
        assert compare_metadata(context, TableBase.metadata) == []


def test_a_newer_database_is_refused_untouched(lab):
    lab.run()
    path = lab.workspace.database
    sql(path, "UPDATE lab_version SET version_num = '9999'")
    before = path.read_bytes()
    assert "newer gaic-lab" in lab.refusal("leaderboard")
    assert "newer gaic-lab" in lab.refusal("study", "run", "tiny.toml")
    with pytest.raises(InputError):
        studies(lab.workspace)
    assert path.read_bytes() == before


@pytest.mark.parametrize("fails", [False, True])
def test_a_migration_makes_a_backup_and_happens_whole_or_not_at_all(lab, monkeypatch, fails):
    board, path, current = lab.run(), lab.workspace.database, database.REVISION
    scripts = shutil.copytree(database.MIGRATIONS, lab.folder / "migrations")
    (scripts / "versions" / "next.py").write_text(
        f"import sqlalchemy as sa\nfrom alembic import op\nrevision, down_revision = 'next', '{current}'\n"
        "def upgrade():\n"
        "    with op.batch_alter_table('lab_trials', recreate='always') as table:\n"
        "        table.add_column(sa.Column('extra', sa.String))\n"
        f"    assert not {fails}\n"
    )
    monkeypatch.setattr(database, "MIGRATIONS", scripts)
    monkeypatch.setattr(database, "REVISION", "next")
    if fails:
        with pytest.raises(AssertionError):
            studies(lab.workspace)
    else:
        assert lab.json("study", "show", "tiny")["fold_aucs"] == board[0]["fold_aucs"]
    assert sql(path, "SELECT * FROM lab_version") == [(current if fails else "next",)]
    assert sql(path, "SELECT count(*) FROM pragma_table_info('lab_trials') WHERE name = 'extra'") == [(not fails,)]
    for file in (path, path.with_name(f"lab.db.{current}.backup")):
        assert sql(file, "SELECT count(*) FROM lab_folds") == [(4,)]


def test_processes_may_create_it_at_the_same_instant(tmp_path):
    script = """
import pathlib, sys, alembic.command
from gaic_lab.store.database import open_database
print(flush=True), sys.stdin.read(), open_database(pathlib.Path("lab.db"))
"""
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    processes = [subprocess.Popen([sys.executable, "-c", script], cwd=tmp_path, **pipes) for _ in range(4)]
    for process in processes:
        process.stdout.readline()
    for process in processes:
        process.stdin.close()
    assert [process.wait() for process in processes] == [0] * 4


def test_a_file_that_is_no_database_gets_one_message(lab):
    lab.workspace.database.parent.mkdir()
    lab.workspace.database.write_text("not a database, but long enough to have a header")
    assert "file is not a database" in lab.call("leaderboard", status=1).stderr
