import numpy as np
import pytest
import torch
from safetensors.torch import load_file
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

from gaic_lab.spec.settings import Stage
from gaic_lab.training.loop import Watch, learning_rate, make_feed
from gaic_lab.training.step import Stepper
from gaic_lab.tricks.loading import BUILT_IN
from tests.tiny import compute, first_job, start_run

STEP_TRICKS = {f"tricks.{name}.enabled": True for name, trick in BUILT_IN.items() if not trick.needs_teacher}
NO_DROPOUT = {"model.dropout": 0.0, "finetune.epochs": 2}


def test_the_rate_rises_then_falls_towards_zero():
    rates = [learning_rate(Stage(lr=1.0, warmup=0.2), step, 10) for step in range(10)]
    assert rates == pytest.approx([0.5, 1, 1, 7 / 8, 6 / 8, 5 / 8, 4 / 8, 3 / 8, 2 / 8, 1 / 8])


@pytest.mark.parametrize("stop_at", [2, 3, 5])
def test_a_job_continues_from_its_checkpoint_to_the_same_result(lab, stop_at):
    planner = lab.planner()
    job = first_job(planner, STEP_TRICKS | {"finetune.epochs": 2, "tricks.transitive.enabled": False})
    whole, steps, path = compute(planner, job), [], lab.folder / "checkpoint"

    def stop(step, _):
        if step > stop_at:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        compute(planner, job, watch=Watch(stop, path, 0))
    resumed = compute(planner, job, watch=Watch(lambda step, _: steps.append(step), path, 0))
    assert steps[0] == stop_at + 1
    assert np.array_equal(resumed.epochs, whole.epochs)
    assert resumed.losses == whole.losses

    path.write_bytes(path.read_bytes()[:-100])
    assert np.array_equal(compute(planner, job, watch=Watch(checkpoint=path)).epochs, whole.epochs)


def test_fixed_shapes_soon_stop_changing(lab):
    planner = lab.planner()
    job = first_job(planner, STEP_TRICKS)
    run, rows = start_run(planner, job, graphs=True)
    rng, run.unlabelled = np.random.default_rng(0), run.corpus.pairs
    feeds = [make_feed(run, job.tricks, rows[rng.permutation(len(rows))[:32]], step, 60) for step in range(60)]
    shapes = [tuple(tensor.shape for tensor in tree_leaves(feed)) for feed in feeds]
    assert len(set(shapes)) <= 8
    assert len(set(shapes[-20:])) <= 2


class Operations(TorchDispatchMode):
    def __init__(self):
        super().__init__()
        self.names = []

    def __torch_dispatch__(self, function, types, args=(), kwargs=None):
        self.names.append(function.__name__)
        return function(*args, **kwargs or {})


@pytest.mark.parametrize("stage", ["classify", "joint", "pretrain"])
def test_a_step_reads_no_value_and_runs_the_same_operations_on_any_batch(lab, stage):
    """What a CUDA graph needs. Dropout is left out: a CPU draws it another way."""
    planner = lab.planner()
    if stage == "pretrain":
        tricks = {f"pretrain.tricks.{name}.enabled": True for name, trick in BUILT_IN.items() if trick.pretrains}
        job = first_job(planner, tricks | NO_DROPOUT).pretraining
    else:
        job = first_job(planner, STEP_TRICKS | NO_DROPOUT | {"finetune.objective": stage, "tricks.fgm.steps": 2})
    run, rows = start_run(planner, job, graphs=True)
    stepper, seen, rates = Stepper(run, job.tricks), [], []
    for step in range(3):
        feed = make_feed(run, job.tricks, rows[16 * step : 16 * step + 16], step, 3)
        with Operations() as operations:
            stepper(feed)
        seen.append(operations.names)
        rates.append(stepper.optimiser.param_groups[0]["lr"].item())
    assert seen[1] == seen[2]
    assert not [name for name in seen[2] if name.startswith(("_local_scalar", "nonzero", "unique", "masked_select"))]
    assert len(set(rates)) == 3


@pytest.mark.parametrize("objective", ["classify", "joint"])
def test_a_batch_in_several_passes_has_the_same_gradient(lab, monkeypatch, objective):
    """Masks are drawn by the pass, so the joint objective masks every token."""
    monkeypatch.setattr("gaic_lab.training.run.choose_masked", lambda sequences, *_: np.flatnonzero(sequences.ordinary))
    monkeypatch.setattr("gaic_lab.training.run.hide", lambda sequences, *_: sequences)
    planner, found = lab.planner("tricks.fgm.norm = 'pair'"), []
    for passes in (1, 3):
        job = first_job(planner, NO_DROPOUT | {"finetune.accumulate": passes, "finetune.objective": objective})
        run, rows = start_run(planner, job)
        rows.weights[:7] = 0
        feed = make_feed(run, job.tricks, rows[:32], 0, 1)
        assert len(feed.passes) == passes
        found.append([Stepper(run, job.tricks)(feed), *(weight.grad for weight in run.model.parameters())])
    torch.testing.assert_close(*found, atol=1e-6, rtol=1e-4)


def test_a_fraction_of_an_epoch_ends_the_last_one_early(lab, monkeypatch):
    planner, rates = lab.planner("pretrain.epochs = 0\nfinetune = { epochs = 1.4, batch_size = 16 }"), []
    monkeypatch.setattr("gaic_lab.training.loop.learning_rate", lambda _, *place: rates.append(place) or 1e-3)
    result = compute(planner, first_job(planner))
    assert rates == [(step, 7) for step in range(7)]
    assert (len(result.epochs), len(result.losses)) == (2, 2)
    assert first_job(planner, {"finetune.epochs": 2.0}).key == first_job(planner, {"finetune.epochs": 2}).key


@pytest.mark.parametrize("trick", ["swap", "fgm", "vat", "mixup", "weight_averaging"])
def test_frozen_layers_and_embeddings_stay_as_they_were(lab, trick):
    planner = lab.planner(f"model.shared_mark = false\nfinetune.frozen = 1\ntricks.{trick} = {{}}")
    compute(planner, job := first_job(planner))
    before, after = (load_file(planner.artifacts.weights_path(one.key)) for one in (job.starts_from, job))
    for name in (name for name in before if name.startswith("encoder.")):
        assert torch.equal(before[name], after[name]) != name.startswith("encoder.layers.1."), name
