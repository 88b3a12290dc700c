"""Deleting studies and trials, and freeing disk space."""

from gaic_lab.errors import InputError
from gaic_lab.lab.browse import find_trial
from gaic_lab.store import edits
from gaic_lab.store.queries import find_study, load_trials
from gaic_lab.store.retention import collect_garbage
from gaic_lab.store.tables import Trial
from gaic_lab.store.workspace import Workspace

__all__ = ["collect_garbage", "delete_study", "drop_trial"]


def delete_study(workspace: Workspace, study: str) -> None:
    """Delete a study's trials and its log of submissions. Its file and the submissions' files stay."""
    from gaic_lab.search.optuna_tables import delete_from_optuna

    found = find_study(workspace, study)
    _refuse_if_built_on(workspace, load_trials(workspace, Trial.study_id == found.id))
    with workspace.running(found.name):
        delete_from_optuna(workspace, found)
        edits.delete_study(workspace, found)


def drop_trial(workspace: Workspace, study: str, trial: int | str) -> None:
    """Delete one trial. Submissions that were made from it stay in the log, and its number is not used again."""
    found = find_trial(workspace, study, str(trial))  # So that None is no name for the best.
    if found.pinned:
        raise InputError(f"trial {found.name} is pinned; `gaic-lab study unpin` it first")
    if found.is_external and found.state == "running":
        raise InputError(f"trial {found.name} is running; stop its script first")
    _refuse_if_built_on(workspace, [found])
    if found.is_reference and found.origin != "trees":
        raise InputError(f"the {found.name} reference is part of every run, so it cannot be dropped")
    with workspace.running(found.study.name):
        edits.delete_trial(workspace, found)


def _refuse_if_built_on(workspace: Workspace, leaving: list[Trial]) -> None:
    """Refuse to delete a trial that another has as its `model.base`, since that one could then not train again."""
    names, ids = {trial.full_name for trial in leaving}, {trial.id for trial in leaving}
    for trial in load_trials(workspace):
        if trial.id not in ids and trial.has_recipe and (base := trial.params.get("model.base")) in names:
            raise InputError(f"trial {trial.full_name} starts from {base}; drop that trial or delete its study first")
