"""The first line: the study, and a tab for each page."""

from rich.text import Text
from textual.app import ComposeResult
from textual.containers import Horizontal
from textual.widgets import Static

from gaic_lab.display import plain
from gaic_lab.tui.keys import PAGES


class Link(Static):
    """A click runs one of the screen's actions."""

    def __init__(self, label: Text, action: str, id: str) -> None:
        super().__init__(label, id=id)
        self._action = action

    async def on_click(self) -> None:
        await self.screen.run_action(self._action)


class TopBar(Horizontal):
    def compose(self) -> ComposeResult:
        yield Static("gaic-lab", id="brand")
        yield Link(Text(), "pick_study", id="study")
        for n, page in enumerate(PAGES, 1):
            label = Text.assemble((f"{n} ", "not bold"), page.title())
            yield Link(label, f"open('{page}')", id=f"tab-{page}").add_class("tab")

    def show(self, study: str | None, page: str) -> None:
        self.query_one("#study", Link).update(plain(f"▾ {study}" if study else ""))
        for tab in self.query(".tab"):
            tab.set_class(tab.id == f"tab-{page}", "-current")
