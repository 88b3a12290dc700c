"""Studies on pretrained models and on plain text."""

import shutil
from functools import partial
from pathlib import Path

import numpy as np
import pytest
import torch
from safetensors.torch import load_file, save_file
from transformers import AutoModelForMaskedLM, AutoModelForSequenceClassification, AutoTokenizer

from gaic_lab.api import Lab
from gaic_lab.inference.loaded_model import LoadedModel
from gaic_lab.model.device import Device
from gaic_lab.model.families import their_names
from tests import checkpoints
from tests.tiny import compute, first_job, start_run

WORDS = ["the", "cat", "dog", "sat", "ran", "on", "a", "mat", "你", "好", "天", "气"]


def as_text(lab):
    def words(ids):
        return " ".join(WORDS[int(number) % len(WORDS)] for number in ids.split())

    Path("train.tsv").write_text("".join(f"{words(a)}\t{words(b)}\t{y}\n" for a, b, y in lab.demo.train), "utf-8")
    Path("test.tsv").write_text("".join(f"{words(a)}\t{words(b)}\n" for a, b in lab.demo.test), "utf-8")


def on(base, more=""):
    return f"model = {{ base = '{base}', hidden = '-', layers = 1 }}\n{more}"


@pytest.mark.parametrize(
    "make",
    [
        checkpoints.write_bert,
        checkpoints.write_nezha,
        checkpoints.write_other,
        partial(checkpoints.write_other, kind="modernbert"),
    ],
)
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
    mpnet = checkpoints.write_other(lab.folder / "base", "mpnet")
    cases = {
        on(mpnet, "tricks.mixup.enabled = [false, true]"): "tricks.mixup needs an encoder of BERT's kin",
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


@pytest.mark.parametrize(
    "case", ["albert-with-vocab-txt", "roberta-pad-3", "spm-only-tokenizer", "tokenizer-larger-than-table"]
)
def test_checkpoints_with_quirks_train_and_score_a_late_file(lab, case):
    shutil.copytree(Path(__file__).parents[1] / "fixtures" / "cases" / case, lab.folder, dirs_exist_ok=True)
    assert Lab().run("study.toml").state[0] == "complete"
    own, late = (np.loadtxt(Lab().submit(case, 0, test=test)["file"]) for test in (None, "train.tsv"))
    np.testing.assert_allclose(own, late, atol=1e-3)


def test_every_trick_runs_on_roberta(lab):
    as_text(lab)
    tricks = "".join(f"[tricks.{name}]\n" for name in ("mixup", "mixtext", "rdrop", "weight_averaging"))
    assert lab.run(on(checkpoints.write_other(lab.folder / "base"), tricks))[0]["state"] == "complete"


DECAYS = (
    "finetune.weight_decay = 5.0\nfinetune.epochs = 2\ntricks = { weight_averaging = {}, fgm = { norm = 'table' } }\n"
)


@pytest.mark.parametrize("kind", ["bert", "mpnet"])
@pytest.mark.parametrize("pretraining", [0, 1])
def test_training_only_the_used_words_gives_the_same_model(lab, monkeypatch, kind, pretraining):
    as_text(lab)
    base = checkpoints.write_other(lab.folder / "base", kind)
    planner = lab.planner(on(base, f"{DECAYS}pretrain = {{ epochs = {pretraining}, batch_size = '-' }}"))
    job = first_job(planner)

    def weights():
        compute(planner, job)
        return LoadedModel(planner.artifacts.weights_path(job.key), Device()).model.state_dict()

    assert len(start_run(planner, job)[0].model.encoder.words.weight) < len(checkpoints.TOKENS) / 2
    ours = weights()
    monkeypatch.setattr("gaic_lab.jobs.training_job.keep_only", lambda *_: None)
    torch.testing.assert_close(ours, weights(), atol=1e-4, rtol=1e-4)


def test_a_model_that_leaves_words_out_takes_them_from_its_base_until_it_is_pinned(lab):
    as_text(lab)
    base = checkpoints.write_bert(lab.folder / "base", vocab_size=20_000)
    lab.run(on(base, f"{DECAYS}pretrain = '-'"))
    new_words = [(f"play music {n}", f"weather {n}") for n in range(9)]
    late, small = lab.write("late.tsv", new_words), lab.weights()[0].stat().st_size
    expected = lab.submitted("--trial", 0, "--test", late)

    checkpoints.write_bert(base, seed=1, vocab_size=20_000)
    assert "has changed; put it back" in lab.refusal("submit", "tiny", "--trial", 0, "--test", "test.tsv")
    checkpoints.write_bert(base, vocab_size=20_000)
    lab.call("study", "export", "tiny", "--model", "model")
    lab.call("study", "pin", "tiny", 0)
    assert lab.weights()[0].stat().st_size > 4 * small
    shutil.rmtree(base)
    lab.write(late, reversed(new_words))
    np.testing.assert_allclose(lab.submitted("--trial", 0, "--test", late)[::-1], expected, atol=1e-5)


def test_a_pretraining_that_ran_through_transformers_still_starts_its_folds(lab):
    as_text(lab)
    planner = lab.planner(on(checkpoints.write_other(lab.folder / "base", "distilbert")))
    job = first_job(planner)
    expected, path = compute(planner, job).valid, planner.artifacts.weights_path(job.pretraining.key)
    old = {name: tensor.clone() for name, tensor in load_file(path).items() if not name.startswith("encoder.")}
    for name, tensor in load_file(path).items():
        theirs = their_names(name.removeprefix("encoder."), "distilbert") if name.startswith("encoder.") else []
        old |= {
            f"encoder.body.{key}": part.clone()
            for key, part in zip(theirs, tensor.chunk(len(theirs) or 1), strict=False)
        }
    save_file(old, path)
    assert np.array_equal(compute(planner, job).valid, expected)
