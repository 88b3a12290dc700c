"""The leaderboard's columns: how each is drawn and how it sorts."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from math import fsum
from typing import Any

from rich.cells import cell_len
from rich.text import Text

from gaic_lab.display import duration, number, plain, printable, spread
from gaic_lab.store.live import Live, state_of
from gaic_lab.tasks.metrics import Metric
from gaic_lab.tui.standings import Standings, TrialRow
from gaic_lab.tui.themes import Ink

GAP = 2
_LONGEST_NAME = 20
_LEAST_NOTES = 8


@dataclass(frozen=True)
class Column:
    """One column of the leaderboard."""

    title: str
    width: int
    cell: Callable[[TrialRow], Text]
    key: Callable[[TrialRow], Any]
    """A row's value for sorting. None sorts last."""
    descending: bool = False
    """Whether the first sort by it starts with the highest."""
    right: bool = True
    need: int = 0
    """Where the screen is too narrow, columns go in groups, the highest number first; those with 0 stay."""


def state_text(state: str, ink: Ink) -> Text:
    colours = {"complete": ink.good, "running": ink.primary, "paused": ink.accent, "failed": ink.bad}
    return Text(state, colours.get(state, ink.muted))


def _variance(scores: list[float]) -> float | None:
    """The folds' variance, for sorting by their spread. `statistics` would take half a second over 10,000 trials."""
    if len(scores) < 2:
        return None
    mean = fsum(scores) / len(scores)
    return fsum([(score - mean) ** 2 for score in scores]) / (len(scores) - 1)


def columns(standings: Standings, live: Mapping[int, Live], ink: Ink, wide: bool) -> list[Column]:
    metric, best = standings.metric, standings.best

    def score_column(of: Metric, need: int) -> Column:
        def cell(row: TrialRow) -> Text:
            style = f"bold {ink.accent}" if row is best else "bold" if row.trial.is_whole else ""
            return Text(number(row.trial.score(of), 5), style if of == metric else "")

        return Column(of.label, max(7, len(of.label)), cell, lambda row: row.trial.score(of), of.sign > 0, need=need)

    def fold_column(fold: int) -> Column:
        def score(row: TrialRow) -> float | None:
            return row.trial.by_fold(metric).get(fold)

        title = f"fold {fold}"
        return Column(title, len(title), lambda row: Text(number(score(row))), score, metric.sign > 0, need=2)

    def rank(row: TrialRow) -> Text:
        return Text(str(row.place) if row.trial.state == "complete" else "", ink.muted)

    def state(row: TrialRow) -> Text:
        return state_text(state_of(row.trial, live), ink)

    def tricks(row: TrialRow) -> Text:
        """Where there is room, each trick has a place of its own."""
        style = ink.primary if row.trial.is_whole else ""
        if not (aligned and row.trial.has_recipe and set(row.marks) <= set(standings.marks)):
            return plain(" ".join(row.marks), style)
        return Text(" ").join(
            plain(mark, style) if mark in row.marks else Text("·".center(cell_len(mark)), ink.faint)
            for mark in standings.marks
        )

    def remarks(row: TrialRow) -> Text:
        parts = (row.trial.failure, ink.bad), (row.trial.note, "italic"), (row.own_settings, ink.muted)
        return Text("  ").join(plain(text, style) for text, style in parts if text)

    all_marks = cell_len(" ".join(standings.marks))
    room = 48 if wide else 30
    aligned = all_marks <= room
    marks_width = min(max(all_marks if aligned else cell_len(standings.longest_marks), 6), room)
    names = [cell_len(printable(row.name)) for row in standings.rows] if standings.across else []
    several = len(standings.folds) > 1
    spread_column = Column(
        "spread",
        7,
        lambda row: Text(spread(row.trial.fold_scores(metric)), ink.muted),
        lambda row: _variance(row.trial.fold_scores(metric)),
    )
    return [
        Column("#", len(str(len(standings.rows))), rank, lambda row: row.place),
        Column("trial", min(max([7, *names]), _LONGEST_NAME), lambda row: plain(row.name), lambda row: row.trial.id),
        score_column(metric, 0),
        *([spread_column] if several else []),
        *(score_column(other, 1) for other in standings.board.metrics[1:]),
        *map(fold_column, standings.folds if several else ()),
        Column("state", 9, state, lambda row: row.trial.state, right=False, need=1),
        Column("time", 7, lambda row: Text(duration(row.trial.seconds)), lambda row: row.trial.seconds),
        Column("tricks", marks_width, tricks, lambda row: (len(row.tricks), row.tricks), right=False),
        Column("notes", 0, remarks, lambda row: row.trial.note or None, right=False),
    ]


def fitting(every: list[Column], width: int) -> list[Column]:
    for need in (2, 1, 0):
        kept = [column for column in every if column.need <= need]
        if (spare := width - sum(column.width + GAP for column in kept if column.width)) >= 0:
            break
    return [column for column in kept if column.width or spare >= _LEAST_NOTES]
