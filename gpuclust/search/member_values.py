"""Exact values between clusters of members, which go through all pairs of two clusters' rows.

From some clusters to all others, they come from tiles of the rows. For chosen pairs of large
clusters, one value is too long a loop for a GPU's thread. So each row of the second cluster is an
item, which goes through the first a part at a time. That is the order of `pairs/groups.py`, so
the bits are those of `Members.value`.
"""

import math
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from gpuclust.backend.protocol import Backend
from gpuclust.clusters.bounds import CodedRows
from gpuclust.clusters.interface import NOBODY, SLACK
from gpuclust.clusters.lists import Lists, current_slot
from gpuclust.clusters.members import Members, centre_band, list_rows, mass, value_from_total
from gpuclust.clusters.quantised import Quantised
from gpuclust.clusters.updates import COMPLETE, WARD
from gpuclust.jit.arithmetic import smaller
from gpuclust.jit.decorators import Array, Record, formula
from gpuclust.pairs.groups import Groups, fold
from gpuclust.pairs.points import value
from gpuclust.runtime.progress import Progress
from gpuclust.tiles.fill import group_distances, work_of_a_pair

MOST_ITEMS = 2**24  # at a time, at 32 bytes each


def _starts(xp: Any, members: Members, slots: Array) -> Array:
    """`Groups.start` for those clusters."""
    return xp.concatenate([xp.zeros(1, np.int64), xp.cumsum(members.count[slots])])


def _rows_of(backend: Backend, members: Members, slots: Array, start: Array, count: int) -> Array:
    """The `count` rows of those clusters, each from its `start` on."""
    rows = backend.xp.empty(count, np.int64)
    # One cluster may have swallowed most rows, which are too many for one thread of a GPU.
    length = int(min(backend.longest_item, len(members.name)))
    longest = int(members.count[slots].max()) if min(count, len(members.name)) > length else 1
    for done in range(0, longest, length):
        part = done, done + length
        backend.each(list_rows, len(slots), slots, members.following, start, part, rows)
    return rows


def groups_of(
    backend: Backend, members: Members, slots: Array, quantised: Quantised | None = None
) -> Groups:
    """`quantised` is a copy of all the rows, for distances that go through it."""
    start, points = _starts(backend.xp, members, slots), members.points
    rows = _rows_of(backend, members, slots, start, int(start[-1]))
    points = points.take(rows) if quantised is None else CodedRows(points, quantised, rows)
    masses = backend.xp.full(len(slots), mass(members, slots), np.float64)
    return Groups(points, members.weight[rows], start, masses, members.method == COMPLETE)


def member_bands(
    backend: Backend,
    members: Members,
    queries: Array,
    targets: Array,
    progress: Progress,
    quantised: Quantised | None = None,
) -> Iterator[tuple[Array, Array]]:
    """Bands of queries, each with its values to all the targets. A band's memory is reused.

    With `quantised`, means are lower bounds.
    """
    right = groups_of(backend, members, targets, quantised)
    band = backend.xp.empty((min(len(queries), backend.band_rows(len(targets))), len(targets)))
    for first in range(0, len(queries), len(band)):
        slots = queries[first : first + len(band)]
        values = band[: len(slots)]
        left = groups_of(backend, members, slots, quantised)
        group_distances(backend, left, right, values.reshape(-1), progress)
        if members.method >= WARD:
            backend.each_pair(centre_band, *values.shape, members, slots, targets, values)
        yield slots, values


def are_large(backend: Backend, clusters: Record, values: int) -> bool:
    """Whether that many values between clusters may be too long for one item of the back end."""
    if not isinstance(clusters, Members) or backend.longest_item == math.inf:
        return False
    pairs_of_rows = values * int(clusters.count.max()) ** 2
    return pairs_of_rows * work_of_a_pair(clusters.points) > backend.longest_item


class _Items(NamedTuple):
    """For each row of the second cluster of each pair."""

    other: Array  # that row
    start: Array  # each pair's first item, and then their number
    following: Array  # the next row of the first cluster, or NOBODY
    column: Array  # the fold so far


@formula
def _start_items(i: int, a: Array, items: _Items) -> None:
    for item in range(items.start[i], items.start[i + 1]):
        items.following[item], items.column[item] = a[i], 0.0


@formula
def _fold_part(item: int, members: Members, length: int, items: _Items) -> None:
    other, row, column = items.other[item], items.following[item], items.column[item]
    for _ in range(length):
        if row == NOBODY:
            break
        distance = value(members.points, row, other)
        column = fold(members.method == COMPLETE, column, members.weight[row], distance)
        row = members.following[row]
    items.following[item], items.column[item] = row, column


@formula
def _fold_columns(i: int, members: Members, a: Array, b: Array, items: _Items, out: Array) -> None:
    total = 0.0
    for item in range(items.start[i], items.start[i + 1]):
        weight = members.weight[items.other[item]]
        total = fold(members.method == COMPLETE, total, weight, items.column[item])
    out[i] = value_from_total(members, a[i], b[i], total)


def values_between(backend: Backend, members: Members, a: Array, b: Array) -> Array:
    """From each cluster of `a` to the same one of `b`, on a back end that limits its items."""
    xp, half = backend.xp, len(a) // 2
    start = _starts(xp, members, b)
    count, longest = xp.stack([start[-1], members.count[a].max()]).tolist()  # in one wait
    if count > MOST_ITEMS and half:
        halves = slice(half), slice(half, None)
        return xp.concatenate([values_between(backend, members, a[h], b[h]) for h in halves])
    rows = _rows_of(backend, members, b, start, count)
    items, out = _Items(rows, start, xp.empty_like(rows), xp.empty(count)), xp.empty(len(a))
    backend.each(_start_items, len(a), a, items)
    length = max(int(backend.longest_item) // work_of_a_pair(members.points), 1)
    for _ in range(0, longest, length):
        backend.each(_fold_part, count, members, length, items)
    backend.each(_fold_columns, len(a), members, a, b, items, out)
    return out


class Tabulated(NamedTuple):
    """Stands in for the clusters while the lists' formulas run, and only looks values up.

    An entry that cannot be the nearest may hold a lower bound in place of its value.
    """

    row_of: Array  # each query's row of the next two
    slot: Array
    found: Array

    def value_within(self, a: int, b: int, cap: float) -> float:
        row, entry = self.row_of[a], 0
        while self.slot[row, entry] != b:
            entry += 1
        return self.found[row, entry]


@formula
def _gather(
    i: int, queries: Array, sources: Array, lists: Lists, owner: Array, table: Tabulated
) -> None:
    """The distinct clusters in the sources' lists, each with its least bound; the least first."""
    query, used = queries[i], 0
    slots, found, table.row_of[query] = table.slot[i], table.found[i], i
    for side in range(len(sources)):
        source = sources[side, i]
        for entry in range(lists.slot.shape[1]):
            slot = lists.slot[source, entry]
            slot = query if slot == NOBODY else current_slot(owner, slot)
            if slot != query:
                place = 0
                while place < used and slots[place] != slot:
                    place += 1
                bound = smaller(lists.bound[source, entry], found[place])
                used = max(used, place + 1)
                slots[place], found[place] = slot, bound
                if bound < found[0]:
                    slots[place], found[place] = slots[0], found[0]
                    slots[0], found[0] = slot, bound


def tabulate(
    backend: Backend, members: Members, lists: Lists, owner: Array, sources: tuple[Array, ...]
) -> Tabulated:
    """For the queries `sources[0]`: the values that may be least in their own lists.

    With a second array, of the clusters that have just joined them, all the values in both lists.
    """
    xp, queries = backend.xp, sources[0]
    shape = len(queries), len(sources) * lists.slot.shape[1]
    entries = xp.full(shape, NOBODY, queries.dtype), xp.full(shape, math.inf)
    table = Tabulated(xp.empty(len(owner), queries.dtype), *entries)
    backend.each(_gather, len(queries), queries, xp.stack(sources), lists, owner, table)

    def fill(is_wanted: Array) -> None:
        places = xp.flatnonzero(is_wanted & (table.slot != NOBODY))
        if len(places):
            sides = queries[places // shape[1]], table.slot.reshape(-1)[places]
            table.found.reshape(-1)[places] = values_between(backend, members, *sides)

    if len(sources) > 1:
        fill(table.slot != NOBODY)
        return table
    is_first, floor = xp.arange(shape[1]) == 0, lists.floor[queries][:, None]
    fill(is_first & (table.found <= floor * SLACK))
    fill(~is_first & (table.found <= xp.minimum(table.found[:, :1], floor) * SLACK))
    return table
