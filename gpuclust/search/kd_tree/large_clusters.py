"""Nearest neighbours among large clusters of members, in items short enough for a GPU's threads.

A walk that took their values itself would go through thousands of rows. So the walks only estimate
values, and the exact ones are taken in between, with an item for each row:

1. A first walk guesses each query's neighbour. Their exact value caps the answer.
2. A second walk lists the other clusters that may lie within that cap.
3. The least of the exact values wins.
"""

import math
from typing import NamedTuple

import numpy as np

from gpuclust.backend.links import link_to_roots
from gpuclust.backend.protocol import Backend
from gpuclust.clusters.interface import NOBODY, Neighbours, is_nearer, search_radius
from gpuclust.jit.arithmetic import LARGEST, to_bits
from gpuclust.jit.atomics import atomic_add, atomic_min
from gpuclust.jit.decorators import Array, Record, formula
from gpuclust.pairs.points import value
from gpuclust.search.kd_tree.members import (
    BoxedMembers,
    estimate,
    far_pair,
    farther,
    farthest_from,
    rough_limit,
)
from gpuclust.search.kd_tree.walk import find_in_tree
from gpuclust.search.member_values import values_between

RIVALS = 8  # about how many clusters a query needs exact values to


class _Estimated(NamedTuple):
    """Stands in for the clusters during a walk. In the second, it lists pairs and accepts none."""

    clusters: Record
    name: Array
    guess: Neighbours  # NOBODY during the first walk
    rivals: Array  # each holds a query's slot above another's
    listed: Array  # how many rivals were found, even if there was no room for them
    is_lower_bound: bool  # whether an estimate never exceeds the value

    def value_within(self, a: int, b: int, cap: float) -> float:
        found, guess = estimate(self.clusters, a, b, cap), self.guess.partner[a]
        if guess == NOBODY:
            return found
        if b != guess and (found <= cap or not self.is_lower_bound):
            place = atomic_add(self.listed, 0, 1)
            if place < len(self.rivals):
                self.rivals[place] = a << 32 | b
        return math.inf

    def ceiling(self, slot: int) -> float:
        return LARGEST if self.guess.partner[slot] == NOBODY else self.guess.value[slot]

    def search_radius(self, slot: int, found: float, error: float) -> float:
        return search_radius(self.clusters, slot, found, error)


class _Pairs(NamedTuple):
    """Pairs of clusters, grouped by the slot of the first."""

    start: Array  # of each slot's pairs, and then their number
    other: Array
    cap: Array  # of each slot: a value above it may be left as a lower bound


@formula
def _start_pair(i: int, boxed: BoxedMembers, first: Array, pairs: _Pairs, ends: Array) -> None:
    _, ends[i, 0], ends[i, 1] = far_pair(boxed, first[i], pairs.other[i], math.inf)
    ends[i, 2] = -to_bits(value(boxed.members.points, ends[i, 0], ends[i, 1]))


@formula
def _try_row(row: int, boxed: BoxedMembers, root: Array, pairs: _Pairs, ends: Array) -> None:
    """Look for rows of the other clusters that are farther from this one than each pair's ends."""
    points, slot = boxed.members.points, root[row]
    limit = rough_limit(points, pairs.cap[slot])
    for i in range(pairs.start[slot], pairs.start[slot + 1]):
        known = farther(points, ends[i, 0], ends[i, 1], (-1.0, row, row))
        found = farthest_from(boxed, row, pairs.other[i], known, limit)
        if found[0] > known[0]:
            atomic_min(ends[i], 2, -to_bits(value(points, found[1], found[2])))


@formula
def _choose(
    i: int, queries: Array, pairs: _Pairs, values: Array, name: Array, neighbours: Neighbours
) -> None:
    query = queries[i]
    for pair in range(pairs.start[query], pairs.start[query + 1]):
        other, partner = pairs.other[pair], neighbours.partner[query]
        if is_nearer(values[pair], other, neighbours.value[query], partner, name):
            neighbours.partner[query], neighbours.value[query] = other, values[pair]


def _offer_pairs(
    backend: Backend, clusters: Record, queries: Array, pairs: tuple[Array, Array], best: Neighbours
) -> None:
    """Take the exact values of pairs, given in order of their queries, and keep the nearest."""
    xp, (first, other), slots = backend.xp, pairs, len(clusters.name)
    grouped = _Pairs(xp.searchsorted(first, xp.arange(slots + 1)), other, best.value)
    if isinstance(clusters, BoxedMembers):
        link_to_roots(backend, root := best.owner.copy(), xp.arange(slots))
        # For each pair: two rows that are far apart, and minus the bits of the greatest distance.
        ends = xp.empty((len(first), 3), np.int64)
        backend.each(_start_pair, len(first), clusters, first, grouped, ends)
        backend.each(_try_row, slots, clusters, root, grouped, ends)
        values = (-ends[:, 2]).view(np.float64)
    else:
        values = values_between(backend, clusters.members, first, other)
    backend.each(_choose, len(queries), queries, grouped, values, clusters.name, best)


def find_among_large(
    backend: Backend, queries: Array, tree: Record, clusters: Record, neighbours: Neighbours
) -> None:
    """As `find_in_tree` of each query, which must ascend."""
    xp, (partner, best, owner) = backend.xp, neighbours
    walked = Neighbours(xp.empty_like(partner), xp.empty_like(best), owner)

    def walk(room: int) -> _Estimated:
        rivals, listed = xp.empty(room, np.int64), xp.zeros(1, np.int64)
        is_boxed = isinstance(clusters, BoxedMembers)
        stand_in = _Estimated(clusters, clusters.name, neighbours, rivals, listed, is_boxed)
        backend.each(find_in_tree, len(queries), queries, tree, stand_in, walked)
        return stand_in

    partner[queries], best[queries] = NOBODY, LARGEST
    walk(1)
    _offer_pairs(backend, clusters, queries, (queries, walked.partner[queries]), neighbours)
    second = walk(RIVALS * len(queries))
    if (count := int(second.listed[0])) > len(second.rivals):
        second = walk(count)
    if count:
        rivals = xp.sort(second.rivals[:count])
        _offer_pairs(backend, clusters, queries, (rivals >> 32, rivals & 0xFFFFFFFF), neighbours)
