"""A titled plot. Its legend is in its border, where it hides no data and users' text is not read as markup."""

from collections.abc import Sequence
from typing import Literal, NamedTuple

from rich.text import Text
from textual.app import ComposeResult
from textual.containers import Container
from textual_plot import HiResMode, NumericAxisFormatter, PlotWidget

from gaic_lab.display import plain
from gaic_lab.plots import Axis, tick_labels


class Series(NamedTuple):
    """One line or one set of dots in a chart."""

    x: Sequence[float]
    y: Sequence[float]
    colour: str
    label: str = ""
    kind: Literal["line", "dots", "cloud"] = "line"


def by_epoch(values: Sequence[float], colour: str, label: str = "") -> Series:
    return Series(range(1, len(values) + 1), values, colour, label)


class _Labels(NumericAxisFormatter):
    """Tick labels with as many decimals as the ticks need."""

    def get_labels_for_ticks(self, ticks: Sequence[float]) -> list[str]:
        return tick_labels(ticks)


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
        across = Axis((x for one in self._series for x in one.x), self.size.width // 9, 0.03)
        plot.set_xlimits(across.low, across.high)
        plot.set_xticks(across.ticks)
        up = Axis((y for one in self._series for y in one.y), min(self.size.height // 3, 8))
        plot.set_ylimits(up.low, up.high)
        plot.set_yticks(up.ticks)
        for one in self._series:
            if one.kind == "dots" or len(one.y) == 1:
                plot.scatter(one.x, one.y, marker="●", marker_style=one.colour)
            elif one.kind == "cloud":
                plot.scatter(one.x, one.y, marker_style=one.colour, hires_mode=HiResMode.BRAILLE)
            else:
                plot.plot(one.x, one.y, line_style=one.colour, hires_mode=HiResMode.BRAILLE)
