"""The losses that the loop and the tricks train on."""

from typing import Any

import torch
from torch import Tensor

from gaic_lab.model.batch import IGNORED, Batch
from gaic_lab.model.matcher import Logits


class _CrossEntropy(torch.autograd.Function):
    """Cross-entropy, summed over the rows. It passes over the logits twice, where torch's does five times, in fp32."""

    @staticmethod
    def forward(ctx: Any, logits: Tensor, answers: Tensor) -> Tensor:
        real, at = answers != IGNORED, (torch.arange(len(answers), device=answers.device), answers.clamp(min=0))
        # Small probabilities vanish in fp16, but not in bf16.
        errors = logits.softmax(-1, torch.float32 if logits.dtype == torch.float16 else None)
        right = errors[at]
        errors[at] = right - 1
        ctx.save_for_backward(errors, real[:, None])
        return -(right.float().clamp(min=1e-30).log() * real).sum()

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, None]:
        errors, real = ctx.saved_tensors
        return errors * (gradient * real).to(errors.dtype), None


def target_count(batch: Batch) -> Tensor:
    """The number of labelled pairs and masked tokens."""
    return (batch.weights > 0).sum() + (batch.answers != IGNORED).sum()


def supervised_loss(logits: Logits, batch: Batch) -> Tensor:
    """The loss, as a mean over every target: labelled pairs and masked tokens alike."""
    losses = []
    if logits.pairs is not None:
        losses.append(logits.task.loss(logits.pairs, batch.targets, batch.weights))
    if logits.tokens is not None:
        losses.append(_CrossEntropy.apply(logits.tokens, batch.answers))
    return sum(losses[1:], losses[0]) / target_count(batch).clamp(min=1)


def divergence(reference: Logits, other: Logits, batch: Batch) -> Tensor:
    """KL(reference ‖ other) in fp32, as a mean over the pairs or, in pretraining, over the masked tokens."""
    if reference.pairs is not None and other.pairs is not None:
        return other.task.divergence(reference.pairs, other.pairs).mean()
    assert reference.tokens is not None and other.tokens is not None
    p, q = reference.tokens.float().log_softmax(-1), other.tokens.float().log_softmax(-1)
    real = batch.answers != IGNORED
    return ((p.exp() * (p - q)).sum(-1) * real).sum() / real.sum().clamp(min=1)
