"""Keeping slow work off the interface's thread."""

import asyncio
from collections.abc import Callable, Hashable
from concurrent.futures import Future
from dataclasses import dataclass
from threading import Lock, Thread
from typing import Any, NamedTuple

from textual.message import Message
from textual.widget import Widget

from gaic_lab.display import printable
from gaic_lab.errors import InputError, RunError

EXPLAINED = (InputError, RunError, OSError)
"""The failures that are shown as a message."""
IMPORTING = Lock()
"""The lock to hold around late imports.

Two threads that enter numpy's circular imports at different points can deadlock.
"""


async def in_thread[T](work: Callable[[], T]) -> T:
    """Run a read in a thread. Unlike with `asyncio.to_thread`, quitting does not wait for it."""
    future: Future[T] = Future()

    def run() -> None:
        if future.set_running_or_notify_cancel():
            try:
                future.set_result(work())
            except Exception as error:
                future.set_exception(error)

    Thread(target=run, daemon=True).start()
    return await asyncio.wrap_future(future)


def tell(widget: Widget, message: object, *, error: bool = False) -> None:
    widget.notify(printable(str(message)), severity="error" if error else "information", timeout=8, markup=False)


@dataclass
class Change(Message):
    """Asks the screen to write to the workspace, in a thread that quitting waits for, and to show what that returns."""

    write: Callable[[], str | None]


class _Request(NamedTuple):
    subject: Hashable
    work: Callable[[], Any]
    done: Callable[[Any], None]


class Reader:
    """Runs one read at a time. Of those asked for meanwhile, only the last is run."""

    def __init__(self, owner: Widget, failed: Callable[[Exception], None]) -> None:
        self._owner, self._failed = owner, failed
        self._waiting: _Request | None = None
        self.busy = False

    def read[T](self, subject: Hashable, work: Callable[[], T], done: Callable[[T], None]) -> None:
        """A result is dropped if another `subject` has been asked for since, but not if the same one has."""
        self._waiting = _Request(subject, work, done)
        if not self.busy:
            self.busy = True
            self._owner.run_worker(self._drain)  # type: ignore[arg-type]

    async def _drain(self) -> None:
        while request := self._waiting:
            self._waiting = None
            try:
                deliver, result = request.done, await in_thread(request.work)
            except EXPLAINED as error:
                deliver, result = self._failed, error
            if self._owner.app.is_running and (self._waiting or request).subject == request.subject:
                deliver(result)
        self.busy = False
