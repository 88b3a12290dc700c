"""Dropout that costs a CPU one multiplication.

Drawing a fresh mask takes a CPU longer than the matrix product before it. So each mask is a window, at a random
offset, on one long precomputed run of independent draws. Within a mask the elements are as independent as ever.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import lru_cache

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn

_OFFSETS = 1 << 18


@lru_cache(maxsize=16)
def _draws(rate: float, dtype: torch.dtype, length: int) -> Tensor:
    kept = np.random.default_rng(0).random(length + _OFFSETS, dtype=np.float32) >= rate
    return (torch.from_numpy(kept) / (1 - rate)).to(dtype)


def dropout(x: Tensor, rate: float) -> Tensor:
    if rate == 0:
        return x
    if not x.is_cpu:
        return F.dropout(x, rate)
    size = x.numel()
    offset = int(torch.randint(_OFFSETS, ()))
    return x * _draws(rate, x.dtype, 1 << size.bit_length())[offset : offset + size].view(x.shape)


class _QuickDropout(nn.Dropout):
    """torch's module, with our `dropout`."""

    def forward(self, input: Tensor) -> Tensor:
        return dropout(input, self.p * self.training)


def use_quick_dropout(model: nn.Module) -> None:
    """Swap the dropout modules of another library's model for ours."""
    for name, module in list(model.named_modules()):
        if type(module) is nn.Dropout:
            model.set_submodule(name, _QuickDropout(module.p).train(module.training))


@contextmanager
def without_dropout(model: nn.Module) -> Iterator[None]:
    """Put the model in evaluation mode for a while."""
    was_training = model.training
    model.eval()
    try:
        yield
    finally:
        model.train(was_training)
