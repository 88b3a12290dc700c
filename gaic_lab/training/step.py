"""One optimiser step. It never waits for the device, so the whole of it can be replayed as a CUDA graph."""

import math
from collections import defaultdict
from typing import Any

import torch
from torch import Tensor, nn

from gaic_lab.model.batch import Batch
from gaic_lab.model.losses import supervised_loss
from gaic_lab.training.run import Run
from gaic_lab.training.trick import Step, Tricks

Feed = tuple[Batch, Tensor, dict[str, Any]]
"""All that differs between steps: the batch, the learning rate, and what each trick asked for."""


class Stepper:
    """Holds a run's optimiser. Calling it trains on one batch."""

    def __init__(self, run: Run, tricks: Tricks) -> None:
        self.run, self._tricks = run, tricks
        groups: dict[tuple[float, float], list[nn.Parameter]] = defaultdict(list)
        for name, parameter in run.model.named_parameters():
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
        self._parameters = list(run.model.parameters())

    def __call__(self, feed: Feed) -> Tensor:
        """Train on one feed, already on the device, and return the main loss."""
        run, (batch, lr, feeds) = self.run, feed
        self.optimiser.zero_grad()
        vectors = run.model.embed(batch)
        gradients: list[Tensor] = []
        vectors.register_hook(gradients.append)
        logits = run.forward(batch, vectors)
        loss = supervised_loss(logits, batch)
        self.scaler.scale(loss).backward()

        step = Step(run, batch, logits.detach(), gradients[0])
        for name, trick in self._tricks.items():
            for further in trick.losses(step, feeds[name]):
                self.scaler.scale(further).backward()

        self.scaler.unscale_(self.optimiser)
        nn.utils.clip_grad_norm_(self._parameters, run.stage.clip, foreach=True)
        for group in self.optimiser.param_groups:
            torch.mul(lr, group["scale"], out=group["lr"])
        self.scaler.step(self.optimiser)
        self.scaler.update()
        for name, trick in self._tricks.items():
            trick.after_update(step, feeds[name])
        return loss.detach()
