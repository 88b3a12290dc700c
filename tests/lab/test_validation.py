"""Dev files, extra data, groups, weights, rows without labels, and folds that are added later."""

from pathlib import Path

import numpy as np
import pytest

from gaic_lab.api import Lab
from tests.tiny import SWITCHES, compute, first_job

HEADER = "q1", "q2", "label"


def test_a_dev_file_validates_and_none_of_its_pairs_trains(lab):
    rows = lab.demo.train
    lab.write("train.tsv", [*rows[:100], (rows[150][1], rows[150][0], rows[150][2])])
    lab.write("dev.tsv", rows[100:], HEADER)
    planner = lab.planner(study := "data = { valid = 'dev.tsv', folds = '-' }")
    (part,) = planner.parts.values()
    assert (part.train.tolist(), part.valid.tolist()) == (list(range(100)), list(range(101, 161)))
    lab.run(study)
    lab.write("dev.tsv", rows[101:], HEADER)
    assert "gaic-lab study run" in lab.refusal("submit", "tiny")


def test_extra_rows_train_every_fold_and_leave_the_trials_ranked_together(lab):
    lab.write("train.tsv", lab.demo.train[:100])
    lab.write("more.tsv", lab.demo.train[99:])
    lab.run()
    planner = lab.planner(study := "data.extra = 'more.tsv'")
    assert all(part.valid.max() < 100 and part.train.max() == 160 for part in planner.parts.values())
    assert sorted(100 in part.train for part in planner.parts.values()) == [False, True]  # It is row 99 again.
    assert [trial["state"] for trial in lab.run(study).values()] == ["complete"] * 2


@pytest.mark.parametrize("split", ["grouped", "stratified"])
def test_a_groups_rows_stay_in_one_fold_and_in_one_inner_fold(lab, split):
    lab.write("train.tsv", [(*row, f"g{n % 16}") for n, row in enumerate(lab.demo.train)], (*HEADER, "topic"))
    planner = lab.planner(f"data = {{ columns = {{ group = 'topic' }}, split = '{split}', folds = 4 }}")
    for part in (*planner.parts.values(), *planner.parts[0].inner_splits(2)):
        assert len(part.valid)
        assert not set(part.valid % 16) & set(part.train % 16)


def test_weights_count_in_the_loss(lab):
    def mean_prediction(of_matches):
        rows = [(*row, of_matches if row[2] else 1) for row in lab.demo.train]
        lab.write("train.tsv", rows, (*HEADER, "w"))
        planner = lab.planner("data.columns = { weight = 'w' }\nfinetune.epochs = 8")
        jobs = first_job(planner), planner.reference("lexical", planner.file.data, {}).jobs[0]
        return np.array([compute(planner, job).valid.mean() for job in jobs])

    assert (mean_prediction(20) > mean_prediction(0.05) + 0.5).all()
    lab.write("train.tsv", [(*row, -1) for row in lab.demo.train], (*HEADER, "w"))
    assert "line 2: the weight '-1'" in lab.refusal("study", "run", "tiny.toml")


def test_rows_without_a_label_are_counted_and_keep_the_others_numbers(lab):
    lab.write("train.tsv", [(a, b, "" if n % 10 == 3 else y) for n, (a, b, y) in enumerate(lab.demo.train)], HEADER)
    Path("mine.py").write_text(
        "from gaic_lab.training.trick import Trick\n"
        "class Mine(Trick):\n"
        "    def edit_rows(self, rows, run, rng):\n"
        "        run.report['mine.sources'] = int(rows.sources.sum())\n"
        "        return rows\n"
    )
    said = lab.call("study", "run", lab.study("tricks.mine.file = 'mine.py'")).stdout
    assert "16 row(s) have no label" in said
    oof = Lab().out_of_fold("tiny")
    assert oof.row[oof.prediction.isna()].tolist() == list(range(3, 160, 10))
    assert Lab().show("tiny")["folds"][0]["report"]["mine.sources"] == oof.row[oof.fold == 1].sum()
    assert Lab().import_predictions("tiny", oof, test=Lab().test_predictions("tiny")) == 1


def test_folds_are_added_to_trials_which_stay_ranked_on_those_in_common(lab):
    def study(folds):
        return f"data = {{ folds = 3, only_folds = {folds} }}\nsearch.pruning = false\n{SWITCHES}"

    screened = lab.run(study([1]))
    assert [trial["fold_numbers"] for trial in screened.values()] == [[1]] * 4
    lab.trained()
    whole = lab.run(study([0, 1, 2]))
    assert {n: trial["fold_scores"][1] for n, trial in whole.items()} == {n: t["score"] for n, t in screened.items()}
    assert len([title for title in lab.trained() if "lexical" not in title]) == 4 * 2

    lab.run(study([1]))
    lab.call("study", "try", "tiny", "--from", 0, "--set", "finetune.epochs=2")
    board = Lab().leaderboard("tiny").set_index("trial")
    assert board.score[0] == screened[0]["score"]
    assert "scores are those of fold(s) 1" in lab.call("leaderboard").stdout
    assert len(lab.json("compare", "tiny", 4, 0)["fold_deltas"]) == 1


def test_promoting_a_worse_trial_or_importing_on_few_folds_misleads_nothing(lab):
    board = lab.run(f"data = {{ folds = 3, only_folds = [0] }}\n{SWITCHES}")
    api, (best, *_, worst) = Lab(), board
    theirs = api.import_predictions(
        "tiny", api.out_of_fold("tiny", worst), test=api.test_predictions("tiny", "lexical")
    )
    lab.study(whole := f"data.folds = 3\n{SWITCHES}")
    lab.call("study", "try", "tiny", "--from", worst)
    assert f"from trial {best}." in (said := lab.call("submit", "tiny").stdout)
    assert "The lexical reference scores better" in said
    board = lab.run(whole)
    assert theirs not in board
    assert board[best]["score"] == pytest.approx(np.mean(board[best]["fold_scores"]))
