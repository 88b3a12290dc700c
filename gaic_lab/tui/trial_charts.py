"""The charts that show one trial, or several overlaid: learning curves, and predictions against their labels."""

from collections.abc import Mapping
from itertools import zip_longest

from rich.console import Group, RenderableType
from rich.text import Text
from textual.app import ComposeResult
from textual.widget import Widget

from gaic_lab.display import plain
from gaic_lab.tasks.metrics import Metric
from gaic_lab.tasks.pictures import Confusion, Picture, Plot
from gaic_lab.tui.chart import Chart, Series, by_epoch
from gaic_lab.tui.drawing import Card, table
from gaic_lab.tui.themes import Ink

_MOST_CLASSES, _MOST_POINTS = 12, 300
EpochCurves = Mapping[str, list[float]]
"""Values by epoch, under the label of their line."""


def trial_charts() -> ComposeResult:
    yield Chart("", id="scores")
    yield Chart("", id="losses")
    yield Chart("", id="plot")


def confusion_card() -> Card:
    return Card("Confusion, out of fold: a row for each label, a column for each answer", id="confusion")


def show_curves(page: Widget, metric: Metric, scores: EpochCurves, losses: EpochCurves, ink: Ink) -> None:
    def series(curves: EpochCurves) -> list[Series]:
        return [by_epoch(curve, ink.series(n), label) for n, (label, curve) in enumerate(curves.items())]

    page.query_one("#scores", Chart).show(series(scores), f"Validation {metric.label} by epoch")
    page.query_one("#losses", Chart).show(series(losses), "Training loss by epoch")


def show_logged(page: Widget, logged: Mapping[str, Mapping[int, list[tuple[float, float]]]], ink: Ink) -> None:
    """Draw a script's first three curves, in place of those by epoch."""
    for place, name in zip_longest(("#losses", "#scores", "#pretraining"), list(logged)[:3]):
        series = []
        for n, (fold, points) in enumerate(logged.get(name, {}).items()):
            steps, values = zip(*points[:: len(points) // _MOST_POINTS + 1], strict=True)
            series.append(Series(steps, values, ink.series(n), f"{'' if n else 'fold '}{fold}"))
        page.query_one(place, Chart).show(series, f"{name} by step")


def show_pictures(page: Widget, pictures: Mapping[str, Picture], ink: Ink) -> None:
    """Draw each trial's picture, under its name if it has one."""
    series, title = [], None
    matrices: list[RenderableType] = []
    for n, (name, one) in enumerate(pictures.items()):
        colour = ink.series(n) if name else ink.primary
        if isinstance(one, Plot):
            ends = [min(one.x), max(one.x)]
            series += [*([] if name else [Series(ends, ends, ink.faint)]), Series(one.x, one.y, colour, name, one.kind)]
            title = one.title
        else:
            matrices.append(_matrix(one, plain(name, f"bold {colour}"), ink))
    page.query_one("#plot", Chart).show(series, title)
    page.query_one("#confusion", Card).show(Group(*matrices) if matrices else None)


def _matrix(confusion: Confusion, name: Text, ink: Ink) -> RenderableType:
    """The matrix or, of many classes, the part for those with the most errors."""
    counts, words = confusion.counts, confusion.classes
    errors = [sum(row) - row[n] for n, row in enumerate(counts)]
    shown = sorted(sorted(range(len(words)), key=lambda n: -errors[n])[:_MOST_CLASSES])
    rows: list[list[RenderableType]] = [
        [words[n], *(Text(f"{counts[n][m]:,}", f"bold {ink.good}" if m == n else "") for m in shown)] for n in shown
    ]
    grid = table([name, *(words[n] for n in shown)], rows, ink, kinds="l" + "r" * len(shown))
    more = len(words) - len(shown)
    return Group(grid, Text(f"{more} classes with fewer errors are not shown.", ink.muted)) if more else grid
