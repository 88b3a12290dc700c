"""A stored model stands alone, is loaded strictly, and is kept or made again on request."""

import json
import shutil
from collections import Counter
from pathlib import Path

import numpy as np
import pytest
import torch
from safetensors.torch import load_file, save_file

from gaic_lab.data.pairs import read_pairs
from gaic_lab.data.texts import Texts
from gaic_lab.inference.loaded_model import LoadedModel
from gaic_lab.model.device import Device
from gaic_lab.tasks.binary import BINARY
from tests import checkpoints
from tests.tiny import SWITCHES, InlinePool

TRICK = """
from gaic_lab.training.trick import Trick

class Mine(Trick):
    def test_views(self, pairs):
        return [pairs[:, ::-1]]
"""
MINE = '[tricks.mine]\nfile = "mine.py"\n'
LATE = "--test", "test.tsv"


@pytest.mark.parametrize("change", ["comment", "edit", "delete"])
def test_late_scoring_and_export_need_no_trick_file_or_old_code(lab, raise_core_version, change):
    Path("mine.py").write_text(TRICK)
    lab.run(MINE)
    expected = {trial: lab.submitted("--trial", trial) for trial in (0, "lexical")}
    if change == "delete":
        Path("mine.py").unlink()
        Path("tiny.toml").unlink()
    else:
        Path("mine.py").write_text(TRICK + "# A comment.\n" if change == "comment" else "raise SystemExit")
    raise_core_version()
    lab.trained()
    for trial, predictions in expected.items():
        np.testing.assert_allclose(lab.submitted("--trial", trial, *LATE), predictions, atol=1e-5)
    lab.call("study", "export", "tiny", "--model", "model", "--pretrained", "mlm")
    assert set(lab.trained()) == {"scoring"}
    assert Path("model/model.safetensors").exists()


@pytest.mark.parametrize("make", [None, checkpoints.write_bert, checkpoints.write_nezha, checkpoints.write_other])
def test_a_models_file_predicts_with_nothing_beside_it(lab, tmp_path_factory, make):
    model = f"model = {{ base = '{make(Path('base'))}', hidden = '-' }}\n" if make else ""
    lab.run(f"{model}data = {{ only_folds = [0], tokens = 'text' }}\n[tricks.both_orders]\n[tricks.weight_averaging]")
    expected, texts = lab.submitted("--trial", 0), Texts.gather([], read_pairs(Path("test.tsv")))
    alone = shutil.copy(lab.weights()[0], tmp_path_factory.mktemp("alone"))
    for folder in ("db", "base"):
        shutil.rmtree(folder, ignore_errors=True)
    loaded = LoadedModel(Path(alone), Device())
    corpus = loaded.description.tokenise(texts)
    np.testing.assert_allclose(BINARY.link(loaded.outputs(corpus, corpus.pairs)), expected, atol=1e-5)


def renamed(tensors):
    return {name.replace("pair_head.out.weight", "head.weight"): tensor for name, tensor in tensors.items()}


DAMAGE = {
    "pair_head.out.weight is missing": renamed,
    "extra is unknown": lambda tensors: tensors | {"extra": torch.zeros(1)},
    "has shape (3,)": lambda tensors: tensors | {"pair_head.out.bias": torch.zeros(3)},
    "description is damaged": lambda tensors: tensors | {"gaic-lab/model.json": torch.zeros(3, dtype=torch.uint8)},
}


def edit(path, change):
    save_file(change({name: tensor.clone() for name, tensor in load_file(path).items()}), path)


@pytest.mark.parametrize("message", DAMAGE)
def test_a_model_that_does_not_load_exactly_predicts_nothing(lab, message):
    lab.run()
    edit(lab.weights()[0], DAMAGE[message])
    assert message in lab.call("submit", "tiny", "--trial", 0, *LATE, "--out", "late.csv", status=1).stderr
    assert message in lab.call("study", "export", "tiny", "--model", "model", status=1).stderr
    assert not Path("late.csv").exists() and not Path("model").exists()


def test_a_fold_does_not_start_from_part_of_its_pretraining(lab):
    lab.run()
    (pretrained,) = set(Path("db/artifacts/weights").resolve().iterdir()) - set(lab.weights())
    edit(pretrained, lambda tensors: {name: tensor for name, tensor in tensors.items() if "0.up.bias" not in name})
    assert "up.bias is missing" in lab.call("study", "try", "tiny", "--set", "tricks.fgm=true", status=1).stderr


def test_a_model_from_a_newer_release_is_refused(lab):
    def newer(tensors):
        facts = json.loads(tensors["gaic-lab/model.json"].numpy().tobytes()) | {"format": 99}
        return tensors | {"gaic-lab/model.json": torch.tensor(list(json.dumps(facts).encode()), dtype=torch.uint8)}

    lab.run()
    edit(lab.weights()[0], newer)
    assert "newer gaic-lab" in lab.refusal("submit", "tiny", "--trial", 0, *LATE)


def test_views_that_a_model_could_not_store_are_refused_before_training(lab):
    Path("mine.py").write_text(TRICK.replace("pairs[:, ::-1]", "pairs[::-1]"))
    assert "the same two sides from every pair" in lab.refusal("study", "run", lab.study(MINE))
    assert lab.trained() == []


def test_half_precision_becomes_the_machines_own(lab, monkeypatch):
    with monkeypatch.context() as on_a_gpu:
        on_a_gpu.setattr(InlinePool, "precision", lambda pool: "fp16")
        lab.run('precision = "auto"\nsearch.keep = 0')
    assert lab.json("study", "show", "tiny")["precision"] == "fp16"
    expected, used, autocast = lab.submitted("--trial", 0), set(), Device.autocast
    monkeypatch.setattr(Device, "autocast", lambda device: used.add(device.precision) or autocast(device))
    np.testing.assert_allclose(lab.submitted("--trial", 0, *LATE), expected, atol=0.02)
    assert used == {"fp32"}
    lab.call("study", "export", "tiny", "--recipe", "best.toml")
    assert 'precision = "auto"' in Path("best.toml").read_text()


def test_dropped_weights_are_made_again_from_the_recorded_source(lab):
    Path("mine.py").write_text(TRICK)
    lab.run(f"search.keep = 0\n{MINE}")
    expected = lab.submitted("--trial", 0)
    Path("mine.py").unlink()
    shutil.rmtree("db/artifacts/weights")
    np.testing.assert_allclose(lab.submitted("--trial", 0, *LATE), expected, atol=1e-5)


def test_weights_that_cannot_be_made_again_are_named_before_any_work(lab, raise_core_version):
    best, *_, worst = lab.run("search.keep = 1\n" + SWITCHES)
    raise_core_version()
    lab.trained()
    for command in (
        ["submit", "tiny", "--method", "mean", "--trial", f"{best},{worst}", *LATE],
        ["study", "export", "tiny", "--trial", worst, "--model", "model"],
        ["study", "pin", "tiny", worst],
    ):
        assert f"trial tiny:{worst} were not kept, and cannot be trained again" in lab.refusal(*command)
    assert lab.trained() == []
    blend = lab.call("submit", "tiny", "--method", "mean", *LATE).stdout
    assert blend.count("is left out") == 3
    assert "fold" not in lab.trained()


def test_weights_that_cannot_be_made_again_outlast_better_trials(lab, raise_core_version):
    lab.call("study", "run", lab.study('data.test = "-"\nsearch.keep = 1'))
    raise_core_version()
    lab.run('data.test = "-"\nsearch.keep = 0\nfinetune.lr = 1e-2')
    lab.call("gc")
    assert all(map(Path.exists, lab.weights(0))) and not any(map(Path.exists, lab.weights(1)))


def test_a_pinned_trial_gets_its_weights_back_and_keeps_them(lab):
    *_, worst = lab.run('data.test = "-"\nsearch.keep = 1\n' + SWITCHES)
    lab.trained()
    lab.call("study", "pin", "tiny", worst)
    assert Counter(lab.trained()) == {"fold": 2}
    lab.call("gc")
    assert all(map(Path.exists, lab.weights(worst)))
    assert "pinned" in lab.call("leaderboard").stdout
    lab.call("study", "unpin", "tiny", worst)
    lab.call("gc")
    assert not any(map(Path.exists, lab.weights(worst)))
