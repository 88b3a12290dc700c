"""Times the application with 10,000 trials, or takes its picture.

python -m benchmarks.tui
python -m benchmarks.tui --screenshot WORKSPACE docs/leaderboard.svg [--study NAME] [--size 132x36]
"""

import argparse
import asyncio
import fcntl
import os
import pty
import select
import statistics
import struct
import subprocess
import sys
import tempfile
import termios
import time
from html import escape
from pathlib import Path

import psutil
from rich.cells import cell_len

from gaic_lab.store.workspace import Workspace
from gaic_lab.tui.app import LabApp
from tests.synthetic import fill_workspace
from tests.tui.driving import using

_CELL_WIDTH, _CELL_HEIGHT, _MARGIN = 9, 19, 10
_FONTS = "ui-monospace, Menlo, Consolas, 'DejaVu Sans Mono', 'Liberation Mono', monospace"


class Terminal:
    """`gaic-lab tui` in a process of its own, on a pseudo-terminal of 160×50."""

    def __init__(self, folder: Path) -> None:
        self._master, slave = pty.openpty()
        fcntl.ioctl(slave, termios.TIOCSWINSZ, struct.pack("HHHH", 50, 160, 0, 0))
        environment = os.environ | {"TERM": "xterm-256color", "COLUMNS": "160", "LINES": "50"}
        self._start, self._output = (time.perf_counter(), 0.0), b""
        command = [sys.executable, "-m", "gaic_lab", "tui"]
        self._process = subprocess.Popen(command, cwd=folder, env=environment, stdin=slave, stdout=slave, stderr=slave)
        os.close(slave)

    def _now(self) -> tuple[float, float]:
        return time.perf_counter(), sum(psutil.Process(self._process.pid).cpu_times()[:2])

    def press(self, keys: str) -> None:
        while select.select([self._master], [], [], 0.3)[0]:
            os.read(self._master, 1 << 16)
        self._start, self._output = self._now(), b""
        os.write(self._master, keys.encode())

    def until(self, words: str) -> tuple[float, float]:
        """Wall and CPU seconds from the last key, or from the start, until the words are painted."""
        while words.encode() not in self._output:
            if not select.select([self._master], [], [], 60)[0]:
                raise TimeoutError(f"{words!r} was never painted")
            self._output += os.read(self._master, 1 << 16)
        wall, cpu = self._now()
        return wall - self._start[0], cpu - self._start[1]

    def close(self) -> None:
        self._process.kill()
        self._process.wait()
        os.close(self._master)


def time_once(folder: Path) -> dict[str, tuple[float, float]]:
    terminal = Terminal(folder)
    try:
        times = {"first paint: the frame": terminal.until("Leaderboard")}
        times["first paint: the trials"] = terminal.until("complete")
        times["ties with the best marked"] = terminal.until("tested")
        for column, steps in (("AUC", 2), ("spread", 1), ("tricks", 8)):
            terminal.press("s")
            terminal.until("Sort by")
            terminal.press("\x1b[B" * steps)
            terminal.press("\r")
            times[f"sort by {column}"] = terminal.until(f"by {column}")
        terminal.press("/")
        for kind, word in (("text", "z"), ("trick", "fgm"), ("state", "pruned")):
            terminal.press(f"\x1b[200~{word}\x1b[201~")  # Pasted, so that it is one change.
            times[f"filter by {kind}"] = terminal.until("match")
            terminal.press("\x15")  # Ctrl+U empties the line.
        return times
    finally:
        terminal.close()


def time_all(trials: int, repeats: int) -> None:
    with tempfile.TemporaryDirectory() as folder:
        fill_workspace(Path(folder), trials=trials)
        runs = [time_once(Path(folder)) for _ in range(repeats)]
    print(f"{f'{trials:,} trials, median of {repeats}':32}{'wall':>7}{'CPU':>9}")
    for name in runs[0]:
        wall, cpu = (statistics.median(run[name][n] for run in runs) for n in range(2))
        print(f"{name:32}{wall:5.2f} s{cpu:7.2f} s")


def to_svg(app: LabApp) -> str:
    """Each character is placed in its cell, so the picture lines up in any monospace font and needs no web font."""
    shapes, texts = [], []
    for row, strip in enumerate(app.screen._compositor.render_strips()):
        column, y = 0, _MARGIN + row * _CELL_HEIGHT
        for text, style, _ in strip.simplify():
            x, width = _MARGIN + column * _CELL_WIDTH, cell_len(text)
            column += width
            if not (style and width):
                continue
            ink, paper = (colour.get_truecolor().hex if colour else "none" for colour in (style.color, style.bgcolor))
            ink, paper = (paper, ink) if style.reverse else (ink, paper)
            if paper != app.current_theme.background:
                size = f'width="{width * _CELL_WIDTH}" height="{_CELL_HEIGHT}"'
                shapes.append(f'<rect x="{x}" y="{y}" {size} fill="{paper}"/>')
            places = [(x + cell_len(text[:n]) * _CELL_WIDTH, sign) for n, sign in enumerate(text) if sign != " "]
            if places:
                face = ' font-weight="bold"' * bool(style.bold) + ' font-style="italic"' * bool(style.italic)
                spans = "".join(f'<tspan x="{at}">{escape(sign)}</tspan>' for at, sign in places)
                texts.append(f'<text y="{y + 14}" fill="{ink}"{face}>{spans}</text>')
    width, height = app.size.width * _CELL_WIDTH + 2 * _MARGIN, app.size.height * _CELL_HEIGHT + 2 * _MARGIN
    return "\n".join(
        [
            f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {width} {height}" width="{width}" height="{height}"'
            f' font-family="{_FONTS}" font-size="15">',
            f'<rect width="{width}" height="{height}" rx="8" fill="{app.current_theme.background}"/>',
            *('<g shape-rendering="crispEdges">', *shapes, "</g>"),
            *texts,
            "</svg>\n",
        ]
    )


async def screenshot(folder: Path, out: Path, study: str | None, size: tuple[int, int]) -> None:
    async with using(Workspace(folder), study, size) as user:
        assert isinstance(user.app, LabApp)
        out.write_text(to_svg(user.app), encoding="utf-8")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--trials", type=int, default=10_000)
    parser.add_argument("--repeats", type=int, default=5)
    parser.add_argument("--screenshot", nargs=2, type=Path, metavar=("WORKSPACE", "SVG"))
    parser.add_argument("--study")
    parser.add_argument("--size", default="132x32")
    options = parser.parse_args()
    if options.screenshot:
        (folder, out), (width, height) = options.screenshot, map(int, options.size.split("x"))
        asyncio.run(screenshot(folder, out, options.study, (width, height)))
    else:
        time_all(options.trials, options.repeats)


if __name__ == "__main__":
    main()
