"""Virtual adversarial training (Miyato et al. 2018): keep the prediction steady under the worst small perturbation.

Every pass here runs without dropout, whose noise would swamp the perturbation.
"""

from collections.abc import Iterator
from typing import Any

import numpy as np
import torch
from torch import Tensor

from gaic_lab.model.batch import Batch
from gaic_lab.model.dropout import without_dropout
from gaic_lab.model.losses import divergence
from gaic_lab.model.matcher import Logits
from gaic_lab.spec.settings import Positive
from gaic_lab.training.rows import Rows
from gaic_lab.training.run import Run
from gaic_lab.training.trick import Step, Trick
from gaic_lab.tricks.perturbation import direction, gradient_of


def _has_one_output(run: Run) -> bool:
    return run.model.objective != "mlm" and run.task.outputs == 1


class Vat(Trick):
    pretrains = True

    epsilon: Positive = 0.1
    """The perturbation's L2 norm, for each pair."""
    weight: Positive = 1.0
    """The weight of the KL term."""
    unlabelled: bool = False
    """Apply it to a batch of validation, test and unlabelled pairs instead of the training batch."""

    def start(self, run: Run) -> None:
        run.report["vat.passes_added"] = 2 if _has_one_output(run) else 3

    def feed(self, rows: Rows, run: Run, rng: np.random.Generator, step: int, steps: int) -> Any:
        return (run.batch(run.sample_unlabelled(len(rows), rng), rng),) if self.unlabelled else ()

    def perturbation(self, run: Run, batch: Batch) -> tuple[Logits, Tensor]:
        """The clean prediction, and the perturbation that moves it most."""
        vectors = run.model.embed(batch).detach().requires_grad_()
        if not _has_one_output(run):  # One power step, from a probe that is large enough to survive bf16.
            with torch.no_grad():
                clean = run.forward(batch, vectors)
            probe = self.epsilon * direction(torch.randn_like(vectors), batch, "pair", 0)
            rising = divergence(clean, run.forward(batch, vectors + probe), batch)
        else:
            # With one output, the KL's Hessian has rank one and the power step lands exactly on its gradient.
            # So no probe is needed. The task says which of its two signs to take.
            logits = run.forward(batch, vectors).pairs
            assert logits is not None
            clean = Logits(logits.detach(), None, run.task)
            rising = (logits * run.task.adverse_signs(logits.detach())).sum()
        return clean, self.epsilon * direction(gradient_of(rising, vectors), batch, "pair", 0)

    def losses(self, step: Step, feed: Any) -> Iterator[Tensor]:
        run, batch = step.run, feed[0] if self.unlabelled else step.batch
        with without_dropout(run.model):
            clean, delta = self.perturbation(run, batch)
            moved = run.forward(batch, run.model.embed(batch) + delta)
        yield self.weight * divergence(clean, moved, batch)
