"""The leaderboard: the list of trials with its filter, order and marks."""

from collections.abc import Mapping
from functools import partial
from typing import ClassVar

from rich.text import Text
from textual import on
from textual.app import ComposeResult
from textual.containers import Horizontal, Vertical
from textual.widgets import Input, Static

from gaic_lab.display import number, plain
from gaic_lab.lab.browse import Leaderboard
from gaic_lab.store.live import Live
from gaic_lab.store.workspace import Workspace
from gaic_lab.tui import keys
from gaic_lab.tui.arrange import arrange
from gaic_lab.tui.background import IMPORTING, Reader, tell
from gaic_lab.tui.columns import Column, columns
from gaic_lab.tui.dialogs import ChoiceDialog
from gaic_lab.tui.preview import Preview
from gaic_lab.tui.standings import Standings, TrialRow
from gaic_lab.tui.themes import ink_of
from gaic_lab.tui.trial_list import TrialList

_BY_RANK = "#", False


def _ties(workspace: Workspace, board: Leaderboard) -> dict[int, bool | None]:
    with IMPORTING:
        from gaic_lab.lab.judge import ties_with_best
    return ties_with_best(workspace, board)


class LeaderboardPage(Vertical):
    BINDINGS: ClassVar = [*keys.LEADERBOARD]

    def __init__(self, workspace: Workspace) -> None:
        super().__init__(id="leaderboard")
        self.display = False
        self.first_focus = self._list = TrialList()
        self._filter = Input(placeholder="a trick, a state or any text; -word excludes", compact=True)
        hint = Static("enter keep · esc clear", classes="hint")
        self._filter_bar = Horizontal(Static("Filter"), self._filter, hint, id="filter-bar")
        self._workspace = workspace
        self._standings: Standings | None = None
        self._live: Mapping[int, Live] = {}
        self._columns: list[Column] = []
        self._sort = _BY_RANK
        self._marks: set[int] = set()
        self._list.marked = self._marks
        self._arranged: object = None
        self._judged: object = None
        self._judge = Reader(self, partial(tell, self, error=True))

    def compose(self) -> ComposeResult:
        self._filter_bar.display = False
        yield self._filter_bar
        yield self._list
        yield Preview()

    @property
    def selected(self) -> TrialRow | None:
        return self._list.selected

    @property
    def marked(self) -> list[TrialRow]:
        rows = self._standings.rows if self._standings and self._marks else []
        return [row for row in rows if row.trial.id in self._marks]

    def show(self, standings: Standings, live: Mapping[int, Live]) -> None:
        old, self._standings, self._live = self._standings, standings, live
        another = old is None or old.study.id != standings.study.id
        if another:
            self._marks.clear()
        elif old is not standings:
            self._marks.intersection_update([row.trial.id for row in self.marked])
        self._arrange(from_top=another)
        if old is not standings:
            self.call_after_refresh(self._find_ties, standings)

    def _find_ties(self, standings: Standings) -> None:
        def found(ties: dict[int, bool | None]) -> None:
            self._list.ties = ties
            self._list.refresh()
            self._describe()

        best = standings.best and standings.best.trial.id, standings.metric
        judged = best, [row.trial.id for row in standings.by_state.get("complete", [])]
        if judged != self._judged:
            if self._list.ties and next(iter(self._list.ties)) != best[0]:
                found({})  # They were ties with another trial.
            self._judged = judged
            self._judge.read(best, partial(_ties, self._workspace, standings.board), found)

    def on_resize(self) -> None:
        self._arrange(from_top=False)

    def _arrange(self, *, from_top: bool) -> None:
        standings, query = self._standings, self._filter.value
        ink, wide = ink_of(self.app), self.screen.has_class("-wide")
        in_hand = [live.trials for live in self._live.values()]
        if standings is None or self._arranged == (standings, in_hand, query, self._sort, ink, wide):
            return
        self._columns = columns(standings, self._live, ink, wide)
        by = {column.title: column for column in self._columns}
        self._sort = self._sort if self._sort[0] in by else _BY_RANK
        self._arranged = standings, in_hand, query, self._sort, ink, wide
        lines = arrange(standings, self._live, query, by[self._sort[0]], self._sort[1])
        self._list.show(lines, self._columns, self._sort, from_top=from_top)
        self._list.border_title = plain(self._title(standings, sum(isinstance(line, TrialRow) for line in lines)))

    def _title(self, standings: Standings, shown: int) -> str:
        reference = standings.by_state.get("reference", [])
        parts = [f"{(count := len(standings.rows) - len(reference)):,} trial{'s' * (count != 1)}"]
        parts += [f"{shown:,} match"] if self._filter.value.strip() else []
        parts += ["across studies"] if standings.across else []
        parts += [f"by {self._sort[0]}"] if self._sort[0] != _BY_RANK[0] else []
        for name, row in (("best", standings.best), *((row.name, row) for row in reference)):
            parts += [f"{name} {number(row.trial.score(standings.metric), 5)}"] if row else []
        parts += [f"{standings.board.earlier:,} on earlier data not shown"] if standings.board.earlier else []
        return " · ".join(parts)

    @on(TrialList.Moved)
    def _describe(self) -> None:
        if self._standings is None:
            return
        row, ties = self.selected, self._list.ties
        self.query_one(Preview).show(row, self._standings, self._live, ties.get(row.trial.id) if row else None)
        signs = [f"● {len(self._marks)} marked, key 3 compares"] if self._marks else []
        if len(ties) > 1:
            partly = len(ties) < len(self._standings.by_state.get("complete", []))
            signs.append(f"≈ cannot be told from the best{f' (top {len(ties)} tested)' if partly else ''}")
        self._list.border_subtitle = Text(" · ".join(signs))

    @on(TrialList.MarkClicked)
    def _toggle_mark(self) -> None:
        if row := self.selected:
            self._marks.symmetric_difference_update({row.trial.id})
            self._list.refresh()
            self._describe()

    def action_mark(self) -> None:
        self._toggle_mark()
        self._list.action_step(1)

    def action_unmark(self) -> None:
        self._marks.clear()
        self._list.refresh()
        self._describe()

    def action_filter(self) -> None:
        self._filter_bar.display = True
        self.screen.set_focus(self._filter)

    def action_clear_filter(self) -> None:
        self._filter.value = ""
        self._arrange(from_top=False)
        self._leave_filter()

    def on_input_changed(self) -> None:
        self._arrange(from_top=True)

    @on(Input.Submitted)
    def _leave_filter(self) -> None:
        self.screen.set_focus(self._list)
        self._filter_bar.display = bool(self._filter.value)

    def action_sort(self) -> None:
        titles = [column.title for column in self._columns]
        options = [(plain("rank" if title == _BY_RANK[0] else title), title) for title in titles]
        self.app.push_screen(ChoiceDialog("Sort by", options, titles.index(self._sort[0])), self.sort_by)

    def on_trial_list_header_clicked(self, event: TrialList.HeaderClicked) -> None:
        self.sort_by(event.title)

    def action_reverse(self) -> None:
        self.sort_by(self._sort[0])

    def sort_by(self, title: str | None) -> None:
        """Sort by the column of this title. Sorting by the same column again reverses it."""
        for column in self._columns:
            if column.title == title:
                self._sort = title, not self._sort[1] if title == self._sort[0] else column.descending
                self._arrange(from_top=True)
                return
