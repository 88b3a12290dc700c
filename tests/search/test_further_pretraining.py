"""`model.base = "STUDY:N"`."""

import pytest
import torch
from safetensors.torch import load_file

from gaic_lab.api import Lab
from gaic_lab.inference.stored_model import read_description
from gaic_lab.jobs.job import JobContext
from tests.tiny import first_job

MORE = "name = 'more'\nmodel = { base = 'tiny:0', hidden = '-', layers = '-' }\nfinetune.lr = '-'\n"


def test_a_study_goes_on_from_a_trials_pretraining_with_its_model_and_rates(lab):
    first = lab.run("model.architecture = 'nezha'\npretrain.epochs = 3")[0]
    lab.trained()
    (second,) = (one for one in lab.json("study", "run", lab.study(MORE, "more.toml")) if one["trial"] == 0)
    assert lab.trained() == ["pretraining", "fold", "fold"]
    assert all(second["params"][key] == first["params"][key] for key in ("finetune.lr", "pretrain.lr"))
    losses = [lab.json("study", "show", name, 0)["pretraining_losses"] for name in ("tiny", "more")]
    assert losses[1][0] < losses[0][1]
    assert lab.json("submit", "more", "--test", lab.write("late.tsv", lab.demo.test[:9]))["rows"] == 9
    assert Lab().try_recipe("tiny", {"model.base": "more:0", "pretrain.epochs": 0}) == 1
    assert "more:0 starts from tiny:0" in lab.refusal("study", "drop", "tiny", 0, "--yes")


def test_on_other_pairs_each_word_keeps_its_own_vector(lab):
    lab.run()
    lab.write("other.tsv", [(f"{a} 9999 9999", b) for a, b in lab.demo.test[::-1] * 9])
    planner = lab.planner(MORE + "data.test = 'other.tsv'\npretrain.epochs = 0")
    job = first_job(planner)
    corpus, path = planner.corpora[job.corpus], planner.artifacts.weights_path(job.starts_from.key)
    table = job.begin(JobContext(planner.artifacts), corpus, 0, job.starts_from).model.encoder.words.weight
    before, stored = read_description(path).vocabulary, load_file(path)["encoder.word_embeddings.weight"]
    moved = [
        (row, word) for row, word in enumerate(before.words[: before.size]) if corpus.vocabulary.words[row] != word
    ]
    assert moved
    assert all(torch.equal(table[corpus.vocabulary.words.index(word)], stored[row]) for row, word in moved)


@pytest.mark.parametrize(
    ("model", "said"),
    [("base = 'tiny:0'", "no pretraining"), ("base = 'tiny:7'", "no trial 7"), ("base = 'tiny:0', heads = 2", "heads")],
)
def test_a_base_that_names_no_pretraining_is_refused(lab, model, said):
    lab.run("pretrain.epochs = 0")
    study = lab.study(f"name = 'more'\nmodel = {{ {model}, hidden = '-', layers = '-' }}", "more.toml")
    assert said in lab.refusal("study", "run", study)
