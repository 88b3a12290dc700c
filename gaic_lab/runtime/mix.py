"""Making one prediction of the predictions of a blend's members."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from .link import Link

if TYPE_CHECKING:
    from gaic_lab.arrays import Floats


def share_below(values: Floats, others: Floats) -> Floats:
    """For each of `values`, the share of `others` that lie below it. Ties count half; `others` is sorted."""
    return (np.searchsorted(others, values, "left") + np.searchsorted(others, values, "right")) / (2 * len(others))


def weighted_sum(weights: Floats, stacked: Floats) -> Floats:
    return (weights @ stacked.reshape(len(weights), -1)).reshape(stacked.shape[1:])


def side_by_side(link: Link, members: Sequence[Floats]) -> Floats:
    """The outputs that stand for the members' predictions, as the columns of one table."""
    return np.concatenate([link.inverse(own).reshape(len(own), -1) for own in members], axis=1, dtype=np.float64)


@dataclass(frozen=True)
class Stacker:
    """A linear model of the members' standardised outputs. Unlike weights for a mean, it also calibrates."""

    centre: Floats
    scale: float
    slopes: Floats
    intercept: Floats

    def __call__(self, link: Link, members: Sequence[Floats]) -> Floats:
        return link((side_by_side(link, members) - self.centre) / self.scale @ self.slopes + self.intercept)


@dataclass(frozen=True)
class Mix:
    """A weighted mean of the members' predictions or of their ranks, or a stacker."""

    weights: Floats
    """The weight of each member. With a stacker, they only say how much each counts in it."""
    stacker: Stacker | None = None
    scales: Sequence[Floats] | None = None
    """For a mean of ranks, each member's sorted predictions, among which its new ones are ranked."""

    def __call__(self, link: Link, members: Sequence[Floats]) -> Floats:
        if self.stacker:
            return self.stacker(link, members)
        if self.scales:
            members = [link.low + (link.high - link.low) * share for share in map(share_below, members, self.scales)]
        return weighted_sum(self.weights, np.stack(members)).clip(link.low, link.high)
