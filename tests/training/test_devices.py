"""The fixed-shape step on each device. On CUDA it is replayed as a graph; `make gpu` runs these, then times it."""

import numpy as np
import pytest
import torch

from gaic_lab.execution.graph_check import trial_of
from gaic_lab.jobs.job import JobContext
from gaic_lab.training.graph import GraphedStepper
from gaic_lab.training.loop import Watch, make_feed
from gaic_lab.training.step import Stepper
from gaic_lab.tricks.loading import BUILT_IN
from tests import checkpoints
from tests.tiny import compute, first_job, start_run
from tests.training.test_loop import NO_DROPOUT, STEP_TRICKS

ON_BASE = """
model = { base = "base", layers = "-", hidden = "-" }
pretrain = { epochs = 0, batch_size = "-" }
finetune = { batch_size = 16, lr = 1e-3 }
data.max_length = 48
"""
needs_gpu = pytest.mark.skipif(not torch.cuda.is_available(), reason="no GPU")
on_each_device = pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=needs_gpu)])


@on_each_device
@pytest.mark.parametrize("changes", [{}, {"finetune.objective": "joint"}, {"model.architecture": "nezha"}])
def test_fixed_shapes_give_the_eager_cpus_result(lab, device, changes):
    planner = lab.planner()
    job = first_job(planner, STEP_TRICKS | NO_DROPOUT | {"finetune.batch_size": 16} | changes)
    eager = compute(planner, job).valid
    np.testing.assert_allclose(compute(planner, job, device=device, graphs=True).valid, eager, atol=2e-3)


@pytest.mark.parametrize(
    ("device", "precision"), [("cpu", "bf16"), *(pytest.param("cuda", p, marks=needs_gpu) for p in ("bf16", "fp16"))]
)
@pytest.mark.parametrize("graphs", [False, True])
def test_half_precision_learns_as_fp32_does(lab, device, precision, graphs):
    planner = lab.planner("pretrain = { epochs = 6, batch_size = 16 }")
    changes = {"pretrain.tricks.fgm.enabled": True, "pretrain.lr": 5e-3}
    job, exact = (first_job(planner, changes, precision=p).pretraining for p in (precision, "fp32"))
    losses = compute(planner, job, device=device, graphs=graphs).losses
    assert losses[-1] < losses[0] - 0.2
    assert losses == pytest.approx(compute(planner, exact).losses, abs=0.1)


@on_each_device
def test_replays_take_a_new_rate_new_masks_and_new_dropout(lab, device):
    planner = lab.planner()

    def replayer(changes):
        job = first_job(planner, changes).pretraining
        run, rows = start_run(planner, job, device=device, graphs=True)
        stepper = GraphedStepper(Stepper(run, job.tricks)) if device == "cuda" else Stepper(run, job.tricks)

        def loss(seed=0, masks=0, rate=0.0):
            feed = make_feed(run, job.tricks, rows[:32], masks, 10)
            run.device.seed(seed)
            return stepper(feed._replace(lr=torch.full_like(feed.lr, rate))).item()

        for _ in range(4):  # Past the eager steps and the capture.
            loss()
        return loss

    loss = replayer({})
    assert loss(seed=1) != pytest.approx(loss(seed=2), abs=1e-6)
    loss = replayer(NO_DROPOUT)
    before = loss()
    assert loss(masks=1) != pytest.approx(before, abs=1e-6)
    assert loss(rate=0.01) == pytest.approx(before, abs=1e-5)
    assert loss() < before - 0.001


@on_each_device
@pytest.mark.parametrize("kind", ["distilbert", *checkpoints.ADAPTED])
def test_other_encoders_give_the_eager_cpus_result_in_fixed_shapes(lab, device, kind):
    lab.as_words()
    checkpoints.write_other(lab.folder / "base", kind)
    planner = lab.planner(ON_BASE)
    job = first_job(planner, NO_DROPOUT | {"tricks.fgm.enabled": True})
    eager = compute(planner, job).valid
    np.testing.assert_allclose(compute(planner, job, device=device, graphs=True).valid, eager, atol=5e-3)


@needs_gpu
@pytest.mark.parametrize("precision", ["bf16", "fp16"])
@pytest.mark.parametrize("task", ["binary", "multiclass", "regression"])
def test_graphs_pass_their_check_on_cuda_with_every_trick(lab, task, precision):
    lab.label_for(task)
    planner = lab.planner()
    tricks = {f"tricks.{name}.enabled": True for name, trick in BUILT_IN.items() if task in trick.tasks}
    job = first_job(planner, tricks | {"finetune.accumulate": 2}, precision=precision)
    planner.corpora.provide(job.corpus)
    assert trial_of(job, JobContext(planner.artifacts, "cuda:0", precision=precision)).fault is None


@needs_gpu
@pytest.mark.parametrize("graphs", [False, True])
def test_a_job_on_cuda_goes_on_from_its_checkpoint(lab, graphs):
    planner = lab.planner()
    job = first_job(planner, STEP_TRICKS | {"finetune.epochs": 4, "finetune.batch_size": 16})
    card, path = {"device": "cuda:0", "graphs": graphs}, lab.folder / "checkpoint"

    def stop(step, _):
        if step > 8:
            raise KeyboardInterrupt

    whole = compute(planner, job, **card).valid
    with pytest.raises(KeyboardInterrupt):
        compute(planner, job, watch=Watch(stop, path, 0), **card)
    assert path.exists()
    np.testing.assert_allclose(compute(planner, job, watch=Watch(checkpoint=path), **card).valid, whole, atol=5e-3)
