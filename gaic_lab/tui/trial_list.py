"""The list of trials. Only the lines in sight are drawn: a DataTable takes seconds to fill with 10,000 rows."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from typing import ClassVar

from rich.style import Style
from rich.text import Text
from textual import events
from textual.binding import Binding
from textual.geometry import Size
from textual.message import Message
from textual.scroll_view import ScrollView
from textual.strip import Strip

from gaic_lab.tui.arrange import Line
from gaic_lab.tui.columns import GAP, Column, fitting
from gaic_lab.tui.standings import TrialRow
from gaic_lab.tui.themes import ink_of

_GUTTER = 2
"""The width of the margin that holds the mark and the sign of a tie."""


class TrialList(ScrollView, can_focus=True):
    COMPONENT_CLASSES: ClassVar = {"trial-list--header", "trial-list--cursor"}
    BINDINGS: ClassVar = [
        Binding("up,k", "step(-1)", show=False),
        Binding("down,j", "step(1)", show=False),
        Binding("pageup", "page(-1)", show=False),
        Binding("pagedown", "page(1)", show=False),
        Binding("home,g", "end(-1)", show=False),
        Binding("end,G", "end(1)", show=False),
    ]

    class Moved(Message):
        pass

    class Opened(Message):
        pass

    class MarkClicked(Message):
        pass

    @dataclass
    class HeaderClicked(Message):
        title: str

    def __init__(self) -> None:
        super().__init__()
        self.lines: list[Line] = []
        self.marked: Collection[int] = ()
        self.ties: Mapping[int, bool | None] = {}
        self._columns: list[Column] = []
        self._sort = "", False
        self._cursor = 0

    @property
    def selected(self) -> TrialRow | None:
        line = self.lines[self._cursor] if self.lines else None
        return line if isinstance(line, TrialRow) else None

    def show(self, lines: list[Line], columns: list[Column], sort: tuple[str, bool], *, from_top: bool) -> None:
        """Show these lines.

        Unless `from_top`, the cursor stays on its trial and, in a scrolled list, on its line of the screen.
        """
        was, top = self.selected, 0 if from_top else self.scroll_offset.y
        cursor = 0 if from_top else self._cursor
        if was and not from_top:
            same = (n for n, line in enumerate(lines) if isinstance(line, TrialRow) and line.trial.id == was.trial.id)
            cursor = next(same, cursor)
            top += cursor - self._cursor if top else 0
        was_in_sight = from_top or 0 <= self._cursor - self.scroll_offset.y < self._height
        self.lines, self._columns, self._sort = lines, columns, sort
        self.virtual_size = Size(0, len(lines) + 1)
        self.scroll_to(y=top, animate=False, immediate=True, force=True)
        self._move(cursor, 1, reveal=was_in_sight)

    @property
    def _height(self) -> int:
        """The list's height in lines, without the header."""
        return max(self.size.height - 1, 1)

    def _move(self, to: int, direction: int, *, reveal: bool = True) -> None:
        to = max(0, min(to, len(self.lines) - 1))
        if self.lines and isinstance(self.lines[to], str):  # A heading always has a trial below it.
            to += direction if to else 1
        self._cursor = to
        if reveal:
            self._reveal()
        self.refresh()
        self.post_message(self.Moved())

    def _reveal(self) -> None:
        if self.size.height:
            top = max(min(self.scroll_offset.y, self._cursor - 1), self._cursor - self._height + 1)
            self.scroll_to(y=top, animate=False, immediate=True, force=True)

    def on_resize(self) -> None:
        self.call_after_refresh(self._reveal)

    def action_step(self, direction: int) -> None:
        self._move(self._cursor + direction, direction)

    def action_page(self, direction: int) -> None:
        self._move(self._cursor + direction * self._height, direction)

    def action_end(self, direction: int) -> None:
        self._move(direction * len(self.lines), direction)

    def on_click(self, event: events.Click) -> None:
        if (at := event.get_content_offset(self)) is None:
            return
        index = self.scroll_offset.y + at.y - 1
        if at.y == 0:
            edge = _GUTTER
            for column in self._shown_columns():
                edge += GAP + column.width
                if at.x < edge or not column.width:
                    self.post_message(self.HeaderClicked(column.title))
                    break
        elif index < len(self.lines) and isinstance(self.lines[index], TrialRow):
            self._move(index, 1, reveal=False)
            if at.x < _GUTTER + GAP:
                self.post_message(self.MarkClicked())
            elif event.chain == 2:
                self.post_message(self.Opened())

    def _shown_columns(self) -> list[Column]:
        return fitting(self._columns, self.scrollable_content_region.width - _GUTTER)

    def render_line(self, y: int) -> Strip:
        width, index = self.scrollable_content_region.width, self.scroll_offset.y + y - 1
        ink, style, text = ink_of(self.app), self.rich_style, Text()
        if y == 0:
            text, style = self._header(), self.get_component_rich_style("trial-list--header")
        elif index < len(self.lines):
            line = self.lines[index]
            if isinstance(line, str):
                text = Text.assemble(("──── ", ink.faint), (line, ink.muted), (" ".ljust(width, "─"), ink.faint))
                text.truncate(width)
            else:
                text = self._row(line)
                style = self.get_component_rich_style("trial-list--cursor") if index == self._cursor else style
                style += Style() if line.trial.is_whole else Style(color=ink.muted)
        elif y == 2 and not self.lines:
            text = Text("No trial to show.".center(width), ink.muted)
        text.rstrip()
        text.truncate(width, overflow="ellipsis", pad=True)
        return Strip(text.render(self.app.console)).apply_style(style)

    def _header(self) -> Text:
        text, (by, descending) = Text(" " * _GUTTER), self._sort
        for column in self._shown_columns():
            title = Text(f" {column.title}")
            if column.title == by:
                title = Text(f"{'▼' if descending else '▲'}{column.title}", ink_of(self.app).accent)
            text += Text(" ") + _fit(title, column, extra=1)
        return text

    def _row(self, row: TrialRow) -> Text:
        ink, tie = ink_of(self.app), self.ties.get(row.trial.id)
        sign = "★" if row.place == 1 and row.trial.state == "complete" else "≈" if tie else " "
        text = Text.assemble(("●" if row.trial.id in self.marked else " ", ink.primary), (sign, ink.accent))
        for column in self._shown_columns():
            text += Text(" " * GAP) + _fit(column.cell(row), column)
        return text


def _fit(text: Text, column: Column, extra: int = 0) -> Text:
    """A column of no width takes the rest of the line."""
    if column.width:
        text.truncate(column.width + extra, overflow="ellipsis")
        text.align("right" if column.right else "left", column.width + extra)
    return text
