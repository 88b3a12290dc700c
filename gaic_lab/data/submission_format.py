"""The form of a submission: its columns, its ids, its order and its labels' spelling."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from gaic_lab.arrays import Floats, Ints
from gaic_lab.data.answers import Answers, Fill
from gaic_lab.data.column_names import plain_name
from gaic_lab.data.pairs import Pairs
from gaic_lab.data.table import Form
from gaic_lab.errors import InputError, RunError
from gaic_lab.hashing import digest
from gaic_lab.tasks.metrics import Metric
from gaic_lab.tasks.spelling import is_number
from gaic_lab.tasks.task import Task

_WHOLE = re.compile(r"[-+]?\d+|true|false", re.IGNORECASE)


@dataclass(frozen=True)
class SubmissionFormat:
    """The lines of a submission, but for their answers."""

    header: list[str] | None
    ids: list[list[str]]
    """Each column of ids, in the submission's order."""
    order: Ints
    """The test row that each line answers."""
    fills: list[Fill]
    """What each column holds."""
    sources: list[str | int | None] = field(default_factory=list)
    """For each of a sample's columns of ids, the test file's column that has them, by its name or number."""
    words: list[str] | None = None
    """Each class's label, where the sample spells it otherwise than the train file."""
    whole_numbers: bool = False
    """Whether the sample's answers are all whole numbers, as they are where a contest wants labels."""
    form: Form | None = None
    """How the sample is saved, if there is one."""

    @cached_property
    def facts(self) -> dict[str, Any]:
        """All but the order, as plain data."""
        return {name: getattr(self, name) for name in self.__dataclass_fields__ if name != "order"}

    @classmethod
    def restore(cls, facts: dict[str, Any], order: Ints) -> Self:
        if "fills" not in facts:  # Release 0.1.0 had at most one column of ids.
            ids = [facts["ids"]] if facts["ids"] else []
            facts = facts | {"ids": ids, "fills": ["id"] * len(ids) + ["answer"]}
        facts = facts | {"form": facts.get("form") and Form(*facts["form"])}
        return cls(order=order, **facts)

    @cached_property
    def key(self) -> str:
        return digest(self.facts, self.order)

    @property
    def lines_key(self) -> str:
        """A digest of the header, the ids and their order."""
        return digest(self.header, self.ids[0] if len(self.ids) == 1 else self.ids or None, self.order)

    @property
    def has_chances(self) -> bool:
        """Whether it has a column for each class's probability."""
        return 0 in self.fills

    def follows(self, sample: Answers, task: Task) -> bool:
        """Whether this is still the format that the sample shows."""
        own = self.header, self.ids, len(self.order), self.fills, self.words, (self.form or Form()).kind
        shown = sample.header and list(sample.header), sample.ids, len(sample), sample.fills, sample.spelling(task)
        return own == (*shown, sample.form.kind)

    def fits(self, test: Pairs) -> bool:
        """Whether the test file's rows still have the ids that the sample gives them."""
        columns = [test.table.get(source or "") for source in self.sources] or [test.ids] * len(self.ids)
        pairs = zip(columns, self.ids, strict=True)
        return all(cells is None or [cells[row] for row in self.order] == ids for cells, ids in pairs)

    def for_late_file(self, late: Pairs) -> Self | None:
        """This format over the rows of another test file, or None if that lacks the ids."""
        ids = []
        for cells, source in zip(self.ids, self.sources or [None] * len(self.ids), strict=True):
            is_lone, names = len(self.ids) == 1, {plain_name(str(name)): own for name, own in late.table.items()}
            found = names.get(plain_name(str(source))) if isinstance(source, str) or not is_lone else None
            found = found or (late.ids if is_lone else None)
            if found is None and (first := _first_number(cells)) is not None:
                found = list(map(str, range(first, first + len(late))))
            if found is None and (source is not None or len(set(cells)) > 1):
                return None
            ids.append(found or cells[:1] * len(late))
        return replace(self, ids=ids, order=np.arange(len(late)))

    def columns(self, task: Task, predictions: Floats, answers: Floats | Ints) -> list[list[str]]:
        """The cells of each column, given the predictions and the metric's answers in the test file's order."""
        ids, columns = iter(self.ids), []
        if not np.isfinite(predictions).all() or len(predictions) != len(self.order):
            raise RunError("the submission was not written, since it would lack a finite prediction for some row")
        is_hard = answers.dtype.kind == "i"
        if self.has_chances:
            chances = task.by_class(predictions)
            answers = answers if is_hard else chances.argmax(axis=1)
            if is_hard and self.whole_numbers:
                chances = np.eye(chances.shape[1], dtype=int)[answers.astype(np.int64)]
        for fill in self.fills:
            if fill == "id":
                columns.append(next(ids))
                continue
            values = (answers if fill == "answer" else chances[:, fill])[self.order]
            is_label = fill == "answer" and values.dtype.kind == "i"
            columns.append(list(map((self.words or task.words).__getitem__ if is_label else repr, values.tolist())))
        return columns


def plain_format(test: Pairs, task: Task, metric: Metric) -> SubmissionFormat:
    """The format with no sample: the test file's ids under a header or, with no ids, the answers alone."""
    has_chances = bool(task.shape) and not metric.hard
    fills: list[Fill] = list(range(task.outputs)) if has_chances else ["answer"]
    if not test.ids:
        return SubmissionFormat(None, [], np.arange(len(test)), fills)
    name = test.columns.get("id")
    header = [name if name and isinstance(name, str) else "id", *(task.words if has_chances else ["prediction"])]
    return SubmissionFormat(header, [test.ids], np.arange(len(test)), ["id", *fills])


def sample_format(sample: Answers, test: Pairs, task: Task) -> SubmissionFormat:
    """The format that a sample submission shows, for the rows of `test`."""
    check_length(sample, len(test))
    places = sample.places("id")
    sources = [_source(sample, place, test) for place in places]
    ours = {place: test.table[source] for place, source in zip(places, sources, strict=True) if source is not None}
    if len(places) == 1 and not ours and test.ids:
        ours = {places[0]: test.ids}  # So that the first stranger among the ids is named.
    numbered = [place for place in places if len(places) == 1 or _first_number(sample.columns[place]) is not None]
    for place in sorted({*places} - {*ours, *numbered}):
        cells = sample.columns[place]
        if len(set(cells)) > 1 or is_number(cells[0]) or task.parse(cells[0]) is not None:  # A fixed tag is copied.
            name = sample.header[place] if sample.header else place + 1
            raise InputError(f"{sample.table.path}: column {name!r} is neither the answer nor in the test file")
    order = line_order(sample, ours or dict.fromkeys(numbered[:1]))
    header, whole = list(sample.header) if sample.header else None, all(map(_WHOLE.fullmatch, sample.values))
    return SubmissionFormat(header, sample.ids, order, sample.fills, sources, sample.spelling(task), whole, sample.form)


def check_length(answers: Answers, rows: int) -> None:
    if len(answers) != rows:
        raise InputError(f"{answers.table.path}: {len(answers):,} rows, but the test file has {rows:,}")


def line_order(answers: Answers, ours: dict[int, Any]) -> Ints:
    """The row that each line stands for, given the rows' cells for some columns of ids. None is for row numbers."""
    if not ours:
        return np.arange(len(answers))
    theirs = [answers.columns[place] for place in ours]
    first, are_numbers = 0 if "0" in theirs[0] else 1, None in ours.values()
    own = [list(map(str, range(first, first + len(answers))))] if are_numbers else list(ours.values())
    if own == theirs:
        return np.arange(len(answers))
    places = {key: row for row, key in enumerate(zip(*own, strict=True))}
    order = [places.pop(key, -1) for key in zip(*theirs, strict=True)]
    if -1 in order:
        name = ", ".join(cells[order.index(-1)] for cells in theirs)
        lack = "not a row number, and the test file has no ids (data.columns.id)" if are_numbers else ""
        raise answers.fault(order.index(-1), f"the id {name!r} is repeated or {lack or 'not in the test file'}")
    return np.array(order, dtype=np.int64)


def _source(sample: Answers, place: int, test: Pairs) -> str | int | None:
    """The test file's column that holds the same cells as one of the sample's."""
    cells, name = sorted(sample.columns[place]), plain_name(sample.header[place]) if sample.header else None
    named = [own for own in test.table if plain_name(str(own)) == name]
    if named or (test.ids and len(sample.ids) == 1 and sorted(test.ids) == cells):
        return named[0] if named else test.columns["id"]
    same = [own for own, column in test.table.items() if column[0] in cells and sorted(column) == cells]
    exact = [own for own in same if test.table[own] == sample.columns[place]]
    if not exact and any(test.table[own] != test.table[same[0]] for own in same):
        raise InputError(f"{sample.table.path}: its ids fit several of the test file's columns; name them alike")
    return next(iter(exact or same), None)


def _first_number(cells: Sequence[str]) -> int | None:
    """0 or 1, if the cells are the rows' numbers from that one, in any order."""
    return next((n for n in (0, 1) if set(cells) == set(map(str, range(n, n + len(cells))))), None)
