"""Whether a user's trick files still hold the code that a trial ran."""

from pathlib import Path

from gaic_lab.errors import InputError
from gaic_lab.files import read_text
from gaic_lab.store.sources import trick_sources
from gaic_lab.store.tables import Trial
from gaic_lab.store.workspace import Workspace
from gaic_lab.tricks.source import code_digest, trick_files


def edited_tricks(workspace: Workspace, trial: Trial) -> list[tuple[str, str, str]]:
    """The key, the name and the file of each trick whose file is gone, or no longer has the recorded code."""
    folder, sources = workspace.folder_of(trial.study), trick_sources(workspace, trial)
    used = {
        name: (key, name, file) for key, name, file in [*trick_files(trial.teacher or {}), *trick_files(trial.params)]
    }
    return [used[name] for name, source in sources.items() if not _holds(folder / used[name][2], source)]


def _holds(path: Path, source: str) -> bool:
    try:
        return code_digest(read_text(path)) == code_digest(source)
    except (InputError, SyntaxError, ValueError):
        return False
