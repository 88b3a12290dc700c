"""The training loop, for pretraining and fine-tuning alike."""

import math
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import torch

from gaic_lab.arrays import Ints
from gaic_lab.errors import DivergedError
from gaic_lab.hashing import seed_of, stream
from gaic_lab.model.device import work_seconds
from gaic_lab.model.losses import target_count
from gaic_lab.spec.settings import Stage
from gaic_lab.training.checkpoint import Position, load_checkpoint, save_checkpoint
from gaic_lab.training.graph import GraphedStepper
from gaic_lab.training.leak_guard import without_validation_pairs
from gaic_lab.training.predict import final_weights, predict
from gaic_lab.training.rows import Rows
from gaic_lab.training.run import Run
from gaic_lab.training.step import Feed, Pass, Stepper
from gaic_lab.training.trick import Tricks

_REPORT_SECONDS = 0.5


@dataclass(frozen=True)
class Watch:
    """What happens around the steps. None of it changes the result."""

    progress: Callable[[int, int], None] = lambda step, steps: None
    checkpoint: Path | None = None
    checkpoint_seconds: float = math.inf


def learning_rate(stage: Stage, step: int, steps: int) -> float:
    rising = round(stage.warmup * steps)
    if step < rising:
        return stage.lr * (step + 1) / rising
    return stage.lr * ((steps - step) / (steps - rising) if stage.schedule == "linear" else 1)


def edited_rows(run: Run, tricks: Tricks, rows: Rows) -> Rows:
    """The rows to train on, once the tricks have dropped, reweighed and added theirs."""
    for name, trick in tricks.items():
        # After each trick, so that the next derives nothing from a row that should not be there.
        rows = without_validation_pairs(run, trick.edit_rows(rows, run, stream(run.seed, name, "rows")))
    return rows + Rows.unlabelled(run.unlabelled) if run.model.objective == "joint" else rows


def epoch_rows(run: Run, tricks: Tricks, rows: Rows, epoch: int) -> Rows:
    for name, trick in tricks.items():
        rows = trick.view(rows, stream(run.seed, name, "view", epoch))
    rows = without_validation_pairs(run, rows, keep_places=True)
    return rows[stream(run.seed, "order", epoch).permutation(len(rows))]


def make_feed(run: Run, tricks: Tricks, rows: Rows, step: int, steps: int) -> Feed:
    masks, rngs = stream(run.seed, "masks", step), {name: stream(run.seed, name, step) for name in tricks}
    size = math.ceil(len(rows) / run.stage.accumulate)
    parts = [rows[start : start + size] for start in range(0, len(rows), size)]
    batches = [run.batch(part, masks) for part in parts]
    counts = [int(target_count(batch)) for batch in batches] if parts[1:] else [1]
    passes = []
    for part, batch, count in zip(parts, batches, counts, strict=True):
        feeds = {name: trick.feed(part, run, rngs[name], step, steps) for name, trick in tricks.items()}
        passes.append(Pass(batch, torch.tensor(count / max(sum(counts), 1)), feeds))
    return run.device.put(Feed(passes, torch.tensor(learning_rate(run.stage, step, steps))))


def train(run: Run, tricks: Tricks, rows: Rows, valid: Ints, watch: Watch) -> Position:
    """Train `run.model` on `rows`, predicting the `valid` pairs after each epoch."""
    for trick in tricks.values():
        trick.start(run)
    stepper = Stepper(run, tricks)
    at = load_checkpoint(watch.checkpoint, stepper) if watch.checkpoint else Position()
    take_step = GraphedStepper(stepper) if run.device.graphs and run.device.kind == "cuda" else stepper
    size = run.stage.batch_size
    per_epoch = math.ceil(len(rows) / size)
    steps = math.ceil(per_epoch * run.stage.epochs)
    loss_sum = torch.tensor(at.loss_sum, device=run.device.name)
    reported = saved = time.monotonic()
    earlier, began = at.seconds, work_seconds(run.device.name)
    run.model.train()

    for epoch in range(at.step // per_epoch, math.ceil(steps / per_epoch)):
        shuffled = epoch_rows(run, tricks, rows, epoch)
        for start in range(at.step % per_epoch * size, len(rows), size)[: steps - at.step]:
            run.device.seed(seed_of(run.seed, "dropout", at.step))
            loss_sum += take_step(make_feed(run, tricks, shuffled[start : start + size], at.step, steps))
            at.step += 1

            now, ends_epoch = time.monotonic(), at.step % per_epoch == 0 or at.step == steps
            if not ends_epoch and now - reported < min(_REPORT_SECONDS, watch.checkpoint_seconds):
                continue
            reported, at.loss_sum = now, loss_sum.item()  # The only wait for the device.
            if not math.isfinite(at.loss_sum):
                raise DivergedError(f"the loss became NaN or infinite in epoch {epoch + 1}; {run.device.advice}")
            watch.progress(at.step, steps)
            if ends_epoch:
                at.losses.append(at.loss_sum / (at.step - epoch * per_epoch))
                at.loss_sum = loss_sum.zero_().item()
                with final_weights(run, tricks):
                    at.predictions.append(predict(run, tricks, valid))
            if watch.checkpoint and now - saved >= watch.checkpoint_seconds and at.step < steps:
                at.seconds = earlier + work_seconds(run.device.name) - began
                save_checkpoint(watch.checkpoint, stepper, at)
                saved = time.monotonic()
    at.seconds = earlier
    return at
