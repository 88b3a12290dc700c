"""A study's labelled files as one run of rows, with the task that their labels ask for."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import chain, compress

import numpy as np

from gaic_lab.arrays import Floats, Ints, Labels, Mask
from gaic_lab.data.pairs import Pairs
from gaic_lab.data.texts import intern
from gaic_lab.errors import InputError, faults_in
from gaic_lab.tasks.choice import LabelError, Wanted, choose_task
from gaic_lab.tasks.spelling import is_number, may_be_blank, value_of
from gaic_lab.tasks.task import Task

_HEADER_HINT = "; if this row is a header, set data.header to true"


@dataclass(frozen=True)
class LabelledRows:
    """The rows of the train files, then of the dev file, then of the extra files. Some may have no label."""

    task: Task
    train: Sequence[Pairs]
    valid: Sequence[Pairs]
    extra: Sequence[Pairs]
    has_label: Mask
    labels: Labels
    """The labels of the rows that have one. All else here is about those rows too."""

    @property
    def files(self) -> list[Pairs]:
        return [*self.train, *self.valid, *self.extra]

    @property
    def placeholders(self) -> list[str]:
        """The distinct cells of the rows that have no label."""
        cells = chain.from_iterable(file.cells["label"] for file in self.files)
        return [] if self.has_label.all() else sorted(set(compress(cells, ~self.has_label)))

    def count(self, *files: Pairs) -> int:
        """The number of labelled rows in the files, which are the first ones."""
        return int(self.has_label[: sum(map(len, files))].sum())

    def pairs(self, *, labelled: bool = True) -> Pairs:
        """The pairs that have a label, or those that have none."""
        chosen = (self.has_label == labelled).tolist()
        a, b = (list(compress(chain.from_iterable(getattr(f, side) for f in self.files), chosen)) for side in "ab")
        return Pairs(a, b)

    def cells(self, role: str, absent: str = "") -> list[str]:
        """The cells of a role, with `absent` for a file that lacks it."""
        every = chain.from_iterable(file.cells.get(role) or [absent] * len(file) for file in self.files)
        return list(compress(every, self.has_label.tolist()))

    def fault(self, row: int, message: str) -> InputError:
        place = int(np.flatnonzero(self.has_label)[row])
        for file in self.files:
            if place < len(file):
                break
            place -= len(file)
        return file.places.fault(place, message)

    def weights(self) -> Floats | None:
        if "weight" not in self.train[0].cells:
            return None
        cells = self.cells("weight", "1")
        values = {cell: value_of(cell) for cell in dict.fromkeys(cells)}
        for cell, value in values.items():
            if isinstance(value, str) or value < 0:
                raise self.fault(cells.index(cell), f"the weight {cell[:40]!r} is not a number from 0 up")
        return np.array([values[cell] for cell in cells])

    def groups(self) -> Ints | None:
        """A number for each value of the group column. A row with none, or of the dev file, shares no train row's.

        The contest has split the train file from the dev file, but an extra row stays out with its group's dev rows.
        """
        if "group" not in self.train[0].cells:
            return None
        dev = range(self.count(*self.train), self.count(*self.train, *self.valid))
        cells = self.cells("group")
        trained = set(cells[: dev.start])
        return intern(f"{n in dev and cell in trained} {cell}" if cell else str(n) for n, cell in enumerate(cells))[1]


def task_of(files: Sequence[Pairs], wanted: Wanted) -> Task | None:
    """The task that the files' labels ask for, or None if they have none."""
    cells = Counter(chain.from_iterable(file.cells.get("label", ()) for file in files))
    try:
        task = choose_task(cells, wanted)
    except LabelError as error:
        file = next(file for file in files if error.cell in file.cells["label"])
        raise _fault(file, error.cell, str(error)) from None
    except InputError as error:
        raise InputError(f"{', '.join(str(file.places.path) for file in files)}: {error}") from None
    for file in files if task and task.shape else ():
        if not file.header and cells[first := file.cells["label"][0]] == 1 and not may_be_blank(first):
            raise _fault(file, first, f"the label {first[:40]!r} is in no other row")
    return task


def _fault(file: Pairs, cell: str, message: str) -> InputError:
    row = file.cells["label"].index(cell)
    return file.places.fault(row, message + ("" if row or file.header else _HEADER_HINT))


def parse_labels(task: Task, file: Pairs, wanted: Wanted) -> Floats:
    """The file's labels, with NaN where a row has none."""
    cells = file.cells["label"]
    values = {cell: None if wanted.says_missing(cell) else task.parse(cell) for cell in dict.fromkeys(cells)}
    for cell, value in values.items():
        if value is None and not (may_be_blank(cell) if wanted.missing is None else wanted.says_missing(cell)):
            known = " or ".join(task.words[:10]) or "a number"
            raise _fault(file, cell, f"the label {cell[:40]!r} is not {known}, as the train file's are")
    return np.array(list(map(values.__getitem__, cells)), dtype=np.float64)


def _check_scale(task: Task, file: Pairs, values: Floats) -> None:
    """Refuse a dev or an extra file whose labels mean something else than the train file's."""
    known = values[~np.isnan(values)]
    blanks = sorted(cell for cell in set(compress(file.cells["label"], np.isnan(values))) if is_number(cell))
    if blanks and not np.ptp(known):
        fault = f"it has the label {blanks[0]} beside only one of the train file's; spell the labels alike"
        raise InputError(f"{file.places.path}: {fault}")
    if reason := task.other_scale(known):
        raise InputError(f"{file.places.path}: {reason}")


def label_rows(train: Sequence[Pairs], valid: Sequence[Pairs], extra: Sequence[Pairs], wanted: Wanted) -> LabelledRows:
    """Parse the files' labels. The train files alone decide the task."""
    task = task_of(train, wanted)
    values = [parse_labels(task, file, wanted) for file in (*train, *valid, *extra)] if task else [np.full(1, np.nan)]
    for file, own in zip((*train, *valid, *extra), values, strict=False):
        if np.isnan(own).all():
            with faults_in(file.places.path):
                raise InputError(f"no row has a label in column {file.columns['label']!r}; see data.unlabelled")
    assert task is not None
    for file, own in list(zip((*train, *valid, *extra), values, strict=True))[len(train) :]:
        _check_scale(task, file, own)
    has_label = ~np.isnan(every := np.concatenate(values))
    return LabelledRows(task, train, valid, extra, has_label, task.as_labels(every[has_label]))
