"""Predictions against their labels, as data to draw."""

from typing import Literal, NamedTuple


class Plot(NamedTuple):
    """A curve or a cloud of points. It is drawn over a diagonal."""

    title: str
    x: list[float]
    y: list[float]
    kind: Literal["line", "cloud"]


class Confusion(NamedTuple):
    """A confusion matrix."""

    classes: tuple[str, ...]
    counts: list[list[int]]
    """The number of rows with each label, by each answer."""


Picture = Plot | Confusion
