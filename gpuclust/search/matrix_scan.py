"""Finders over stored values, which each merge updates, and the one over a condensed matrix.

A cluster that has not merged looks only at the later slots, which still sees every pair from one
side. A condensed matrix holds a slot's values first down a column and then along a row. A column
costs a cache miss at every entry, and that bounds a scan: gathering into Lanes is slower.
"""

import math
from typing import NamedTuple, Self

import numpy as np

from gpuclust.clusters.interface import NOBODY, Neighbours, join
from gpuclust.clusters.matrix import Matrix
from gpuclust.clusters.updates import updated
from gpuclust.jit.decorators import Array, Record, formula
from gpuclust.jit.hints import natural, prefetch, rarely
from gpuclust.jit.simd import fetch
from gpuclust.pairs.condensed import row_offset
from gpuclust.search.finders import Relay, open_relay, search_in_parts

_CACHE_LINE = 64
_PREFETCH = 40
_NONE = NOBODY, math.inf


class StoredScan(NamedTuple):
    """A subclass has the `search_part` for its kind of clusters."""

    live: Array  # ascending slots
    count: Array  # of the slots, in one entry
    newest: Array  # the last union and its neighbour, since a column is slow to read again
    newest_value: Array
    has_merged: Array
    relay: Relay

    @classmethod
    def over(cls, live: Array, slots: int) -> Self:
        count, newest = np.array([len(live)]), (np.full(2, NOBODY), np.empty(1))
        return cls(live.copy(), count, *newest, np.zeros(slots, bool), open_relay(_CACHE_LINE))

    def nearest(self, clusters: Record, query: int) -> tuple[int, float]:
        if query == self.newest[0]:
            return self.newest[1], self.newest_value[0]
        first = 0 if self.has_merged[query] else place_of(self.live[: self.count[0]], query)
        return search_in_parts(self, clusters, query, NOBODY, first, self.count[0])

    def merge(self, clusters: Record, neighbours: Neighbours, kept: int, gone: int) -> None:
        count = self.count[0] - 1
        for i in range(place_of(self.live[:count], gone), count):
            self.live[i] = self.live[i + 1]
        self.newest[1], self.newest_value[0] = search_in_parts(self, clusters, kept, gone, 0, count)
        join(clusters, kept, gone, neighbours.value[gone])
        self.has_merged[kept], self.newest[0], self.count[0] = True, kept, count


@formula
def place_of(live: Array, slot: int) -> int:
    """How many of the ascending slots lie before this one."""
    return natural(int(np.searchsorted(live, slot)))


class MatrixScan(StoredScan):
    def search_part(
        self, matrix: Matrix, query: int, gone: int, first: int, end: int
    ) -> tuple[int, float]:
        if gone == NOBODY:
            return _nearest_among(matrix, query, self.live[first:end])
        return _update_among(matrix, query, gone, self.live[first:end])


@formula
def _row_ahead(n: int, live: Array, i: int, end: int) -> int:
    """The offset of the row to fetch while a walk down a column is at place i."""
    return row_offset(n, fetch(live, min(i + _PREFETCH, end - 1)))


@formula
def _nearer(nearest: tuple[int, float], slot: int, found: float) -> tuple[int, float]:
    """Slots are met in the order of their names, so the first wins a tie."""
    if rarely(found < nearest[1]):
        return slot, found
    return nearest


@formula
def _nearest_among(matrix: Matrix, query: int, live: Array) -> tuple[int, float]:
    (y, n), nearest, middle = matrix.values, _NONE, place_of(live, query)
    for i in range(middle):
        prefetch(y, _row_ahead(n, live, i, middle) + query)
        other = fetch(live, i)
        nearest = _nearer(nearest, other, fetch(y, row_offset(n, other) + query))
    for i in range(place_of(live, query + 1), len(live)):
        other = fetch(live, i)
        nearest = _nearer(nearest, other, fetch(y, row_offset(n, query) + other))
    return nearest


@formula
def _update_among(matrix: Matrix, kept: int, gone: int, live: Array) -> tuple[int, float]:
    """Write the union's values, and give its nearest neighbour. A single loop is 4% slower."""
    (y, n), nearest = matrix.values, _NONE
    kept_row, gone_row = row_offset(n, kept), row_offset(n, gone)
    merging = y[kept_row + gone], matrix.size[kept], matrix.size[gone]
    at_gone = place_of(live, gone)
    for i in range(place_of(live, kept)):
        other, ahead = fetch(live, i), _row_ahead(n, live, i, at_gone)
        prefetch(y, ahead + kept)
        prefetch(y, ahead + gone)
        row = row_offset(n, other)
        nearest = _update(matrix, other, (row + kept, row + gone), merging, nearest)
    for i in range(place_of(live, kept + 1), at_gone):
        other = fetch(live, i)
        prefetch(y, _row_ahead(n, live, i, at_gone) + gone)
        entries = kept_row + other, row_offset(n, other) + gone
        nearest = _update(matrix, other, entries, merging, nearest)
    for i in range(at_gone, len(live)):
        other = fetch(live, i)
        nearest = _update(matrix, other, (kept_row + other, gone_row + other), merging, nearest)
    return nearest


@formula
def _update(
    matrix: Matrix,
    other: int,
    entries: tuple[int, int],
    merging: tuple[float, float, float],
    nearest: tuple[int, float],
) -> tuple[int, float]:
    y, sizes = matrix.values.y, (merging[1], merging[2], fetch(matrix.size, other))
    found = updated(matrix.method, fetch(y, entries[0]), fetch(y, entries[1]), merging[0], sizes)
    y[natural(entries[0])] = found
    return _nearer(nearest, other, found)


@formula
def find_nearest_later(slot: int, matrix: Matrix, neighbours: Neighbours) -> None:
    """Set the slot's nearest neighbour among the later slots, which must exist and be live."""
    (y, n), nearest = matrix.values, _NONE
    for other in range(slot + 1, n):
        nearest = _nearer(nearest, other, fetch(y, row_offset(n, slot) + other))
    neighbours.partner[slot], neighbours.value[slot] = nearest
