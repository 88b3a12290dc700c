"""Files that users ask for: where they may go."""

from pathlib import Path

from gaic_lab.errors import InputError
from gaic_lab.files import write_text
from gaic_lab.store.queries import studies
from gaic_lab.store.workspace import Workspace


def check_output(workspace: Workspace, path: Path, *also_read: Path) -> None:
    """Refuse a place where writing would destroy something that a study needs."""
    target = path.resolve()
    needed = [workspace.root / name for study in studies(workspace) for name in (study.file, *study.inputs)]
    if target.is_relative_to(workspace.database.parent) or target in {file.resolve() for file in (*needed, *also_read)}:
        raise InputError(f"{path}: gaic-lab reads that file, so it will not overwrite it")
    if target.is_dir() or any(parent.is_file() for parent in target.parents):
        raise InputError(f"{path}: not a place for a file")


def write_output(workspace: Workspace, path: Path, text: str, encoding: str = "utf-8") -> None:
    check_output(workspace, path)
    write_text(path, text, encoding)
