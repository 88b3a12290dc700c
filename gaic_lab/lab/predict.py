"""Predicting files and DataFrames with a shipped folder. It needs no workspace, and runs none of the folder's code."""

import time
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import chain
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Any, BinaryIO

import numpy as np
from pydantic import TypeAdapter

from gaic_lab.arrays import Floats
from gaic_lab.data.header import Hints
from gaic_lab.data.pairs import Pairs
from gaic_lab.data.sides import PairReader
from gaic_lab.data.submission_file import answers_in_parts, form_for
from gaic_lab.data.text_loss import MOST, TextLoss
from gaic_lab.data.train_kind import TrainKind
from gaic_lab.errors import InputError
from gaic_lab.execution.options import Reporter
from gaic_lab.files import written_whole
from gaic_lab.runtime import predictor
from gaic_lab.runtime.manifest import MANIFEST, damaged
from gaic_lab.spec.settings import FileSettings
from gaic_lab.store.live import Live
from gaic_lab.tasks.choice import restore_task
from gaic_lab.tasks.metrics import LOG_LOSS, METRICS

if TYPE_CHECKING:
    import pandas as pd

_FIRST_CHUNK, _CHUNK_SECONDS = 256, 2
"""Chunks grow while they take less than this, so that progress shows with a slow model too."""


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


class Predictor(predictor.Predictor):
    """A folder that `gaic-lab ship` wrote. It takes pairs of texts, a DataFrame, or any file that gaic-lab reads.

    >>> predictor = Predictor("shipped")
    >>> predictor.predict([("how old are you", "what is your age")])
    >>> predictor.write("test.tsv", "answers.csv")
    """

    @cached_property
    def _facts(self) -> TrainFacts:
        try:
            return TypeAdapter(TrainFacts).validate_python(self.manifest.train)
        except ValueError as error:
            raise damaged(self.folder / MANIFEST, error) from None

    def predict(
        self,
        pairs: "Iterable[Sequence[str]] | Path | str | pd.DataFrame",
        *,
        reporter: Reporter | None = None,
        **reading: Any,
    ) -> Floats:
        """For each pair, the chance of a match, each class's chance, or the grade.

        For a file or a DataFrame, `reading` takes `columns`, `test_header`, `encoding` and `lookup`.
        """
        if isinstance(pairs, Path | str):
            return np.concatenate([own for _, own in self._scored(Path(pairs), reading, reporter or Reporter())])
        if not hasattr(pairs, "columns"):
            return super().predict(pairs)
        from gaic_lab.lab.frames import as_file

        frame: Any = pairs
        if not len(frame):
            return super().predict([])
        with TemporaryDirectory() as folder:
            path = as_file(frame, "pairs", Path(), Path(folder))
            try:
                parts = list(self._scored(path, reading, reporter or Reporter()))
            except InputError as error:
                raise InputError(str(error).replace(str(path), "the DataFrame")) from None
        predictions = np.full((len(frame), *parts[0][1].shape[1:]), np.nan)  # A row of empty cells is no pair.
        for part, own in parts:
            predictions[np.array(part.places.numbers) - 1] = own
        return predictions

    def write(
        self,
        file: Path | str,
        out: Path | str | BinaryIO,
        *,
        probabilities: bool = False,
        force: bool = False,
        reporter: Reporter | None = None,
        **reading: Any,
    ) -> None:
        """Answer a file's pairs, as a submission with no sample would. The suffix of `out` gives its form."""
        file, task, metric = Path(file), restore_task(self._facts.task), METRICS[self._facts.metric]
        metric, reporter = LOG_LOSS if probabilities and metric.hard else metric, reporter or Reporter()
        scored, threshold = self._scored(file, reading, reporter), self.manifest.threshold
        if not isinstance(out, Path | str):
            out.writelines(answers_in_parts(Path("answers.csv"), scored, task, metric, threshold))
            return
        self._check_place(path := Path(out), file, force)
        with written_whole(path.resolve()) as scratch, scratch.open("wb") as stream:
            stream.writelines(answers_in_parts(path, scored, task, metric, threshold))
        reporter.say(f"Wrote {path}.")

    def _check_place(self, out: Path, file: Path, force: bool) -> None:
        form_for(out, None)
        if not out.exists():
            return
        if not out.is_file():
            raise InputError(f"{out}: not a place for a file")
        if out.resolve() == file.resolve():
            raise InputError(f"{out}: gaic-lab reads that file, so it will not overwrite it")
        if not force:
            raise InputError(f"{out} exists; choose another name, or overwrite it with --force")

    def _parts(self, path: Path, reading: Mapping[str, Any]) -> Iterator[Pairs]:
        """The file's pairs, a part at a time. The study's own `data.columns` hold where the file has them."""
        facts, given = self._facts, {name: value for name, value in reading.items() if value is not None}
        hints = Hints(facts.kind.columns, facts.kind.id_pattern is not None, bool(not self.manifest.labels))

        def opened(**usual: Any) -> Iterator[Pairs]:
            settings = FileSettings.parse({"encoding": facts.encoding, "tokens": facts.tokens} | usual | given, "data")
            first = next(parts := PairReader(settings, Path()).stream(path, hints))
            facts.kind.check(first, tokens_are_stated=True)  # The predictor names the line that is not ids.
            return chain([first], parts)

        try:
            return opened(columns=facts.columns)
        except InputError:
            return opened()

    def _scored(self, path: Path, reading: Mapping[str, Any], reporter: Reporter) -> Iterator[tuple[Pairs, Floats]]:
        """Each part of the file, with its predictions."""
        kept = None if path.is_file() else list(self._parts(path, reading))  # A pipe can be read only once.
        total = self._read_through(iter(kept or self._parts(path, reading)), reporter)
        done, size, cut, first_cut, began = 0, _FIRST_CHUNK, 0, "", time.monotonic()
        try:
            for part in kept or self._parts(path, reading):
                predictions, start = [], 0
                while pairs := list(zip(part.a[start : start + size], part.b[start : start + size], strict=True)):
                    scored = self.score(pairs)
                    predictions.append(scored.predictions)
                    if len(rows := start + np.flatnonzero(scored.is_cut)):
                        cut, first_cut = (
                            cut + len(rows),
                            first_cut or f"{part.places.unit} {part.places.numbers[int(rows[0])]}",
                        )
                    start, done = start + len(pairs), done + len(pairs)
                    pace = (time.monotonic() - began) / done
                    size = int(np.clip(_CHUNK_SECONDS / max(pace, 1e-9), _FIRST_CHUNK, predictor.CHUNK))
                    reporter.show(Live(done, total, pace * (total - done), []))
                yield part, np.concatenate(predictions)
        finally:
            reporter.show(None)
        if cut:
            reporter.warn(f"{cut:,} of {total:,} pairs were cut to {self.max_length} tokens, the first at {first_cut}.")

    def _read_through(self, parts: Iterator[Pairs], reporter: Reporter) -> int:
        """Count a file's pairs, so that any fault is found before the first answer."""
        first, total = next(parts), 0
        for part in chain([first], parts):
            total += len(part)
            for row, pair in enumerate(zip(part.a, part.b, strict=True)):
                try:
                    self.check(pair)
                except InputError as error:
                    raise part.places.fault(row, str(error)) from None
        path, most = first.places.path, predictor.CHUNK
        corpus = self.tokenise(list(zip(first.a[:most], first.b[:most], strict=True)))[0]
        loss = replace(TextLoss.of(corpus, corpus.pairs), pairs_cut=0)  # Cuts are counted over the whole file.
        if loss.unknown > MOST >= self._facts.unknown:
            raise InputError(f"{path}: {loss.describe()}; is this the file for this model?")
        reporter.say(f"Read {path.name}: {total:,} rows; {first.describe_columns()}.")
        if words := loss.describe():
            reporter.warn(f"Some text is lost: {words}.")
        return total
