"""Which artifacts are worth their disk space."""

import time
from collections.abc import Iterable
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path

from sqlalchemy import false, or_, select

from gaic_lab.jobs.versions import can_repeat
from gaic_lab.store.artifacts import FORMATS
from gaic_lab.store.queries import in_detail, leaderboard, load_trials, studies, submissions
from gaic_lab.store.tables import Role, Trial
from gaic_lab.store.workspace import Workspace

_SETTLED_SECONDS = 3600


def kept_weights(workspace: Workspace, roles: tuple[Role, ...] = ("fold", "pretraining")) -> set[str]:
    """The jobs whose weights stay.

    They belong to each study's best few trials, to those that are pinned, submitted or running, and to those that
    this release could not train again.
    """
    submitted = {member["id"] for submission in submissions(workspace) for member in submission.members}
    trials = load_trials(workspace, Trial.id.in_(submitted) | Trial.pinned | (Trial.state == "running"))
    with workspace.session() as session:
        outdated = [version for version in session.scalars(select(Trial.version).distinct()) if not can_repeat(version)]
    trials += load_trials(workspace, Trial.state == "complete", or_(false(), *(Trial.version == v for v in outdated)))
    for study in studies(workspace):
        trials += [trial for trial in leaderboard(workspace, study.name).complete if trial.has_recipe][: study.keep]
    return {key for trial in in_detail(workspace, trials) for key, role in trial.jobs.items() if role in roles}


def drop_weights(workspace: Workspace, keys: Iterable[str]) -> None:
    """Delete these jobs' weights, unless they are among the kept."""
    present = {key for key in keys if workspace.artifacts.weights_path(key).exists()}
    for key in present and present - kept_weights(workspace):
        workspace.artifacts.weights_path(key).unlink(missing_ok=True)


@dataclass(frozen=True)
class Usage:
    kind: str
    kept_bytes: int
    spare_bytes: int
    spare_files: int


def collect_garbage(workspace: Workspace, *, delete: bool) -> list[Usage]:
    """Spare are weights that are not kept, and whatever no trial names. A trial's predictions never are."""
    known = studies(workspace)
    if not workspace.database.exists():  # Without the database nothing is named, yet everything may still be wanted.
        return []
    with ExitStack() as locks:
        for study in known if delete else []:
            locks.enter_context(workspace.running(study.name))
        trials = load_trials(workspace, detail=True)
        wanted = {
            "weights": kept_weights(workspace),
            "checkpoints": {key for t in trials if t.state == "running" or t.retry for key in t.jobs},
            "results": {key for trial in trials for key in trial.jobs},
            "data": {trial.data_key for trial in trials} | {study.data_key for study in known},
            "forms": {study.format_key or "" for study in known},
            "corpora": set(),
        }
        return [_sweep(workspace.artifact_folder / kind, keys, delete) for kind, keys in wanted.items()]


def _sweep(folder: Path, wanted: set[str], delete: bool) -> Usage:
    kept, spare = 0, []
    for path in folder.glob("*"):
        status = path.stat()
        being_written = path.suffix != FORMATS[folder.name] and time.time() - status.st_mtime < _SETTLED_SECONDS
        if path.stem in wanted or being_written:
            kept += status.st_size
        else:
            spare.append(status.st_size)
            if delete:
                path.unlink()
    return Usage(folder.name, kept, sum(spare), len(spare))
