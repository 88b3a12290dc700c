"""Rounding a matrix to 8 bits, so that its products with some sample inputs change as little as they can."""

from typing import NamedTuple

import torch
from torch import Tensor

LARGEST = 127
_LARGEST_WEIGHT = 64
"""A processor without VNNI adds two products in 16 bits, which larger weights would overflow."""
_OUTLYING = 2
"""How many times the usual spread a column must have, to be scaled down."""
_STEADY = 5
"""How many times the usual token's the largest input may be, for one scale to serve every token."""
_DAMPING, _BLOCK = 0.3, 128


class Rounded(NamedTuple):
    """`x @ matrix` is about `(x * gain + shift) @ (whole * scales) + offset`, once the bracket too is rounded."""

    whole: Tensor
    scales: Tensor
    offset: Tensor
    gain_and_shift: tuple[Tensor, Tensor] | None
    reach: float | None
    """The input that becomes `LARGEST`. Without one, that is each token's own largest input."""


def scales_of(matrix: Tensor, axis: int, largest: int = LARGEST) -> Tensor:
    return matrix.abs().amax(axis, keepdim=True).clamp(min=1e-30) / largest


def round_product(matrix: Tensor, inputs: Tensor, *, evens: bool, may_fix: bool) -> Rounded:
    """Round a matrix that multiplies such `inputs`, as [tokens, width].

    If it `evens` them, they are centred, and the few columns that are far larger than the rest are scaled down, as in
    SmoothQuant (Xiao et al. 2023). If it `may_fix` their scale, it does so where the tokens are alike enough.
    """
    mean, evening = inputs.mean(0), None
    expected = mean @ matrix
    if evens:
        spread = (inputs - mean).pow(4).mean(0) ** 0.25 + 1e-9
        factors = (spread / (_OUTLYING * spread.median())).clamp(min=1).sqrt()  # The weights take the other root.
        inputs, matrix, evening = (inputs - mean) / factors, matrix * factors[:, None], (1 / factors, -mean / factors)
    steps = scales_of(inputs, 1)
    if is_fixed := may_fix and bool(steps.max() <= _STEADY * steps.median()):
        steps = steps.max()
    inputs, scales = (inputs / steps).round() * steps, scales_of(matrix, 0, _LARGEST_WEIGHT)
    whole = _round_in_turn(matrix / scales, inputs - inputs.mean(0))
    offset = expected - inputs.mean(0) @ (whole * scales)  # The mean error of both roundings.
    return Rounded(whole.to(torch.int8), scales[0], offset, evening, float(steps) * LARGEST if is_fixed else None)


def _round_in_turn(matrix: Tensor, inputs: Tensor) -> Tensor:
    """Round the rows one by one. The later rows make up for each one's error: GPTQ (Frantar et al. 2023)."""
    covariance, left = inputs.T @ inputs, matrix.contiguous().clone()
    covariance.diagonal().add_(_DAMPING * covariance.diagonal().mean() + 1e-20)
    factor = torch.linalg.cholesky(torch.cholesky_inverse(torch.linalg.cholesky(covariance)), upper=True)
    shares = (factor / factor.diagonal()[:, None]).contiguous()
    for start in range(0, len(left), _BLOCK):
        end = min(start + _BLOCK, len(left))
        errors = torch.empty_like(left[start:end])
        for row in range(start, end):
            exact = left[row] - shares[start:row, row] @ errors[: row - start]
            left[row] = exact.round().clamp(-_LARGEST_WEIGHT, _LARGEST_WEIGHT)
            errors[row - start] = exact - left[row]
        left[end:] -= shares[start:end, end:].T @ errors
    return left
