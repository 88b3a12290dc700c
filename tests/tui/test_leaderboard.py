import pytest

from gaic_lab.analysis.compare import ties_with_best
from gaic_lab.store import queries
from gaic_lab.store.live import Live, LiveJob, post_live
from gaic_lab.store.workspace import Workspace
from gaic_lab.tui.arrange import arrange
from gaic_lab.tui.columns import columns
from gaic_lab.tui.standings import Snapshot, TrialRow, read
from gaic_lab.tui.themes import Ink
from tests.synthetic import fill_workspace
from tests.tui.driving import SMALL, edit_trial, in_event_loop, using

RANKED = ["1", "3", "5", "6", "11", "0", "4", "2", "8", "7", "10", "9", "lexical"]


def arranged(workspace, query="", by="#", descending=False):
    standings = read(workspace, None, False, Snapshot()).standings
    column = next(c for c in columns(standings, {}, Ink(*["red"] * 6, ()), True) if c.title == by)
    return [line for line in arrange(standings, {}, query, column, descending) if isinstance(line, TrialRow)]


@pytest.mark.parametrize(
    ("query", "names"),
    [
        ("fgm -vat", "1 3 7 9"),
        ("trans complete", "1 5 6 2"),
        ("TRANSITIVE pruned", "10"),
        ("pseu -complete", "7 10"),
        ("failed", "9"),
        ("试一试", "1"),
        ("[12]", "9"),
        ("lr=0.0005 -", "1 4 7 10"),
        ("paused", ""),
    ],
)
def test_filters(workspace, query, names):
    assert [row.name for row in arranged(workspace, query)] == names.split()


@pytest.mark.parametrize(
    ("by", "first"),
    [
        *[("#", "8"), ("trial", "11"), ("AUC", "1"), ("spread", "2"), ("fold 1", "1"), ("state", "lexical")],
        *[("time", "5"), ("tricks", "5"), ("notes", "1")],
    ],
)
def test_every_column_sorts_and_keeps_states_apart(workspace, by, first):
    rows = arranged(workspace, by=by, descending=True)
    assert rows[0].name == first
    states = ["complete"] * 9 + ["pruned"] * 2 + ["failed", "reference"]
    assert [row.trial.state for row in rows] == (states[::-1] if by == "state" else states)


@in_event_loop
async def test_moving_sorting_and_filtering_by_keys(workspace):
    async with using(workspace, size=SMALL) as user:
        assert user.listed == RANKED
        for key, name in [("j", "3"), ("end", "lexical"), ("up", "9"), ("k", "10"), ("pageup", "1"), ("G", "lexical")]:
            await user.press(key)
            assert user.selected == name
        await user.press("s", "down", "enter")
        assert user.listed[:3] == ["0", "1", "2"]
        await user.press("r")
        assert user.listed[:3] == ["11", "8", "6"]
        await user.type("/vat")
        assert user.listed == ["11", "8", "5", "2"]
        await user.press("enter", "down", "escape")
        assert (len(user.listed), user.selected) == (len(RANKED), "8")
        await user.type("/qq")
        assert "No trial to show." in user.sees
        await user.press("enter", "space", "n", "enter")
        assert "No trial is selected." in user.sees


@in_event_loop
async def test_the_mouse(workspace):
    async with using(workspace) as user:
        await user.click("time")
        assert user.listed[:2] == ["0", "3"]
        await user.click("≈")
        assert "1 marked" in user.sees
        await user.press("u")
        assert "marked" not in user.sees
        await user.click("0.85610", times=2)
        assert "Trial 6" in user.sees
        assert "Recipe" in user.sees
        await user.click("Effects")
        assert "What each trick adds" in user.sees


@in_event_loop
async def test_ties_are_those_that_the_analysis_finds(workspace):
    board = queries.leaderboard(workspace)
    ties = ties_with_best(workspace, board)
    assert {True, False} == {ties[trial.id] for trial in board.complete[1:]}
    async with using(workspace, size=SMALL) as user:
        signs = [user.line_with(f"{trial.score(board.metric):.5f}  ±")[2] for trial in board.complete]
    assert signs == ["★", *("≈" if ties[trial.id] else " " for trial in board.complete[1:])]


@in_event_loop
async def test_a_refresh_keeps_the_cursor_on_its_trial_and_its_line(tmp_path):
    workspace = fill_workspace(tmp_path, trials=45, rows=100, folds=2)
    async with using(workspace, size=SMALL) as user:
        await user.press("pagedown", "down", "down", "space", "up")
        name, line = user.selected, user.sees.splitlines().index(user.line_with("│●"))
        edit_trial(workspace, 7, state="complete", scores={"auc": [0.999, 0.999]})
        await user.wait_for_poll()
        assert (user.listed[0], user.selected) == ("7", name)
        assert user.sees.splitlines().index(user.line_with("│●")) == line


def test_an_unchanged_database_is_not_opened(workspace, monkeypatch):
    first = read(workspace, None, False, Snapshot())
    monkeypatch.setattr(Workspace, "session", None)
    assert read(workspace, "synthetic", False, first).standings is first.standings


@in_event_loop
async def test_a_running_trial_is_paused_once_its_study_stops(workspace):
    study = queries.find_study(workspace, None)
    edit_trial(workspace, 7, state="running")
    async with using(workspace) as user:
        post_live(workspace, study, Live(0, 1, None, []))  # Another command, such as `study try`, has the study.
        await user.wait_for_poll()
        assert "paused" in user.line_with("0.89183")
        in_hand = [queries.find_trial(workspace, study, 7).id]
        post_live(workspace, study, Live(11, 20, 600, [LiveJob("trial 7, fold 2", 0.25, 30)], in_hand))
        await user.wait_for_poll()
        assert "10 min left" in user.line_with("11 of 20 trials")
        assert user.line_with("trial 7, fold 2").split()[-5:-1] == ["25%", "30", "s", "left"]
        assert "running" in user.line_with("0.89183")
        post_live(workspace, study, None)
        await user.wait_for_poll()
        assert "paused" in user.line_with("0.89183")
        assert "gaic-lab study run studies/synthetic.toml" in user.sees


@in_event_loop
async def test_picking_a_study_and_ranking_across_studies(workspace):
    fill_workspace(workspace.root, name="second", trials=2)
    async with using(workspace, size=SMALL) as user:
        assert user.listed == ["1", "0", "lexical"]
        await user.press("a")
        assert len(user.listed) == 15
        assert "synthetic:3" in user.sees
        await user.press("a", "space", "o", "down", "enter")
        assert user.listed == RANKED
        assert "marked" not in user.sees
