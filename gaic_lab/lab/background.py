"""Commands that run in a process of their own, and outlive whatever started them."""

import json
import subprocess
import sys
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from gaic_lab.errors import InputError, RunError
from gaic_lab.store.tables import Study, Trial
from gaic_lab.store.workspace import Workspace

_RESULTS = ("Wrote ", "trial ")
"""How the lines start that give a command's result."""


@dataclass(frozen=True)
class Started:
    """A command that has been started."""

    process: "subprocess.Popen[bytes]"
    log: Path

    def outcome(self) -> str:
        """Wait for its end, and return its last words. If it has failed, a RunError has them."""
        status, lines = self.process.wait(), self.log.read_text(encoding="utf-8", errors="replace").strip().split("\n")
        if status:
            if "interrupted" in lines[-1]:
                return "Stopped; finished work is kept."
            raise RunError(lines[-1].removeprefix("gaic-lab: ") or f"it ended with the status {status}")
        start = max((n for n, line in enumerate(lines) if line.startswith(_RESULTS)), default=len(lines) - 1)
        return " ".join(lines[start : start + 2])


def study_files(workspace: Workspace, known: Sequence[Study]) -> dict[str, str]:
    """The `known` studies' files and the others in `studies/`, each with its study's name."""
    from gaic_lab.spec.study import load_outline  # The application starts sooner without it.

    def name_in(path: Path) -> str:
        with suppress(InputError):  # Running it will say what is wrong.
            return load_outline(path).heading.name
        return path.stem

    files = {workspace.shorten(path): name_in(path) for path in sorted(workspace.studies.glob("*.toml"))}
    ran = {study.file: study.name for study in known if (workspace.root / study.file).is_file()}
    return ran | {file: name for file, name in files.items() if file not in ran}


def start_run(workspace: Workspace, name: str, file: str) -> Started:
    """Run or resume a study file."""
    return _start(workspace, name, "study", "run", "--", file)


def start_variant(workspace: Workspace, study: Study, trial: Trial, changes: Mapping[str, Any]) -> Started:
    """Try a trial's recipe with changes. A value that is a text is read as `--set` reads it."""
    settings = (f"--set={key}={own if isinstance(own, str) else json.dumps(own)}" for key, own in changes.items())
    return _start(workspace, study.name, "study", "try", f"--from={trial.full_name}", *settings, "--", study.name)


def start_refit(workspace: Workspace, study: Study, trials: Sequence[Trial], *options: str) -> Started:
    """Submit the trials' refits, under further `options` of `submit`."""
    named = (f"--trial={trial.full_name}" for trial in trials)
    return _start(workspace, study.name, "submit", "--refit", *named, *options, "--", study.name)


def _start(workspace: Workspace, name: str, *arguments: str) -> Started:
    with workspace.running(name):  # So that the log of a run that is going on is not replaced.
        (log := workspace.database.parent / "logs" / f"{name}.log").parent.mkdir(exist_ok=True)
    with log.open("wb") as file:
        command = [sys.executable, "-P", "-X", "utf8", "-m", "gaic_lab", *arguments]
        process = subprocess.Popen(
            command, cwd=workspace.root, stdin=subprocess.DEVNULL, stdout=file, stderr=file, start_new_session=True
        )
    return Started(process, log)


def stop(workspace: Workspace, name: str) -> None:
    """Ask the command that is running a study to stop, as Ctrl-C would, wherever on this machine it was started."""
    if (process := workspace.runner_of(name)) is None:
        raise InputError(f"no gaic-lab command is running the study {name!r} on this machine")
    process.terminate()
