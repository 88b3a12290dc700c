"""Filtering and sorting the leaderboard's rows."""

from collections.abc import Callable, Mapping

from gaic_lab.store.live import Live, state_of
from gaic_lab.tui.columns import Column
from gaic_lab.tui.standings import Standings, TrialRow

Line = TrialRow | str
"""A trial, or the heading that sets a group of them apart."""

_STATES = {"complete", "running", "paused", "pruned", "failed", "reference"}


def _test(word: str, standings: Standings, live: Mapping[int, Live]) -> Callable[[TrialRow], bool]:
    if word in _STATES:
        return lambda row: state_of(row.trial, live) == word
    if named := [key for key, names in standings.switches.items() if word in names]:
        return lambda row: any(map(row.trial.params.get, named))
    alike = [key for key, names in standings.switches.items() if word in " ".join(names)]
    return lambda row: any(map(row.trial.params.get, alike)) or word in row.text


def _heading(rows: list[TrialRow], live: Mapping[int, Live]) -> str:
    if rows[0].trial.state == "running":
        return f"{' or '.join(sorted({state_of(row.trial, live) for row in rows}))}: scored on the folds so far"
    return "pruned: scored on their first folds only" if rows[0].trial.state == "pruned" else rows[0].trial.state


def arrange(standings: Standings, live: Mapping[int, Live], query: str, by: Column, descending: bool) -> list[Line]:
    """The rows that match every word of `query`: a trick, a state or any text, or with `-` before it the opposite.

    Scores over different folds do not compare, so each state is sorted by itself.
    """
    words = query.casefold().split()
    tests = [(_test(word.removeprefix("-"), standings, live), word[0] != "-") for word in words if word != "-"]
    groups = list(standings.by_state.items())
    lines: list[Line] = []
    for state, rows in reversed(groups) if by.title == "state" and descending else groups:
        for test, wanted in tests:
            rows = [row for row in rows if test(row) == wanted]
        if rows and (lines or state != "complete"):
            lines.append(_heading(rows, live))
        keys = [by.key(row) for row in rows]
        order = sorted((n for n, key in enumerate(keys) if key is not None), key=keys.__getitem__, reverse=descending)
        lines += [rows[n] for n in order]
        lines += [row for row, key in zip(rows, keys, strict=True) if key is None]
    return lines
