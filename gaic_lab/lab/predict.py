"""Predicting files and DataFrames with a shipped folder. It needs no workspace, and runs none of the folder's code."""

import time
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING, Any, BinaryIO

import numpy as np
from pydantic import TypeAdapter

from gaic_lab.arrays import Floats
from gaic_lab.data.pairs import Pairs
from gaic_lab.data.submission_file import answers_in_parts, form_for
from gaic_lab.data.text_loss import MOST, TextLoss
from gaic_lab.errors import InputError
from gaic_lab.execution.options import Reporter
from gaic_lab.files import check_file_place, written_whole
from gaic_lab.lab.predict_input import TrainFacts, on_disk
from gaic_lab.runtime import predictor
from gaic_lab.runtime.manifest import MANIFEST, damaged
from gaic_lab.store.live import Live
from gaic_lab.tasks.choice import restore_task
from gaic_lab.tasks.metrics import LOG_LOSS, METRICS
from gaic_lab.tasks.task import Task

if TYPE_CHECKING:
    from gaic_lab.lab.frames import Source

_FEWEST_JUDGED = 5
_FIRST_CHUNK, _CHUNK_SECONDS = 256, 2
"""Chunks grow while they take less than this, so that progress shows with a slow model too."""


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

    @property
    def task(self) -> Task:
        return restore_task(self._facts.task)

    def predict(
        self, pairs: "Iterable[Sequence[str]] | Source", *, reporter: Reporter | None = None, **reading: Any
    ) -> Floats:
        """For each pair, the chance of a match, each class's chance, or the grade.

        For a file or a DataFrame, `reading` takes `columns`, `test_header`, `encoding` and `lookup`.
        """
        source: Any = pairs
        is_frame = hasattr(source, "columns")
        if not isinstance(source, Path | str) and not (is_frame and len(source)):
            return super().predict([] if is_frame else source)
        with on_disk(source) as path:
            parts = [(part.places.numbers, own) for part, own in self._scored(path, reading, reporter or Reporter())]
        found = np.concatenate([own for _, own in parts])
        if not is_frame:
            return found
        predictions = np.full((len(source), *found.shape[1:]), np.nan)  # For a row that holds no pair.
        predictions[np.concatenate([numbers for numbers, _ in parts]) - 1] = found
        return predictions

    def write(
        self,
        pairs: "Source",
        out: Path | str | BinaryIO,
        *,
        probabilities: bool = False,
        force: bool = False,
        reporter: Reporter | None = None,
        **reading: Any,
    ) -> None:
        """Answer a file or a DataFrame, as a submission with no sample would. The suffix of `out` gives its form."""
        metric, reporter = METRICS[self._facts.metric], reporter or Reporter()
        how = self.task, LOG_LOSS if probabilities and metric.hard else metric, self.manifest.threshold
        with on_disk(pairs) as file:
            scored = self._scored(file, reading, reporter)
            if not isinstance(out, Path | str):
                out.writelines(answers_in_parts(Path("answers.csv"), scored, *how))
                return
            lookup = self._facts.settings(reading).lookup
            self._check_place(path := Path(out), [file, *([Path(lookup.file)] if lookup else [])], force)
            with written_whole(path.resolve()) as scratch, scratch.open("wb") as stream:
                stream.writelines(answers_in_parts(path, scored, *how))
        reporter.say(f"Wrote {path}.")

    def _check_place(self, out: Path, inputs: list[Path], force: bool) -> None:
        form_for(out, None)
        check_file_place(out)
        target = out.resolve()
        if target.is_relative_to(self.folder.resolve()):
            raise InputError(f"{out}: that is inside the shipped folder, which stays as it was shipped")
        if target in map(Path.resolve, inputs):
            raise InputError(f"{out}: gaic-lab reads that file, so it will not overwrite it")
        if out.exists() and not force:
            raise InputError(f"{out} exists; choose another name, or overwrite it with --force")

    def _scored(self, path: Path, reading: Mapping[str, Any], reporter: Reporter) -> Iterator[tuple[Pairs, Floats]]:
        """Each part of the file, with its predictions."""
        total = self._read_through(self._facts.read(path, reading), reporter)
        done, size, cut, first_cut, began = 0, _FIRST_CHUNK, 0, "", time.monotonic()
        try:
            for part in self._facts.read(path, reading):
                predictions, start = [], 0
                while pairs := list(zip(part.a[start : start + size], part.b[start : start + size], strict=True)):
                    scored = self.score(pairs)
                    predictions.append(scored.predictions)
                    if len(rows := start + np.flatnonzero(scored.is_cut)):
                        cut += len(rows)
                        first_cut = first_cut or f"{part.places.unit} {part.places.numbers[int(rows[0])]}"
                    start, done = start + len(pairs), done + len(pairs)
                    pace = (time.monotonic() - began) / done
                    size = int(np.clip(_CHUNK_SECONDS / max(pace, 1e-9), _FIRST_CHUNK, predictor.CHUNK))
                    reporter.show(Live(done, total, pace * (total - done), []))
                yield part, np.concatenate(predictions)
        finally:
            reporter.show(None)
        if cut:
            length = self.manifest.max_length
            reporter.warn(f"{cut:,} of {total:,} pairs were cut to {length} tokens, the first at {first_cut}.")

    def _read_through(self, parts: Iterator[Pairs], reporter: Reporter) -> int:
        """Count a file's pairs, so that any fault is found before the first answer."""
        first, total, spanned = next(parts), 0, 0
        for part in chain([first], parts):
            total, last = total + len(part), part.places.numbers[-1]
            spanned += len(part) + sum(text.count("\n") for text in (*part.a, *part.b))
            for row, pair in enumerate(zip(part.a, part.b, strict=True)):
                try:
                    self.check(pair)
                except InputError as error:
                    raise part.places.fault(row, str(error)) from None
        path, most = first.places.path, predictor.CHUNK
        corpus = self.tokenise(list(zip(first.a[:most], first.b[:most], strict=True)))[0]
        loss = replace(TextLoss.of(corpus, corpus.pairs), pairs_cut=0)  # Cuts are counted over the whole file.
        if loss.unknown > MOST >= self._facts.unknown and total >= _FEWEST_JUDGED:
            raise InputError(f"{path}: {loss.describe()}; is this the file for this model?")
        reporter.say(f"Read {path.name}: {total:,} rows; {first.describe_columns()}.")
        if not first.ids and first.places.unit == "line" and (gaps := last - first.places.numbers[0] + 1 - spanned) > 0:
            reporter.warn(f"{gaps:,} line(s) between the pairs hold no pair, and get no line among the answers.")
        if words := loss.describe():
            reporter.warn(f"Some text is lost: {words}.")
        return total
