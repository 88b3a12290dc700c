"""The log of submissions, and how their public scores follow cross-validation."""

import math
from collections.abc import Hashable
from typing import ClassVar

from rich.text import Text
from textual import on
from textual.app import ComposeResult
from textual.widget import Widget
from textual.widgets import DataTable

from gaic_lab.display import number, plain
from gaic_lab.errors import InputError
from gaic_lab.lab.browse import agreement, made_of, record_public_score
from gaic_lab.store.tables import Submission
from gaic_lab.tui import keys
from gaic_lab.tui.background import Change
from gaic_lab.tui.chart import Chart, Series
from gaic_lab.tui.dialogs import Question
from gaic_lab.tui.drawing import Card
from gaic_lab.tui.pages.page import Page
from gaic_lab.tui.standings import View
from gaic_lab.tui.themes import Ink


def _score(text: str) -> float:
    try:
        if math.isfinite(score := float(text)):
            return score
    except ValueError:
        pass
    raise ValueError(f"{text!r} is not a score; write it like 0.9123")


class SubmissionsPage(Page[list[Submission]]):
    BINDINGS: ClassVar = [*keys.SUBMISSIONS]

    def __init__(self, id: str) -> None:
        super().__init__(id)
        self._table: DataTable[Text] = DataTable(cursor_type="row", cursor_foreground_priority="renderable")
        self._table.border_title = "Submissions, the latest first"
        self._listed: list[Submission] = []

    @property
    def first_focus(self) -> Widget:
        return self._table if self.has_class("-ready") else self

    def parts(self) -> ComposeResult:
        yield self._table
        yield Card("Does cross-validation predict the public score?", id="agreement")
        yield Chart("Public score (up) against cross-validation (across)", id="public")

    def about(self, view: View) -> tuple[Hashable, Hashable]:
        return view.standings.study.id, tuple((one.id, one.public) for one in view.standings.submissions)

    def fetch(self, view: View) -> list[Submission]:
        if not view.standings.submissions:
            raise InputError("No submission yet. Press w to write one from the selected trial, or from a blend.")
        return view.standings.submissions

    def draw(self, view: View, found: list[Submission], ink: Ink) -> None:
        was = self._listed[self._table.cursor_row].id if self._listed else None
        self._listed = found[::-1]
        rows = []
        for one in self._listed:
            figures = Text(str(one.id), ink.muted), Text(number(one.score, 5)), Text(number(one.public, 5), "bold")
            for figure in figures:
                figure.justify = "right"
            file = [plain(one.file)] if self.is_wide else []
            members = plain(made_of(one))
            members.truncate(64 if self.is_wide else 35, overflow="ellipsis")
            rows.append([*figures, members, Text(f"{one.written:%m-%d %H:%M}", ink.muted), *file])
        self._table.clear(columns=True)
        # The table measures its columns only when idle, and keeps whatever it has painted before that.
        titles = "#", "validated", " public", "made of", "written", "file"
        for title, cells in zip(titles, zip(*rows, strict=True), strict=False):
            self._table.add_column(title, width=max(len(title), *(cell.cell_len for cell in cells)))
        self._table.add_rows(rows)
        self._table.move_cursor(row=next((n for n, one in enumerate(self._listed) if one.id == was), 0))

        self._name_file()

        self.query_one("#agreement", Card).show(plain(agreement(found)))
        series = []
        for label, colour, single in (("trials", ink.primary, True), ("blends", ink.accent, False)):
            points = [(s.score, s.public) for s in found if s.public is not None and (s.method == "trial") == single]
            series.append(Series([x for x, _ in points], [y for _, y in points], colour, label, "dots"))
        self.query_one(Chart).show(series)

    @on(DataTable.RowHighlighted)
    def _name_file(self) -> None:
        """A narrow screen has no room for that column."""
        self._table.border_subtitle = plain(self._listed[self._table.cursor_row].file)

    @on(DataTable.RowSelected)
    def action_public_score(self) -> None:
        if self._drawn is None:
            return
        workspace, submission = self._drawn[0].workspace, self._listed[self._table.cursor_row]

        def record(score: float) -> None:
            record_public_score(workspace, submission.id, score)

        def entered(score: float | None) -> None:
            if score is not None:
                self.post_message(Change(lambda: record(score)))

        known = "" if submission.public is None else str(submission.public)
        self.app.push_screen(Question(f"Public score of submission {submission.id}", known, _score), entered)
