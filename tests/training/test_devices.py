"""The fixed-shape step on each device. On CUDA it is replayed as a graph; `make gpu` runs these, then times it."""

import numpy as np
import pytest
import torch

from gaic_lab.training.graph import GraphedStepper
from gaic_lab.training.loop import make_feed
from gaic_lab.training.step import Stepper
from tests.tiny import compute, first_job, start_run
from tests.training.test_loop import NO_DROPOUT, STEP_TRICKS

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
