import shutil

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.lab import TinyLab, first_job

SETTINGS = {
    "model.hidden": [16, 32],
    "model.dropout": [0.0, 0.1],
    "data.min_count": [1, 2],
    "pretrain.epochs": [0, 1],
    "pretrain.lr": [1e-3, 2e-3],
    "finetune.lr": [1e-3, 2e-3],
    "tricks.fgm.enabled": [False, True],
    "tricks.fgm.epsilon": [0.1, 0.2],
    "tricks.pseudo_labels.enabled": [False, True],
}
recipes = st.fixed_dictionaries({key: st.sampled_from(values) for key, values in SETTINGS.items()})


@pytest.fixture(scope="module")
def planner(tmp_path_factory):
    return TinyLab(tmp_path_factory.mktemp("keys")).planner()


@given(recipes, st.sampled_from(list(SETTINGS)))
def test_a_key_changes_exactly_when_a_setting_has_an_effect(planner, recipe, key):
    other = recipe | {key: next(value for value in SETTINGS[key] if value != recipe[key])}
    idle = {"pretrain.lr": not recipe["pretrain.epochs"], "tricks.fgm.epsilon": not recipe["tricks.fgm.enabled"]}
    a, b = first_job(planner, recipe), first_job(planner, other)
    assert (a.key == b.key) == idle.get(key, False)
    if a.pretraining and b.pretraining:
        assert (a.pretraining.key == b.pretraining.key) == key.startswith(("finetune.", "tricks."))


def test_a_key_ignores_names_and_paths_but_not_data_seed_or_precision(lab):
    key = first_job(lab.planner()).key
    shutil.copy("train.tsv", "copy.csv")
    assert first_job(lab.planner('name = "other"\ndata.train = "copy.csv"\nsearch.trials = 3')).key == key
    others = [
        first_job(lab.planner(), seed=1),
        first_job(lab.planner(), precision="bf16"),
        first_job(lab.planner("data.fold_seed = 1")),
        first_job(lab.planner('data.unlabelled = "test.tsv"')),
    ]
    assert len({key, *(job.key for job in others)}) == 5
