"""Driving the application as a user does, and reading its screen."""

import asyncio
import functools
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from rich.cells import cell_len
from sqlalchemy import update
from textual.pilot import Pilot

from gaic_lab.store.tables import Trial
from gaic_lab.store.workspace import Workspace
from gaic_lab.tui.app import LabApp
from gaic_lab.tui.standings import TrialRow
from gaic_lab.tui.trial_list import TrialList

SMALL, LARGE = (80, 24), (160, 50)


def in_event_loop(test):
    @functools.wraps(test)
    def run(*args, **kwargs):
        asyncio.run(test(*args, **kwargs))

    return run


def edit_trial(workspace: Workspace, number: int, **values) -> None:
    with workspace.session() as session:
        session.execute(update(Trial).filter_by(number=number).values(**values))


class User:
    def __init__(self, pilot: Pilot) -> None:
        self.pilot, self.app = pilot, pilot.app
        self.home = self.app.screen_stack[0]

    async def settle(self) -> None:
        """Until no message, worker or repaint is outstanding, twice over, since each can start another."""
        calm = 0
        while calm < 2:
            await self.pilot.pause(0)
            painted = asyncio.Event()
            if self.app.is_running and self.app.screen.call_after_refresh(painted.set):
                await painted.wait()
            working = [worker for worker in self.app.workers if not worker.is_finished]
            await asyncio.gather(*(worker.wait() for worker in working), return_exceptions=True)
            calm = 0 if working else calm + 1

    async def press(self, *keys: str) -> None:
        for key in keys:
            await self.pilot.press(key)
            await self.settle()

    async def type(self, text: str) -> None:
        await self.pilot.press(*text)
        await self.settle()

    async def click(self, words: str, times: int = 1) -> None:
        y, line = next((y, line) for y, line in enumerate(self.sees.splitlines()) if words in line)
        await self.pilot.click(offset=(cell_len(line[: line.index(words)]), y), times=times)
        await self.settle()

    async def wait_for_poll(self) -> None:
        await self.settle()  # A poll that is under way may have missed the change.
        self.home.poll()
        await self.settle()

    @property
    def sees(self) -> str:
        return "".join(f"{strip.text.rstrip()}\n" for strip in self.app.screen._compositor.render_strips())

    def line_with(self, words: str) -> str:
        return next(line for line in self.sees.splitlines() if words in line)

    @property
    def messages(self) -> list[str]:
        return [notification.message for notification in self.app._notifications]

    @property
    def listed(self) -> list[str]:
        return [line.name for line in self.home.query_one(TrialList).lines if isinstance(line, TrialRow)]

    @property
    def selected(self) -> str:
        return self.home.query_one(TrialList).selected.name


@asynccontextmanager
async def using(workspace: Workspace, study: str | None = None, size=LARGE, **options) -> AsyncIterator[User]:
    app = LabApp(workspace, study)
    app.animation_level = "none"
    async with app.run_test(size=size, **options) as pilot:
        user = User(pilot)
        await user.settle()
        yield user
