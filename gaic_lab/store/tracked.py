"""What a script that is tracking a trial leaves outside the database: its lock and its curves."""

import json
from collections import defaultdict
from contextlib import suppress
from datetime import datetime
from pathlib import Path
from typing import Any

from sqlalchemy import update

from gaic_lab.store.tables import Trial
from gaic_lab.store.workspace import Workspace

KILLED = "its script was killed"

Curves = dict[str, dict[int, list[tuple[float, float]]]]
"""The points that a script has logged, as step and value: by the value's name, then by fold."""


def script_lock(workspace: Workspace, trial: Trial) -> Any:
    """The lock that a trial's script holds while it lives. The system frees it if the script is killed."""
    from filelock import FileLock

    return FileLock(workspace.artifact_folder / "locks" / f"{trial.identity}.lock", thread_local=False)


def has_lost_its_script(workspace: Workspace, trial: Trial) -> bool:
    if trial.state != "running" or trial.origin != "track":
        return False
    with suppress(TimeoutError), script_lock(workspace, trial).acquire(blocking=False):
        return True
    return False


def fail_killed(workspace: Workspace, trials: list[Trial]) -> bool:
    """Mark as failed those of the trials whose scripts have died. Returns whether there were any."""
    if killed := [trial.id for trial in trials if trial.origin == "track" and has_lost_its_script(workspace, trial)]:
        with workspace.session() as session:  # One that has just ended by itself is running no longer.
            unfinished = update(Trial).where(Trial.id.in_(killed), Trial.state == "running")
            session.execute(unfinished.values(state="failed", failure=KILLED, finished=datetime.now()))
    return bool(killed)


def curves_path(workspace: Workspace, trial: Trial) -> Path:
    """The file of a trial's points. Each line is a JSON list of some: `[fold, step, {name: value}]`."""
    return workspace.artifact_folder / "curves" / f"{trial.identity}.jsonl"


def read_curves(workspace: Workspace, trial: Trial) -> Curves:
    curves: Curves = defaultdict(lambda: defaultdict(list))
    # The last line may be unfinished, and a trial that logged nothing has no file.
    with suppress(OSError, ValueError, TypeError, AttributeError), curves_path(workspace, trial).open("rb") as file:
        for line in file:
            for fold, step, values in json.loads(line):
                for name, value in values.items():
                    curves[name][int(fold)].append((float(step), float(value)))
    return {name: dict(folds) for name, folds in curves.items()}
