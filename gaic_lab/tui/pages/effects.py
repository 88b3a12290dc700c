"""What each trick is worth, and how the best score has grown."""

from collections.abc import Hashable

from rich.console import Group, RenderableType
from rich.text import Text
from textual.app import ComposeResult

from gaic_lab.display import duration, interval, number, plain
from gaic_lab.lab.judge import Effects, ScorePoint, best_so_far, effects
from gaic_lab.tui.chart import Chart, Series
from gaic_lab.tui.drawing import Card, Whisker, axis_over, table
from gaic_lab.tui.pages.page import Page
from gaic_lab.tui.standings import View
from gaic_lab.tui.themes import Ink

_MOST_DOTS = 400


class EffectsPage(Page[tuple[Effects, list[ScorePoint]]]):
    def parts(self) -> ComposeResult:
        yield Card("", id="tricks")
        yield Chart("", id="progress")

    def about(self, view: View) -> tuple[Hashable, Hashable]:
        standings = view.standings
        folds = sum(len(row.trial.fold_scores(standings.metric)) for row in standings.rows)
        return (standings.study.id, standings.across), (folds, len(standings.by_state.get("complete", [])))

    def fetch(self, view: View) -> tuple[Effects, list[ScorePoint]]:
        standings = view.standings
        return effects(view.workspace, standings.study.name, across=standings.across), best_so_far(standings.board)

    def draw(self, view: View, found: tuple[Effects, list[ScorePoint]], ink: Ink) -> None:
        (tricks, steps), metric = found, view.standings.metric
        title = f"What each trick adds to {metric.label}"
        self.query_one("#tricks", Card).show(_forest(tricks, self.is_wide, ink), title)

        span = steps[-1].seconds if steps else 0
        unit, seconds = ("days", 86400) if span > 3 * 86400 else ("hours", 3600) if span > 7200 else ("minutes", 60)
        dots = steps[:: len(steps) // _MOST_DOTS + 1]
        records = [step for n, step in enumerate(steps) if n in (0, len(steps) - 1) or step.best != steps[n - 1].best]
        times = [step.seconds / seconds for step in records for _ in range(2)]
        stairs = Series(times[1:], [step.best for step in records for _ in range(2)][:-1], ink.accent, "best so far")
        trials = Series([s.seconds / seconds for s in dots], [s.score for s in dots], ink.primary, "trials", "dots")
        self.query_one(Chart).show([stairs, trials], f"{metric.label} over time, in {unit} since the first trial")


def _forest(found: Effects, wide: bool, ink: Ink) -> RenderableType:
    """A forest plot: each trick's effect as a dot on its interval."""
    tricks, metric = found.tricks, found.metric
    if not tricks:
        return Text("No trial of this study has a trick yet.", ink.muted)
    axis = axis_over(value for effect in tricks for value in (effect.delta, effect.low, effect.high))
    rows: list[list[RenderableType]] = []
    for effect in tricks:
        verdict, delta, low, high = effect.verdict(metric), effect.delta, effect.low, effect.high
        colour = {"helps": ink.good, "harms": ink.bad}.get(verdict, ink.muted)
        whisker: RenderableType = ""
        if delta is not None:
            whisker = Whisker(delta, low, high, axis, colour, ink)
        cost = [duration(effect.seconds), str(effect.trials_on), str(effect.trials_off)] if wide else []
        shown = Text(number(delta, signed=True), "bold")
        rows.append([effect.trick, shown, interval(low, high), whisker, Text(verdict, colour), *cost])
    titles = ["trick", "effect", "95 % interval", "", "verdict", *(["time a trial", "on", "off"] if wide else [])]
    hint = Text("\nA bar that crosses the zero line could be noise.", ink.muted)
    cautions = [plain(caution, ink.muted) for caution in found.cautions]
    return Group(table(titles, rows, ink, kinds="lrlwlrrr"[: len(titles)]), hint, *cautions)
