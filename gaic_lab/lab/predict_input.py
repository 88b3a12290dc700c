"""Reading the file that a shipped folder is to predict, as its study would have read it."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from itertools import chain
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Any

from gaic_lab.data.header import Hints
from gaic_lab.data.pairs import Pairs
from gaic_lab.data.sides import PairReader
from gaic_lab.data.train_kind import TrainKind
from gaic_lab.errors import InputError
from gaic_lab.files import read_bytes
from gaic_lab.spec.settings import Columns, FileSettings
from gaic_lab.tasks.choice import restore_task

if TYPE_CHECKING:
    from gaic_lab.lab.frames import Source


@dataclass(frozen=True)
class TrainFacts:
    """What a shipped folder keeps of its study, for reading other files as the study did and for writing answers."""

    task: dict[str, Any]
    metric: str
    kind: TrainKind
    unknown: float
    """The share of the train file's tokens that the first member does not know."""
    columns: dict[str, str | int]
    encoding: str | None
    tokens: str | None
    """These three are the study's `data` settings."""

    def settings(self, reading: Mapping[str, Any]) -> FileSettings:
        """The settings that the user gives as `reading`, over the study's own."""
        given = {name: value for name, value in reading.items() if value is not None}
        return FileSettings.parse({"encoding": self.encoding, "tokens": self.tokens} | given, "data")

    def read(self, path: Path, reading: Mapping[str, Any]) -> Iterator[Pairs]:
        """The file's pairs, a part at a time. The study's own `data.columns` hold for a file of the same layout."""
        settings, is_graded = self.settings(reading), not restore_task(self.task).words
        hints = Hints(self.kind.columns, self.kind.id_pattern is not None, is_graded)

        def opened(columns: Columns) -> tuple[Pairs, Iterator[Pairs]]:
            parts = PairReader(settings.model_copy(update={"columns": columns}), Path()).stream(path, hints)
            self.kind.check(first := next(parts), tokens_are_stated=True)  # The predictor names a line that is not ids.
            return first, chain([first], parts)

        if self.columns and settings.columns.a is None:
            with suppress(InputError):
                first, parts = opened(Columns(**self.columns | settings.columns.model_dump(exclude_none=True)))
                if not first.header or all(isinstance(column, str) for column in self.columns.values()):
                    return parts
        return opened(settings.columns)[1]


@contextmanager
def on_disk(source: "Source") -> Iterator[Path]:
    """A file that can be read more than once. A DataFrame or a pipe is copied to one, and keeps its name in errors."""
    if isinstance(source, Path | str) and not (Path(source).is_fifo() or Path(source).is_char_device()):
        yield Path(source)
        return
    from gaic_lab.lab.frames import as_file

    with TemporaryDirectory() as folder:
        if isinstance(source, Path | str):
            name, path = str(source), Path(folder, Path(source).name)
            path.write_bytes(read_bytes(Path(source)))
        else:
            name, path = "the DataFrame", as_file(source, "pairs", Path(), Path(folder))
        try:
            yield path
        except InputError as error:
            raise InputError(str(error).replace(str(path), name)) from None
