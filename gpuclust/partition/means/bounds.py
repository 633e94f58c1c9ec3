"""Bounds that spare most of k-means' distances, and never change its result.

A row has an upper bound on the length to its centre, a lower bound on the length to any other
(Hamerly, 2010), and one for each group of centres (Elkan, 2003; Ding and others, 2015). Lengths
obey the triangle inequality: they are costs, or the roots of squared ones. Bounds are widened by
more than any rounding, so a centre is skipped only if its exact cost is strictly greater.
"""

import math
from typing import NamedTuple

import numpy as np

from gpuclust.backend.protocol import Backend
from gpuclust.jit.arithmetic import count_ones, fma, from_bits, mul, smaller, sqrt, to_bits
from gpuclust.jit.decorators import Array, formula
from gpuclust.metrics.prepared import TOP_EXPONENT
from gpuclust.pairs.formulas import Squared
from gpuclust.pairs.points import Points, value_between
from gpuclust.partition.costs import is_nearer, nearest_two, rough_cost
from gpuclust.runtime.limits import require_memory
from gpuclust.runtime.progress import Progress

# There are two groups of centres for each column, so that their bounds take no more memory than the
# rows, but no fewer than this, and no more than have a bit each in an int64.
_FEWEST_GROUPS, _MOST_GROUPS = 8, 64
# Lengths are brought to the top of float32's range, which leaves room for ordinary rows under one
# with a fill value of 1e37. The floor covers whatever underflows.
_ZOOM, _FLOOR, _LARGEST_BOUND = 2.0 ** (100 - TOP_EXPONENT), 2.0**-120, 2.0**127
_UNDER_FLOAT32_ROUNDING = 1 - 2.0**-22
# One distance by itself takes about as long as this many in a tile.
_TILE_ADVANTAGE = 6


class _Bounds(NamedTuple):
    cluster: Array
    upper: Array
    lower: Array
    # Rows x groups, float32, leaving out the row's own centre. Centre c is in group c % groups. An
    # entry is the bound plus `travelled` at the time it was made, so no move has to rewrite it.
    group_bounds: Array
    travelled: Array  # for each group, the sum over all iterations of its longest move
    is_squared: bool
    slack: float  # several times the relative error of a computed length


@formula
def _at_most(bounds: _Bounds, cost: float) -> float:
    length = sqrt(cost) if bounds.is_squared else cost
    return fma(length, mul(1.0 + bounds.slack, _ZOOM), _FLOOR)


@formula
def _at_least(bounds: _Bounds, cost: float) -> float:
    length = sqrt(cost) if bounds.is_squared else cost
    return fma(length, mul(1.0 - bounds.slack, _ZOOM), -_FLOOR)


@formula
def _stored_bound(bounds: _Bounds, group: int, cost: float) -> float:
    bound = fma(_at_least(bounds, cost) + bounds.travelled[group], _UNDER_FLOAT32_ROUNDING, -_FLOOR)
    return smaller(bound, _LARGEST_BOUND)


@formula
def _measure_move(c: int, before: Points, after: Points, bounds: _Bounds, moves: Array) -> None:
    moves[c] = _at_most(bounds, value_between(before, c, after, c))


@formula
def _groups_within(bounds: _Bounds, i: int, upper: float) -> tuple[int, float]:
    """A bit for each group that may have a centre within `upper`, and a bound on all groups."""
    group_bounds, groups, lowest = bounds.group_bounds[i], 0, to_bits(math.inf)
    for group in range(len(group_bounds)):
        lower = np.float64(group_bounds[group]) - bounds.travelled[group]
        groups |= (1 if lower <= upper else 0) << group
        lowest = min(lowest, to_bits(lower))  # vectorises; and any negative number is a bound
    return groups, from_bits(lowest)


@formula
def _search_groups(
    i: int, groups: int, least: float, points: Points, centres: Points, bounds: _Bounds
) -> float:
    """Try the centres of these groups. Takes and returns the row's cost at its best centre."""
    group_bounds, best = bounds.group_bounds[i], bounds.cluster[i]
    upper, count = _at_most(bounds, least), len(group_bounds)
    while groups:
        group = count_ones(~groups & (groups - 1))
        groups &= groups - 1
        if np.float64(group_bounds[group]) - bounds.travelled[group] > upper:
            continue
        group_bounds[group], c = math.inf, group
        while c < len(centres.rows):
            if c != best:
                cost, its_group = rough_cost(points, i, centres, c), group
                may_be_nearer = _at_least(bounds, cost) <= _at_most(bounds, least)
                if may_be_nearer and is_nearer(points, i, centres, c, best):
                    cost, least, its_group, best = least, cost, best % count, c
                group_bounds[its_group] = smaller(
                    _stored_bound(bounds, its_group, cost), group_bounds[its_group]
                )
            c += count
    bounds.cluster[i] = best
    return least


@formula
def _follow_moves(
    i: int, points: Points, centres: Points, moves: Array, bounds: _Bounds, needs_tile: Array
) -> None:
    """Update a row's bounds. `moves` has each centre's own move, and the longest of the others."""
    own, needs_tile[i] = bounds.cluster[i], False
    upper = mul(bounds.upper[i] + moves[0, own], 1.0 + bounds.slack)
    lower = mul(bounds.lower[i] - moves[1, own], 1.0 - bounds.slack)
    if upper >= lower:
        groups, lower = _groups_within(bounds, i, upper)
        if groups:
            least = rough_cost(points, i, centres, own)
            upper = _at_most(bounds, least)
            most = 1 + bounds.group_bounds.shape[1] // _TILE_ADVANTAGE
            if count_ones(groups) > most:
                groups = _groups_within(bounds, i, upper)[0]
            if count_ones(groups) > most:
                needs_tile[i] = True
            else:
                least = _search_groups(i, groups, least, points, centres, bounds)
                upper, lower = _at_most(bounds, least), 0.0
    bounds.upper[i], bounds.lower[i] = upper, lower


@formula
def _decide_from_tile(i: int, tile: Array, rows: Array, bounds: _Bounds) -> None:
    """Set a row's cluster and bounds from its costs at all centres, which it overwrites."""
    costs, row = tile[i], rows[i]
    cluster, least, second = nearest_two(costs)
    bounds.cluster[row], costs[cluster], group_bounds = cluster, math.inf, bounds.group_bounds[row]
    bounds.upper[row], bounds.lower[row] = _at_most(bounds, least), _at_least(bounds, second)
    first = len(group_bounds)
    while first < len(costs):
        later = costs[first : first + len(group_bounds)]
        for group in range(len(later)):
            costs[group] = smaller(later[group], costs[group])
        first += len(group_bounds)
    for group in range(len(group_bounds)):
        group_bounds[group] = _stored_bound(bounds, group, costs[group])


class BoundedSearch:
    """Nearest centres by these bounds, for any device, cost and number of centres."""

    def __init__(self, points: Points, k: int, backend: Backend) -> None:
        (n, d), xp = points.shape, backend.xp
        self._points, self._backend = points, backend
        groups = min(k, _MOST_GROUPS, max(2 * d, _FEWEST_GROUPS))
        require_memory(n * (4 * groups + 64), f"kmeans on {n:,} rows")
        by_row = xp.empty(n, np.int64), xp.empty(n), xp.empty(n), xp.empty((n, groups), np.float32)
        is_squared, slack = isinstance(points.pair, Squared), (d + 8) * 2.0**-50
        self._bounds = _Bounds(*by_row, xp.zeros(groups), is_squared, slack)
        self._tile = xp.empty((min(n, backend.band_rows(k + d)), k))
        self._centres: Points | None = None

    def rows_in_doubt(self, before: Points, after: Points) -> Array:
        backend, k, groups = self._backend, len(after.rows), self._bounds.group_bounds.shape[1]
        moves = backend.xp.empty(k)
        backend.each(_measure_move, k, before, after, self._bounds, moves)
        own = backend.get(moves)
        second, longest = np.sort(np.append(own, 0.0))[-2:]
        moves = backend.put(np.stack([own, np.where(own == longest, second, longest)]))
        of_group = np.append(own, np.zeros(-k % groups)).reshape(-1, groups).max(axis=0)
        travelled = np.nextafter(backend.get(self._bounds.travelled) + of_group, math.inf)
        bounds = self._bounds = self._bounds._replace(travelled=backend.put(travelled))
        needs_tile = backend.xp.empty(len(bounds.cluster), np.bool_)
        backend.each(_follow_moves, len(needs_tile), self._points, after, moves, bounds, needs_tile)
        return np.flatnonzero(backend.get(needs_tile))

    def nearest(self, centres: Array) -> Array:
        backend, points, before = self._backend, self._points, self._centres
        after = self._centres = Points(backend.put(centres), points.pair)
        rows = np.arange(len(points.rows)) if before is None else self.rows_in_doubt(before, after)
        for top in range(0, len(rows), len(self._tile)):
            band = backend.put(rows[top : top + len(self._tile)])
            tile = self._tile[: len(band)]
            backend.distances(points.take(band), after, tile.reshape(-1), Progress(False))
            backend.each(_decide_from_tile, len(band), tile, band, self._bounds)
        return backend.get(self._bounds.cluster).copy()
