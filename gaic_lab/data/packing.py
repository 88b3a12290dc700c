"""Packing pairs side by side into the rows of a grid, for attention."""

from bisect import bisect_left, insort

import numpy as np

from gaic_lab.arrays import Ints


def pack(lengths: Ints, width: int) -> tuple[Ints, int]:
    """Best-fit decreasing: the cell at which each run starts in a grid `width` wide, and the rows used."""
    starts = [0] * len(lengths)
    sizes = lengths.tolist()
    gaps: list[tuple[int, int]] = []  # (free cells, first free cell), sorted
    rows = 0
    for run in np.argsort(-lengths, kind="stable").tolist():
        size = sizes[run]
        fit = bisect_left(gaps, (size, 0))
        if fit < len(gaps):
            free, start = gaps.pop(fit)
        else:
            free, start = width, rows * width
            rows += 1
        starts[run] = start
        if free > size:
            insort(gaps, (free - size, start + size))
    return np.array(starts, dtype=np.int64), rows


def round_up(number: int, multiple: int) -> int:
    return -(-number // multiple) * multiple
