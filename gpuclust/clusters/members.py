"""Clusters known by their rows: complete, average and weighted linkage on any metric."""

from typing import Any, NamedTuple

import numpy as np

from gpuclust.clusters.centres import joined_spread
from gpuclust.clusters.interface import NOBODY, value_within
from gpuclust.clusters.updates import CENTROID, COMPLETE, WARD, ward_factor, weighs_equally
from gpuclust.jit.arithmetic import LARGEST, larger, mul
from gpuclust.jit.decorators import Array, Record, formula
from gpuclust.pairs.condensed import row_offset
from gpuclust.pairs.groups import fold, mean_of
from gpuclust.pairs.points import value


class Members(NamedTuple):
    """A cluster's rows are a linked list from its slot on; a merge appends one to another.

    Sparse rows would have dense centres, so they take ward, centroid and median this way too: the
    squared distance of two centres is the mean square less both spreads.
    """

    points: Record
    following: Array  # the next row, or NOBODY
    last: Array  # a cluster's last row
    count: Array  # its number of rows
    weight: Array  # of each row within its cluster
    size: Array  # as `count`, but with equal rows and the user's weights counted in
    spread: Array  # as in `Centres`, for the methods that centres define
    name: Array
    method: int

    def value(self, a: int, b: int) -> float:
        return value_within(self, a, b, LARGEST)

    def value_within(self, a: int, b: int, cap: float) -> float:
        farthest = self.method == COMPLETE
        total, other = 0.0, b
        while other != NOBODY:
            column, row = 0.0, a
            while row != NOBODY:
                column = fold(farthest, column, self.weight[row], value(self.points, row, other))
                if farthest and column > cap:
                    return column
                row = self.following[row]
            total = fold(farthest, total, self.weight[other], column)
            other = self.following[other]
        return value_from_total(self, a, b, total)

    def join(self, kept: int, gone: int, between: float) -> None:
        self.following[self.last[kept]] = gone
        self.last[kept] = self.last[gone]
        self.count[kept] += self.count[gone]
        sizes, spreads = (self.size[kept], self.size[gone]), (self.spread[kept], self.spread[gone])
        if self.method >= WARD:
            square = between / ward_factor(sizes[0], sizes[1]) if self.method == WARD else between
            self.spread[kept] = joined_spread(self.method, sizes, spreads, square)
        self.size[kept] += self.size[gone]
        row = kept if weighs_equally(self.method) else NOBODY
        while row != NOBODY:
            # Rows this light count for nothing, and subnormal weights are slow.
            self.weight[row] = mul(self.weight[row], 0.5) if self.weight[row] > 2.0**-400 else 0.0
            row = self.following[row]


def lone_members(xp: Any, points: Record, size: Array, name: Array, method: int) -> Members:
    """One cluster for each row."""
    n = len(name)
    return Members(
        points,
        following=xp.full(n, NOBODY, np.int64),
        last=xp.arange(n),
        count=xp.ones(n, np.int64),
        weight=xp.ones(n) if method == COMPLETE or weighs_equally(method) else size,
        size=size.copy(),
        spread=xp.zeros(n),
        name=name,
        method=method,
    )


@formula
def mass(members: Members, slot: Array) -> Array:
    """The sum of the weights of a cluster's rows, or 1 for complete linkage."""
    is_one = members.method == COMPLETE or weighs_equally(members.method)
    return 1.0 if is_one else members.size[slot]


@formula
def _from_mean_square(members: Members, a: int, b: int, mean: float, method: int) -> float:
    square = larger(mean - (members.spread[a] + members.spread[b]), 0.0)
    return mul(square, ward_factor(members.size[a], members.size[b])) if method == WARD else square


@formula
def value_from_total(members: Members, a: int, b: int, total: float) -> float:
    """`total` is the fold over all pairs of the two clusters' rows."""
    mean, method = mean_of(total, mass(members, a), mass(members, b)), members.method
    return mean if method < WARD else _from_mean_square(members, a, b, mean, method)


@formula
def centre_band(
    i: int, j: int, members: Members, queries: Array, targets: Array, band: Array
) -> None:
    """Turn a band of mean squares into values."""
    band[i, j] = _from_mean_square(members, queries[i], targets[j], band[i, j], members.method)


@formula
def centre_matrix(i: int, j: int, members: Members, slots: Array, values: Array) -> None:
    """Turn mean squares in pdist order into the squared distances of the centres."""
    if i < j:
        place = row_offset(len(slots), i) + j
        values[place] = _from_mean_square(members, slots[i], slots[j], values[place], CENTROID)


@formula
def list_rows(
    i: int, slots: Array, following: Array, start: Array, part: tuple[int, int], rows: Array
) -> None:
    """Cluster `slots[i]`'s rows go from `start[i]` on. Write that part, after those before it."""
    first, end = start[i] + part[0], min(start[i] + part[1], start[i + 1])
    if first < end:
        row = following[rows[first - 1]] if part[0] else slots[i]
        for place in range(first, end):
            rows[place], row = row, following[row]
