"""A titled plot. Its legend is in its border, where it hides no data and users' text is not read as markup."""

from collections.abc import Sequence
from math import ceil, floor, log10
from typing import Literal, NamedTuple

from rich.text import Text
from textual.app import ComposeResult
from textual.containers import Container
from textual_plot import HiResMode, NumericAxisFormatter, PlotWidget

from gaic_lab.display import plain


class Series(NamedTuple):
    """One line or one set of dots in a chart."""

    x: Sequence[float]
    y: Sequence[float]
    colour: str
    label: str = ""
    kind: Literal["line", "dots", "cloud"] = "line"


def by_epoch(values: Sequence[float], colour: str, label: str = "") -> Series:
    return Series(range(1, len(values) + 1), values, colour, label)


def _axis(values: list[float], most: int, margin: float) -> tuple[float, float, list[float]]:
    """An axis's limits, and about `most` round ticks; whole numbers get whole ticks."""
    low, high = min(values), max(values)
    whole = all(isinstance(value, int) for value in values)
    pad = (high - low) * margin if high > low else 1 if whole else 0.01
    low, high = low - pad, high + pad
    rough = max((high - low) / max(most, 2), 1 if whole else 1e-6)
    step = next(step for factor in (1, 2, 5, 10) if (step := factor * 10 ** floor(log10(rough))) >= rough)
    if floor(high / step) <= ceil(low / step) and not whole:  # One tick gives no scale.
        return _axis(values, max(most, 2) + 1, margin)
    return low, high, [n * step for n in range(ceil(low / step), floor(high / step) + 1)]


class _Labels(NumericAxisFormatter):
    """Tick labels with as many decimals as the ticks need."""

    def get_labels_for_ticks(self, ticks: Sequence[float]) -> list[str]:
        digits = next((n for n in range(6) if all(abs(round(tick, n) - tick) < 1e-9 for tick in ticks)), 6)
        return [f"{tick:.{digits}f}" for tick in ticks]


class Chart(Container):
    """A titled plot, hidden while it has nothing to show."""

    def __init__(self, title: str, id: str) -> None:
        super().__init__(id=id)
        self.border_title = plain(title)
        self._series: list[Series] = []
        self._plot = PlotWidget(allow_pan_and_zoom=False, disabled=True)

    def compose(self) -> ComposeResult:
        yield self._plot

    def on_mount(self) -> None:
        self._plot.margin_top, self._plot.margin_bottom = 0, 1
        self._plot.margin_left = 8  # Fixed, since the plot cuts its labels short when the margin changes later.
        self._plot.set_x_formatter(_Labels())
        self._plot.set_y_formatter(_Labels())

    def show(self, series: Sequence[Series], title: str | None = None) -> None:
        self._series = [one for one in series if one.y]
        self.display = bool(self._series)
        if title:
            self.border_title = plain(title)
        labelled = {one.label: one for one in self._series if one.label}.values()
        keys = (plain(f"{'━' if one.kind == 'line' else '●'} {one.label}", one.colour) for one in labelled)
        self.border_subtitle = Text(" ").join(keys)
        self._draw()

    def on_resize(self) -> None:
        self._draw()

    def _draw(self) -> None:
        plot = self._plot
        plot.clear()
        if not self._series:
            return
        left, right, ticks = _axis([x for one in self._series for x in one.x], self.size.width // 9, 0.03)
        plot.set_xlimits(left, right)
        plot.set_xticks(ticks)
        bottom, top, ticks = _axis([y for one in self._series for y in one.y], min(self.size.height // 3, 8), 0.06)
        plot.set_ylimits(bottom, top)
        plot.set_yticks(ticks)
        for one in self._series:
            if one.kind == "dots" or len(one.y) == 1:
                plot.scatter(one.x, one.y, marker="●", marker_style=one.colour)
            elif one.kind == "cloud":
                plot.scatter(one.x, one.y, marker_style=one.colour, hires_mode=HiResMode.BRAILLE)
            else:
                plot.plot(one.x, one.y, line_style=one.colour, hires_mode=HiResMode.BRAILLE)
