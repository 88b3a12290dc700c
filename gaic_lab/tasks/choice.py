"""Telling a study's task from its labels and its metric."""

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from gaic_lab.errors import InputError
from gaic_lab.tasks.binary import Binary
from gaic_lab.tasks.metrics import METRICS
from gaic_lab.tasks.multiclass import Multiclass
from gaic_lab.tasks.regression import Regression
from gaic_lab.tasks.spelling import (
    BLANK_NUMBERS,
    BLANKS_AMONG_NUMBERS,
    TRUTH_WORDS,
    Value,
    is_blank,
    is_opposite,
    tidy,
    truth_of,
    value_of,
)
from gaic_lab.tasks.task import Task

TASKS: dict[str, type[Task]] = {kind.name: kind for kind in (Binary, Multiclass, Regression)}
MOST_CLASSES = 100
_MOST_WHOLE_CLASSES = 20
"""Whole numbers with more values than this are grades, unless the metric says otherwise."""
_MOST_BLANKS = 0.25
"""The share of the rows from which a -1 beside 0 and 1 may as well be a class."""
_TYPOS = 0.001
"""A class with a smaller share of the rows, or with only one row, is taken for a slip."""
_FAR = 1.0
"""So is a grade that lies beyond the others by more than this many times their range."""


class LabelError(InputError):
    """A fault in one label, which the reader can find the line of."""

    def __init__(self, cell: str, fault: str) -> None:
        super().__init__(f"the label {cell[:40]!r} {fault}")
        self.cell = cell


class Wanted(NamedTuple):
    """What the user has said of the task: `data.task`, `search.metric`, `data.positive` and `data.missing`."""

    task: str | None = None
    metric: str | None = None
    positive: object = None
    missing: Sequence[str] | None = None

    def says_missing(self, cell: str) -> bool:
        """Whether the cell is empty or among `missing`."""
        return value_of(cell) in map(value_of, ["", *(self.missing or ())])

    @property
    def kinds(self) -> list[type[Task]]:
        """The tasks that agree with it."""
        named = [kind for name, kind in TASKS.items() if self.task in (None, name)]
        kinds = [kind for kind in named if self.metric is None or METRICS[self.metric] in kind.metrics]
        if not kinds:
            raise InputError(_wrong_metric(self.metric, named[0]))
        if self.positive is not None and Binary not in kinds:
            raise InputError(f"data.positive is for a binary task, not for a {kinds[0].name} one")
        return kinds if self.positive is None else [Binary]

    @property
    def is_graded(self) -> bool | None:
        """Whether the labels must be grades or must be classes, or None if they may be either."""
        return None if len(self.kinds) == len(TASKS) else Regression in self.kinds


def restore_task(record: Mapping[str, Any]) -> Task:
    """The task that `Task.record` describes. Release 0.1.0 kept no record, and its task was binary."""
    facts = {**record, **({"words": tuple(record["words"])} if "words" in record else {})}
    return TASKS[facts.pop("name", Binary.name)](**facts)


def choose_task(cells: Counter[str], wanted: Wanted) -> Task | None:
    """The task of a label column, given how often each cell occurs, or None if it has only placeholders."""
    kinds = wanted.kinds
    if not (labels := _Labels(cells, wanted)).counts:
        return None
    if Binary in kinds and (labels.are_truths or labels.are_chances or len(labels.counts) == 2):
        return _binary(labels, wanted.positive)
    if len(labels.counts) == 1:
        raise InputError(f"every label is {labels.listed()}; at least two different ones are needed")
    if len(kinds) > 1 or Binary in kinds or (wanted.task is None and Regression not in kinds):
        labels.refuse_slips(beside_two=True)
    if Regression in kinds and (len(kinds) == 1 or labels.are_grades):
        numbers = labels.numbers()
        if wanted.task is None:
            labels.refuse_outliers()
        return Regression(low=min(numbers), high=max(numbers))
    if Multiclass not in kinds:
        said = "data.positive" if wanted.positive is not None else "data.task" if wanted.task else "search.metric"
        fault = f"{said} is for two labels, but there are {len(labels.counts):,}: {labels.listed()}"
        kind = Regression if labels.are_grades else Multiclass
        raise InputError(f"{fault}; {_wrong_metric(wanted.metric, kind)}" if said == "search.metric" else fault)
    if len(labels.counts) > MOST_CLASSES:
        advice = _wrong_metric(wanted.metric, Regression) if wanted.metric and labels.are_grades else ""
        fault = f"{len(labels.counts):,} different labels ({labels.listed()}) are over the limit of {MOST_CLASSES}"
        raise InputError(f"{fault}; {advice or 'see data.columns.label'}")
    if wanted.task is None:
        labels.refuse_slips(beside_two=False)
    return Multiclass(words=labels.words)


def _wrong_metric(name: str | None, kind: type[Task]) -> str:
    others = ", ".join(metric.name for metric in kind.metrics)
    return f"{name} cannot score a {kind.name} task; set search.metric to one of {others}"


def _binary(labels: "_Labels", positive: object) -> Binary:
    words = labels.words
    if len(words) != 2 or labels.are_chances or not any(map(is_opposite, words, words[::-1])):
        if labels.are_truths or labels.are_chances:  # One class alone, several spellings, or soft labels.
            spelt = (pair for pair in TRUTH_WORDS if set(labels.counts) <= set(map(value_of, pair)))
            words = next(spelt, TRUTH_WORDS[0])
    elif is_opposite(words[1], words[0]):
        words = words[::-1]
    if positive is None:
        if not is_opposite(*words):
            raise InputError(f"cannot tell which of the labels {labels.listed()} is the match; set data.positive")
        return Binary(words=words)
    values = list(map(truth_of, words))
    if (match := truth_of(str(positive))) not in values or (labels.are_chances and match != 1):
        raise InputError(f"data.positive = {positive!r}, but the labels are {labels.listed()}")
    return Binary(words=words if match == values[1] else words[::-1])


class _Labels:
    """The distinct labels of a column, less its placeholders."""

    def __init__(self, cells: Counter[str], wanted: Wanted) -> None:
        self.counts: Counter[Value] = Counter()
        self._spelt: dict[Value, str] = {}
        for cell, count in cells.most_common():
            if not (is_blank(cell) if wanted.missing is None else wanted.says_missing(cell)):
                self.counts[value := value_of(cell)] += count
                self._spelt.setdefault(value, cell)
        for value in self._placeholders(wanted.kinds) if wanted.missing is None else ():
            del self.counts[value]
        numeric = sum(count for value, count in self.counts.items() if isinstance(value, float))
        self._are_numbers = numeric > 0.9 * self.counts.total()
        self.are_truths = all(truth_of(self._spelt[value]) in (0, 1) for value in self.counts)
        inside = all(isinstance(value, float) and 0 <= value <= 1 for value in self.counts)
        self.are_chances = inside and not self.are_truths

    def _placeholders(self, kinds: list[type[Task]]) -> set[Value]:
        values = set(self.counts)
        real = values - BLANK_NUMBERS - BLANKS_AMONG_NUMBERS
        numbers = [value for value in real if isinstance(value, float)]
        blanks = values - real if len(numbers) == len(real) else values & BLANK_NUMBERS
        if min(numbers, default=0) < 0:
            return blanks - BLANK_NUMBERS
        if len(real) == 1 and numbers:
            return blanks - {-1.0}
        if real == {0, 1} and -1 in blanks:
            if Binary not in kinds:
                return blanks - {-1.0}
            if len(kinds) > 1 and self.counts[-1] >= _MOST_BLANKS * self.counts.total():
                raise InputError(
                    f"the labels are -1, 0 and 1, and {self.counts[-1]:,} rows have -1; "
                    "set data.task to binary if those have no label, or to multiclass if -1 is a class"
                )
        return blanks

    @property
    def words(self) -> tuple[str, ...]:
        ordered = sorted(self.counts, key=lambda value: (isinstance(value, str), value))
        return tuple(tidy(self._spelt[value]) for value in ordered)

    @property
    def are_grades(self) -> bool:
        fractions = any(isinstance(value, float) and value % 1 for value in self.counts)
        return self._are_numbers and (fractions or len(self.counts) > _MOST_WHOLE_CLASSES)

    def listed(self) -> str:
        return ", ".join(word[:40] for word in self.words[:5]) + (" …" if len(self.counts) > 5 else "")

    def numbers(self) -> list[float]:
        for value in self.counts:
            if isinstance(value, str):
                raise LabelError(self._spelt[value], "is not a number")
        return [float(value) for value in self.counts]

    def refuse_outliers(self) -> None:
        """Refuse a grade far beyond the others, such as a spreadsheet's total or a number that lost its point."""
        ordered = sorted(self.numbers())
        for end, others in ((ordered[-1], ordered[:-1]), (ordered[0], ordered[1:])) if len(ordered) > 3 else ():
            low, high = others[0], others[-1]
            is_rare = self.counts[end] < max(2, _TYPOS * self.counts.total())
            if is_rare and max(low - end, end - high) > _FAR * (high - low):
                advice = "mend or remove it or, if it is right, set data.task to regression"
                raise LabelError(self._spelt[end], f"lies far from the others, {low:g} to {high:g}; {advice}")

    def refuse_slips(self, *, beside_two: bool) -> None:
        """Refuse a label that is too rare to be a class: any, or only one that keeps the others from being two."""
        rows = self.counts.total()
        rare = [value for value, count in self.counts.items() if count < max(2, _TYPOS * rows)]
        others = [tidy(self._spelt[value]) for value in self.counts if value not in rare]
        few = sum(map(self.counts.__getitem__, rare)) <= max(1, 0.02 * rows)
        if rare and (not beside_two or (len(others) == 2 and few)):
            known = f"is not {' or '.join(sorted(others))}, and " if 1 < len(others) <= 5 else ""
            advice = "mend it or, if it is a class, set data.task to multiclass"
            raise LabelError(self._spelt[rare[0]], f"{known}is in only {self.counts[rare[0]]:,} row(s); {advice}")
