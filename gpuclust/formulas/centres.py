"""Clusters known by their centres: ward, centroid and median, and the means of squared distances.

The mean squared distance between the rows of A and B is |mA - mB|^2 + vA + vB, with v the mean
squared distance to the centre m. So average and weighted linkage on cosine need no members.
"""

from typing import NamedTuple

from gpuclust.formulas.arithmetic import fma, mul
from gpuclust.formulas.jit import Array, Real, formula
from gpuclust.formulas.methods import AVERAGE, WARD, WEIGHTED, share, ward_factor
from gpuclust.formulas.points import Points


@formula
def centre_difference(row_a: Real, row_b: Real, offset_a: Real, offset_b: Real) -> Real:
    return (row_a - row_b) + (offset_a - offset_b)


@formula
def centre_value(method: int, square: Real, tag_a: Real, tag_b: Real) -> Real:
    """From the squared distance of two centres and their tags: sizes for ward, else spreads."""
    if method == WARD:
        return mul(square, ward_factor(tag_a, tag_b))
    return square + (tag_a + tag_b)


class Centres(NamedTuple):
    """A centre is its slot's row plus an offset: a plain mean would lose tight, distant groups."""

    points: Points
    offset: Array
    size: Array
    spread: Array  # v above; 0 for the other methods
    name: Array
    method: int

    def value(self, a: int, b: int) -> float:
        rows, offset = self.points.rows, self.offset
        square = 0.0
        for k in range(rows.shape[1]):
            difference = centre_difference(rows[a, k], rows[b, k], offset[a, k], offset[b, k])
            square = fma(difference, difference, square)
        tags = self.size if self.method == WARD else self.spread
        return centre_value(self.method, square, tags[a], tags[b])

    def join(self, kept: int, gone: int) -> None:
        rows, offset, spread = self.points.rows, self.offset, self.spread
        weight = share(self.method, self.size[kept], self.size[gone])
        square = 0.0
        for k in range(rows.shape[1]):
            step = centre_difference(rows[gone, k], rows[kept, k], offset[gone, k], offset[kept, k])
            offset[kept, k] = fma(weight, step, offset[kept, k])
            square = fma(step, step, square)
        if self.method == AVERAGE or self.method == WEIGHTED:
            rest = share(self.method, self.size[gone], self.size[kept])
            spread[kept] = fma(rest, fma(weight, square, spread[kept]), mul(weight, spread[gone]))
        self.size[kept] += self.size[gone]

    def position(self, slot: int, k: int, origin: float) -> float:
        return (self.points.rows[slot, k] - origin) + self.offset[slot, k]

    def tag(self, slot: int) -> float:
        return self.size[slot] if self.method == WARD else self.spread[slot]

    def lower_bound(self, gap: float, own_tag: float, low: float, high: float) -> float:
        return centre_value(self.method, gap, own_tag, low)

    def square_terms(self, slot: int) -> tuple[float, float]:
        return self.spread[slot], 0.5 / self.size[slot] if self.method == WARD else 0.5
