"""What holds for every trick. A new line in TRICKS is covered with no change here."""

from functools import cache

import numpy as np
import pytest

from gaic_lab.errors import InputError
from gaic_lab.model.matcher import JOINT_TASKS
from gaic_lab.tasks.choice import TASKS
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
WRONG = {"entailment": "neutral", "neutral": "contradiction", "contradiction": "entailment"}


def fits(task, changes):
    """The changes that have a meaning in the task."""
    unfit = tuple(f"tricks.{name}." for name, trick in BUILT_IN.items() if task not in trick.tasks)
    return {k: v for k, v in changes.items() if not k.startswith(unfit) and (v != "joint" or task in JOINT_TASKS)}


def planner_with_own_folds(folder, task, falsify_first_fold):
    def wrong(label):
        return {"binary": lambda: 1 - label, "multiclass": lambda: WRONG[label], "regression": lambda: 20 - label}[
            task
        ]()

    lab = TinyLab(folder, rows=240)
    lab.label_for(task)
    rows = [
        (a, b, wrong(label) if falsify_first_fold and n % 3 == 0 else label, n % 3)
        for n, (a, b, label) in enumerate(lab.demo.train)
    ]
    lab.write("own.csv", rows, ("a", "b", "label", "fold"), ",")
    return lab.planner(STUDY)


@pytest.fixture(scope="module")
def workspaces(tmp_path_factory):
    """For a task: a planner, one whose first fold's validation labels are all wrong, and the baseline's result."""

    @cache
    def of(task):
        honest, inverted = (planner_with_own_folds(tmp_path_factory.mktemp(task), task, bad) for bad in (False, True))
        return honest, inverted, compute(honest, first_job(honest))

    return of


@pytest.fixture
def honest(workspaces):
    return workspaces("binary")[0]


@pytest.mark.parametrize("name", BUILT_IN)
def test_off_is_the_baseline(honest, name):
    assert first_job(honest, {f"tricks.{name}.enabled": False}).key == first_job(honest).key


@pytest.mark.parametrize(
    ("task", "changes"),
    [
        pytest.param(task, fits(task, changes), id=f"{task}, {name}")
        for task in TASKS
        for name, changes in CASES.items()
        if task == "binary" or name == "all" or (fits(task, changes) == changes and not name.startswith("pretrain"))
    ],
)
def test_on_changes_predictions_repeats_and_never_sees_validation_labels(workspaces, task, changes):
    honest, inverted, baseline = workspaces(task)
    job, blind = first_job(honest, changes), first_job(inverted, changes)
    assert (honest.split.labels[job.part.valid] != inverted.split.labels[blind.part.valid]).all()
    assert list(job.lineage()) == list(blind.lineage())

    result, again = compute(honest, job), compute(inverted, blind)
    assert np.array_equal(result.epochs, again.epochs)
    assert np.array_equal(result.test, again.test)
    assert not np.array_equal(result.valid, baseline.valid)
    assert {key.partition(".")[0] for key in result.report} - {"leak_guard"} == set(job.tricks)


@pytest.mark.parametrize(
    ("task", "name"), [(task, name) for task in TASKS for name in ("joint", *BUILT_IN) if not fits(task, CASES[name])]
)
def test_a_trick_without_a_meaning_is_refused(workspaces, task, name):
    planner = workspaces(task)[0]
    assert name not in ("fgm", "vat", "pseudo_labels")
    with pytest.raises(InputError, match=f"{name}.* {task} task"):
        planner.check(planner.recipe(planner.file.space.near_start({}) | CASES[name]))


@pytest.mark.parametrize("task", TASKS)
def test_training_labels_and_seeds_do_matter(workspaces, task):
    honest, inverted, baseline = workspaces(task)
    params = honest.file.space.near_start({})
    second_folds = [planner.plan(params, params, [0], "fp32").jobs[1] for planner in (honest, inverted)]
    assert second_folds[0].key != second_folds[1].key
    assert not np.array_equal(compute(honest, first_job(honest, seed=1)).valid, baseline.valid)


@pytest.mark.parametrize("precision", ["bf16", "fp16"])
@pytest.mark.parametrize("task", TASKS)
def test_low_precision_keeps_scores_distinct(workspaces, task, precision):
    honest = workspaces(task)[0]
    # So small a model's grades from [CLS] differ by less than fp32 can show.
    pooling = {"finetune.pooling": "difference" if task == "regression" else "cls"}
    result = compute(honest, first_job(honest, fits(task, ALL_ON) | pooling, precision=precision))
    assert len(np.unique(result.valid)) > 0.9 * result.valid.size
