"""Tables and one-line graphics, shared by the pages."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from rich.console import Console, ConsoleOptions, RenderableType, RenderResult
from rich.table import Table
from rich.text import Text
from textual.widgets import Static

from gaic_lab.display import plain
from gaic_lab.tui.themes import Ink


class Card(Static):
    """A titled box, hidden while it has nothing to show."""

    def __init__(self, title: str, id: str) -> None:
        super().__init__(id=id, markup=False)
        self.border_title = plain(title)

    def show(self, content: RenderableType | None, title: str | None = None) -> None:
        self.display = content is not None
        self.update("" if content is None else content)
        if title:
            self.border_title = plain(title)


def table(titles: Sequence[str | Text], rows: Iterable[Sequence[RenderableType]], ink: Ink, *, kinds: str) -> Table:
    """A table whose strings are shown as plain text.

    `kinds` has a letter a column: `l`eft, `r`ight, or `w`rapping over the width that is left.
    """
    grid = Table(box=None, pad_edge=False, expand="w" in kinds, show_header=any(titles), header_style=ink.muted)
    for title, kind in zip(titles, kinds, strict=True):
        grid.add_column(
            plain(title) if isinstance(title, str) else title,
            justify="right" if kind == "r" else "left",
            no_wrap=kind != "w",
            ratio=1 if kind == "w" else None,
            overflow="fold" if kind == "w" else "ellipsis",
        )
    for row in rows:
        grid.add_row(*(plain(cell) if isinstance(cell, str) else cell for cell in row))
    return grid


def bar(share: float, width: int, colour: str, ink: Ink) -> Text:
    full = round(max(0.0, min(share, 1.0)) * width)
    return Text.assemble(("━" * full, colour), ("─" * (width - full), ink.faint))


@dataclass(frozen=True)
class Whisker:
    """An estimate and its interval, on an axis that has zero on it and fills the width that it is given."""

    value: float
    low: float | None
    high: float | None
    """The ends of the interval, or None for an estimate that has none."""
    axis: tuple[float, float]
    colour: str
    ink: Ink

    def __rich_console__(self, console: Console, options: ConsoleOptions) -> RenderResult:
        width, (start, end) = max(options.max_width, 1), self.axis

        def place(value: float) -> int:
            return round((value - start) / ((end - start) or 1) * (width - 1))

        cells = [(" ", "")] * width
        low, high, zero = (place(self.value if end is None else end) for end in (self.low, self.high, 0))
        cells[low : high + 1] = [("━", self.colour)] * (high + 1 - low)
        cells[zero] = ("┿", self.colour) if low < zero < high else ("│", self.ink.muted)
        cells[place(self.value)] = "●", self.colour
        yield Text.assemble(*cells, no_wrap=True)


def axis_over(values: Iterable[float | None]) -> tuple[float, float]:
    known = [0.0, *(value for value in values if value is not None)]
    return min(known), max(known)


def gain_colour(gain: float, ink: Ink) -> str:
    return ink.good if gain > 0 else ink.bad if gain < 0 else ink.muted
