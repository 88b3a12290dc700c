"""Self-attention within each pair of a packed batch, with or without NeZha's relative positions."""

from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from gaic_lab.model.batch import Batch
from gaic_lab.model.dropout import dropout

_MOST_COPIES = 5
"""The most copies of the hidden states that are worth making, to give each read token a copy of its row."""


class _Regroup(torch.autograd.Function):
    """Reorder rows. The gradient is gathered by the inverse order, which is much faster than a scatter-add.

    Dummy tokens and empty cells break the one-to-one match, harmlessly: their gradients are all zero.
    """

    @staticmethod
    def forward(ctx: Any, rows: Tensor, order: Tensor, inverse: Tensor) -> Tensor:
        ctx.inverse = inverse
        return rows.index_select(0, order)

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, None, None]:
        return gradient.index_select(0, ctx.inverse), None, None


def relative_waves(distance: int, size: int) -> Tensor:
    """NeZha's table, [2 × distance + 1, size]: sines in the even columns, cosines in the odd ones."""
    angles = torch.arange(2 * distance + 1.0)[:, None] / 10000 ** (torch.arange(0, size, 2) / size)
    return torch.stack([angles.sin(), angles.cos()], dim=-1).flatten(1)


def _weights(scores: Tensor, mask: Tensor, size: int, rate: float) -> Tensor:
    # In fp32: a CPU's bf16 softmax is several times slower on rows this short.
    return dropout(torch.add(mask, scores, alpha=size**-0.5).softmax(-1, torch.float32).to(scores.dtype), rate)


class Attention:
    """One batch's mask and indices, worked out once for all the layers."""

    def __init__(self, batch: Batch, heads: int, waves: Tensor | None, dtype: torch.dtype) -> None:
        grid, device = batch.grid, batch.grid.device
        self._heads, self._grid, self._cells = heads, grid, batch.cells
        pair = batch.pair[grid]
        within = pair[:, :, None] == pair[:, None, :]
        # A finite floor: with -inf, 0 × mask in a backward pass would be NaN.
        self._mask = torch.where(within, batch.presence[grid].log()[:, None, :], -1e4).to(dtype)  # [R, W, W]

        def orders(parts: int) -> tuple[Tensor, Tensor]:
            """From [T, parts] to [parts, cells], and back."""
            part = torch.arange(parts, device=device)
            to_grid = grid.flatten() * parts + part[:, None]
            return to_grid.flatten(), (batch.cells[:, None] + part * grid.numel()).flatten()

        self._spread, self._collect = orders(3 * heads), orders(heads)[::-1]
        self._relative = None
        if waves is not None:  # A pair's cells are adjacent, so a distance in cells is the distance in tokens.
            cell, limit = torch.arange(grid.shape[1], device=device), len(waves) // 2
            self._relative = waves.to(dtype)[(cell - cell[:, None]).clamp(-limit, limit) + limit]  # [W, W, d]

    def __call__(self, x: Tensor, qkv: nn.Linear, rate: float, read: Tensor | None) -> Tensor:
        """From [T, hidden] to what the `read` tokens, or all of them, take from their pairs."""
        if read is None:
            return self._for_all(qkv(x), rate)
        if len(read) * self._grid.shape[1] <= _MOST_COPIES * len(x):
            return self._for_few(x, qkv, rate, read)
        return self._for_all(qkv(x), rate).index_select(0, read)

    def _for_all(self, qkv: Tensor, rate: float) -> Tensor:
        tokens, size = len(qkv), qkv.shape[1] // (3 * self._heads)
        spread = _Regroup.apply(qkv.view(-1, size), *self._spread)
        q, k, v = spread.view(3, self._heads, *self._grid.shape, size).unbind()  # each [heads, R, W, d]
        if qkv.is_cuda and self._relative is None:
            mixed = F.scaled_dot_product_attention(q, k, v, self._mask[None], rate)
        else:  # On a CPU, at these lengths, plain products beat the fused kernel several times over.
            scores = q @ k.mT
            if self._relative is not None:
                scores = scores + torch.einsum("hrid,ijd->hrij", q, self._relative)
            weights = _weights(scores, self._mask, size, rate)
            mixed = weights @ v
            if self._relative is not None:
                mixed = mixed + torch.einsum("hrij,ijd->hrid", weights, self._relative)
        return _Regroup.apply(mixed.reshape(-1, size), *self._collect).view(tokens, -1)

    def _for_few(self, x: Tensor, qkv: nn.Linear, rate: float, read: Tensor) -> Tensor:
        """The same, with no key or value ever made: q·(Kx) is (Kᵀq)·x, and Σ w·Vx is V(Σ w·x).

        So the three projections run on the M tokens that ask. The key's bias shifts all their scores alike.
        """
        width, size, dtype = self._grid.shape[1], x.shape[1] // self._heads, self._mask.dtype
        to_q, to_k, to_v = qkv.weight.to(dtype).view(3, self._heads, size, -1).unbind()
        q_bias, _, v_bias = qkv.bias.to(dtype).view(3, self._heads, 1, size).unbind()
        x, cells = x.to(dtype), self._cells[read]
        rows = x.index_select(0, self._grid[cells // width].flatten()).unflatten(0, (-1, width))  # [M, W, hidden]
        relative = None if self._relative is None else self._relative[cells % width]  # [M, W, d]

        q = x.index_select(0, read) @ to_q.mT + q_bias  # [heads, M, d]
        scores = (q @ to_k).transpose(0, 1) @ rows.mT  # [M, heads, W]
        if relative is not None:
            scores = scores + q.transpose(0, 1) @ relative.mT
        weights = _weights(scores, self._mask.view(-1, 1, width)[cells], size, rate)
        mixed = (weights @ rows).transpose(0, 1) @ to_v.mT + weights.sum(-1).T[..., None] * v_bias  # [heads, M, d]
        mixed = mixed.transpose(0, 1)
        return (mixed if relative is None else mixed + weights @ relative).flatten(1)
