"""Files that users ask for. Only gaic-lab's own outputs are replaced, and only while they are unchanged."""

import io
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import chain
from pathlib import Path
from zipfile import BadZipFile, ZipFile

from gaic_lab.errors import InputError
from gaic_lab.files import check_file_place, written_whole
from gaic_lab.hashing import digest
from gaic_lab.spec.study import load_outline
from gaic_lab.store.queries import studies
from gaic_lab.store.tables import Output, Submission
from gaic_lab.store.workspace import Workspace

_WORKBOOK_DATES = "docProps/core.xml"


@dataclass(frozen=True)
class Outputs:
    """Writes one command's files."""

    workspace: Workspace
    force: bool = False
    """Whether a file that is not ours may be replaced. One that a study or this command reads never is."""
    also_read: Sequence[Path] = ()
    """The files that this command reads, besides the studies' own."""

    def check_place(self, path: Path) -> None:
        """Refuse a place that not even `force` may write to."""
        workspace, target = self.workspace, path.resolve()
        read = chain(self.also_read, _study_files(workspace))
        if target.is_relative_to(workspace.database.parent.resolve()) or (target.exists() and _is_among(target, read)):
            raise InputError(f"{path}: gaic-lab reads that file, so it will not overwrite it")
        check_file_place(path)

    def check(self, path: Path, content: bytes | None = None) -> None:
        """Refuse a place where writing `content` would destroy something."""
        self.check_place(path)
        if self.force or not path.exists():
            return
        with self.workspace.session() as session:
            ours = session.get(Output, self.workspace.shorten(path))
        if _fingerprint(path.read_bytes()) not in (ours and ours.digest, content and _fingerprint(content)):
            why = "has been changed since gaic-lab wrote it" if ours else "exists, and gaic-lab did not write it"
            raise InputError(f"{path} {why}; choose another name, or overwrite it with --force")

    def write(self, files: Mapping[Path, bytes]) -> None:
        """Write each file whole, once all have been checked."""
        for path, content in files.items():
            self.check(path, content)
        for path, content in files.items():
            with written_whole(path.resolve()) as scratch:
                scratch.write_bytes(content)
            with self.workspace.session() as session:
                session.merge(Output(file=self.workspace.shorten(path), digest=_fingerprint(content)))

    def set_aside(self, submission: Submission) -> None:
        """Move a submission that a better one has replaced into `earlier/`, unless the user has had a hand in it."""
        workspace = self.workspace
        path = workspace.root / submission.file
        place = workspace.earlier_submissions / path.name
        with suppress(InputError, OSError), workspace.session() as session:
            logged, ours = session.get(Submission, submission.id), session.get(Output, submission.file)
            if logged and ours and (logged.written, logged.public) == (submission.written, None):
                self.check(path)
                self.check(place, path.read_bytes())
                place.parent.mkdir(exist_ok=True)
                path.replace(place)
                logged.file = workspace.shorten(place)
                session.merge(Output(file=logged.file, digest=ours.digest))
                session.delete(ours)


def _is_among(file: Path, places: Iterable[Path]) -> bool:
    """Whether the file is one of the places, or lies directly in one, as a base's files do."""
    return any(place.resolve() in (file, file.parent) for place in places)


def _study_files(workspace: Workspace) -> Iterator[Path]:
    """Each study's file, and every file or folder that it names, as it last ran and as it is now."""
    for study in studies(workspace):
        yield from (workspace.root / name for name in (study.file, *study.inputs))
        for text in (study.text, None):
            with suppress(InputError):
                outline = load_outline(workspace.root / study.file, text)
                yield from (*outline.data_paths, *outline.recipe_paths)


def _fingerprint(content: bytes) -> str:
    """A digest of a file. An archive counts by its members, since their dates differ each time."""
    with suppress(BadZipFile), ZipFile(io.BytesIO(content)) as archive:
        members = [member for member in archive.infolist() if member.filename != _WORKBOOK_DATES]
        return digest([(member.filename, member.file_size, member.CRC) for member in members])
    return digest(content)
