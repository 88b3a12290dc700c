"""Only gaic-lab's own outputs are overwritten, and only what the database has let go of is deleted."""

import os
import shutil
from pathlib import Path
from zipfile import ZipFile

import pytest

from tests.tiny import SWITCHES, InlinePool

WRITERS = ["submit tiny --out", "study export tiny --oof", "study export tiny --recipe", "labels tiny --out"]


def artifacts():
    return {path for kind in ("weights", "results", "data", "forms") for path in Path("db/artifacts", kind).iterdir()}


@pytest.mark.parametrize("writer", WRITERS)
def test_a_file_is_replaced_only_if_it_is_ours_and_unchanged_or_with_force(lab, writer):
    lab.run()
    command, mine = [*writer.split(), "mine.tsv"], Path("mine.tsv")
    mine.write_text("the user's")
    assert "gaic-lab did not write it" in lab.refusal(*command)
    assert mine.read_text() == "the user's"
    lab.call(*command, "--force")
    lab.call("submit", "tiny", "--trial", "lexical", "--out", mine)
    lab.call(*command)
    mine.write_text(edited := mine.read_text() + "edited")
    assert "has been changed since" in lab.refusal(*command)
    assert mine.read_text() == edited
    assert "will not overwrite" in lab.refusal(*writer.split(), "train.tsv", "--force")


def test_an_archive_touches_no_file_that_was_not_named(lab):
    lab.run()
    Path("x.csv").write_text("mine")
    Path("y.zip").write_text("mine")
    lab.call("submit", "tiny", "--out", "x.zip")
    assert ZipFile("x.zip").namelist() == ["x.csv"]
    assert "y.zip exists" in lab.refusal("submit", "tiny", "--out", "y.csv", "--zip")
    assert Path("x.csv").read_text() == Path("y.zip").read_text() == "mine"
    assert not Path("y.csv").exists()


def test_a_late_scoring_checks_its_output_before_any_work(lab):
    lab.run()
    lab.trained()
    late = shutil.copy("test.tsv", "late.tsv")
    assert "will not overwrite" in lab.refusal("submit", "tiny", "--test", late, "--out", late, "--force")
    assert "did not write it" in lab.refusal("submit", "tiny", "--test", "test.tsv", "--out", late)
    assert lab.trained() == []


def test_a_pipe_is_never_replaced_and_a_link_stays_a_link(lab):
    lab.run()
    os.mkfifo("pipe")
    assert "not a place for a file" in lab.refusal("submit", "tiny", "--out", "pipe", "--force")
    Path("link.csv").symlink_to("real.csv")
    lab.call("submit", "tiny", "--out", "link.csv")
    assert Path("pipe").is_fifo() and Path("link.csv").is_symlink() and len(lab.rows("real.csv")) == 40


def test_a_copy_of_a_study_file_cannot_take_the_study_over(lab):
    before = lab.run()
    copy = lab.study(f"data.train = '{lab.write('other.tsv', lab.demo.train[:100])}'", "copy.toml")
    assert "the name 'tiny' belongs to tiny.toml" in lab.refusal("study", "run", copy)
    Path("tiny.toml").rename("moved.toml")
    assert lab.json("study", "run", "moved.toml")[0] == before[0]


def test_the_best_weights_on_earlier_data_are_kept(lab):
    lab.run("data.test = '-'")  # So that nothing is kept for having been submitted.
    weights = lab.weights()
    lab.run("data = { test = '-', fold_seed = 1 }")
    lab.call("gc")
    assert all(map(Path.exists, weights))


@pytest.mark.parametrize("damage", ["empty", "garbage", "torn"])
def test_a_damaged_database_costs_no_artifact_and_has_a_way_out(lab, damage):
    before, database = lab.run(), Path("db/lab.db")
    kept, raw = artifacts(), database.read_bytes()
    database.write_bytes({"empty": b"", "garbage": b"x" * 5000, "torn": raw[:8192] + bytes(len(raw) - 8192)}[damage])
    assert "move it away and run each study again" in lab.call("gc", status=1).stderr
    database.unlink()
    lab.run("name = 'other'\ndata.fold_seed = 1\npretrain.epochs = 2")
    assert "has never named them" in lab.call("gc").stdout
    assert artifacts() >= kept
    lab.trained()
    assert lab.run()[0]["fold_aucs"] == before[0]["fold_aucs"]
    assert lab.trained() == []


def test_unknown_artifacts_go_on_request(lab):
    lab.run()
    (stranger := Path("db/artifacts/results/stranger.npz")).write_text("x")
    lab.call("gc")
    assert stranger.exists()
    kept = artifacts() - {stranger}
    lab.call("gc", "--unknown")
    assert artifacts() == kept


def test_an_abandoned_try_does_not_hold_up_a_run(lab, monkeypatch):
    def interrupt(*_, **__):
        raise KeyboardInterrupt

    lab.run()
    attempt = "study", "try", "tiny", "--from", 0, "--set", "finetune.epochs=7"
    with monkeypatch.context() as patch:
        patch.setattr(InlinePool, "submit", interrupt)
        lab.call(*attempt, status=1)
    lab.trained()
    assert lab.run()[1]["state"] == lab.run()[1]["state"] == "pruned"
    assert lab.trained() == []
    assert (lab.json(*attempt)["trial"], lab.json("study", "show", "tiny", 1)["state"]) == (1, "complete")


def test_dropping_a_trial_removes_it_alone(lab):
    before = lab.run(SWITCHES)
    lab.call("study", "try", "tiny", "--set", "seed=5")
    written, kept = lab.json("submit", "tiny", "--trial", 4), artifacts()
    lab.call("study", "drop", "tiny", 4, status=1)  # Nobody answers its question.
    lab.call("study", "drop", "tiny", 4, "--yes")
    lab.call("gc")
    assert len(kept - artifacts()) == 6  # The result and the weights of its pretraining and two folds.
    assert lab.run(SWITCHES) == before
    assert written["file"] in [entry["file"] for entry in lab.json("submissions")]
    assert lab.json("study", "try", "tiny", "--set", "seed=6")["trial"] == 5
    assert "cannot be dropped" in lab.refusal("study", "drop", "tiny", "lexical", "--yes")


def test_force_replaces_nothing_that_a_study_names(lab):
    Path("mine.py").write_text("from gaic_lab.training.trick import Trick\nclass Mine(Trick): pass")
    lab.run("[tricks.mine]\nfile = 'mine.py'")
    lab.study(f"data.unlabelled = '{lab.write('more.tsv', lab.demo.test)}'")
    for name in ("mine.py", "more.tsv"):
        assert "will not overwrite" in lab.refusal("submit", "tiny", "--out", name, "--force")
