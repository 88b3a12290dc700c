"""What the workspace remembers of users' tricks and of bases."""

from collections.abc import Mapping

from sqlalchemy import select
from sqlalchemy.dialects.sqlite import insert
from sqlalchemy.orm import Session

from gaic_lab.store.tables import Alias, Trial, TrickSource
from gaic_lab.store.workspace import Workspace


def aliases(workspace: Workspace) -> dict[str, str]:
    """The digests that keys use for some tricks and bases, by the digests that those have today."""
    if not workspace.database.exists():
        return {}
    with workspace.session() as session:
        return {alias.digest: alias.stored_as for alias in session.scalars(select(Alias))}


def record_sources(session: Session, sources: Mapping[str, str]) -> None:
    """Keep tricks' sources, given by version. Of two that differ only in comments, the first stays."""
    for version, source in sources.items():
        session.execute(insert(TrickSource).values(version=version, source=source).on_conflict_do_nothing())


def trick_sources(workspace: Workspace, trial: Trial) -> dict[str, str]:
    """The source of each of the user's tricks that the trial ran, by the trick's name."""
    with workspace.session() as session:
        rows = session.scalars(select(TrickSource).where(TrickSource.version.in_(trial.version.values())))
        sources = {row.version: row.source for row in rows}
    return {part.removeprefix("tricks."): sources[own] for part, own in trial.version.items() if own in sources}
