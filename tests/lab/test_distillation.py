"""A blend's student: an ordinary trial, whose folds learn nothing from their own labels."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from gaic_lab.api import Lab, Predictor
from gaic_lab.store.artifacts import Artifacts
from gaic_lab.tricks.distillation import Distillation

OWN_FOLDS = "data = { folds = '-', fold_column = 'fold', unlabelled = 'more.tsv' }\npretrain.epochs = 0\n"
QUICK = {"finetune.epochs": 1, "pretrain.epochs": 0, "model.hidden": 16, "model.layers": 1}
SET_QUICK = [f"--set={key}={value}" for key, value in QUICK.items()]
WRONG = {"entailment": "neutral", "neutral": "contradiction", "contradiction": "entailment"}


@pytest.fixture
def taught(monkeypatch):
    """The rows that each fold's student was given, in turn."""
    seen, edit_rows = [], Distillation.edit_rows

    def recording(*arguments):
        seen.append(edit_rows(*arguments))
        return seen[-1]

    monkeypatch.setattr(Distillation, "edit_rows", recording)
    return seen


def write_files(lab, wrong=lambda label: label):
    """Three folds, the first with its labels passed through `wrong`. The unlabelled file repeats some pairs."""
    rows = [(a, b, label if n % 3 else wrong(label), n % 3) for n, (a, b, label) in enumerate(lab.demo.train)]
    lab.write("train.tsv", rows, ("q1", "q2", "label", "fold"))
    lab.write("more.tsv", [(b, a) for a, b, *_ in rows[:30]], ("q1", "q2"))


def predictions(trial, fold):
    rows = Lab().out_of_fold("tiny", trial)
    return rows[rows.fold == fold].filter(regex="^p").select_dtypes("number").to_numpy()


@pytest.mark.parametrize(
    ("task", "wrong"), [("binary", lambda y: 1 - y), ("multiclass", WRONG.get), ("regression", lambda y: 6 - y)]
)
def test_a_folds_student_is_the_same_when_all_of_that_folds_labels_are_wrong(lab, task, wrong):
    lab.label_for(task)
    found, teachers = [], [0, "lexical", *["trees"] * (task == "binary")]
    for falsify in (lambda label: label, wrong):
        write_files(lab, falsify)
        own = max(lab.run(OWN_FOLDS + "[trees]" * (task == "binary")))
        student = Lab().distil("tiny", [own, *teachers[1:]], QUICK, blend="mean")
        found.append([predictions(student, fold) for fold in (0, 1)])
    assert found[0][0] == pytest.approx(found[1][0], abs=1e-6)
    assert found[0][1] != pytest.approx(found[1][1], abs=1e-3)


@pytest.mark.parametrize("method", ["hill", "stack"])
def test_a_folds_weights_are_fitted_without_its_labels(lab, taught, monkeypatch, method):
    write_files(lab)
    lab.run(OWN_FOLDS + "finetune = { epochs = 4, pooling = 'difference' }")
    Lab().distil("tiny", [0, "lexical"], QUICK, blend=method)
    from gaic_lab.analysis.selection import fit_blend

    def blind(predictions, split, *others, **named):
        return fit_blend(predictions, replace(split, labels=split.labels ^ (split.folds == 0)), *others, **named)

    monkeypatch.setattr("gaic_lab.analysis.selection.fit_blend", blind)
    Lab().distil("tiny", [0, "lexical"], QUICK, blend=method)
    assert np.array_equal(taught[0].targets, taught[3].targets)
    assert not np.array_equal(taught[1].targets, taught[4].targets)


def test_a_student_learns_its_own_folds_teacher_on_train_test_and_unlabelled_pairs(lab, taught):
    write_files(lab)
    lab.run(OWN_FOLDS)
    record = lab.json("study", "distil", "tiny", "--trial", 0, *SET_QUICK)
    assert (record["origin"], record["state"], record["blend_score"]) == ("distil", "complete", record["best_single"])
    artifacts = Artifacts(lab.workspace.artifact_folder)
    teacher = artifacts.scores(lab.json("study", "show", "tiny", 0)["folds"][0]["job"], "test")
    assert len(taught[0]) == 106 + 40 + 20  # Ten of the unlabelled pairs are this fold's validation pairs.
    assert taught[0].targets[106:146] == pytest.approx(1 / (1 + np.exp(-teacher)), abs=1e-6)
    assert not any("leak_guard" in str(fold["report"]) for fold in lab.json("study", "show", "tiny", 1)["folds"])


def test_a_student_is_an_ordinary_trial_and_outlives_its_teachers(lab):
    lab.run("pretrain.epochs = 0")
    student = Lab().distil("tiny", changes=QUICK)
    lab.trained()
    assert Lab().distil("tiny", changes=QUICK) == student
    assert lab.trained() == []
    lab.call("study", "run", "tiny.toml")
    expected = lab.submitted("--trial", student)
    Lab().drop("tiny", 0)
    for weights in lab.weights(student):
        weights.unlink()
    Lab().gc(unknown=True)
    assert "study distil" not in lab.call("ship", "tiny", "--out", "shipped").stdout  # Though a reference may lead.
    assert Predictor("shipped").predict("test.tsv") == pytest.approx(expected, abs=1e-5)
    assert Lab().ship("tiny", student, out="shipped", refit=True)["refit"]
    assert list(Lab().ablate("tiny", student).trick) == ["distillation"]

    Lab().export("tiny", student, recipe="again.toml")
    Path("again.toml").write_text(Path("again.toml").read_text() + "[tricks.pseudo_labels]\n")
    assert Lab().run("again.toml").state[0] == "complete"  # A student can be a study's teacher.

    lab.run("pretrain.epochs = 0\ndata.fold_seed = 1")
    assert "`gaic-lab study distil` makes them" in lab.refusal("study", "try", "tiny", "--from", student)


def test_an_import_saw_every_fold_so_it_teaches_the_refit_alone(lab, taught):
    lab.run("pretrain.epochs = 0")
    lab.call("study", "export", "tiny", "--trial", "lexical", "--oof", "oof.csv")
    theirs = np.linspace(0.1, 0.9, 40)
    np.savetxt("theirs.csv", theirs)
    Lab().import_predictions("tiny", "oof.csv", test="theirs.csv")
    said = lab.call("study", "distil", "tiny", "--trial", "0,1", "--method", "mean", *SET_QUICK).stdout
    assert "Only the student's refit learns from it" in said
    Lab().distil("tiny", 0, QUICK)
    assert np.array_equal(taught[0].targets, taught[2].targets)
    lab.call("ship", "tiny", "--trial", 2, "--refit", "--out", "shipped")
    assert taught[-1].targets[-40:] == pytest.approx((theirs + lab.submitted("--trial", 0)) / 2, abs=1e-5)


def test_on_a_hold_out_no_weights_are_fitted_and_a_slip_costs_no_work(lab):
    lab.run("pretrain.epochs = 0\ndata = { folds = '-', holdout = 0.3, test = '-' }")
    lab.trained()
    assert "did you mean" in lab.refusal("study", "distil", "tiny", "--set", "finetune.epoch=1")
    assert "would change nothing" in lab.refusal("study", "distil", "tiny", "--set", "tricks.confident_learning=true")
    assert lab.trained() == []
    said = lab.call("study", "distil", "tiny", "--trial", "0,lexical", *SET_QUICK).stdout
    assert "the teachers count alike" in said
    assert Lab().ship("tiny", 1, out="shipped")["score"] == Lab().show("tiny", 1)["score"]
    assert Path("shipped/predict.py").is_file()
