from zipfile import ZipFile

import pytest
from sqlalchemy import update

from gaic_lab.analysis.compare import compare
from gaic_lab.analysis.curves import best_so_far, mean_curve
from gaic_lab.display import interval
from gaic_lab.store import queries
from gaic_lab.store.tables import Submission
from gaic_lab.tasks.multiclass import Multiclass
from gaic_lab.tasks.regression import Regression
from tests.synthetic import FAILURE, fill_workspace
from tests.tui.driving import SMALL, edit_trial, in_event_loop, using


def trial(workspace, name):
    return queries.find_trial(workspace, queries.find_study(workspace, None), name)


@in_event_loop
async def test_stepping_through_trials_and_writing_a_note(workspace):
    async with using(workspace) as user:
        await user.press("end", "enter")
        assert "Trial lexical" in user.sees
        await user.press("left")
        assert f"09:40:00  failed: {FAILURE}" in user.sees
        await user.press("n", *"[b]q", "enter")
        assert trial(workspace, 9).note == "[b]q"
        assert "[b]q" in user.sees
        await user.press("n", "x", "escape", "right", "escape")
        assert trial(workspace, 9).note == "[b]q"
        assert user.selected == "lexical"
        assert "12 trials" in user.sees


@in_event_loop
async def test_comparing(workspace):
    expected = compare(workspace, trial(workspace, 3), trial(workspace, 5), trial(workspace, 3).study.metric)
    async with using(workspace, size=SMALL) as user:
        await user.press("3")
        assert "1 − 3" in user.sees
        await user.press("1", "down", "space", "space", "3")
        assert expected.verdict in user.sees
        assert interval(expected.difference.low, expected.difference.high) in user.line_with("3 − 5")
        await user.press("1", "end", "up", "space", "3")
        assert "trial 9 has no predictions" in user.sees


@in_event_loop
async def test_submitting_a_trial_and_a_blend_and_entering_a_public_score(workspace):
    async with using(workspace, size=SMALL) as user:
        await user.press("5")
        assert "No submission yet" in user.sees
        await user.press("p", "1", "space", "space", "w", "down", "z", "enter", "w", "home", "enter", "5")
        blend, single = queries.submissions(workspace)
        assert (blend.method, [m["trial"] for m in blend.members]) == ("mean", ["synthetic:1", "synthetic:3"])
        with ZipFile(workspace.root / blend.file) as archive:
            assert len(archive.read(archive.namelist()[0]).splitlines()) == 200
        assert f"Wrote {single.file}: 200 rows from trial 5" in user.messages[-1]

        await user.press("down", "p", *"nan", "enter")
        assert "'nan' is not a score" in user.sees
        await user.press("ctrl+u", *".87", "enter")
        assert [one.public for one in queries.submissions(workspace)] == [0.87, None]
        assert "0.87000" in user.line_with("mean blend")

        await user.press("1", "u", "end", "up", "w", "enter")
        assert "trial 9 is failed" in user.messages[-1]


@in_event_loop
async def test_across_studies_only_submissions_on_the_same_folds_are_listed(workspace):
    async with using(workspace, size=SMALL) as user:
        await user.press("w", "enter", "down", "w", "enter")
        earlier, _ = queries.submissions(workspace)
        with workspace.session() as session:
            session.execute(update(Submission).filter_by(id=earlier.id).values(split_key="before an edit"))
        await user.press("a", "5")
        assert "trial 3" in user.sees
        assert "trial 1" not in user.sees


@in_event_loop
async def test_another_metric_on_a_hold_out_with_seeds_and_an_import(tmp_path):
    workspace = fill_workspace(tmp_path, trials=5, folds=1, test_rows=0, metric="log_loss", seeds=2)
    edit_trial(workspace, 3, params={}, origin="import")
    best = queries.leaderboard(workspace).complete[0]
    async with using(workspace) as user:
        assert user.line_with("▲#").split()[2:6] == ["trial", "log", "loss", "AUC"]
        assert "imported" in user.sees
        assert "2 seeds" in user.sees
        await user.press("s", "down", "down", "enter")
        assert user.selected == best.name
        for key, words in [("2", "log loss by seed"), ("3", "Difference in log loss"), ("4", "adds to log loss")]:
            await user.press(key)
            assert words in user.sees
        await user.press("w", "enter")
        assert "has no data.test" in user.messages[-1]


def test_the_best_so_far_follows_the_metric(tmp_path):
    steps = best_so_far(queries.leaderboard(fill_workspace(tmp_path, metric="log_loss", with_predictions=False)))
    assert [step.seconds for step in steps[:2]] == [0, 240]
    assert [step.best for step in steps] == [min(step.score for step in steps[: n + 1]) for n in range(9)]


def test_a_mean_curve_stops_with_the_shortest():
    assert mean_curve([[1, 2, 3], [3, 4]]) == [2, 3]


@pytest.mark.parametrize(
    ("task", "metric", "label", "picture"),
    [
        (Multiclass(words=("[b]no", "maybe", "yes")), "macro_f1", "macro F1", "[b]no"),
        (Regression(high=5), "spearman", "Spearman", "Prediction by label"),
    ],
    ids=["multiclass", "regression"],
)
@in_event_loop
async def test_every_page_shows_the_studys_own_metric_and_picture(tmp_path, task, metric, label, picture):
    async with using(fill_workspace(tmp_path, task=task, metric=metric), size=(160, 70)) as user:
        for key in "1234":
            await user.press(key)
            assert label in user.sees
            assert "AUC" not in user.sees
            assert (picture in user.sees and f"Validation {label} by epoch" in user.sees) == (key in "23")
        await user.press("1", "w")
        assert ("mean of ranks" in user.sees) == (metric == "spearman")
        await user.press("down", "enter")
        assert f"Cross-fitted {label}" in user.messages[-1]
