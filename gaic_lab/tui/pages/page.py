"""What the analysing pages share: they fetch in a thread, then draw."""

from collections.abc import Hashable
from functools import partial
from typing import ClassVar

from textual.app import ComposeResult
from textual.binding import Binding
from textual.containers import Vertical, VerticalScroll
from textual.widget import Widget
from textual.widgets import Static

from gaic_lab.display import plain
from gaic_lab.tui.background import Reader
from gaic_lab.tui.standings import View
from gaic_lab.tui.themes import Ink, ink_of


class Page[T](VerticalScroll):
    """A page that fetches what it shows in a thread, and then draws it."""

    BINDINGS: ClassVar = [Binding("j", "scroll_down", show=False), Binding("k", "scroll_up", show=False)]

    def __init__(self, id: str) -> None:
        super().__init__(id=id)
        self._reader = Reader(self, self._explain)
        self._asked: tuple[Hashable, Hashable] | None = None
        self._drawn: tuple[View, T] | None = None
        self._look: tuple[Ink, bool] | None = None

    def parts(self) -> ComposeResult:
        raise NotImplementedError

    def about(self, view: View) -> tuple[Hashable, Hashable]:
        """What the page would show, and which version of that. It fetches only when one of them changes."""
        raise NotImplementedError

    def fetch(self, view: View) -> T:
        """Work out what to show, in a thread.

        The message of an InputError or a RunError takes the place of the page.
        """
        raise NotImplementedError

    def draw(self, view: View, found: T, ink: Ink) -> None:
        raise NotImplementedError

    @property
    def first_focus(self) -> Widget:
        return self

    @property
    def is_wide(self) -> bool:
        return self.screen.has_class("-wide")

    def compose(self) -> ComposeResult:
        yield Static("Working it out…", classes="notice")
        with Vertical(classes="body"):
            yield from self.parts()

    def show(self, view: View) -> None:
        asked = self.about(view)
        if asked != self._asked:
            self.set_class(self._asked is None or asked[0] != self._asked[0], "-stale")
            self._asked = asked
            self._reader.read(asked[0], partial(self.fetch, view), partial(self._arrived, view))
        self._restyle()

    def on_resize(self) -> None:
        self._restyle()

    def _restyle(self) -> None:
        if self._drawn and self._look != (ink_of(self.app), self.is_wide):
            self._draw(*self._drawn)

    def _draw(self, view: View, found: T) -> None:
        self._drawn, self._look = (view, found), (ink_of(self.app), self.is_wide)
        self.draw(view, found, ink_of(self.app))

    def _arrived(self, view: View, found: T) -> None:
        self._draw(view, found)
        self.remove_class("-stale").add_class("-ready")
        if self.has_focus:
            self.first_focus.focus(scroll_visible=False)

    def _explain(self, fault: Exception) -> None:
        self._drawn = None
        self.query_one(".notice", Static).update(plain(fault))
        self.remove_class("-stale", "-ready")
        if self.has_focus_within:
            self.focus()
