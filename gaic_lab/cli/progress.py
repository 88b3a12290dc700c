"""A running study on the screen: live bars on a terminal, plain lines elsewhere."""

import sys
import time

from rich.console import Console
from rich.live import Live as LiveArea
from rich.progress_bar import ProgressBar
from rich.table import Table

from gaic_lab.display import duration, plain, printable
from gaic_lab.execution.options import Reporter
from gaic_lab.store.live import Live

_QUIET_SECONDS = 30
_MOST_BARS = 8


def _left(seconds: float | None) -> str:
    return "" if seconds is None else f"{duration(seconds)} left"


class Lines(Reporter):
    """Plain lines, for a log file or a pipe."""

    def __init__(self, to_stderr: bool = False) -> None:
        self._to_stderr, self._spoke = to_stderr, time.monotonic()

    def say(self, line: str) -> None:
        print(printable(line), file=sys.stderr if self._to_stderr else sys.stdout, flush=True)
        self._spoke = time.monotonic()

    def warn(self, line: str) -> None:
        self.say(f"Warning: {line}")

    def show(self, live: Live | None) -> None:
        if live and time.monotonic() - self._spoke > _QUIET_SECONDS:
            parts = [(f"{live.count} done", live.seconds_left)]
            parts += [(f"{job.title}: {job.done:.0%}", job.seconds_left) for job in live.jobs[:_MOST_BARS]]
            self.say("; ".join(f"{words}, {_left(seconds)}".removesuffix(", ") for words, seconds in parts))


class Bars(Reporter):
    """Progress bars, for a terminal."""

    def __init__(self, console: Console) -> None:
        self._area = LiveArea(console=console, auto_refresh=False, transient=True)

    def say(self, line: str) -> None:
        self._area.console.print(plain(line))

    def warn(self, line: str) -> None:
        self._area.console.print(plain(f"Warning: {line}", "yellow"))

    def show(self, live: Live | None) -> None:
        if live is None:
            self._area.stop()
            return
        grid = Table.grid(padding=(0, 2))
        whole = ProgressBar(1, live.share, width=30)
        grid.add_row(plain(f"{live.count} done", "bold"), whole, _left(live.seconds_left))
        for job in live.jobs[:_MOST_BARS]:
            grid.add_row(plain(f"  {job.title}"), ProgressBar(1, job.done, width=30), _left(job.seconds_left))
        self._area.start()
        self._area.update(grid, refresh=True)


def reporter(to_stderr: bool) -> Reporter:
    console = Console(stderr=to_stderr)
    return Bars(console) if console.is_terminal else Lines(to_stderr)
