"""What holds for every trick. A new line in TRICKS is covered with no change here."""

import numpy as np
import pytest

from gaic_lab.tricks.loading import BUILT_IN
from tests.tiny import TinyLab, compute, first_job

ALL_ON = {f"tricks.{name}.enabled": True for name in BUILT_IN}
CASES = {name: {f"tricks.{name}.enabled": True} for name in BUILT_IN} | {
    "pgd": {"tricks.fgm.steps": 3},
    "fgm by pair": {"tricks.fgm.norm": "pair"},
    "fgm by table": {"tricks.fgm.norm": "table"},
    "vat on unlabelled pairs": {"tricks.vat.unlabelled": True},
    "soft pseudo-labels": {"tricks.pseudo_labels.soft": True},
    "swa": {"tricks.weight_averaging.kind": "swa", "tricks.weight_averaging.span": 1.0},
    "n-gram masking": {"pretrain.masking": "ngram"},
    "joint": {"finetune.objective": "joint"},
    "nezha": {"model.architecture": "nezha"},
    "all": ALL_ON,
    "all, joint": ALL_ON | {"finetune.objective": "joint"},
    "all, nezha, mean": ALL_ON | {"model.architecture": "nezha", "finetune.pooling": "mean"},
    **{f"pretrain {name}": {f"pretrain.tricks.{name}.enabled": True} for name, t in BUILT_IN.items() if t.pretrains},
}
STUDY = 'data = { train = "own.csv", folds = "-", fold_column = "fold" }\nfinetune.epochs = 2'


def planner_with_own_folds(folder, invert_first_fold):
    lab = TinyLab(folder, rows=240)
    lines = [
        f"{a},{b},{1 - label if invert_first_fold and n % 3 == 0 else label},{n % 3}\n"
        for n, (a, b, label) in enumerate(lab.demo.train)
    ]
    (folder / "own.csv").write_text("a,b,label,fold\n" + "".join(lines))
    return lab.planner(STUDY)


@pytest.fixture(scope="module")
def honest(tmp_path_factory):
    return planner_with_own_folds(tmp_path_factory.mktemp("honest"), False)


@pytest.fixture(scope="module")
def inverted(tmp_path_factory):
    """Another workspace, where the first fold's validation labels are all wrong."""
    return planner_with_own_folds(tmp_path_factory.mktemp("inverted"), True)


@pytest.fixture(scope="module")
def baseline(honest):
    return compute(honest, first_job(honest))


@pytest.mark.parametrize("name", BUILT_IN)
def test_off_is_the_baseline(honest, name):
    assert first_job(honest, {f"tricks.{name}.enabled": False}).key == first_job(honest).key


@pytest.mark.parametrize("changes", CASES.values(), ids=CASES)
def test_on_changes_predictions_repeats_and_never_sees_validation_labels(honest, inverted, baseline, changes):
    job, blind = first_job(honest, changes), first_job(inverted, changes)
    assert (honest.split.labels[job.part.valid] != inverted.split.labels[blind.part.valid]).all()
    assert list(job.lineage()) == list(blind.lineage())

    result, again = compute(honest, job), compute(inverted, blind)
    assert np.array_equal(result.epochs, again.epochs)
    assert np.array_equal(result.test, again.test)
    assert not np.array_equal(result.valid, baseline.valid)
    assert {key.partition(".")[0] for key in result.report} - {"leak_guard"} == set(job.tricks)


def test_training_labels_and_seeds_do_matter(honest, inverted, baseline):
    params = honest.file.space.near_start({})
    second_folds = [planner.plan(params, params, [0], "fp32").jobs[1] for planner in (honest, inverted)]
    assert second_folds[0].key != second_folds[1].key
    assert not np.array_equal(compute(honest, first_job(honest, seed=1)).valid, baseline.valid)


@pytest.mark.parametrize("precision", ["bf16", "fp16"])
def test_low_precision_keeps_scores_distinct(honest, precision):
    result = compute(honest, first_job(honest, ALL_ON, precision=precision))
    assert len(np.unique(result.valid)) > 0.9 * len(result.valid)
