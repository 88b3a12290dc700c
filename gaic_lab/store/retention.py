"""Which artifacts are worth their disk space."""

import time
from collections import defaultdict
from collections.abc import Iterable
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path

from sqlalchemy import select

from gaic_lab.jobs.versions import GUARD, can_repeat, released_version
from gaic_lab.store.queries import in_detail, load_trials, ranked, studies, submissions
from gaic_lab.store.tables import DataVersion, Disowned, Role, Trial
from gaic_lab.store.workspace import Workspace

_SETTLED_SECONDS = 3600


def kept_weights(workspace: Workspace, roles: tuple[Role, ...] = ("fold", "pretraining")) -> set[str]:
    """The jobs whose weights stay.

    They belong to each study's best few trials on each version of its data and folds, to the trials that are pinned,
    submitted or running, and to those that this release could not train again.
    """
    submitted = {member["id"] for submission in submissions(workspace) for member in submission.members}
    kept: list[Trial] = []
    rivals: dict[tuple[object, ...], list[Trial]] = defaultdict(list)
    released = released_version()
    for trial in load_trials(workspace):
        is_complete = trial.state == "complete" and trial.has_recipe
        if is_complete:
            rivals[trial.study_id, trial.data.split_key, *trial.folds].append(trial)
        has_leaked = trial.state == "failed" and trial.version.get(GUARD) == "off"
        is_irreplaceable = has_leaked or (is_complete and not can_repeat(trial.version, released))
        if is_irreplaceable or trial.pinned or trial.id in submitted or trial.state == "running":
            kept.append(trial)
    for trials in rivals.values():
        kept += ranked(trials, trials[0].study.metric)[: trials[0].study.keep]
    return {key for trial in in_detail(workspace, kept) for key, role in trial.jobs.items() if role in roles}


def drop_weights(workspace: Workspace, keys: Iterable[str]) -> None:
    """Delete these jobs' weights, unless they are among the kept."""
    present = {key for key in keys if workspace.artifacts.weights_path(key).exists()}
    for key in present and present - kept_weights(workspace):
        workspace.artifacts.weights_path(key).unlink(missing_ok=True)


@dataclass(frozen=True)
class Usage:
    """The disk space of one kind of artifact."""

    kind: str
    kept_bytes: int
    spare_bytes: int
    spare_files: int
    unknown_bytes: int
    """The part of the kept bytes that the database has never named, such as the work of a database that was lost."""


def collect_garbage(workspace: Workspace, *, delete: bool, unknown: bool = False) -> list[Usage]:
    """Measure the artifacts and, if `delete`, free the spare ones. A trial's predictions are never spare.

    Spare are the weights that are not kept, caches, and what deleted trials leave behind. Files that the database has
    never named are spare only if `unknown`.
    """
    if not workspace.database.exists():
        return []
    workspace.check_database()
    known = studies(workspace)
    with ExitStack() as locks:
        for study in known if delete else []:
            locks.enter_context(workspace.running(study.name))
        trials = load_trials(workspace, detail=True)
        wanted = {
            "weights": kept_weights(workspace),
            "checkpoints": {key for t in trials if t.state == "running" or t.retry for key in t.jobs},
            "results": {key for trial in trials for key in trial.jobs},
            "curves": {trial.identity for trial in trials},
            "data": {trial.data_key for trial in trials} | {study.data_key for study in known},
            "forms": {study.format_key or "" for study in known},
            "corpora": set(),
        }
        with workspace.session() as session:
            named = {
                *wanted["results"],
                *session.scalars(select(Disowned.key)),
                *session.scalars(select(DataVersion.key)),
            }
        return [
            _sweep(workspace.artifact_folder / kind, keys, None if unknown or kind == "corpora" else named, delete)
            for kind, keys in wanted.items()
        ]


def _sweep(folder: Path, wanted: set[str], named: set[str] | None, delete: bool) -> Usage:
    """Sweep one kind. Only files whose keys are `named` can be spare, unless that is None."""
    kept, unknown, spare = 0, 0, []
    for path in filter(Path.is_file, folder.glob("*")):
        status = path.stat()
        if path.suffix == ".part":  # A write that was cut short, unless it is still going on.
            stays = time.time() - status.st_mtime < _SETTLED_SECONDS
        else:
            is_unknown = path.stem not in wanted and named is not None and path.stem not in named
            stays, unknown = is_unknown or path.stem in wanted, unknown + is_unknown * status.st_size
        if stays:
            kept += status.st_size
        else:
            spare.append(status.st_size)
            if delete:
                path.unlink()
    return Usage(folder.name, kept, sum(spare), len(spare), unknown)
