"""R-Drop (Liang et al. 2021): two passes under different dropout should agree.

Only the second pass takes the KL's gradient. The passes are exchangeable, so in expectation that is the paper's
gradient, without holding both in memory.
"""

from collections.abc import Iterator
from typing import Any

from torch import Tensor

from gaic_lab.model.losses import divergence, supervised_loss
from gaic_lab.spec.settings import Positive
from gaic_lab.training.run import Run
from gaic_lab.training.trick import Step, Trick


class RDrop(Trick):
    pretrains = True

    weight: Positive = 4.0
    """The weight of the symmetric KL term: the paper's α."""

    def start(self, run: Run) -> None:
        run.report["rdrop.passes_added"] = 1

    def losses(self, step: Step, feed: Any) -> Iterator[Tensor]:
        first, second, batch = step.logits, step.run.forward(step.batch), step.batch
        disagreement = divergence(first, second, batch) + divergence(second, first, batch)
        yield supervised_loss(second, batch) + self.weight * disagreement
