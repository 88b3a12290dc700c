"""Small windows over the page: a choice, a line of text, and the help."""

from collections.abc import Callable, Sequence
from typing import ClassVar

from rich.console import RenderableType
from rich.text import Text
from textual import events
from textual.app import ComposeResult
from textual.binding import Binding
from textual.containers import Vertical, VerticalScroll
from textual.screen import ModalScreen
from textual.widget import Widget
from textual.widgets import Input, OptionList, Static

from gaic_lab.display import plain, printable, short_names
from gaic_lab.lab.recipe_words import TRICKS
from gaic_lab.tui.drawing import table
from gaic_lab.tui.keys import GROUPS
from gaic_lab.tui.themes import ink_of


class Dialog[T](ModalScreen[T | None]):
    """A window over the page. Escape, or a click outside it, answers None."""

    BINDINGS: ClassVar = [Binding("escape", "cancel")]

    def frame(self, box: Widget, title: str, hint: str) -> Widget:
        box.border_title, box.border_subtitle = plain(title), plain(hint)
        return box.add_class("dialog")

    def action_cancel(self) -> None:
        self.answer(None)

    def answer(self, value: T | None) -> None:
        if self.is_active:  # A key that is held down may arrive again after the dialog has closed.
            self.dismiss(value)

    def on_click(self, event: events.Click) -> None:
        if event.widget is self:
            self.answer(None)


class ChoiceDialog[T](Dialog[T]):
    """A dialog that answers with one of some options."""

    def __init__(self, title: str, options: Sequence[tuple[Text, T]], current: int = 0) -> None:
        super().__init__()
        self._title, self._options, self._current = title, options, current

    def compose(self) -> ComposeResult:
        with self.frame(Vertical(), self._title, "enter choose · esc cancel"):
            options = OptionList(*(text for text, _ in self._options), markup=False, compact=True)
            options.highlighted = self._current
            yield options
            yield from self.extras()

    def extras(self) -> ComposeResult:
        yield from ()

    def on_option_list_option_selected(self, event: OptionList.OptionSelected) -> None:
        self.answer(self._options[event.option_index][1])


class Question[T](Dialog[T]):
    """A dialog that asks for a line of text. It stays open while `parse` raises ValueError, and shows the complaint."""

    def __init__(self, title: str, value: str, parse: Callable[[str], T]) -> None:
        super().__init__()
        self._title, self._value, self._parse = title, value, parse

    def compose(self) -> ComposeResult:
        with self.frame(Vertical(), self._title, "enter save · esc cancel"):
            yield Input(printable(self._value), compact=True)
            yield Static(id="complaint")

    def on_input_submitted(self, event: Input.Submitted) -> None:
        try:
            value = self._parse(event.value)
        except ValueError as error:
            self.query_one("#complaint", Static).add_class("-shown").update(plain(error))
        else:
            self.answer(value)


class Help(Dialog[None]):
    """A dialog that lists the keys and the signs."""

    BINDINGS: ClassVar = [Binding("question_mark,q", "cancel")]

    def compose(self) -> ComposeResult:
        ink = ink_of(self.app)
        groups = {
            name: [(self.app.get_key_display(next(iter(Binding.make_bindings([key])))), key.tooltip) for key in keys]
            for name, keys in GROUPS.items()
        }
        groups["Everywhere"].append(("^p", "Open the command palette"))
        groups["Signs"] = [("★", "The best trial"), ("≈", "Cannot be told from the best, at 95 %"), ("●", "Marked")]
        short = short_names([{f"{stage}tricks.{name}.enabled": True for stage in ("", "pretrain.") for name in TRICKS}])
        groups["Tricks"] = list(short.items())
        groups["Filters"] = [("fgm -vat", "With fgm and without vat"), ("pruned", "In that state")]
        groups["Filters"].append(("lr=0.002", "With that text in its name, settings, note or failure"))
        lines: list[list[RenderableType]] = []
        for name, entries in groups.items():
            for n, (key, meaning) in enumerate(entries):
                lines.append([Text("" if n else name, "bold"), Text(key, ink.primary), meaning])
            lines.append([""])
        with self.frame(VerticalScroll(id="help"), "Help", "↑↓ scroll · esc close"):
            yield Static(table([""] * 3, lines[:-1], ink, kinds="lrw"))
