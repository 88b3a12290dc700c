"""The GPU's code path, on stand-ins: every trick, task and precision."""

from functools import cache

import numpy as np
import pytest
import torch

from gaic_lab.training.graph import GraphedStepper
from gaic_lab.training.loop import make_feed
from gaic_lab.training.predict import final_weights, predict
from gaic_lab.training.step import Stepper
from gaic_lab.training.trick import Trick
from gaic_lab.tricks.loading import BUILT_IN
from tests import checkpoints
from tests.tiny import TinyLab, first_job, start_run
from tests.training.pretend_gpu import OnlyOnDevice, use_meta_device, use_recorded_graphs

CASES = {
    "binary": ("binary", {"tricks.fgm.steps": 2, "tricks.fgm.norm": "table", "tricks.vat.unlabelled": True}),
    "multiclass": ("multiclass", {"finetune.pooling": "difference", "tricks.fgm.norm": "pair"}),
    "regression": ("regression", {"finetune.pooling": "mean", "finetune.accumulate": 2}),
    "joint nezha": ("binary", {"finetune.objective": "joint", "model.architecture": "nezha"}),
    "pretraining": ("binary", {f"pretrain.tricks.{n}.enabled": True for n, one in BUILT_IN.items() if one.pretrains}),
    "electra on text": ("binary", {"model.base": "base", "data.tokens": "text", "tricks.fgm.norm": "table"}),
}


@pytest.fixture(scope="module")
def job_of(tmp_path_factory):
    @cache
    def planner(task):
        lab = TinyLab(tmp_path_factory.mktemp(task))
        lab.label_for(task)
        checkpoints.write_other(lab.folder / "base", "electra")
        return lab.planner()

    def of(case, precision="fp32"):
        task, changes = CASES[case]
        tricks = {f"tricks.{name}.enabled": True for name, trick in BUILT_IN.items() if task in trick.tasks}
        job = first_job(planner(task), tricks | changes, precision=precision)
        return planner(task), job.pretraining if case == "pretraining" else job

    return of


def step_on_meta(planner, job, tricks, graphs=False):
    run, rows = start_run(planner, job, device="meta", graphs=graphs)
    stepper, feed = Stepper(run, tricks), make_feed(run, tricks, rows[:16], 0, 3)
    with OnlyOnDevice() as watch:
        assert stepper(feed).is_meta
    assert watch.operations > 100
    return run, rows


@pytest.mark.parametrize(("case", "graphs"), [*((case, True) for case in CASES), ("binary", False)])
def test_a_step_and_a_prediction_stay_on_the_device(job_of, monkeypatch, case, graphs):
    planner, job = job_of(case)
    use_meta_device(monkeypatch)
    run, rows = step_on_meta(planner, job, job.tricks, graphs)
    if case != "pretraining":
        with OnlyOnDevice(strict=False) as watch, final_weights(run, job.tricks):
            assert predict(run, job.tricks, rows.pairs[:20]).shape == (20, *run.task.shape)
        assert watch.operations > 50


def outcome(planner, job, tricks, wrap):
    run, rows = start_run(planner, job, graphs=True)
    take, losses = wrap(Stepper(run, tricks)), []
    batches = [rows[np.random.default_rng(step).permutation(len(rows))[:8]] for step in range(6)]
    for step, batch in enumerate(batches):  # The shapes settle.
        make_feed(run, tricks, batch, step, 6)
    for step, batch in enumerate(batches):
        run.device.seed(step)
        losses.append(take(make_feed(run, tricks, batch, step, 6)).item())
    assert np.isfinite(losses).all()
    assert wrap is not GraphedStepper or take._graphs
    return losses, [tensor.tolist() for tensor in (*run.model.parameters(), *run.state.values())]


def replays_agree(planner, job, tricks):
    return outcome(planner, job, tricks, GraphedStepper) == outcome(planner, job, tricks, lambda stepper: stepper)


@pytest.mark.parametrize("precision", ["fp32", "bf16", "fp16"])
@pytest.mark.parametrize("case", CASES)
def test_replays_train_as_eager_steps_do_dropout_included(job_of, monkeypatch, case, precision):
    planner, job = job_of(case, precision)
    use_recorded_graphs(monkeypatch)
    assert replays_agree(planner, job, job.tricks)


# DeBERTa makes tensors on the host in every pass, so the check on the card decides about it.
@pytest.mark.parametrize("kind", ["mpnet", "albert", "modernbert"])
def test_replays_of_an_encoder_that_transformers_runs_train_as_eager_steps_do(lab, monkeypatch, kind):
    checkpoints.write_other(lab.folder / "base", kind)
    planner = lab.planner()
    job = first_job(planner, {"model.base": "base", "data.tokens": "text", "tricks.fgm.enabled": True})
    use_recorded_graphs(monkeypatch)
    assert replays_agree(planner, job, job.tricks)


class OnTheHost(Trick):
    def losses(self, step, feed):
        yield step.run.forward(step.batch).pairs.mean() * torch.ones(1).sum()


class CountsInPython(Trick):
    def losses(self, step, feed):
        step.run.report["steps"] = step.run.report.get("steps", 0) + 1
        yield step.run.forward(step.batch).pairs.mean() * step.run.report["steps"]


class ReadsAValue(Trick):
    def losses(self, step, feed):
        if step.logits.pairs.mean() > -100:
            yield step.run.forward(step.batch).pairs.mean()


def test_the_checks_catch_planted_bugs(job_of, monkeypatch):
    planner, job = job_of("binary")
    use_recorded_graphs(monkeypatch)
    assert not replays_agree(planner, job, {"bug": CountsInPython()})
    with pytest.raises(AssertionError, match="cannot be captured"):
        replays_agree(planner, job, {"bug": ReadsAValue()})
    use_meta_device(monkeypatch)
    with pytest.raises(AssertionError, match="host tensor"):
        step_on_meta(planner, job, {"bug": OnTheHost()})
