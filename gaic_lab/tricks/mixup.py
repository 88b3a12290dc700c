"""Train also on mixtures of two pairs' hidden states and labels (TMix, Chen et al. 2020)."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from torch import Tensor

from gaic_lab.model.losses import supervised_loss
from gaic_lab.spec.settings import Positive, Share
from gaic_lab.training.rows import Rows
from gaic_lab.training.run import Run
from gaic_lab.training.trick import Step, Trick
from gaic_lab.tricks.mixing import Mixture, draw_mix, forward_mixed


class Mixup(Trick):
    needs_layers = True

    alpha: Positive = 0.75
    """A pair's share in a mix is drawn from Beta(alpha, alpha)."""
    depth: Share = 0.75
    """The share of the layers below the mix; at least one stays above it."""
    weight: Positive = 1.0
    """The weight of the mixed pairs' loss."""

    def start(self, run: Run) -> None:
        run.report["mixup.passes_added"] = 1

    def feed(self, rows: Rows, run: Run, rng: np.random.Generator, step: int, steps: int) -> Any:
        return draw_mix(run, rows.pairs, self.alpha, rng)

    def losses(self, step: Step, feed: Mixture) -> Iterator[Tensor]:
        batch = step.batch
        weights = feed.mix_pairs(batch.weights) * (batch.weights * batch.weights[feed.partner] > 0)
        mixed = feed.batch._replace(targets=feed.mix_pairs(batch.targets), weights=weights)
        yield self.weight * supervised_loss(forward_mixed(step.run, batch, feed, self.depth), mixed)
