"""Alembic's entry point. `database.open_database` hands it a connection."""

from alembic import context

from gaic_lab.store.database import VERSION_TABLE
from gaic_lab.store.tables import TableBase

context.configure(
    context.config.attributes["connection"],
    target_metadata=TableBase.metadata,
    version_table=VERSION_TABLE,
    # Optuna's tables share the file.
    include_name=lambda name, kind, _: kind != "table" or name in TableBase.metadata.tables,
    render_as_batch=True,
)
with context.begin_transaction():
    context.run_migrations()
