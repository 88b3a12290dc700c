"""Predict with an average of past weights: an exponential one (EMA) or a plain one (SWA, Izmailov et al. 2018)."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Annotated, Any, Literal

import numpy as np
import torch
from pydantic import Field
from torch import Tensor

from gaic_lab.training.rows import Rows
from gaic_lab.training.run import Run
from gaic_lab.training.trick import Step, Trick


def _weights_and_averages(run: Run) -> tuple[list[Tensor], list[Tensor]]:
    named = dict(run.model.named_parameters())
    return [weight.detach() for weight in named.values()], [run.state[f"average.{name}"] for name in named]


class WeightAveraging(Trick):
    pretrains = True

    kind: Literal["ema", "swa"] = "ema"
    """An exponential average, or a plain one."""
    span: Annotated[float, Field(gt=0, le=1)] = 0.3
    """The share of the run that the average covers. Unlike a fixed decay, it suits short and long runs alike."""

    def start(self, run: Run) -> None:
        run.state |= {f"average.{name}": weight.detach().clone() for name, weight in run.model.named_parameters()}
        run.report["weight_averaging.tensors_averaged"] = len(list(run.model.parameters()))

    def feed(self, rows: Rows, run: Run, rng: np.random.Generator, step: int, steps: int) -> Any:
        """The newest weights' share. The EMA's window grows with the run, so the first weights are soon forgotten."""
        window = self.span * (step + 1) if self.kind == "ema" else step + 1 - (1 - self.span) * steps
        return torch.tensor(1 / max(window, 1))

    def after_update(self, step: Step, feed: Tensor) -> None:
        for weight, average in zip(*_weights_and_averages(step.run), strict=True):
            average.lerp_(weight, feed)

    @contextmanager
    def predicting(self, run: Run) -> Iterator[None]:
        weights, averages = _weights_and_averages(run)
        latest = [weight.clone() for weight in weights]
        torch._foreach_copy_(weights, averages)
        try:
            yield
        finally:
            torch._foreach_copy_(weights, latest)
