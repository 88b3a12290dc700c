"""A batch as the model takes it.

Tokens lie end to end in one run of T, so the matrix products see no padding. Only attention needs a rectangle: for
it the pairs are packed side by side into a grid of R rows by W cells. The few tokens that round T up form a dummy
pair, number B, which shares one cell of the grid and never reaches a loss.
"""

from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from gaic_lab.arrays import Ints
from gaic_lab.data.packing import pack, round_up
from gaic_lab.runtime.corpus import Sequences
from gaic_lab.runtime.vocabulary import Vocabulary

IGNORED = -100


class Batch(NamedTuple):
    """Packed pairs, with their targets."""

    tokens: Tensor  # [T]
    sides: Tensor  # [T] the token type: 0 for a, 1 for b
    marks: Tensor  # [T] see Sequences.shared
    positions: Tensor  # [T] from 0 in each pair
    pair: Tensor  # [T] the pair that each token belongs to
    presence: Tensor  # [T] how much a token counts in attention and pooling; below 1 only in mixed pairs
    unshared: Tensor  # [T] 1 for a token of the text that is not on the other side
    cells: Tensor  # [T] each token's cell in the flattened grid
    grid: Tensor  # [R, W] each cell's token; the last, a dummy, in empty cells
    first: Tensor  # [B] each pair's [CLS]
    masked: Tensor  # [M] the tokens that MLM predicts
    answers: Tensor  # [M] what they were, or IGNORED
    targets: Tensor  # [B, *task.shape] what the model should predict
    weights: Tensor  # [B] 0 for an unlabelled pair


class Packer:
    """Makes batches in few distinct shapes, since kernels are compiled, and CUDA graphs captured, for each shape.

    With a `fixed_width`, every dimension is padded to the largest seen so far, so the shape soon stops changing.
    """

    def __init__(self, vocabulary: Vocabulary, fixed_width: int | None = None) -> None:
        self._vocabulary, self._fixed_width = vocabulary, fixed_width
        self._largest: dict[tuple[str, int], int] = {}

    def _size(self, name: str, pairs: int, needed: int, multiple: int) -> int:
        if not self._fixed_width:
            return round_up(needed, multiple)
        if needed > self._largest.get((name, pairs), 0):
            self._largest[name, pairs] = round_up(needed + needed // 16, multiple)
        return self._largest.get((name, pairs), 0)

    def __call__(
        self,
        sequences: Sequences,
        targets: NDArray[np.float32] | None = None,
        weights: NDArray[np.float32] | None = None,
        masked: Ints | None = None,
        answers: Ints | None = None,
    ) -> Batch:
        lengths, real, pairs = sequences.lengths, len(sequences.tokens), len(sequences.lengths)
        width = self._fixed_width or round_up(int(lengths.max()), 4)
        starts, rows = pack(np.append(lengths, 1), width)
        total = self._size("tokens", pairs, real + 1, 16)
        cells = starts[sequences.pair] + sequences.position
        grid = np.full(self._size("rows", pairs, rows, 1) * width, total - 1)
        grid[cells] = np.arange(real)
        inputs = sequences.inputs(self._vocabulary)
        reads = 0 if masked is None else self._size("masked", pairs, max(1, len(masked)), 16)

        def padded(values: NDArray[np.generic] | None, size: int, fill: float) -> Tensor:
            array = np.full(size, fill, dtype=np.float32 if isinstance(fill, float) else np.int64)
            if values is not None:
                array[: len(values)] = values
            return torch.from_numpy(array)

        return Batch(
            tokens=padded(inputs["tokens"], total, 0),
            sides=padded(inputs["sides"], total, 0),
            marks=padded(inputs["marks"], total, 0),
            positions=padded(sequences.position, total, 0),
            pair=padded(sequences.pair, total, pairs),
            presence=padded(None, total, 1.0),
            unshared=padded(inputs["unshared"], total, 0.0),
            cells=padded(cells, total, int(starts[-1])),
            grid=torch.from_numpy(grid.reshape(-1, width)),
            first=torch.from_numpy(np.cumsum(lengths) - lengths),
            masked=padded(masked, reads, 0),
            answers=padded(None if answers is None else self._vocabulary.rows(answers), reads, IGNORED),
            targets=torch.zeros(pairs) if targets is None else torch.tensor(targets, dtype=torch.float32),
            weights=padded(weights, pairs, 0.0),
        )


def sum_by_pair(values: Tensor, batch: Batch) -> Tensor:
    """[T, …] summed over each pair's tokens: [B + 1, …], the dummy pair last."""
    return values.new_zeros(len(batch.first) + 1, *values.shape[1:]).index_add_(0, batch.pair, values)
