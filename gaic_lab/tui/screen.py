"""The application's one screen: it watches the workspace, and hands what it reads to the page on show."""

import asyncio
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Any, ClassVar

from textual import on, work
from textual.app import ComposeResult
from textual.containers import Container
from textual.screen import Screen
from textual.widgets import Footer, Static

from gaic_lab.display import lines, plain, printable
from gaic_lab.errors import InputError
from gaic_lab.lab.browse import write_note
from gaic_lab.store.workspace import Workspace
from gaic_lab.tui import keys
from gaic_lab.tui.background import EXPLAINED, IMPORTING, Change, Reader, in_thread, tell
from gaic_lab.tui.controls import Controls
from gaic_lab.tui.dialogs import ChoiceDialog, Help, Question
from gaic_lab.tui.live_panel import LivePanel
from gaic_lab.tui.pages.leaderboard import LeaderboardPage
from gaic_lab.tui.standings import Snapshot, View, read
from gaic_lab.tui.submitting import SubmitDialog, SubmitRequest, submit
from gaic_lab.tui.themes import ink_of
from gaic_lab.tui.top_bar import TopBar
from gaic_lab.tui.trial_list import TrialList

if TYPE_CHECKING:
    from gaic_lab.tui.pages.page import Page

POLL_SECONDS = 1.0
_WELCOME = """No study has run in this folder yet.

gaic-lab study run                              runs the demo
gaic-lab study init NAME --train F --test F     starts your own

R starts a study file. Trials appear here as soon as they start."""


def _page_types() -> dict[str, type["Page[Any]"]]:
    with IMPORTING:
        from gaic_lab.tui.pages.compare import ComparePage
        from gaic_lab.tui.pages.effects import EffectsPage
        from gaic_lab.tui.pages.submissions import SubmissionsPage
        from gaic_lab.tui.pages.trial import TrialPage
    return {"trial": TrialPage, "compare": ComparePage, "effects": EffectsPage, "submissions": SubmissionsPage}


class LabScreen(Screen[None]):
    BINDINGS: ClassVar = [*keys.EVERYWHERE]
    AUTO_FOCUS = ""

    def __init__(self, workspace: Workspace, study: str | None) -> None:
        super().__init__()
        self._workspace, self._study, self._across = workspace, study, False
        self._snapshot, self._reader, self._fault = Snapshot(), Reader(self, self._unreadable), ""
        self._leaderboard = LeaderboardPage(workspace)
        self._controls = Controls(self, workspace)
        self._pages: dict[str, Page[Any]] = {}
        self._page = "leaderboard"

    def compose(self) -> ComposeResult:
        yield TopBar()
        with Container(id="pages"):
            yield Static("Reading…", id="welcome")
            yield self._leaderboard
        yield LivePanel()
        yield Footer(compact=True, show_command_palette=False)

    def on_mount(self) -> None:
        self.reload()
        self.set_interval(POLL_SECONDS, self.poll)
        self.app.theme_changed_signal.subscribe(self, lambda _: self._draw())

    def on_resize(self) -> None:
        self.query_one(LivePanel).follow(self._snapshot)

    def poll(self) -> None:
        if not self._reader.busy:
            self._read(self._snapshot)

    def reload(self) -> None:
        self._read(replace(self._snapshot, stamp=None))

    def _read(self, last: Snapshot) -> None:
        wanted = self._study, self._across
        self._reader.read(wanted, partial(read, self._workspace, *wanted, last), self._arrived)

    def _arrived(self, snapshot: Snapshot) -> None:
        if snapshot.is_running != self._snapshot.is_running:
            self.refresh_bindings()
        changed, self._snapshot, self._fault = snapshot != self._snapshot, snapshot, ""
        if snapshot.standings:
            self._study = snapshot.standings.study.name
        else:
            self.query_one("#welcome", Static).update(lines(_WELCOME))
        if changed or (self._page == "trial" and snapshot.live):  # A script's curves grow unannounced.
            self._draw()

    def _unreadable(self, fault: Exception) -> None:
        if str(fault) != self._fault:
            tell(self, fault, error=True)
        self._fault = str(fault)
        self.query_one("#welcome", Static).update(plain(fault))
        if self._study is not None and isinstance(fault, InputError):  # No such study, or no longer.
            self._study = None
            self.reload()

    def _view(self) -> View | None:
        standings, board = self._snapshot.standings, self._leaderboard
        if standings is None:
            return None
        return View(self._workspace, standings, self._snapshot.live, board.selected, board.marked)

    def _draw(self) -> None:
        standings = self._snapshot.standings
        self.query_one(TopBar).show(standings.study.name if standings else None, self._page)
        self.query_one(LivePanel).follow(self._snapshot)
        self.query_one("#welcome").display = standings is None
        if standings:
            self._leaderboard.show(standings, self._snapshot.live)
        pages: dict[str, LeaderboardPage | Page[Any]] = {"leaderboard": self._leaderboard, **self._pages}
        for name, page in pages.items():
            shown = standings is not None and name == self._page
            if page.display != shown:
                if shown or page.has_focus_within:
                    self.set_focus(None)
                page.display = shown
                if shown:
                    self.set_focus(page.first_focus, scroll_visible=False)
                self.refresh_bindings()
        if self._page in self._pages and (view := self._view()):
            self._pages[self._page].show(view)

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        if action == "back":
            return self._page != "leaderboard"
        if action in ("note", "vary", "drop") and self._page not in ("leaderboard", "trial"):
            return False
        if action in ("run", "stop"):
            return (action == "stop") == self._snapshot.is_running
        if action == "pick_study":
            return bool(self._snapshot.studies)
        return (
            action not in ("open", "note", "vary", "drop", "submit", "across") or self._snapshot.standings is not None
        )

    def action_open(self, name: str) -> None:
        self._page = name
        self._draw()
        if name != "leaderboard" and name not in self._pages:
            self._add_page(name)

    @work
    async def _add_page(self, name: str) -> None:
        page = (await in_thread(_page_types))[name](id=name)
        if not self.query(f"#pages > #{name}"):
            page.display = False
            await self.query_one("#pages").mount(page)
            self._pages[name] = page
            self._draw()

    @on(TrialList.Opened)
    def _open_trial(self) -> None:
        self.action_open("trial")

    def action_back(self) -> None:
        self.action_open("leaderboard")

    def action_step(self, direction: int) -> None:
        self.query_one(TrialList).action_step(direction)
        self._draw()

    def action_across(self) -> None:
        self._across = not self._across
        self.reload()

    def action_help(self) -> None:
        self.app.push_screen(Help())

    def action_pick_study(self) -> None:
        def chosen(name: str | None) -> None:
            if name is not None:
                self._study = name
                self.reload()

        options = []
        for study in self._snapshot.studies:
            when = "running" if study.id in self._snapshot.live else f"{study.last_run:%Y-%m-%d %H:%M}"
            label = plain(study.name)
            label.truncate(24, overflow="ellipsis", pad=True)
            label.append(f" {study.data.report['rows']:>9,} rows  {when}", ink_of(self.app).muted)
            options.append((label, study.name))
        current = next((n for n, (_, name) in enumerate(options) if name == self._study), 0)
        self.app.push_screen(ChoiceDialog("Open a study", options, current), chosen)

    def action_note(self) -> None:
        if (row := self._leaderboard.selected) is None:
            return

        def written(note: str | None) -> None:
            if note is not None and note != printable(row.trial.note):
                write = partial(write_note, self._workspace, row.trial.study.name, row.trial.name, note)
                self.post_message(Change(write))

        self.app.push_screen(Question(f"Note on trial {row.name}", row.trial.note, str.strip), written)

    def action_run(self) -> None:
        standings = self._snapshot.standings
        self._controls.run(self._snapshot.studies, standings.study if standings else None)

    def action_stop(self) -> None:
        if standings := self._snapshot.standings:
            self._controls.stop(standings.study)

    def action_vary(self) -> None:
        if (view := self._view()) and view.selected:
            self._controls.vary(view.standings.study, view.selected)

    def action_drop(self) -> None:
        if row := self._leaderboard.selected:
            self._controls.drop(row)

    def action_submit(self) -> None:
        if (view := self._view()) is None:
            return

        def requested(request: SubmitRequest | None) -> None:
            if request and request.refit:
                self._controls.refit(view, request)
            elif request:
                if request.method:
                    self.notify("Fitting the blend…", timeout=2)
                self.post_message(Change(partial(submit, view, request)))

        self.app.push_screen(SubmitDialog(view), requested)

    @work
    async def on_change(self, change: Change) -> None:
        try:
            if message := await asyncio.to_thread(change.write):
                tell(self, message)
        except EXPLAINED as error:
            tell(self, error, error=True)
        self.reload()
