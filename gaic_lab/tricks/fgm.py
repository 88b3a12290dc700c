"""Train also at the worst nearby word vectors: FGM (Miyato et al. 2017) or, in steps, PGD (Madry et al. 2018)."""

from collections.abc import Iterator
from typing import Annotated, Any

from pydantic import Field
from torch import Tensor

from gaic_lab.model.losses import supervised_loss
from gaic_lab.spec.settings import Positive
from gaic_lab.training.run import Run
from gaic_lab.training.trick import Step, Trick
from gaic_lab.tricks.perturbation import Norm, direction, gradient_of, size_of


class Fgm(Trick):
    pretrains = True

    epsilon: Positive = 1.0
    """The perturbation's L2 norm."""
    norm: Norm = "batch"
    """Where `epsilon` is measured: over each `pair`, the `batch`'s token vectors, or the embedding `table`."""
    steps: Annotated[int, Field(ge=1, le=20)] = 1
    """The number of steps: 1 is FGM, and more is PGD, with each step projected back into the ball."""

    def start(self, run: Run) -> None:
        run.report["fgm.passes_added"] = self.steps

    def perturbation(self, step: Step) -> Tensor:
        run, batch = step.run, step.batch
        by_row = batch._replace(tokens=run.model.rows_of(batch.tokens).long())
        measure = by_row, self.norm, run.model.encoder.words.num_embeddings
        # The parts of a batch share its norm between them.
        epsilon = self.epsilon * step.share**0.5 if self.norm != "pair" and run.stage.accumulate > 1 else self.epsilon
        stride = epsilon * min(1, 1.5 / self.steps)
        delta = stride * direction(step.gradient, *measure)
        for _ in range(self.steps - 1):
            vectors = (run.model.embed(batch).detach() + delta).requires_grad_()
            gradient = gradient_of(supervised_loss(run.forward(batch, vectors), batch), vectors)
            delta = delta + stride * direction(gradient, *measure)
            delta = delta * (epsilon / size_of(delta, *measure)).clamp(max=1)
        return delta

    def losses(self, step: Step, feed: Any) -> Iterator[Tensor]:
        run, batch = step.run, step.batch
        yield supervised_loss(run.forward(batch, run.model.embed(batch) + self.perturbation(step)), batch)
