"""A contest of each task, from its files to its submission."""

import json
import tomllib
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import accuracy_score

from gaic_lab.api import Lab
from tests.tiny import SWITCHES, TinyLab

CLASSES = ["contradiction", "entailment", "neutral"]
LEARNS = """
model.hidden = 32
pretrain.epochs = 0
finetune = { epochs = 4, lr = 5e-3, pooling = "difference" }
[tricks]
fgm = {}
vat = {}
pseudo_labels = {}
"""


@pytest.mark.parametrize(("task", "least"), [("multiclass", 0.6), ("regression", 0.6)])
def test_a_study_learns_and_its_submission_is_right_about_hidden_rows(lab, task, least):
    lab = TinyLab(lab.folder, 1100, 2)
    lab.label_for(task)
    hidden = lab.demo.train[800:]
    lab.write("train.tsv", lab.demo.train[:800])
    lab.write("test.tsv", [row[:2] for row in hidden])
    trial = lab.run(LEARNS)[0]
    answers, labels = [row[0] for row in lab.rows(lab.json("submit", "tiny")["file"])], [row[2] for row in hidden]
    score = accuracy_score(labels, answers) if task == "multiclass" else np.corrcoef(labels, np.double(answers))[0, 1]
    assert trial["auc"] is None
    assert least < trial["score"] == pytest.approx(score, abs=0.1)


@pytest.mark.parametrize(
    ("task", "metric"),
    [("multiclass", "macro_f1"), ("multiclass", "log_loss"), ("regression", "spearman"), ("regression", "rmse")],
)
def test_every_command_works(lab, task, metric):
    lab.label_for(task)
    board, api = lab.run(f"search = {{ trials = 4, metric = '{metric}' }}\n{SWITCHES}"), Lab()
    assert lab.json("compare", "tiny", 1, 0)["delta"] == pytest.approx(board[1]["score"] - board[0]["score"])
    assert {row["trick"] for row in lab.json("effects", "tiny")} == {"swap", "fgm"}
    for command in (["leaderboard"], ["study", "show", "tiny"], ["labels", "tiny"], ["submit", "tiny", "--blend"]):
        assert "AUC" not in lab.call(*command).stdout
    assert [fold["score"] for fold in api.show("tiny", 0)["folds"]] == pytest.approx(board[0]["fold_scores"])

    for trial in (0, "lexical"):
        own, late = (lab.rows(api.submit("tiny", trial, test=test)["file"]) for test in (None, "test.tsv"))
        assert len(own) == 40
        assert own == late or np.allclose(np.double(own), np.double(late), atol=1e-4)

    oof, test = api.out_of_fold("tiny", "lexical"), api.test_predictions("tiny", "lexical")
    assert oof.label.tolist() == [row[2] for row in lab.demo.train]
    theirs = api.show("tiny", api.import_predictions("tiny", oof, test=test))
    assert theirs["score"] == pytest.approx(api.show("tiny", "lexical")["score"], abs=1e-5)


@pytest.mark.parametrize("task", ["multiclass", "regression"])
def test_an_exported_model_gives_the_trials_predictions(lab, task):
    from transformers import pipeline

    lab.label_for(task)
    lab.run("model.shared_mark = false\ndata.only_folds = [0]")
    lab.call("study", "export", "tiny", "--model", "model")
    (a, b), ours = lab.demo.test[0], Lab().test_predictions("tiny").iloc[0]
    found = pipeline("text-classification", "model", device="cpu")({"text": a, "text_pair": b}, top_k=None)
    expected = (
        {word: ours[f"p_{word}"] for word in CLASSES} if task == "multiclass" else {found[0]["label"]: ours.prediction}
    )
    assert {one["label"]: one["score"] for one in found} == pytest.approx(expected, abs=1e-4)


def with_sample(lab, sample, name="sample.csv", metric=None):
    lab.label_for("multiclass")
    lab.write("test.tsv", [(f"t{n}", *pair) for n, pair in enumerate(lab.demo.test)], ("id", "q1", "q2"))
    Path(name).write_bytes(sample)
    lab.run(f"data.sample_submission = '{name}'" + (f"\nsearch.metric = '{metric}'" if metric else ""))
    return Lab().test_predictions("tiny", "lexical").set_index("t" + pd.RangeIndex(40).astype(str))


IDS = [f"t{n}" for n in reversed(range(40))]


def test_a_sample_with_a_column_for_each_class_gets_probabilities_in_its_order(lab):
    sample = pd.DataFrame({"id": IDS, "prob_neutral": 0.33, "prob_contradiction": 0.33, "prob_entailment": 0.33})
    ours = with_sample(lab, sample.to_csv(index=False, sep=";").encode())
    written = pd.read_csv(lab.json("submit", "tiny", "--trial", "lexical")["file"], sep=";")
    assert (written.columns.tolist(), written.id.tolist()) == (sample.columns.tolist(), IDS)
    for word in CLASSES:
        np.testing.assert_allclose(written[f"prob_{word}"], ours.loc[IDS, f"p_{word}"])


def test_the_suffix_of_out_is_honoured_or_refused(lab):
    sample = pd.DataFrame({"id": IDS, "label": "NEUTRAL"})
    expected = sample.assign(
        label=with_sample(lab, sample.to_parquet(), "sample.parquet").prediction[IDS].str.upper().values
    )
    readers = {
        "a.parquet": pd.read_parquet,
        "a.xlsx": pd.read_excel,
        "a.csv.gz": pd.read_csv,
        "a.tsv.zip": pd.read_table,
        "a.jsonl": lambda name: pd.read_json(name, lines=True),
        "a.json": lambda name: pd.DataFrame(json.loads(Path(name).read_text())),
    }
    for name, read in readers.items():
        lab.call("submit", "tiny", "--trial", "lexical", "--out", name)
        assert read(name).values.tolist() == expected.values.tolist()
    assert lab.json("submit", "tiny")["file"].endswith(".parquet")
    assert "cannot be written as .npy" in lab.refusal("submit", "tiny", "--out", "a.npy")


@pytest.mark.parametrize(
    ("task", "header", "swaps"),
    [
        ("binary", ("question1", "question2", "label"), True),
        ("binary", ("query", "passage", "label"), False),
        ("multiclass", ("sentence1", "sentence2", "label"), False),
        ("regression", ("sentence_A", "sentence_B", "score"), True),
    ],
)
def test_init_from_dataframes_swaps_sides_only_where_their_order_cannot_matter(lab, task, header, swaps):
    lab.label_for(task)
    table = pd.DataFrame(lab.demo.train, columns=header)
    path = Lab().init("mine", table[:100], valid=table[100:], test=table.iloc[:9, :2], minutes=1)
    study = tomllib.loads(path.read_text())
    assert ("swap" in study["tricks"], "tricks" in study["pretrain"]) == (swaps, swaps)
    assert ("transitive" in study["tricks"]) == (swaps and task == "binary")
    Lab().run(path, trials=1, submit=True)
    assert Lab().submissions().rows.iloc[-1] == 9


def test_init_has_an_option_for_each_data_setting_and_its_messages_name_them(lab):
    from gaic_lab.spec.settings import DataSettings

    usage = lab.call("study", "init", "--help").stdout
    assert [name for name in DataSettings.model_fields if f"--{name.replace('_', '-')} " not in usage] == []
    lab.write("data.valid", [(a, b, label + 1) for a, b, label in lab.demo.train])
    message = lab.refusal("study", "init", "mine", "--train", "data.valid")
    assert message == "gaic-lab: data.valid: cannot tell which of the labels 1, 2 is the match; set --positive\n"
    assert "--folds = 1" in lab.refusal("study", "init", "mine", "--train", "train.tsv", "--folds", 1)
