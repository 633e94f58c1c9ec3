"""Clusters known by their centres: ward, centroid and median, and the means of squared distances.

The mean squared distance between the rows of A and B is |mA - mB|^2 + vA + vB, with v the mean
squared distance to the centre m. So average and weighted linkage on cosine need no members.
"""

from typing import Any, NamedTuple

import numpy as np

from gpuclust.clusters.interface import centre_of, position, trait
from gpuclust.clusters.updates import WARD, share, ward_factor
from gpuclust.jit.arithmetic import fma, mul, sqrt
from gpuclust.jit.atomics import atomic_add
from gpuclust.jit.decorators import Array, Real, Record, formula
from gpuclust.jit.hints import natural
from gpuclust.pairs.points import coordinate


@formula
def centre_difference(row_a: Real, row_b: Real, offset_a: Real, offset_b: Real) -> Real:
    return (row_a - row_b) + (offset_a - offset_b)


@formula
def centre_value(method: int, square: Real, trait_a: Real, trait_b: Real) -> Real:
    """From the squared distance of two centres and their traits: sizes for ward, else spreads."""
    if method == WARD:
        return mul(square, ward_factor(trait_a, trait_b))
    return square + (trait_a + trait_b)


@formula
def joined_spread(
    method: int, sizes: tuple[float, float], spreads: tuple[float, float], square: float
) -> float:
    """The spread of the union of two clusters whose centres are at this squared distance."""
    first, second = share(method, sizes[1], sizes[0]), share(method, sizes[0], sizes[1])
    return fma(first, fma(second, square, spreads[0]), mul(second, spreads[1]))


@formula
def offset_of(centres: "Centres", slot: int, k: int) -> float:
    return centres.offset[natural(centres.offset_row[natural(slot)]), k]


@formula
def difference_along(centres: "Centres", a: int, b: int, k: int) -> float:
    row_a, row_b = coordinate(centres.points, a, k), coordinate(centres.points, b, k)
    return centre_difference(row_a, row_b, offset_of(centres, a, k), offset_of(centres, b, k))


class _Centre(NamedTuple):
    row: Record
    offset: Array

    def position(self, slot: int, k: int, origin: float) -> float:
        return position(self.row, slot, k, origin) + self.offset[k]


class Centres(NamedTuple):
    """A centre is its slot's row plus an offset: a plain mean would lose tight, distant groups."""

    points: Record  # `Points` or `NarrowPoints`
    offset: Array  # row 0 is zeros, for unmerged slots. A merge of two of those takes a new row
    offset_row: Array  # each slot's row of `offset`. One last entry counts the rows in use
    size: Array
    spread: Array  # the mean squared distance to the centre; 0 for ward, centroid and median
    name: Array
    method: int

    def value(self, a: int, b: int) -> float:
        square = 0.0
        for k in range(self.offset.shape[1]):
            difference = difference_along(self, a, b, k)
            square = fma(difference, difference, square)
        return centre_value(self.method, square, trait(self, a), trait(self, b))

    def join(self, kept: int, gone: int, between: float) -> None:
        spread, sizes = self.spread, (self.size[kept], self.size[gone])
        weight, square = share(self.method, sizes[0], sizes[1]), 0.0
        row = max(self.offset_row[kept], self.offset_row[gone])
        if row == 0:  # merges take rows in any order, which no value depends on
            row = atomic_add(self.offset_row, len(spread), 1)
        for k in range(self.offset.shape[1]):
            step = difference_along(self, gone, kept, k)
            self.offset[natural(row), k] = fma(weight, step, offset_of(self, kept, k))
            square = fma(step, step, square)
        self.offset_row[kept] = row
        if self.method < WARD:  # average or weighted
            spread[kept] = joined_spread(self.method, sizes, (spread[kept], spread[gone]), square)
        self.size[kept] += self.size[gone]

    def position(self, slot: int, k: int, origin: float) -> float:
        return (coordinate(self.points, slot, k) - origin) + offset_of(self, slot, k)

    def centre_of(self, slot: int) -> Record:
        return _Centre(centre_of(self.points, slot), self.offset[natural(self.offset_row[slot])])

    def trait(self, slot: int) -> float:
        return self.size[slot] if self.method == WARD else self.spread[slot]

    def lower_bound(self, separation: float, own_trait: float, low: float, high: float) -> float:
        return centre_value(self.method, separation, own_trait, low)

    def bound_is_value(self) -> bool:
        return True

    def search_radius(self, slot: int, found: float, error: float) -> float:
        root = fma(error, self.size[slot] + 1.0, sqrt(found))  # above the root of Ward's factor
        return mul(root, root)

    def square_terms(self, slot: int) -> tuple[float, float]:
        return self.spread[slot], 0.5 / self.size[slot] if self.method == WARD else 0.5


def lone_centres(xp: Any, points: Record, size: Array, name: Array, method: int) -> Centres:
    """A cluster for each row. On the host, offsets that are never written take no memory."""
    n, d = points.shape
    offset_row = xp.zeros(n + 1, np.int64)
    offset_row[n] = 1
    return Centres(points, xp.zeros((n // 2 + 1, d)), offset_row, size, xp.zeros(n), name, method)
