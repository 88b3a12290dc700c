"""Finding a table's label column, by its name and by what it holds."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

from gaic_lab.data.column_names import (
    KEY,
    ROLES,
    is_truth,
    plain_name,
    suggests_bookkeeping,
    suggests_id,
    suggests_label,
)
from gaic_lab.tasks.choice import MOST_CLASSES
from gaic_lab.tasks.spelling import is_blank, is_number

_MOST_RIVAL_CLASSES = 10


@dataclass(frozen=True)
class Column:
    """One column of a table, with a sample of its cells."""

    number: int
    name: str
    cells: list[str]

    @cached_property
    def values(self) -> set[str]:
        """Its distinct cells, less those that stand for none."""
        return {cell for cell in set(self.cells) if not is_blank(cell)}

    def share(self, values: set[str]) -> float:
        """The share of the filled cells that are among `values`."""
        return sum(map(values.__contains__, self.cells)) / max(sum(map(self.values.__contains__, self.cells)), 1)

    @cached_property
    def holds_numbers(self) -> bool:
        return self.share(set(filter(is_number, self.values))) >= 0.9

    @cached_property
    def holds_keys(self) -> bool:
        return self.share(set(filter(KEY.fullmatch, self.values))) >= 0.9

    @cached_property
    def holds_truths(self) -> bool:
        return self.share(set(filter(is_truth, self.values))) > 0.6

    @property
    def holds_grades(self) -> bool:
        return self.holds_numbers and not all(value.lstrip("-").isdecimal() for value in self.values)

    @property
    def is_unique(self) -> bool:
        return len(set(self.cells)) == len(self.cells)

    @property
    def could_be_text(self) -> bool:
        return bool(self.values) and not (self.holds_numbers or self.holds_keys or self.holds_truths)

    @property
    def could_be_label(self) -> bool:
        """Whether it holds numbers, a few recurring values or, in a short file, single words."""
        words = len(self.values) <= _MOST_RIVAL_CLASSES and all(v.isascii() and " " not in v for v in self.values)
        return not self.could_be_text or words or len(self.values) <= min(MOST_CLASSES, len(self.cells) / 2)


def label_candidates(free: Sequence[Column], texts: int, is_graded: bool | None, labelled: bool | None) -> list[Column]:
    """The columns, among those with no role yet, that could equally be the label. `texts` of them must be left.

    `labelled` says whether the file must have a label, or None where that is not known.
    """

    def spared(column: Column) -> bool:
        """Whether a column of keys can be the other side, in place of one that is named as a judgement."""
        return suggests_label(column.name) and any(suggests_id(one.name) for one in free) and len(free) > texts

    needed = sum(column.could_be_text for column in free) <= texts
    possible = [one for one in free if one.could_be_label and not (needed and one.could_be_text and not spared(one))]
    named = [one for one in possible if ROLES["label"].fullmatch(plain_name(one.name))]
    if plainly := [one for one in named if suggests_label(one.name)]:
        return [one for one in named if one in plainly or not one.could_be_text]
    if len(free) <= texts:
        return named
    possible = [one for one in possible if one.values and (one.holds_truths or not suggests_id(one.name))]
    if not labelled:  # A test file's row numbers are not labels.
        possible = [one for one in possible if one.number or not one.is_unique]
    unnamed = [one for one in possible if _is_plausible(one)]
    if is_graded is not None and (fitting := [one for one in unnamed if _fits(one, is_graded)]):
        possible, unnamed = (
            [one for one in both if one in fitting or one.holds_truths] for both in (possible, unnamed)
        )
        named = [one for one in named if one in possible]
    if first := named or [one for one in possible if one.holds_truths]:
        is_sure = len(first) == 1 and suggests_label(first[0].name)
        return first if is_sure else [one for one in possible if one in first or _is_rival(one)]
    said = [one for one in unnamed if suggests_label(one.name)]
    return said or (unnamed if labelled or (len(unnamed) == 1 and unnamed[0] is free[-1]) else [])


def _is_plausible(column: Column) -> bool:
    """Whether a column could be a label on the strength of what it holds."""
    if suggests_label(column.name):
        return True
    counts = column.holds_keys and not column.holds_grades and len(column.values) > len(column.cells) / 2
    return not (counts or suggests_bookkeeping(column.name))


def _fits(column: Column, is_graded: bool) -> bool:
    return column.holds_numbers if is_graded else not column.holds_grades or column.holds_truths


def _is_rival(column: Column) -> bool:
    """Whether a column could as well be the label as one that was guessed."""
    graded = column.holds_grades or (column.holds_numbers and suggests_label(column.name))
    few = len(column.values) <= min(_MOST_RIVAL_CLASSES, len(column.cells) // 4)
    return len(column.values) > 1 and (graded or few) and not suggests_bookkeeping(column.name)
