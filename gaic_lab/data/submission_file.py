"""A submission's bytes, in the form that its sample and its file's name ask for."""

import csv
import io
import math
from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import chain
from pathlib import Path

import numpy as np

from gaic_lab.arrays import Floats
from gaic_lab.data.formats.any_form import FORMS, KEYED, parse_table, write_table
from gaic_lab.data.formats.archives import gzipped, zipped
from gaic_lab.data.formats.delimited import KINDS
from gaic_lab.data.formats.parquet import PARQUET
from gaic_lab.data.formats.xlsx import XLSX
from gaic_lab.data.pairs import Pairs
from gaic_lab.data.submission_format import SubmissionFormat, plain_format
from gaic_lab.data.table import Form, TextRow
from gaic_lab.errors import InputError, RunError
from gaic_lab.tasks.metrics import Metric
from gaic_lab.tasks.spelling import is_number, value_of
from gaic_lab.tasks.task import Task

_ARCHIVES = (".zip", ".gz")


def form_for(path: Path, usual: Form | None) -> Form:
    """The form of a submission at `path`: the `usual` one of its sample, unless the suffix promises another."""
    usual, suffix = usual or Form(), _inner(path).suffix.lower()
    if suffix == usual.suffix or not suffix[1:2].isalpha():
        return usual
    if suffix not in (*FORMS, ".txt"):
        known = ", ".join([*FORMS, ".txt", *_ARCHIVES])
        raise InputError(f"{path}: a submission cannot be written as {suffix}; the suffixes are {known}")
    promised = FORMS.get(suffix, Form())
    if suffix == ".txt" and usual.kind in KINDS.values():
        return usual
    if suffix == ".csv" and usual.kind in (KINDS[";"], KINDS["|"]):
        return usual
    return promised._replace(literal=usual.literal, is_nested=usual.is_nested)


def places(path: Path, also_zipped: bool) -> list[Path]:
    """The files that a submission at `path` writes. The last is the one to hand in."""
    wants_archive = also_zipped and path.name and path.suffix.lower() != ".zip"
    return [path, path.with_suffix(".zip")] if wants_archive else [path]


def submission_files(
    path: Path, also_zipped: bool, layout: SubmissionFormat, columns: list[list[str]]
) -> dict[Path, bytes]:
    """The contents of each of the `places`. They are read back and checked first."""
    form = form_for(path, layout.form)
    if form.kind != (layout.form or Form()).kind:  # No sample says which cells are numbers, so the answers are.
        numbers = [n for n, fill in enumerate(layout.fills) if fill != "id" and all(map(is_number, columns[n][:100]))]
        form = form._replace(literal=[*form.literal, *numbers])
    header = layout.header or (_names(layout) if form.kind in KEYED else None)
    rows = [*([tuple(header)] if header else []), *zip(*columns, strict=True)]
    content = write_table(form, rows)
    if not _reads_back(path, form, content, rows):
        raise RunError("the submission was not written, since it did not read back as the same answers in order")
    inner = _inner(path)
    name = inner.name + ("" if inner.suffix[1:2].isalpha() or inner == path else form.suffix)
    wrappers = {".zip": lambda: zipped(name, content), ".gz": lambda: gzipped(content)}
    return {place: wrappers.get(place.suffix.lower(), lambda: content)() for place in places(path, also_zipped)}


def answers_in_parts(
    path: Path, parts: Iterable[tuple[Pairs, Floats]], task: Task, metric: Metric, threshold: float | None
) -> Iterator[bytes]:
    """The contents of a submission with no sample, given a test file's parts and their predictions.

    A form that is not a line a row, such as Parquet, has to wait for them all.
    """
    form = form_for(path, None)
    if form.kind in (PARQUET, XLSX) or form.is_array or path.suffix.lower() == ".zip":
        columns_read, ids, predictions = zip(*((part.columns, part.ids or [], own) for part, own in parts), strict=True)
        blank = [""] * len(whole := np.concatenate(predictions))
        parts = [(Pairs(blank, blank, {"id": list(chain(*ids))}, columns=columns_read[0]), whole)]
    for number, (part, own) in enumerate(parts):
        layout = plain_format(part, task, metric)
        layout = replace(layout, header=None) if number and form.kind not in KEYED else layout
        columns = layout.columns(task, own, task.answers(metric, own, threshold))
        yield submission_files(path, False, layout, columns)[path]


def _inner(path: Path) -> Path:
    return path.with_suffix("") if path.suffix.lower() in _ARCHIVES else path


def _names(layout: SubmissionFormat) -> list[str]:
    """Names for the columns of a format that has no header."""
    ids = iter(["id"] if len(layout.ids) == 1 else [f"id_{n + 1}" for n in range(len(layout.ids))])
    return [next(ids) if fill == "id" else "prediction" if fill == "answer" else f"p_{fill}" for fill in layout.fills]


def _reads_back(path: Path, form: Form, content: bytes, rows: list[TextRow]) -> bool:
    def same(ours: str, read: str) -> bool:
        a, b = value_of(ours), value_of(read)
        return math.isclose(a, b) if isinstance(a, float) and isinstance(b, float) else a == b

    if delimiter := next((sign for sign, kind in KINDS.items() if kind == form.kind), None):
        return list(map(tuple, csv.reader(io.StringIO(content.decode()), delimiter=delimiter))) == rows
    found = parse_table(Path(path.stem), content).rows
    return len(found) == len(rows) and all(a == b or all(map(same, a, b)) for a, b in zip(rows, found, strict=True))
