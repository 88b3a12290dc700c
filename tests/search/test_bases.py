"""Studies on pretrained models and on plain text."""

from pathlib import Path

import numpy as np
import pytest
import torch
from transformers import AutoModelForMaskedLM, AutoModelForSequenceClassification, AutoTokenizer

from tests import checkpoints

WORDS = ["the", "cat", "dog", "sat", "ran", "on", "a", "mat", "你", "好", "天", "气"]


def as_text(lab):
    def words(ids):
        return " ".join(WORDS[int(number) % len(WORDS)] for number in ids.split())

    Path("train.tsv").write_text("".join(f"{words(a)}\t{words(b)}\t{y}\n" for a, b, y in lab.demo.train), "utf-8")
    Path("test.tsv").write_text("".join(f"{words(a)}\t{words(b)}\n" for a, b in lab.demo.test), "utf-8")


def on(base, more=""):
    return f"model = {{ base = '{base}', hidden = '-', layers = 1 }}\n{more}"


@pytest.mark.parametrize("make", [checkpoints.write_bert, checkpoints.write_nezha, checkpoints.write_other])
@pytest.mark.parametrize("text", [False, True], ids=["ids", "text"])
def test_a_base_pretrains_trains_and_scores_a_late_file(lab, make, text):
    if text:
        as_text(lab)
    (trial,) = lab.run(on(make(lab.folder / "base"), "[tricks.fgm]\n[tricks.vat]\n[tricks.layer_decay]")).values()
    assert trial["state"] == "complete"
    usual, late = (lab.rows(lab.json("submit", "tiny", *more)["file"]) for more in ([], ["--test", "test.tsv"]))
    np.testing.assert_allclose(np.array(late, float), np.array(usual, float), atol=1e-6)


def test_text_from_scratch(lab):
    as_text(lab)
    assert lab.run()[0]["state"] == "complete"


def test_what_cannot_work_is_refused_before_any_training(lab):
    roberta = checkpoints.write_other(lab.folder / "base")
    cases = {
        on(roberta, "tricks.mixup.enabled = [false, true]"): "tricks.mixup needs a BERT or NeZha",
        "[pretrain.tricks.transitive]": "pretraining has none",
        'data.test = "-"\n[tricks.pseudo_labels]': "needs a test file",
        "[teacher.tricks.pseudo_labels]": "a teacher of its own",
    }
    for changes, message in cases.items():
        assert message in lab.refusal("study", "run", lab.study(changes))
    assert lab.trained() == []


def test_exported_models_give_the_trials_predictions_in_transformers(lab):
    as_text(lab)
    lab.run(on(checkpoints.write_bert(lab.folder / "base")))
    lab.call("study", "export", "tiny", "--model", "model", "--fold", 1, "--pretrained", "mlm", "--oof", "oof.csv")
    assert AutoModelForMaskedLM.from_pretrained("mlm").config.num_hidden_layers == 1

    row, _, _, expected = next(row for row in lab.rows("oof.csv") if row[1] == "1")
    a, b, _ = Path("train.tsv").read_text("utf-8").splitlines()[int(row)].split("\t")
    inputs = AutoTokenizer.from_pretrained("model")(a, b, return_tensors="pt")
    with torch.no_grad():
        logit = AutoModelForSequenceClassification.from_pretrained("model")(**inputs).logits
    assert logit.sigmoid().item() == pytest.approx(float(expected), abs=1e-5)
