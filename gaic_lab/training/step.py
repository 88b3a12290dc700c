"""One optimiser step. It never waits for the device, so the whole of it can be replayed as a CUDA graph."""

import math
from collections import defaultdict
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn

from gaic_lab.model.batch import Batch
from gaic_lab.model.losses import supervised_loss
from gaic_lab.training.run import Run
from gaic_lab.training.trick import Step, Tricks


class Pass(NamedTuple):
    """A batch, or one of the parts in which it is taken."""

    batch: Batch
    share: Tensor
    """Its share of the whole batch's targets."""
    feeds: dict[str, Any]
    """What each trick asked for."""


class Feed(NamedTuple):
    """All that differs between steps."""

    passes: list[Pass]
    lr: Tensor


class Stepper:
    """Holds a run's optimiser. Calling it trains on one batch."""

    def __init__(self, run: Run, tricks: Tricks) -> None:
        self.run, self._tricks = run, tricks
        groups: dict[tuple[float, float], list[nn.Parameter]] = defaultdict(list)
        for name, parameter in run.model.named_parameters():
            if not parameter.requires_grad:
                continue
            scale = math.prod(trick.lr_scale(name, run) for trick in tricks.values())
            groups[scale, run.stage.weight_decay if parameter.ndim > 1 else 0.0].append(parameter)
        device = run.device
        self.optimiser = torch.optim.AdamW(
            [
                {"params": members, "scale": scale, "weight_decay": decay, "lr": torch.zeros((), device=device.name)}
                for (scale, decay), members in groups.items()
            ],
            fused=True,
            capturable=device.graphs and device.kind == "cuda",
        )
        self.scaler = torch.amp.GradScaler(device.kind, enabled=device.precision == "fp16")
        self._parameters = [parameter for parameter in run.model.parameters() if parameter.requires_grad]
        self._reads_gradient = any(trick.adds_losses or trick.file_version for trick in tricks.values())

    def __call__(self, feed: Feed) -> Tensor:
        """Train on one feed, already on the device, and return the main loss."""
        run = self.run
        self.optimiser.zero_grad()
        losses = []
        for batch, share, feeds in feed.passes:
            vectors = run.model.embed(batch)
            gradients: list[Tensor] = []
            if vectors.requires_grad or self._reads_gradient:  # Otherwise the backward pass skips the frozen layers.
                vectors.requires_grad_().register_hook(gradients.append)
            logits = run.forward(batch, vectors)
            loss = share * supervised_loss(logits, batch)
            self.scaler.scale(loss).backward()
            losses.append(loss.detach())

            step = Step(run, batch, logits.detach(), gradients[0] if gradients else vectors[:0], share)
            for name, trick in self._tricks.items():
                for further in trick.losses(step, feeds[name]):
                    self.scaler.scale(share * further).backward()

        self.scaler.unscale_(self.optimiser)
        nn.utils.clip_grad_norm_(self._parameters, run.stage.clip, foreach=True)
        for group in self.optimiser.param_groups:
            torch.mul(feed.lr, group["scale"], out=group["lr"])
        self.scaler.step(self.optimiser)
        self.scaler.update()
        for name, trick in self._tricks.items():
            trick.after_update(step, feeds[name])
        return sum(losses[1:], losses[0])
