"""Trials record their version, sources, folds and pretraining, and studies their task, inputs and outputs."""

from pathlib import Path

import sqlalchemy as sa
from alembic import op

from gaic_lab.store.migrations.format_1 import StudyOfFormat1, pretrainings_by_seed

revision = "0002"
down_revision = "0001"

_FOLDS = {
    "lab_studies": "SELECT json_extract(report, '$.folds') FROM lab_data WHERE key = data_key",
    "lab_trials": "SELECT json_group_array(fold) FROM "
    "(SELECT DISTINCT fold FROM lab_folds WHERE trial_id = lab_trials.id ORDER BY fold)",
}


def upgrade() -> None:
    op.add_column("lab_trials", sa.Column("version", sa.JSON, nullable=False, server_default="{}"))
    op.add_column("lab_trials", sa.Column("pinned", sa.Boolean, nullable=False, server_default="0"))
    op.add_column("lab_folds", sa.Column("pretraining", sa.String))
    _create_mapping("lab_trick_sources", "version", "source")
    _create_mapping("lab_aliases", "digest", "stored_as")
    _create_mapping("lab_outputs", "file", "digest")
    op.create_table("lab_disowned", sa.Column("key", sa.String, primary_key=True))
    op.add_column("lab_studies", sa.Column("input_digests", sa.JSON, nullable=False, server_default="{}"))
    op.add_column("lab_studies", sa.Column("next_number", sa.Integer, nullable=False, server_default="0"))
    op.execute(
        "UPDATE lab_studies SET next_number = "
        "(SELECT coalesce(max(number), -1) + 1 FROM lab_trials WHERE study_id = lab_studies.id)"
    )
    op.add_column("lab_studies", sa.Column("task", sa.JSON, nullable=False, server_default="{}"))
    for table, folds in _FOLDS.items():
        op.add_column(table, sa.Column("folds", sa.JSON, nullable=False, server_default="[]"))
        op.execute(f"UPDATE {table} SET folds = ({folds})")
    with op.batch_alter_table("lab_folds") as batch:
        batch.alter_column("auc", nullable=True)
    _describe_trials(op.get_bind())


def _create_mapping(name: str, key: str, value: str) -> None:
    op.create_table(name, sa.Column(key, sa.String, primary_key=True), sa.Column(value, sa.String, nullable=False))


def _describe_trials(connection: sa.Connection) -> None:
    root, metadata = Path(connection.engine.url.database or "").resolve().parents[1], sa.MetaData()
    studies, trials, folds, sources, aliases = (
        sa.Table(f"lab_{name}", metadata, autoload_with=connection)
        for name in ("studies", "trials", "folds", "trick_sources", "aliases")
    )
    for study in connection.execute(sa.select(studies)).all():
        old = StudyOfFormat1(root, study.file)
        for trial in connection.execute(sa.select(trials).filter_by(study_id=study.id)).all():
            if not trial.params:
                continue
            connection.execute(sa.update(trials).filter_by(id=trial.id).values(version=old.version_of(trial)))
            for seed, key in pretrainings_by_seed(trial).items():
                connection.execute(sa.update(folds).filter_by(trial_id=trial.id, seed=seed).values(pretraining=key))
        for table, entries in ((sources, old.sources), (aliases, old.aliases)):
            for entry in entries.items():
                connection.execute(sa.insert(table).prefix_with("OR IGNORE").values(entry))
