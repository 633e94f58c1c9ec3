"""Clusters known by their rows: complete, average and weighted linkage on any metric."""

from typing import NamedTuple

from gpuclust.formulas.arithmetic import LARGEST, larger, mul
from gpuclust.formulas.centres import Centres, joined_spread
from gpuclust.formulas.clusters import NOBODY, SLACK, join, position, value_within
from gpuclust.formulas.condensed import row_offset
from gpuclust.formulas.groups import fold, mean_of
from gpuclust.formulas.jit import Array, Record, formula
from gpuclust.formulas.methods import CENTROID, COMPLETE, WARD, halves, ward_factor
from gpuclust.formulas.pairs import finish, rough, rough_of, start, step
from gpuclust.formulas.points import coordinate, value

# Two clusters of no more rows than this are quicker to compare than to guess about.
_FEW_MEMBERS = 6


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
    size: Array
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
                row = self.following[row]
            total = fold(farthest, total, self.weight[other], column)
            if farthest and total > cap:
                break
            other = self.following[other]
        mean = mean_of(total, mass(self, a), mass(self, b))
        return mean if self.method < WARD else _from_mean_square(self, a, b, mean, self.method)

    def join(self, kept: int, gone: int, between: float) -> None:
        self.following[self.last[kept]] = gone
        self.last[kept] = self.last[gone]
        self.count[kept] += self.count[gone]
        sizes, spreads = (self.size[kept], self.size[gone]), (self.spread[kept], self.spread[gone])
        if self.method >= WARD:
            square = between / ward_factor(sizes[0], sizes[1]) if self.method == WARD else between
            self.spread[kept] = joined_spread(self.method, sizes, spreads, square)
        self.size[kept] += self.size[gone]
        row = kept if halves(self.method) else NOBODY
        while row != NOBODY:
            # Rows this light count for nothing, and subnormal weights are slow.
            self.weight[row] = mul(self.weight[row], 0.5) if self.weight[row] > 2.0**-400 else 0.0
            row = self.following[row]

    def position(self, slot: int, k: int, origin: float) -> float:
        return coordinate(self.points, slot, k) - origin

    def from_square(self, square: float) -> float:
        return finish(self.points.pair, (square,))


@formula
def mass(members: Members, slot: int) -> float:
    return 1.0 if members.method == COMPLETE or halves(members.method) else members.size[slot]


@formula
def _from_mean_square(members: Members, a: int, b: int, mean: float, method: int) -> float:
    square = larger(mean - (members.spread[a] + members.spread[b]), 0.0)
    return mul(square, ward_factor(members.size[a], members.size[b])) if method == WARD else square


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
def lay_out(
    i: int, members: Members, slots: Array, first: Array, rows: Array, masses: Array
) -> None:
    """Write cluster `slots[i]`'s rows from `first[i]` on."""
    row = slots[i]
    masses[i] = mass(members, row)
    for place in range(first[i], first[i + 1]):
        rows[place] = row
        row = members.following[row]


class CentredMembers(NamedTuple):
    """For a spatial tree. A norm is convex, so a mean distance is at least that of the centres."""

    members: Members
    centres: Centres
    name: Array

    def value_within(self, a: int, b: int, cap: float) -> float:
        return value_within(self.members, a, b, cap)

    def member_count(self, slot: int) -> int:
        return self.members.count[slot]

    def join(self, kept: int, gone: int, between: float) -> None:
        join(self.members, kept, gone, between)
        join(self.centres, kept, gone, between)

    def position(self, slot: int, k: int, origin: float) -> float:
        return position(self.centres, slot, k, origin)

    def reach(self, slot: int, found: float, blur: float) -> float:
        return rough_of(self.members.points.pair, found + blur)


class BoxedMembers(NamedTuple):
    """Complete linkage in few dimensions, where boxes rule out most pairs of rows.

    A slot that has merged away keeps its box and its last row. So each row of a list heads a run
    of rows with a known box, and the whole run can be skipped.
    """

    members: Members
    box: Array  # slots x (low, high) x columns
    outermost: Array  # the row that touches each side of each box
    name: Array

    def value_within(self, a: int, b: int, cap: float) -> float:
        points, following, last = self.members.points, self.members.following, self.members.last
        greatest = value(points, a, b)
        row = a
        if greatest <= cap and self.members.count[a] + self.members.count[b] > _FEW_MEMBERS:
            greatest = larger(_across(self, a, b), greatest)
        while row != NOBODY and greatest <= cap:
            if last[row] != row and not _may_exceed(self, self.box[row], b, greatest):
                row = following[last[row]]
                continue
            other = b
            while other != NOBODY and greatest <= cap:
                if last[other] != other and not _row_may_exceed(self, row, other, greatest):
                    other = following[last[other]]
                    continue
                greatest = larger(value(points, row, other), greatest)
                other = following[other]
            row = following[row]
        return greatest

    def join(self, kept: int, gone: int, between: float) -> None:
        join(self.members, kept, gone, between)
        for k in range(self.box.shape[2]):
            for side in range(2):
                own, other = self.box[kept, side, k], self.box[gone, side, k]
                if other > own if side else other < own:
                    self.box[kept, side, k] = other
                    self.outermost[kept, side, k] = self.outermost[gone, side, k]

    def position(self, slot: int, k: int, origin: float) -> float:
        """Any row will do: the greatest distance is at least that of the slots' own rows."""
        return self.members.points.rows[slot, k] - origin

    def reach(self, slot: int, found: float, blur: float) -> float:
        return rough_of(self.members.points.pair, found + blur)


@formula
def _across(boxed: BoxedMembers, a: int, b: int) -> float:
    """The distance of the two rows that lie farthest apart along one axis: a good first guess."""
    widest, row, other = -1.0, a, b
    for k in range(boxed.box.shape[2]):
        for side in range(2):
            span = abs(boxed.box[a, side, k] - boxed.box[b, 1 - side, k])
            if span > widest:
                widest, row, other = (
                    span,
                    boxed.outermost[a, side, k],
                    boxed.outermost[b, 1 - side, k],
                )
    return value(boxed.members.points, row, other)


@formula
def _may_exceed(boxed: BoxedMembers, box: Array, slot: int, distance: float) -> bool:
    pair = boxed.members.points.pair
    state = start(pair, 0.0)
    for k in range(box.shape[1]):
        span = larger(box[1, k] - boxed.box[slot, 0, k], boxed.box[slot, 1, k] - box[0, k])
        state = step(pair, state, span, 0.0)
    return mul(rough(pair, state), SLACK) > rough_of(pair, distance)


@formula
def _row_may_exceed(boxed: BoxedMembers, row: int, slot: int, distance: float) -> bool:
    rows, pair = boxed.members.points
    state = start(pair, 0.0)
    for k in range(rows.shape[1]):
        span = larger(rows[row, k] - boxed.box[slot, 0, k], boxed.box[slot, 1, k] - rows[row, k])
        state = step(pair, state, span, 0.0)
    return mul(rough(pair, state), SLACK) > rough_of(pair, distance)


def members_of(clusters: Record) -> Record:
    """The clusters without what a spatial tree added."""
    return clusters.members if isinstance(clusters, CentredMembers | BoxedMembers) else clusters
