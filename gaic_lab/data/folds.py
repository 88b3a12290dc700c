"""Grouped, stratified folds."""

from collections.abc import Sequence

import numpy as np

from gaic_lab.arrays import Ints, Mask

NEVER_VALIDATED = -1
"""The fold of a row that trains every model: beside a hold-out or a dev file."""

# A hub is a sentence that many rows share, such as an intent that queries are matched with. The test has it too.
_FEWEST_HUB_ROWS, _HUB_SHARE = 40, 0.015


def components(edges: Ints, size: int) -> Ints:
    """The connected component of each of `size` nodes."""
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    graph = coo_array((np.ones(len(edges), dtype=bool), (edges[:, 0], edges[:, 1])), shape=(size, size))
    return connected_components(graph, directed=False)[1].astype(np.int64)


def unordered(pairs: Ints) -> Ints:
    """One number for each pair, the same for its mirror image."""
    return pairs.min(axis=1) << 32 | pairs.max(axis=1)


def among(pairs: Ints, others: Ints) -> Mask:
    """Which of `pairs` are among `others`, both as `unordered` numbers them. Most are ruled out by one sentence."""
    found = np.isin(pairs >> 32, others >> 32, kind="table")
    # np.isin would hash such wide numbers, which on millions of them takes 25 times as long as sorting.
    ordered, left = np.sort(others), pairs[found]
    found[found] = ordered[np.searchsorted(ordered, left).clip(max=len(ordered) - 1)] == left
    return found


def group_rows(
    pairs: Ints, matches: Mask, largest: int, empty: int | None = None, own: Ints | None = None
) -> tuple[Ints, int]:
    """Each row's group, and the number of rows in components that had to be split.

    A group is a connected component of shared sentences. One of more than `largest` rows is split between its clusters
    of matching sentences, so that no fold's matches follow from another's. A cluster that is itself too large falls
    apart into single pairs, each still with its repeats and mirror images. The `empty` sentence connects nothing
    and, in a component that is split, neither does a hub.

    The user's `own` groups are never split. Shared sentences join them, unless that makes a group too large.
    """
    edges, size = np.where(pairs == empty, pairs[:, ::-1], pairs), int(pairs.max()) + 1
    if own is not None:
        links = np.concatenate([edges, np.stack([edges[:, 0], size + own], axis=1)])
        groups = components(links, size + int(own.max()) + 1)[edges[:, 0]]
        return np.unique(groups if np.bincount(groups).max() <= largest else own, return_inverse=True)[1], 0
    groups = components(edges, size)[edges[:, 0]]
    too_big = np.bincount(groups)[groups] > largest
    split_rows = int(too_big.sum())
    if split_rows:
        is_hub = np.bincount(edges.ravel(), minlength=size) >= max(_FEWEST_HUB_ROWS, _HUB_SHARE * len(pairs))
        edges = np.where(is_hub[edges], edges[:, ::-1], edges)
        clusters = np.sort(components(edges[matches], size)[edges], axis=1)
        # A non-match goes with the one of its two clusters that has more matches; where they tie, with either.
        # In a task that has no matches, a row goes with the sentence that is in more rows.
        pull = np.bincount(clusters[matches, 0] if matches.any() else clusters.ravel(), minlength=size)[clusters]
        second = np.where(pull[:, 0] == pull[:, 1], clusters.sum(axis=1) % 2, pull[:, 1] > pull[:, 0])
        home = np.where(second, clusters[:, 1], clusters[:, 0])
        for finer in (components(edges, size)[edges[:, 0]], home, unordered(clusters), unordered(pairs)):
            groups = np.unique(np.where(too_big, -1 - finer, groups), return_inverse=True)[1]
            too_big = np.bincount(groups)[groups] > largest
    return np.unique(groups, return_inverse=True)[1], split_rows


def assign_folds(groups: Ints, strata: Ints, shares: Sequence[float], rng: np.random.Generator) -> Ints:
    """Deal whole groups to folds, so that each fold gets its share of every stratum."""
    share = np.asarray(shares)
    size = np.bincount(groups)
    width = int(strata.max()) + 1
    counts = np.bincount(groups * width + strata, minlength=len(size) * width).reshape(-1, width)
    target = share[:, None] * np.maximum(counts.sum(axis=0), 1)
    load = np.zeros_like(target)

    # Groups with the same counts are interchangeable, so they are dealt in bulk, largest first.
    order = np.lexsort((rng.random(len(size)), *counts.T[1:], -size))
    kinds = np.split(order, np.flatnonzero(np.diff(counts[order], axis=0).any(axis=1)) + 1)
    folds = np.empty(len(size), dtype=np.int64)
    for members in kinds:
        each = counts[members[0]]
        room = np.maximum(target - load, 0) @ each + 1e-9
        dealt = np.floor(len(members) * room / room.sum()).astype(np.int64)
        load += dealt[:, None] * each
        for _ in range(len(members) - dealt.sum()):
            emptiest = np.argmin((load + each / 2) / target @ each)
            dealt[emptiest] += 1
            load[emptiest] += each
        folds[members] = np.repeat(np.arange(len(share)), dealt)
    return folds[groups]
