"""Each row's nearest centre, kept up as the centres move. A tie goes to the first centre."""

import math

import numpy as np

from gpuclust.formulas.jit import Array, formula
from gpuclust.formulas.pairs import Squared
from gpuclust.formulas.points import Points, value_between
from gpuclust.partition.bounds import (
    MOST_GROUPS,
    Bounds,
    decide_from_tile,
    follow_moves,
    measure_move,
)
from gpuclust.runtime.backend import Backend
from gpuclust.runtime.limits import require_memory
from gpuclust.runtime.progress import Progress

# Beyond this many groups, their bounds take no more memory than the rows.
_FEWEST_GROUPS = 8


@formula
def _measure_cost(i: int, points: Points, centres: Points, cluster: Array, costs: Array) -> None:
    costs[i] = value_between(points, i, centres, cluster[i])


class Assignment:
    """`points` are on the device. `centres`, `cluster` and `sizes` are on the host."""

    def __init__(self, points: Points, centres: Array, backend: Backend) -> None:
        (n, d), k, xp = points.shape, len(centres), backend.xp
        self.points, self.backend, self.centres = points, backend, centres
        groups = min(k, MOST_GROUPS, max(2 * d, _FEWEST_GROUPS))
        require_memory(n * (4 * groups + 64), f"kmeans on {n:,} rows")
        self._bounds = Bounds(
            xp.empty(n, np.int64),
            xp.empty(n),
            xp.empty(n),
            xp.empty((n, groups), np.float32),
            backend.put(np.zeros(groups)),
            isinstance(points.pair, Squared),
            (d + 8) * 2.0**-50,
        )
        self._needs_tile = xp.empty(n, np.bool_)
        self._tile = xp.empty((min(n, backend.band_rows(k + d)), k))
        self._search(np.arange(n))

    def _on_device(self) -> Points:
        return Points(self.backend.put(self.centres), self.points.pair)

    def _search(self, rows: Array) -> None:
        backend, centres, height = self.backend, self._on_device(), len(self._tile)
        for top in range(0, len(rows), height):
            band = backend.put(rows[top : top + height])
            tile = self._tile[: len(band)]
            backend.distances(self.points.take(band), centres, tile.reshape(-1), Progress(False))
            backend.each(decide_from_tile, len(band), tile, band, self._bounds)
        self.cluster = backend.get(self._bounds.cluster).copy()
        self.sizes = np.bincount(self.cluster, minlength=len(self.centres))

    def move(self, centres: Array) -> None:
        backend, before, k = self.backend, self._on_device(), len(centres)
        self.centres, groups = centres, self._bounds.marks.shape[1]
        after, moves = self._on_device(), backend.xp.empty(k)
        backend.each(measure_move, k, before, after, self._bounds, moves)
        own = backend.get(moves)
        second, longest = np.sort(np.append(own, 0.0))[-2:]
        moves = backend.put(np.stack([own, np.where(own == longest, second, longest)]))
        of_group = np.append(own, np.zeros(-k % groups)).reshape(-1, groups).max(axis=0)
        travelled = np.nextafter(backend.get(self._bounds.travelled) + of_group, math.inf)
        bounds = self._bounds = self._bounds._replace(travelled=backend.put(travelled))
        needs_tile = self._needs_tile
        backend.each(follow_moves, len(needs_tile), self.points, after, moves, bounds, needs_tile)
        self._search(np.flatnonzero(backend.get(needs_tile)))

    def costs(self) -> Array:
        """Of each row, at its centre."""
        backend, n = self.backend, len(self.cluster)
        costs, cluster = backend.xp.empty(n), backend.put(self.cluster)
        backend.each(_measure_cost, n, self.points, self._on_device(), cluster, costs)
        return backend.get(costs)

    def fill_empty_clusters(self) -> None:
        """Each takes the row that costs most, among those that are not alone."""
        for empty in np.flatnonzero(self.sizes == 0):
            row = int(np.where(self.sizes[self.cluster] > 1, self.costs(), -1.0).argmax())
            self.centres = self.centres.copy()
            self.centres[empty] = self.backend.get(self.points.rows[row])
            self.sizes[self.cluster[row]] -= 1
            self.cluster[row], self.sizes[empty] = empty, 1
            self._bounds.upper[:] = math.inf  # with the next two, no bound is left
            self._bounds.lower[:] = 0.0
            self._bounds.marks[:] = 0.0
