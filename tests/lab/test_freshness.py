"""No command acts on a picture of the files that is out of date."""

from pathlib import Path

import numpy as np
import pytest

from gaic_lab.api import InputError, Lab

SUBMIT = "submit", "tiny", "--trial", 0
RUN_IT = "`gaic-lab study run tiny.toml`"


def test_a_replaced_test_file_is_not_answered_with_the_old_predictions(lab):
    lab.run()
    before = lab.submitted("--trial", 0)
    lab.write("test.tsv", lab.demo.test[::-1])
    for command in (SUBMIT, ("submit", "tiny", "--blend"), ("study", "try", "tiny", "--set", "seed=1")):
        assert "test.tsv has changed" in (message := lab.refusal(*command)) and RUN_IT in message
    with pytest.raises(InputError, match="has changed"):
        Lab().test_predictions("tiny")
    np.testing.assert_allclose(lab.submitted("--trial", 0, "--test", "test.tsv"), before[::-1], atol=1e-5)
    lab.call("study", "export", "tiny", "--oof", "oof.csv")


def test_edited_labels_stop_whatever_would_use_the_old_ones(lab):
    lab.run("[tricks.swap]")
    lab.call("study", "export", "tiny", "--oof", "oof.csv")
    lab.call(*SUBMIT, "--out", "theirs.csv")
    (a, b, label), *rest = lab.demo.train
    lab.write("train.tsv", [(a, b, 1 - label), *rest])
    lab.trained()
    for command in (
        "study try tiny --set seed=1",
        "study ablate tiny",
        "study confirm tiny",
        "study export tiny --oof new.csv",
        "study import tiny --oof oof.csv --test theirs.csv",
        "labels tiny",
        "submit tiny",
        "submit tiny --test test.tsv",
    ):
        assert "train.tsv has changed" in lab.refusal(*command.split())
    assert lab.trained() == []
    assert "train.tsv has changed" in lab.call("study", "export", "tiny", "--model", "model").stdout
    lab.call("study", "run", "tiny.toml")
    assert "earlier data" in lab.call("study", "export", "tiny", "--trial", 0, "--oof", "then.csv").stdout


@pytest.mark.parametrize(
    ("edit", "named"),
    [
        ("data.folds = 3", "data.folds"),
        ("search.metric = 'f1'", "search.metric"),
        ("data.test = 'other.tsv'", "other.tsv"),
        ("data.test = 'absent.tsv'", "data.test"),
        ("data.columns = [2, 1, 3]", "train.tsv"),
        ("data.sample_submission = 'other.tsv'", "data.sample_submission"),
    ],
)
def test_an_edited_study_file_is_noticed(lab, edit, named):
    lab.run()
    lab.write("other.tsv", lab.demo.test[1:])
    lab.study(edit)
    assert named in (message := lab.refusal(*SUBMIT)) and RUN_IT in message


def test_other_ids_and_another_sample_are_noticed(lab):
    def write(test, sample):
        lab.write("test.tsv", [(f"r{n}", *row) for n, row in zip(test, lab.demo.test, strict=True)], ("id", "q1", "q2"))
        lab.write("sample.csv", [(f"r{n}", 0.5) for n in sample], ("id", "p"), ",")

    write(range(40), range(40))
    lab.run("data.sample_submission = 'sample.csv'")
    write(range(40)[::-1], range(40))
    assert "test.tsv has changed" in lab.refusal(*SUBMIT)
    write(range(40), range(40)[::-1])
    assert "sample.csv has changed" in lab.refusal(*SUBMIT)
    assert "--sample-submission" in lab.refusal(*SUBMIT, "--test", "test.tsv")


def test_an_edit_to_the_space_is_mentioned(lab):
    lab.run()
    lab.study("finetune.epochs = 2")
    assert "tiny.toml has been edited since it ran" in lab.call(*SUBMIT).stdout


@pytest.mark.parametrize("change", ["saved anew", "renamed", "absent"])
def test_the_same_data_or_no_data_is_no_change(lab, change):
    lab.run()
    before = lab.submitted("--trial", 0)
    for path in map(Path, ("train.tsv", "test.tsv")):
        if change == "saved anew":
            path.write_bytes(path.read_text().replace("\n", "\r\n").encode("utf-16"))
        else:
            path.rename(f"new-{path}")
    if change == "renamed":
        lab.study("data = { train = 'new-train.tsv', test = 'new-test.tsv' }")
    assert np.array_equal(lab.submitted("--trial", 0), before)
    assert lab.json("study", "try", "tiny", "--set", "seed=1")["state"] == "complete"


def test_unchanged_files_are_not_parsed_again(lab, monkeypatch):
    lab.run()
    monkeypatch.setattr("gaic_lab.data.pairs.read_table", None)
    assert len(lab.submitted()) == 40
