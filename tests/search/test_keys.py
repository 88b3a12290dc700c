import shutil
from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st
from pydantic import create_model

from gaic_lab.jobs.keys import ALWAYS_KEYED, FIRST_VALUES, KEYED_BY_CONTENT
from gaic_lab.spec.settings import Finetune, Model, Pretrain
from gaic_lab.tricks.loading import BUILT_IN
from tests import checkpoints
from tests.tiny import TinyLab, first_job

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
GOLDEN_RECIPES = {
    "plain": {},
    "joint nezha": {"finetune.objective": "joint", "model.architecture": "nezha"},
    "pretraining tricks": {"pretrain.tricks.swap.enabled": True, "pretrain.tricks.fgm.enabled": True},
    **{name: {f"tricks.{name}.enabled": True} for name in BUILT_IN},
}
GOLDEN_KEYS = {
    "distillation": "2e41e0da885c673d2559e989924589f8",
    "plain": "c670bfefc2675db7f7f2ba309abd9539",
    "joint nezha": "f8cd3ee54b9e83bd80cf20852d9ced8e",
    "pretraining tricks": "0905c2f378878922259979372b120752",
    "confident_learning": "acef852377ca6006dd33d0edcf9176d5",  # Version 2
    "transitive": "0945dd833b2e031bb66815b81b7d0b04",
    "label_smoothing": "a987150ca25bbfb9efb58ea47b03c4ef",  # Version 2
    "pseudo_labels": "6e99437f15b87708270775413dd7c91e",
    "swap": "dbe40be70835790068b043e1f63471ea",
    "fgm": "78b86e4e7e19e5305b16cdc2dc718c77",
    "vat": "c88c0fb8f31752569f857a06011033e0",
    "rdrop": "c6a2381dcb7577ad39ee9b9b7fa66376",
    "mixup": "fd4ace8bb4c3efbbb7463dbe12ca1707",
    "mixtext": "187b5db05194af07d0b7defc3d027419",
    "layer_decay": "6b4941055604aec1febbed1a936ccfb0",
    "weight_averaging": "3dbb5a710705c8e6c9a24d2c444ecd82",
    "both_orders": "57bd3de01f6ac43134b3cc6f4b7baa0b",
    "lexical": "2e3849f0a6087efbe7c446796c4a386d",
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


def test_golden_keys(lab):
    """A change here orphans every stored job. The keys are release 0.1.0's, but for tricks of a later version."""
    planner = lab.planner()
    keys = {name: first_job(planner, changes).key for name, changes in GOLDEN_RECIPES.items()}
    assert keys | {"lexical": planner.reference("lexical", planner.file.data, {}).jobs[0].key} == GOLDEN_KEYS


def test_a_new_setting_changes_no_key_at_its_first_value(lab, monkeypatch):
    job = first_job(lab.planner())
    later = create_model("Renamed", __base__=Finetune, novelty=(int, 1))

    def key(kind, **more):
        return replace(job, stage=kind(**job.stage.model_dump(), **more)).key

    assert key(later) == job.key != key(later, novelty=2)
    monkeypatch.setitem(FIRST_VALUES, "finetune.novelty", 1)
    assert key(create_model("Tuned", __base__=Finetune, novelty=(int, 2))) == key(later, novelty=2)


def test_every_later_setting_has_its_first_value_frozen():
    tables = {"model": Model, "pretrain": Pretrain, "finetune": Finetune, **BUILT_IN}
    settings = {f"{table}.{name}" for table, kind in tables.items() for name in kind.model_fields}
    assert settings == ALWAYS_KEYED | KEYED_BY_CONTENT | FIRST_VALUES.keys()


def test_a_new_default_changes_no_key_where_the_setting_is_idle(lab):
    job = first_job(lab.planner())
    assert replace(job, stage=job.stage.model_copy(update={"mask_rate": 0.4})).key == job.key


@pytest.mark.parametrize("stray", ["notes.txt", "tokenizer_old.json", "my.model", "model_backup.safetensors"])
def test_a_stray_file_beside_a_base_changes_no_key(lab, stray):
    study = f"model = {{ base = '{checkpoints.write_bert(lab.folder / 'base')}', hidden = '-' }}"
    key = first_job(lab.planner(study)).key
    (lab.folder / "base" / stray).write_text("{}")
    assert first_job(lab.planner(study)).key == key
    (lab.folder / "base" / "tokenizer_config.json").write_text('{"do_lower_case": false}')
    assert first_job(lab.planner(study)).key != key
