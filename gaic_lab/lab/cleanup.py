"""Deleting studies, and freeing disk space."""

from gaic_lab.store import edits
from gaic_lab.store.queries import find_study
from gaic_lab.store.retention import collect_garbage
from gaic_lab.store.workspace import Workspace

__all__ = ["collect_garbage", "delete_study"]


def delete_study(workspace: Workspace, study: str) -> None:
    """Delete a study's trials and its log of submissions. Its file and the submissions' files stay."""
    from gaic_lab.search.optuna_tables import delete_from_optuna

    found = find_study(workspace, study)
    with workspace.running(found.name):
        delete_from_optuna(workspace, found)
        edits.delete_study(workspace, found)
