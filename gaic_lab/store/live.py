"""What a running study is doing. It is passed through small files, so that watching never holds up the database."""

import json
import time
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

from gaic_lab.store.tables import Study, Trial
from gaic_lab.store.workspace import Workspace

_STALE_SECONDS = 20


@dataclass(frozen=True)
class LiveJob:
    """The progress of a running job."""

    title: str
    """The job's name, such as `trial 3, fold 1`."""
    done: float = 0.0
    """The share of its steps that are done."""
    seconds_left: float | None = None


@dataclass(frozen=True)
class Live:
    """The progress of a running study."""

    finished: int
    total: int
    """The number of trials that there will be, of which `finished` have ended."""
    seconds_left: float | None
    jobs: list[LiveJob]
    trials: Sequence[int] = ()
    """The ids of the trials that the run has in hand."""
    time_used: float | None = None
    """The share of the run's minutes that has passed, where those will end before the trials do."""

    @property
    def count(self) -> str:
        """The number that have ended, with the total if the run will reach it."""
        return f"{self.finished} of {self.total}" if self.time_used is None else str(self.finished)

    @property
    def share(self) -> float:
        """The share of the run that is done."""
        return self.finished / max(self.total, 1) if self.time_used is None else self.time_used


def state_of(trial: Trial, running: Mapping[int, Live]) -> str:
    """The trial's state, or `paused` where it is unfinished and no run has it in hand. `running` is by study id."""
    if trial.state != "running" or trial.is_external:
        return trial.state
    return "running" if trial.study_id in running and trial.id in running[trial.study_id].trials else "paused"


def post(path: Path, facts: Any) -> None:
    """Write a progress report. Losing one is no reason to fail, nor is it worth a wait for the disk."""
    with suppress(OSError):
        path.parent.mkdir(parents=True, exist_ok=True)
        scratch = path.with_suffix(".part")
        scratch.write_text(json.dumps(facts))
        scratch.replace(path)


def peek(path: Path) -> Any:
    """The progress report at `path`, or None if there is none."""
    try:
        return json.loads(path.read_text())
    except (OSError, ValueError):
        return None


def _study_path(workspace: Workspace, study: Study) -> Path:
    return workspace.artifact_folder / "progress" / f"study-{study.id}.json"


def post_live(workspace: Workspace, study: Study, live: Live | None) -> None:
    """Publish a study's progress, or None when its run has ended."""
    post(_study_path(workspace, study), live and {"at": time.time(), **asdict(live)})


def post_tracked(workspace: Workspace, study: Study, name: str, job: LiveJob | None) -> None:
    """Publish the progress of a script that tracks a trial of the study, or None when it has ended."""
    path = _study_path(workspace, study).with_name(f"script-{study.id}-{name}.json")
    if job:
        post(path, {"at": time.time(), **asdict(job)})
    else:
        path.unlink(missing_ok=True)


def _recent(path: Path) -> dict[str, Any] | None:
    facts = peek(path)
    return facts if facts and time.time() - facts.pop("at") <= _STALE_SECONDS else None


def read_live(workspace: Workspace, study: Study) -> Live | None:
    """The progress of a study's run and of its tracked scripts, or None if neither is going on."""
    path = _study_path(workspace, study)
    facts, scripts = _recent(path), list(filter(None, map(_recent, path.parent.glob(f"script-{study.id}-*.json"))))
    if not (facts or scripts):
        return None
    run = Live(**facts) if facts else Live(0, 0, None, [])
    jobs = [LiveJob(**job) for job in (*(facts["jobs"] if facts else ()), *scripts)]
    return replace(run, total=run.total + len(scripts), jobs=jobs)


def running_studies(workspace: Workspace, studies: Iterable[Study]) -> dict[int, Live]:
    """The progress of each of these studies that is running, by its id."""
    return {study.id: live for study in studies if (live := read_live(workspace, study))}
