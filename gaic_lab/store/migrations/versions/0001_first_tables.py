"""The first tables."""

from typing import Any

import sqlalchemy as sa
from alembic import op

revision = "0001"
down_revision = None


def _required(**types: Any) -> list[sa.Column[Any]]:
    return [sa.Column(name, kind, nullable=False) for name, kind in types.items()]


def _optional(**types: Any) -> list[sa.Column[Any]]:
    return [sa.Column(name, kind) for name, kind in types.items()]


def upgrade() -> None:
    op.create_table(
        "lab_data",
        *_required(key=sa.String, split_key=sa.String, test_key=sa.String, report=sa.JSON),
        sa.PrimaryKeyConstraint("key"),
    )
    op.create_table(
        "lab_studies",
        *_required(id=sa.Integer, name=sa.String, file=sa.String, text=sa.String, inputs=sa.JSON, data_key=sa.String),
        *_required(metric_name=sa.String, keep=sa.Integer, teacher=sa.JSON, last_run=sa.DateTime),
        *_optional(form_key=sa.String),
        sa.PrimaryKeyConstraint("id"),
        sa.UniqueConstraint("name"),
        sa.ForeignKeyConstraint(["data_key"], ["lab_data.key"]),
        sqlite_autoincrement=True,
    )
    op.create_table(
        "lab_trials",
        *_required(id=sa.Integer, study_id=sa.Integer, number=sa.Integer, data_key=sa.String, state=sa.String),
        *_required(origin=sa.String, identity=sa.String, params=sa.JSON, seeds=sa.JSON, precision=sa.String),
        *_required(scores=sa.JSON, seconds=sa.Float, note=sa.String, failure=sa.String, retry=sa.Boolean),
        *_optional(finished=sa.DateTime, teacher=sa.JSON),
        *_required(jobs=sa.JSON, pretraining_losses=sa.JSON, versions=sa.JSON, log=sa.String),
        sa.PrimaryKeyConstraint("id"),
        sa.UniqueConstraint("study_id", "number", "data_key"),
        sa.ForeignKeyConstraint(["study_id"], ["lab_studies.id"], ondelete="CASCADE"),
        sa.ForeignKeyConstraint(["data_key"], ["lab_data.key"]),
        sqlite_autoincrement=True,
    )
    op.create_table(
        "lab_folds",
        *_required(trial_id=sa.Integer, fold=sa.Integer, seed=sa.Integer, job=sa.String, auc=sa.Float),
        *_required(aucs=sa.JSON, losses=sa.JSON, report=sa.JSON, seconds=sa.Float),
        sa.PrimaryKeyConstraint("trial_id", "fold", "seed"),
        sa.ForeignKeyConstraint(["trial_id"], ["lab_trials.id"], ondelete="CASCADE"),
    )
    op.create_table(
        "lab_submissions",
        *_required(id=sa.Integer, study_id=sa.Integer, file=sa.String, digest=sa.String, rows=sa.Integer),
        *_required(method=sa.String, members=sa.JSON, metric_name=sa.String, score=sa.Float, written=sa.DateTime),
        *_required(split_key=sa.String),
        *_optional(late_test=sa.String, threshold=sa.Float, public=sa.Float),
        sa.PrimaryKeyConstraint("id"),
        sa.ForeignKeyConstraint(["study_id"], ["lab_studies.id"], ondelete="CASCADE"),
        sqlite_autoincrement=True,
    )
