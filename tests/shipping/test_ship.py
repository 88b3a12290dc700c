"""Shipped folders, run as their users run them."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from sklearn.metrics import roc_auc_score

from gaic_lab import runtime
from gaic_lab.api import InputError, Lab, Predictor
from gaic_lab.shipping import folder
from tests.checkpoints import write_bert, write_other
from tests.tiny import SWITCHES

ALONE = """
import runpy, sys
sys.modules.update(dict.fromkeys(["gaic_lab", "torch", "transformers", "pandas", "scipy", "onnx", "socket"]))
sys.argv = sys.argv[1:]
runpy.run_path(sys.argv[0], run_name="__main__")
"""
"""Runs a program that may import none of gaic-lab's other libraries."""


def program(shipped, *arguments):
    return [sys.executable, "-I", "-c", ALONE, f"{shipped}/predict.py", *arguments]


def answer(shipped, pairs, *arguments):
    lines = "".join(f"{a}\t{b}\n" for a, b in pairs)
    ran = subprocess.run(program(shipped, *arguments), input=lines, capture_output=True, text=True, check=True)
    return ran.stdout.splitlines()


def test_a_blend_of_architectures_and_views_predicts_alone_as_it_was_submitted(lab):
    lab.as_words()
    lab.run("model.architecture = 'nezha'\nfinetune.pooling = 'difference'\n[tricks.both_orders]")
    for base in (write_bert(lab.folder / "bert"), write_other(lab.folder / "roberta")):
        lab.call("study", "try", "tiny", "--from", 0, f"--set=model.base={base.name}", "--set=pretrain.epochs=0")
    members = "--method", "mean", "--trial", "0,1,2"
    expected = lab.submitted(*members)
    record = lab.json("ship", "tiny", *members, "--out", "shipped")
    assert record["score"] == lab.json("submit", "tiny", *members)["score"]
    assert record["largest_difference"] < 1e-5
    for name in ("db", "bert", "roberta"):
        shutil.rmtree(name)
    Path("shipped").rename("moved")
    assert np.array(answer("moved", lab.demo.test), dtype=float) == pytest.approx(expected, abs=1e-5)
    for file in Path(runtime.__file__).parent.glob("*.py"):
        assert Path("moved/gaic_runtime", file.name).read_bytes() == file.read_bytes()
    pinned = [line.split("==")[0] for line in Path("moved/requirements.txt").read_text().split()]
    assert pinned == ["numpy", "onnxruntime", "tokenizers"]
    assert not any(str(lab.folder).encode() in path.read_bytes() for path in folder.files_of(Path("moved")))


@pytest.mark.parametrize(
    ("task", "metric", "how"),
    [
        ("binary", "f1", ["--method", "stack", "--trial", "0,1"]),
        ("binary", "accuracy", ["--method", "rank", "--trial", "0,1"]),
        ("multiclass", "accuracy", ["--refit"]),
        ("multiclass", "log_loss", ["--method", "stack", "--trial", "0,1"]),
        ("regression", "spearman", ["--blend", "--trial", "0,1"]),
    ],
)
def test_each_task_gets_the_answers_of_its_submission(lab, task, metric, how):
    lab.label_for(task)
    if task == "binary":
        lab.write("train.tsv", [(a, b, ["no", "yes"][label]) for a, b, label in lab.demo.train])
    lab.run(
        f"search.metric = '{metric}'\npretrain.epochs = 0\nfinetune.epochs = 3\ntricks.swap.enabled = [false, true]"
    )
    expected = lab.rows(lab.json("submit", "tiny", *how)["file"])
    lab.call("ship", "tiny", *how, "--out", "shipped")
    lab.call("predict", "shipped", "test.tsv", "--out", "answers.csv")
    for found in (lab.rows("answers.csv"), [line.split("\t") for line in answer("shipped", lab.demo.test)]):
        if metric in ("f1", "accuracy"):
            assert found == expected
        else:
            assert np.array(found, dtype=float) == pytest.approx(np.array(expected, dtype=float), abs=1e-4)


def test_int8_reports_the_score_that_it_loses_out_of_fold(lab, monkeypatch):
    lab.run("pretrain.epochs = 0\nfinetune = { epochs = 4, lr = 2e-2, pooling = 'difference' }")
    whole = lab.json("ship", "tiny", "--out", "shipped")["score"]
    assert abs(lab.json("ship", "tiny", "--int8", "--refit", "--out", "shipped")["int8_loss"]) < 0.01
    assert [path.name for path in Path("shipped/models").glob("*.onnx")] == ["trial0-refit-seed0.onnx"]

    monkeypatch.setattr("gaic_lab.shipping.rounding._LARGEST_WEIGHT", 1)
    result = lab.call("ship", "tiny", "--int8", "--out", "shipped", "--json")
    rows, scores = Lab().out_of_fold("tiny"), []
    for fold, own in rows.groupby("fold"):
        manifest = Predictor("shipped").manifest
        manifest.members[0].models[:] = [f"models/trial0-fold{fold}-seed0.onnx"]
        found = Predictor("shipped", manifest=manifest).predict(lab.demo.train[row][:2] for row in own.index)
        scores.append(roc_auc_score(own.label, found))
    record = json.loads(result.stdout)
    assert record["score"] == pytest.approx(np.mean(scores)) != whole
    assert record["int8_loss"] == pytest.approx(whole - record["score"])


def test_what_cannot_ship_is_named_with_the_way_out(lab):
    lab.run("pretrain.epochs = 0\nfinetune.lr = 1e-5\n[trees]")
    lab.call("study", "export", "tiny", "--trial", "lexical", "--oof", "oof.csv")
    lab.call(
        "study", "import", "tiny", "--oof", "oof.csv", "--test", lab.json("submit", "tiny", "--trial=lexical")["file"]
    )
    message = lab.refusal("ship", "tiny", "--blend", "--trial", "0,1,trees", "--out", "shipped")
    assert all(
        words in message for words in ("trial 1 was imported", "their features", "distil tiny --trial 0,1,trees`")
    )
    assert not Path("shipped").exists()
    said = lab.call("ship", "tiny", "--blend", "--out", "shipped").stdout
    assert all(words in said for words in ("would score better", "the trees", "study distil tiny`", "trial 0, as 2"))


def test_only_an_unchanged_shipped_folder_is_replaced_and_only_by_a_checked_one(lab, monkeypatch):
    lab.run("pretrain.epochs = 0\n" + SWITCHES, "--trials", 2)
    assert "did not ship it" in lab.refusal("ship", "tiny", "--out", ".")
    assert "database" in lab.refusal("ship", "tiny", "--out", "db/shipped")
    lab.call("ship", "tiny", "--trial", 0, "--out", "shipped")
    answer("shipped", lab.demo.test[:1])
    for weights in lab.weights(1):
        weights.unlink()
    lab.call("ship", "tiny", "--trial", 1, "--out", "shipped")
    before = folder.checksums(Path("shipped"))
    assert "trial1" in before and "trial0" not in before

    with monkeypatch.context() as patch:
        patch.setattr("gaic_lab.shipping.forward._ACTIVATIONS", {"tanh": "Exp"})
        assert "predictions differ" in lab.call("ship", "tiny", "--out", "shipped", status=1).stderr
    assert folder.checksums(Path("shipped")) == before
    assert not list(Path().glob(".shipped*"))
    Path("shipped/notes.txt").write_text("mine")
    assert "has been changed" in lab.refusal("ship", "tiny", "--out", "shipped")


def test_a_damaged_or_newer_folder_is_refused_by_name(lab):
    lab.run("pretrain.epochs = 0")
    Lab().ship("tiny", out="shipped")
    weights = next(Path("shipped/models").glob("*.weights"))
    os.truncate(weights, 100)
    with pytest.raises(InputError, match=f"{weights.stem}.onnx is missing or damaged"):
        Predictor("shipped")
    manifest = Path("shipped/model.json")
    manifest.write_text(manifest.read_text().replace('"format": 1', '"format": 2'))
    assert "newer gaic-lab (format 2)" in lab.refusal("predict", "shipped", "test.tsv")
    assert "has no model.json" in lab.refusal("predict", "db", "test.tsv")


def test_the_program_answers_each_line_at_once_and_a_bad_one_shifts_nothing(lab):
    lab.run("pretrain.epochs = 0")
    Lab().ship("tiny", out="shipped")
    (a, b), expected = lab.demo.test[0], lab.submitted()[0]
    good, pipes = f"{a}\t{b}".encode(), dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    with subprocess.Popen(program("shipped"), **pipes) as running:

        def ask(line):
            running.stdin.write(line + b"\n")
            running.stdin.flush()
            return running.stdout.readline().decode()

        assert float(ask(b"\xef\xbb\xbf" + good + b" \r")) == pytest.approx(expected, abs=1e-5)
        for bad in (b"", b"1 2", good + b"\t1", b"\xff\t1", b"words\t1", b"1 " * 60_000 + b"\t1"):
            assert ask(bad).startswith("error: ")
        assert 0 < float(ask(b"1 " * 600 + b"\t1")) < 1
        last, notes = running.communicate(good)
    assert float(last) == pytest.approx(expected, abs=1e-5)
    assert (running.returncode, notes.decode().splitlines()[-1]) == (2, "predict.py: line 8: cut to 512 tokens")
