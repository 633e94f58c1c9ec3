"""Clusters of members with what a k-d tree needs to bound their values: centres or boxes."""

from typing import NamedTuple

from gpuclust.clusters.centres import Centres, difference_along
from gpuclust.clusters.interface import NOBODY, SLACK, join, position, value_within
from gpuclust.clusters.members import Members
from gpuclust.jit.arithmetic import larger, mul
from gpuclust.jit.decorators import Array, Record, formula, generic
from gpuclust.jit.hints import natural
from gpuclust.pairs.formulas import finish, rough, rough_of, start, step
from gpuclust.pairs.points import coordinate, value

# Two clusters of no more rows than this are quicker to compare than to guess about.
_FEW_MEMBERS = 6
# `far_pair` tries the outermost rows along this many columns at most.
_MOST_TRIED_COLUMNS = 8


@generic
def estimate(clusters: Record, a: int, b: int, cap: float) -> float:
    """Somewhat under `value_within`, but for rounding, and as quick for large clusters as small."""
    raise NotImplementedError


class CentredMembers(NamedTuple):
    """Average and weighted linkage. Under a norm, a mean distance is at least the centres'."""

    members: Members
    centres: Centres
    name: Array

    def value_within(self, a: int, b: int, cap: float) -> float:
        return value_within(self.members, a, b, cap)

    def estimate(self, a: int, b: int, cap: float) -> float:
        pair = self.members.points.pair
        state = start(pair, 0.0)
        for k in range(self.centres.offset.shape[1]):
            state = step(pair, state, difference_along(self.centres, a, b, k), 0.0)
        return finish(pair, state)

    def member_count(self, slot: int) -> int:
        return self.members.count[slot]

    def join(self, kept: int, gone: int, between: float) -> None:
        join(self.members, kept, gone, between)
        join(self.centres, kept, gone, between)

    def position(self, slot: int, k: int, origin: float) -> float:
        return position(self.centres, slot, k, origin)

    def search_radius(self, slot: int, found: float, error: float) -> float:
        return rough_of(self.members.points.pair, found + error)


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
        """Boxes are compared without slack, by the very operations that give a distance.

        Any slack would leave nothing to skip across a gap that dwarfs the other columns.
        """
        points, following, last = self.members.points, self.members.following, self.members.last
        box, limit = self.box, rough_limit(points, cap)
        farthest = farther(points, a, b, (-1.0, a, b))
        if farthest[0] <= limit and self.members.count[a] + self.members.count[b] > _FEW_MEMBERS:
            row, other = _across(self, a, b)
            farthest = farther(points, row, other, farthest)
        row = a
        while row != NOBODY and farthest[0] <= limit:
            if last[row] != row and _most_to_box(self, box[row, 0], box[row, 1], b) <= farthest[0]:
                row = following[last[row]]
                continue
            farthest = farthest_from(self, row, b, farthest, limit)
            row = following[row]
        return value(points, farthest[1], farthest[2])

    def estimate(self, a: int, b: int, cap: float) -> float:
        points = self.members.points
        _, row, other = far_pair(self, a, b, rough_limit(points, cap))
        return value(points, row, other)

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

    def search_radius(self, slot: int, found: float, error: float) -> float:
        return rough_of(self.members.points.pair, found + error)


@formula
def farther(points: Record, a: int, b: int, pair: tuple[float, int, int]) -> tuple[float, int, int]:
    """The farther of rows (a, b) and `pair`, as (rough distance, row, row)."""
    state = start(points.pair, 0.0)
    for k in range(points.rows.shape[1]):
        state = step(points.pair, state, coordinate(points, a, k), coordinate(points, b, k))
    found = rough(points.pair, state)
    if found > pair[0]:
        return found, natural(a), natural(b)
    return pair[0], natural(pair[1]), natural(pair[2])


@formula
def rough_limit(points: Record, cap: float) -> float:
    """A pair of rows whose rough distance is above this is farther apart than `cap`."""
    return mul(rough_of(points.pair, cap), SLACK)


@formula
def farthest_from(
    boxed: BoxedMembers, row: int, b: int, pair: tuple[float, int, int], limit: float
) -> tuple[float, int, int]:
    """`farther` of one row and each row of cluster b, until a pair is beyond the rough `limit`."""
    members, other, farthest = boxed.members, b, (pair[0], natural(pair[1]), natural(pair[2]))
    own = members.points.rows[row]
    while other != NOBODY and farthest[0] <= limit:
        if members.last[other] != other and _most_to_box(boxed, own, own, other) <= farthest[0]:
            other = members.following[members.last[other]]
            continue
        farthest = farther(members.points, row, other, farthest)
        other = members.following[other]
    return farthest


@formula
def far_pair(boxed: BoxedMembers, a: int, b: int, limit: float) -> tuple[float, int, int]:
    """Nearly the farthest pair: each end in turn moves to the best of its cluster's outermost."""
    points, outermost = boxed.members.points, boxed.outermost
    row, other = _across(boxed, a, b)
    pair = farther(points, row, other, (-1.0, a, b))
    for turn in range(4):
        for k in range(min(outermost.shape[2], _MOST_TRIED_COLUMNS) if pair[0] <= limit else 0):
            for side in range(2):
                row = pair[1] if turn & 1 else outermost[a, side, k]
                other = outermost[b, side, k] if turn & 1 else pair[2]
                pair = farther(points, row, other, pair)
    return pair


@formula
def _across(boxed: BoxedMembers, a: int, b: int) -> tuple[int, int]:
    """The two rows that lie farthest apart along one axis: a good first guess."""
    widest, row, other = -1.0, a, b
    for k in range(boxed.box.shape[2]):
        for side in range(2):
            span = abs(boxed.box[a, side, k] - boxed.box[b, 1 - side, k])
            if span > widest:
                widest = span
                row, other = boxed.outermost[a, side, k], boxed.outermost[b, 1 - side, k]
    return row, other


@formula
def _most_to_box(boxed: BoxedMembers, low: Array, high: Array, slot: int) -> float:
    """The greatest rough distance from a point between `low` and `high` to the slot's box."""
    pair, box = boxed.members.points.pair, boxed.box
    state = start(pair, 0.0)
    for k in range(len(low)):
        span = larger(high[k] - box[slot, 0, k], box[slot, 1, k] - low[k])
        state = step(pair, state, span, 0.0)
    return rough(pair, state)


def members_of(clusters: Record) -> Record:
    """The clusters without what a k-d tree added."""
    return clusters.members if isinstance(clusters, CentredMembers | BoxedMembers) else clusters
