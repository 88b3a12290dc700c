"""Users' own scripts as trials."""

import runpy
import subprocess
import sys
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import roc_auc_score

from gaic_lab.api import InputError, Lab
from gaic_lab.data.demo import generate
from gaic_lab.lab.browse import find_study
from gaic_lab.store.live import read_live
from tests.checkpoints import write_bert

EXAMPLES = Path(__file__).parents[2] / "examples"
KILLED = """
import time
from gaic_lab.api import Lab
with Lab().track("tiny.toml") as trial:
    print("running", flush=True)
    time.sleep(60)
"""


def overlap(rows, noise=0.0, seed=0):
    """A chance of a match that has some signal in it."""
    shared = [
        len({*a.split()} & {*b.split()}) / len({*a.split(), *b.split()}) for a, b in zip(rows.a, rows.b, strict=True)
    ]
    return (np.array(shared) + noise * np.random.default_rng(seed).random(len(rows))) / (1 + noise)


def track(params=None, noise=0.0, seed=0, with_test=True):
    train, test = Lab().data("tiny.toml")
    with Lab().track("tiny", params, seed=seed) as trial:
        for fold, valid in train.groupby("fold"):
            trial.log(fold, step=1, loss=0.5)
            trial.predict(fold, valid=overlap(valid, noise, seed), test=overlap(test) if with_test else None)
    return trial.number


def test_a_script_is_ranked_compared_and_blended_before_and_after_a_run(lab):
    lab.study("pretrain.epochs = 0")
    train, test = Lab().data("tiny.toml")
    assert (list(train), list(test), lab.trained()) == (["a", "b", "label", "fold"], ["a", "b"], [])
    assert list(zip(train.a, train.b, train.label, strict=True)) == lab.demo.train
    number = track({"kind": "overlap", "score": 3, "sizes": {"first": np.int64(2)}})
    (row,) = Lab().leaderboard("tiny").to_dict("records")
    expected = np.mean([roc_auc_score(own.label, overlap(own)) for _, own in train.groupby("fold")])
    assert (row["score"], row["params.score"], row["sizes.first"]) == (pytest.approx(expected), 3, 2)
    assert lab.submitted() == pytest.approx(overlap(test), abs=1e-6)
    assert Lab().show("tiny", number)["curves"] == {"loss": {0: [(1, 0.5)], 1: [(1, 0.5)]}}

    assert {n: trial["state"] for n, trial in lab.run("pretrain.epochs = 0").items()} == {0: "complete", 1: "complete"}
    assert list(Lab().out_of_fold("tiny", 1).fold) == list(train.fold)
    assert Lab().compare("tiny", 0, 1)["delta"] == pytest.approx(expected - Lab().show("tiny", 1)["score"])
    assert "kind=overlap" in lab.call("leaderboard").stdout
    both = "--method", "mean", "--trial", "0,1"
    lab.call(
        "study", "export", "tiny", *both, "--oof", "oof.csv", "--test-predictions", "test.csv", "--folds", "rows.csv"
    )
    mean = (overlap(train) + Lab().out_of_fold("tiny", 1).prediction) / 2
    assert list(pd.read_csv("oof.csv").prediction) == pytest.approx(list(mean), abs=1e-6)
    assert list(pd.read_csv("test.csv").prediction) == pytest.approx(lab.submitted(*both))
    assert pd.read_csv("rows.csv").drop(columns="row").equals(train)


def test_on_off_settings_have_effects(lab):
    lab.write("train.tsv", generate(600, 40).train)
    lab.study("data.folds = 3")
    for noisy, idle in product((False, True), repeat=2):
        track({"noisy": noisy, "idle": idle, "tricks": "none"}, noise=3.0 if noisy else 0.1)
    track({"other": "script", "fp16": True})
    with Lab().track("tiny", {"noisy": True, "idle": True, "tricks": "none"}, seed=1) as leaky:
        for fold, valid in Lab().data("tiny")[0].groupby("fold"):
            leaky.predict(fold, 0.1 + 0.8 * valid.label)
    assert Lab().check("tiny")["trial"] != leaky.number
    verdicts = Lab().effects("tiny").set_index("trick").verdict
    assert (verdicts["noisy"], verdicts["idle"], verdicts["fp16"]) == ("harms", "unclear", "always on")


def test_an_exception_fails_the_trial_and_bad_predictions_say_why(lab):
    lab.study()
    train, test = Lab().data("tiny.toml")
    valid = overlap(train[train.fold == 0])
    with pytest.raises(ZeroDivisionError), Lab().track("tiny") as trial:
        for fold, given, tests, words in [
            (0, valid[1:], None, r"valid: .*shape \(80,\), but should have \(81,\)"),
            (0, valid * 9, None, "a probability"),
            (0, np.stack([valid, valid], axis=1), None, "logits"),
            (0, ["yes"] * 81, None, "not labels"),
            (0, valid, valid, r"test: .*should have \(40,\)"),
            (7, valid, None, r"not one of \[0, 1\]"),
        ]:
            with pytest.raises(InputError, match=words):
                trial.predict(fold, given, tests)
        trial.predict(0, pd.DataFrame({1: valid, 0: 1 - valid}), overlap(test)[:, None])
        assert trial.score == pytest.approx(roc_auc_score(train[train.fold == 0].label, valid))
        raise ZeroDivisionError("mine")
    with Lab().track("tiny") as trial:
        trial.predict(0, valid)
    with pytest.raises(InputError, match="only inside"):
        trial.log(0, 1, loss=1)
    failed = Lab().show("tiny", 0)
    assert (failed["state"], failed["failure"], Lab().show("tiny", 1)["state"]) == (
        "failed",
        "ZeroDivisionError: mine",
        "pruned",
    )
    assert "raise ZeroDivisionError" in failed["log"]


def test_a_running_script_is_live_and_left_alone_and_a_killed_one_has_failed(lab):
    lab.study("pretrain.epochs = 0")
    with subprocess.Popen([sys.executable, "-c", KILLED], stdout=subprocess.PIPE) as script:
        try:
            assert script.stdout.readline() == b"running\n"
            assert lab.run("pretrain.epochs = 0")[0]["state"] == "running"
            assert [job.title for job in read_live(lab.workspace, find_study(lab.workspace, None)).jobs] == [
                "trial 0, a script"
            ]
            assert "stop its script" in lab.refusal("study", "drop", "tiny", 0, "--yes")
        finally:
            script.kill()
    assert (Lab().show("tiny", 0)["state"], Lab().show("tiny", 0)["failure"]) == ("failed", "its script was killed")


def test_without_predictions_for_a_file_a_trial_is_left_out_until_it_is_given_them(lab):
    lab.study("pretrain.epochs = 0")
    track(with_test=False), track(), lab.run("pretrain.epochs = 0")
    assert "gave no test predictions" in lab.refusal("submit", "tiny", "--trial", 0)
    assert "tiny:0" not in lab.json("submit", "tiny", "--blend")["members"]

    late = pd.DataFrame(lab.demo.test[::-2], columns=["a", "b"])
    lab.write("late.tsv", lab.demo.test[::-2])
    assert "--trial 1 --late FILE" in lab.refusal("submit", "tiny", "--trial", 1, "--test", "late.tsv")
    Lab().add_late_predictions("tiny", 0, "late.tsv", overlap(late))
    np.savetxt("theirs.csv", overlap(late) / 2)
    lab.call("study", "import", "tiny", "--trial", 1, "--late", "late.tsv", "--test", "theirs.csv")
    Lab().gc(unknown=True)
    expected = (1.5 * overlap(late) + lab.submitted("--trial", 2, "--test", "late.tsv")) / 3
    assert lab.submitted("--method", "mean", "--trial", "0,1,2", "--test", "late.tsv") == pytest.approx(
        expected, abs=1e-6
    )


def test_test_predictions_can_be_given_later_and_changed_folds_are_taken_up_only_with_a_word(lab, caplog):
    lab.study()
    track(with_test=False), track(noise=0.2, with_test=False)
    assert Lab().report("tiny", "report.html").is_file() and len(Lab().out_of_fold("tiny", blend="mean")) == 160
    Lab().add_late_predictions("tiny", 0, "test.tsv", expected := np.linspace(0.1, 0.9, 40))
    assert lab.submitted("--trial", 0) == pytest.approx(expected, abs=1e-6)

    lab.study("data.folds = 3")
    assert "data.folds" in lab.refusal("check", "tiny")
    assert Lab().data("tiny")[0].fold.max() == 2
    assert "2 earlier trial(s) are not ranked" in caplog.text


def test_splits_withhold_what_gaic_labs_own_folds_do(lab, caplog):
    rows = [(*row, n % 2) for n, row in enumerate(lab.demo.train)]
    lab.write("train.tsv", [*rows, (*rows[0][:3], -1)], ("q1", "q2", "label", "fold"))
    lab.study("data = { folds = '-', fold_column = 'fold' }")
    train, _ = Lab().data("tiny.toml")
    assert "trial.splits()" in caplog.text
    with Lab().track("tiny") as trial:
        assert [160 in training for _, training, _ in trial.splits()] == [False, True]
        for fold, valid in train.groupby("fold"):
            trial.predict(fold, overlap(valid))
    assert Lab().show("tiny", 0)["state"] == "complete"


@pytest.mark.parametrize(
    ("example", "task"), [("sklearn", "binary"), ("sklearn", "multiclass"), ("trainer", "multiclass")]
)
def test_the_examples_run(lab, monkeypatch, example, task):
    lab.as_words()
    lab.label_for(task)
    lab.study()
    monkeypatch.setattr(
        sys, "argv", ["", "tiny.toml", *([str(write_bert(lab.folder / "base"))] if example == "trainer" else [])]
    )
    runpy.run_path(str(EXAMPLES / f"track_{example}.py"))
    assert set(Lab().leaderboard("tiny").state) == {"complete"}
    assert bool(Lab().show("tiny", 0)["curves"]) == (example == "trainer")
