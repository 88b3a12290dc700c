"""Measuring perturbations of the tokens' vectors, for the adversarial tricks."""

from typing import Literal

import torch
from torch import Tensor

from gaic_lab.model.batch import Batch, sum_by_pair

Norm = Literal["pair", "batch", "table"]


def gradient_of(loss: Tensor, vectors: Tensor) -> Tensor:
    """The loss's gradient by `vectors`, scaled up so as not to vanish in fp16.

    Use only its direction. The weights' gradients are left alone.
    """
    return torch.autograd.grad(1024 * loss, vectors)[0]


def size_of(delta: Tensor, batch: Batch, norm: Norm, vocabulary: int) -> Tensor:
    """The L2 norm of each pair, of the whole batch, or of the table of word vectors; never quite zero."""
    squares = delta.square().sum(dim=1)
    if norm == "pair":
        total = sum_by_pair(squares, batch)[batch.pair, None]
    elif norm == "batch":
        total = squares.sum()
    else:  # A word's occurrences share one row of the table, which counts once.
        uses = squares.new_zeros(vocabulary).index_add_(0, batch.tokens, torch.ones_like(squares))
        total = (squares / uses[batch.tokens]).sum()
    return total.sqrt().clamp(min=1e-20)


def direction(gradient: Tensor, batch: Batch, norm: Norm, vocabulary: int) -> Tensor:
    """The gradient at a norm of one. A zero gradient stays zero, and so does one that overflowed in fp16."""
    gradient = gradient.nan_to_num(0, 0, 0)
    if norm == "table":
        table = gradient.new_zeros(vocabulary, gradient.shape[1]).index_add_(0, batch.tokens, gradient)
        gradient = table[batch.tokens]
    return gradient / size_of(gradient, batch, norm, vocabulary)
