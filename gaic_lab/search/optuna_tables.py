"""A copy of a study's trials in Optuna's own tables, in the same file, for optuna-dashboard. Nothing reads it back."""

from collections.abc import Iterator
from contextlib import contextmanager
from itertools import takewhile
from typing import Any

from gaic_lab.hashing import digest
from gaic_lab.search.proposals import frozen
from gaic_lab.spec.space import Space
from gaic_lab.store.database import BUSY_SECONDS, database_url, schema_lock
from gaic_lab.store.queries import load_trials, on_same_folds
from gaic_lab.store.tables import Study, Trial
from gaic_lab.store.workspace import Workspace


@contextmanager
def _storage(workspace: Workspace) -> Iterator[Any]:
    import optuna

    optuna.logging.set_verbosity(optuna.logging.ERROR)
    with workspace.explaining_faults():
        with schema_lock(workspace.database):
            url = database_url(workspace.database).render_as_string()
            storage = optuna.storages.RDBStorage(url, engine_kwargs={"connect_args": {"timeout": BUSY_SECONDS}})
        try:
            yield storage
        except optuna.exceptions.StorageInternalError as error:
            raise error.__cause__ or error from None  # Optuna wraps the database's own error.
        finally:
            storage.engine.dispose()


def copy_to_optuna(workspace: Workspace, study: Study, space: Space) -> None:
    """Add the trials that have finished since; start afresh if what was copied no longer holds."""
    import optuna

    own = load_trials(workspace, Trial.study_id == study.id, on_same_folds(study), Trial.number >= 0)
    trials = list(takewhile(lambda trial: trial.state != "running", own))  # In order, so that the numbers agree.

    def seal(count: int) -> str:
        return digest(repr(space.dimensions), study.metric_name, [(t.id, t.state) for t in trials[:count]])

    with _storage(workspace) as storage:
        settings = {"storage": storage, "direction": "maximize" if study.metric.sign > 0 else "minimize"}
        copy = optuna.create_study(study_name=study.name, load_if_exists=True, **settings)
        count = storage.get_n_trials(storage.get_study_id_from_name(study.name))
        if copy.user_attrs.get("seal") != seal(count):
            optuna.delete_study(study_name=study.name, storage=storage)
            copy, count = optuna.create_study(study_name=study.name, **settings), 0
        if count < len(trials):
            copy.add_trials(frozen(trial, space, study.metric) for trial in trials[count:])
            copy.set_user_attr("seal", seal(len(trials)))


def delete_from_optuna(workspace: Workspace, study: Study) -> None:
    import optuna

    with _storage(workspace) as storage:
        if study.name in optuna.get_all_study_names(storage):
            optuna.delete_study(study_name=study.name, storage=storage)
