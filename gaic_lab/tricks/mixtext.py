"""MixText (Chen et al. 2020): TMix between labelled pairs and unlabelled ones with guessed, sharpened labels.

Anonymous ids cannot be back-translated, so a guess averages two other views: the pair with tokens dropped, and swapped.
In a task whose labels depend on the order, the second view is the pair as it is.
"""

from collections.abc import Iterator
from typing import Annotated, Any

import numpy as np
import torch
from pydantic import Field
from torch import Tensor

from gaic_lab.model.dropout import without_dropout
from gaic_lab.model.losses import divergence
from gaic_lab.model.matcher import Logits
from gaic_lab.spec.settings import Positive, Share
from gaic_lab.tasks.classification import Classification
from gaic_lab.training.rows import Rows
from gaic_lab.training.run import Run
from gaic_lab.training.trick import Step, Trick
from gaic_lab.tricks.mixing import draw_mix, forward_mixed


class MixText(Trick):
    tasks = ("binary", "multiclass")
    needs_layers = True

    alpha: Positive = 0.75
    """A pair's share in a mix is drawn from Beta(alpha, alpha)."""
    depth: Share = 0.75
    """The share of the layers below the mix; at least one stays above it."""
    temperature: Positive = 0.8
    """The temperature of the guessed labels. Below 1, it sharpens them."""
    token_dropout: Annotated[float, Field(ge=0, lt=1)] = 0.05
    """The share of the tokens that become `[UNK]` in the first view."""
    weight: Positive = 1.0
    """The weight of the KL term at the end of training; it rises from 0."""

    def start(self, run: Run) -> None:
        run.report["mixtext.unlabelled_rows"] = len(run.unlabelled)

    def feed(self, rows: Rows, run: Run, rng: np.random.Generator, step: int, steps: int) -> Any:
        both = rows + run.sample_unlabelled(len(rows), rng)
        extra = both.pairs[len(rows) :]
        views = run.batch(Rows.unlabelled(np.concatenate([extra, extra if run.task.is_directed else extra[:, ::-1]])))
        ordinary = torch.from_numpy(run.corpus.join(extra).ordinary)
        dropped = ordinary & torch.from_numpy(rng.random(len(ordinary)) < self.token_dropout)
        views.tokens[: len(ordinary)][dropped] = run.corpus.vocabulary.unk
        return views, run.batch(both), draw_mix(run, both.pairs, self.alpha, rng), torch.tensor((step + 1) / steps)

    def losses(self, step: Step, feed: Any) -> Iterator[Tensor]:
        run, task, (views, both, mix, ramp) = step.run, step.run.task, feed
        with torch.no_grad(), without_dropout(run.model):
            logits = run.forward(views).pairs
            assert logits is not None and step.logits.pairs is not None and isinstance(task, Classification)
            guess = task.chances(logits).unflatten(0, (2, -1)).mean(dim=0)
            guess = task.chances(task.logits(guess) / self.temperature)
        # Under the joint objective, or the leak guard, some of the training batch has no label either.
        has_label = (step.batch.weights > 0).view(-1, *[1] * len(task.shape))
        known = torch.where(has_label, step.batch.targets, task.chances(step.logits.pairs))
        target = Logits(task.logits(mix.mix_pairs(torch.cat([known, guess]))), None, task)
        yield self.weight * ramp * divergence(target, forward_mixed(run, both, mix, self.depth), both)
