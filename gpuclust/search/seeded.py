"""Each row's nearest rows, which give it a radius and then start a spanning tree's search."""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from gpuclust.backend.protocol import Backend
from gpuclust.clusters.components import Components
from gpuclust.clusters.interface import NOBODY, SLACK, Neighbours
from gpuclust.clusters.lists import Lists, look_up
from gpuclust.jit.arithmetic import larger
from gpuclust.jit.decorators import Array, formula
from gpuclust.metrics.prepared import Prepared
from gpuclust.pairs.points import Points, four_values
from gpuclust.runtime.progress import Progress
from gpuclust.runtime.slices import row_slices
from gpuclust.search.extremes import search_prepared
from gpuclust.search.filter import ClusterFilter
from gpuclust.search.heaps import empty_heaps, sort_extremes
from gpuclust.search.lists import ListSearch
from gpuclust.search.nearest_in_tree import fill_heaps, suits_tree

# A sweep's lists are as long as a GPU's warp. Keys blur their order, so they serve no larger k.
_SWEPT_LENGTH, _MOST_SWEPT_NEIGHBOURS = 32, 24
# The nearest rows that gave a radius also give most edges, if their list goes on past the radius.
# It takes 12 bytes an entry, so a longer one than this is not kept.
_SPARE_NEIGHBOURS, _LONGEST_LIST = 2, 128


class Seeds(NamedTuple):
    radii: Array  # each row's distance to its k-th nearest other row
    lists: tuple[Array, Array, Array]  # as `Lists.contents`
    filter: ClusterFilter | None = None  # through which they were found


@formula
def _sort_nearest(i: int, queries: Array, is_open: Array, k: int, lists: Lists, X: Points) -> None:
    """Turn a sorted list's bounds into distances, until its k-th is the k-th of all rows."""
    slots, bounds = lists.slot[queries[i]], lists.bound[queries[i]]
    found = (0.0, 0.0, 0.0, 0.0)
    for entry in range(len(slots)):
        if slots[entry] == NOBODY or (entry >= k and bounds[entry] / SLACK >= bounds[k - 1]):
            break
        if entry % 4 == 0:  # row 0 stands in for NOBODY
            four = slots[entry:]
            rows = four[0], max(four[1], 0), max(four[2], 0), max(four[3], 0)
            found = four_values(X, queries[i], X, rows)  # type: ignore[assignment]
        slot, place, distance = slots[entry], entry, found[entry % 4]
        while place and distance < bounds[place - 1]:
            slots[place], bounds[place] = slots[place - 1], bounds[place - 1]
            place -= 1
        slots[place], bounds[place] = slot, distance
    is_open[i] = slots[k - 1] == NOBODY or lists.floor[queries[i]] / SLACK < bounds[k - 1]


class _KthNearestSearch(ListSearch):
    """Linkage's sweeps, which meet each pair once, with lists that must hold k nearest rows."""

    def __init__(self, backend: Backend, points: Points, k: int, progress: Progress) -> None:
        xp, n = backend.xp, points.shape[0]
        rows = xp.arange(n)
        alone = Components(points, rows, xp.zeros(n, np.int64), xp.zeros(n), rows)
        unused = Neighbours(xp.empty(n, np.int64), xp.empty(n), rows)
        super().__init__(backend, alone, unused, progress, length=_SWEPT_LENGTH)
        self._k = k

    def seeds(self) -> Seeds:
        rows = self._clusters.name
        self.find(rows, rows)
        return Seeds(self._lists.bound[:, self._k - 1].copy(), self._lists.contents, self._filter)

    def _look_up(self, queries: Array, are_stale: bool = False) -> Array:
        is_open, points = self._backend.xp.empty(len(queries), bool), self._clusters.points
        self._backend.each(
            _sort_nearest, len(queries), queries, is_open, self._k, self._lists, points
        )
        return queries[is_open]


def _from_heaps(backend: Backend, points: Points, k: int, progress: Progress) -> Seeds:
    """A row is usually the first in its own heap, but need not be."""
    xp, n = backend.xp, points.shape[0]
    kept = min(k + 1 + _SPARE_NEIGHBOURS, n) if k + _SPARE_NEIGHBOURS < _LONGEST_LIST else 1
    radii, rows, distances = xp.empty(n), xp.empty((n, kept), np.int32), xp.empty((n, kept))
    with progress.part("neighbours", n * n, "pairs") as bar:
        for part in row_slices(n, k):
            own = xp.arange(part.start, part.stop)
            found = empty_heaps(backend, len(own), max(k + 1, kept))
            if suits_tree(points, len(own), k):
                fill_heaps(backend, points, xp.arange(n), n, part.start, found)
                bar.advance(len(own) * n)
            else:
                search_prepared(backend, Prepared(points), Prepared(points.take(part)), found, bar)
            backend.each(sort_extremes, len(own), found)
            meets_itself = (found.rows[:, :k] == own[:, None]).any(axis=1)
            radii[part] = xp.where(meets_itself, found.keys[:, k], found.keys[:, k - 1])
            rows[part], distances[part] = found.rows[:, :kept], found.keys[:, :kept]
    return Seeds(radii, (rows, distances, distances[:, -1].copy()))


@formula
def _raise_to_radii(row: int, radii: Array, lists: tuple[Array, ...]) -> None:
    slots, bounds, floors = lists
    floors[row] = larger(floors[row], radii[row])
    for entry in range(slots.shape[1]):
        if slots[row, entry] != NOBODY:
            bounds[row, entry] = larger(bounds[row, entry], radii[slots[row, entry]])


def find_seeds(backend: Backend, points: Points, k: int, progress: Progress) -> Seeds:
    """The lists' bounds are on mutual reachability."""
    if k <= _MOST_SWEPT_NEIGHBOURS and not suits_tree(points, points.shape[0], k):
        seeds = _KthNearestSearch(backend, points, k, progress).seeds()
    else:
        seeds = _from_heaps(backend, points, k, progress)
    backend.each(_raise_to_radii, len(seeds.radii), seeds.radii, seeds.lists)
    return seeds


class SeededSearch:
    """Answers from the seeds where it can. A search of the other `kind` does the rest."""

    def __init__(
        self,
        seeds: Seeds,
        kind: Callable[..., Any],
        backend: Backend,
        components: Components,
        neighbours: Neighbours,
        *rest: Any,
    ) -> None:
        self._state = Lists(*seeds.lists, components.group, components.name), components, neighbours
        self._backend, self._rest = backend, kind(backend, components, neighbours, *rest)
        self.before_merging = self._rest.before_merging

    def find(self, queries: Array, live: Array) -> None:
        # The first pass finds short edges, by which the second rules out more rows.
        for _ in range(2):
            is_open = self._backend.xp.empty(len(queries), bool)
            self._backend.each(look_up, len(queries), queries, is_open, math.inf, *self._state)
            if not len(queries := queries[is_open]):
                return
        self._rest.find(queries, live)
