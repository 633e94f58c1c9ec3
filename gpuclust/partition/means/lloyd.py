"""Lloyd's iterations: move each centre to its rows, and each row to its nearest centre."""

import math
from numbers import Real
from typing import Any, NamedTuple

import numpy as np

from gpuclust.backend.protocol import Backend
from gpuclust.jit.decorators import Array, formula
from gpuclust.pairs.points import Points, value_between
from gpuclust.partition.means.bounds import BoundedSearch
from gpuclust.partition.means.centres import Means, Medians
from gpuclust.partition.means.keys import KeySearch
from gpuclust.runtime.progress import Progress
from gpuclust.runtime.slices import interruptibly


@formula
def _measure_cost(i: int, points: Points, centres: Points, cluster: Array, costs: Array) -> None:
    costs[i] = value_between(points, i, centres, cluster[i])


class Assigner:
    """Finds each row's nearest centre, as the centres move. A tie goes to the first centre.

    `points` are on the device. Centres and clusters are on the host.
    """

    def __init__(self, points: Points, backend: Backend) -> None:
        self.points, self.backend = points, backend
        self._by_keys: KeySearch | None = None
        self._bounded: BoundedSearch | None = None

    def nearest(self, centres: Array) -> Array:
        self._by_keys = self._by_keys or KeySearch(self.points, len(centres))
        if (cluster := self._by_keys.nearest(centres)) is not None:
            return cluster
        self._bounded = self._bounded or BoundedSearch(self.points, len(centres), self.backend)
        return self._bounded.nearest(centres)

    def costs(self, centres: Array, cluster: Array) -> Array:
        """Each row's cost at its own centre."""
        backend, n = self.backend, len(cluster)
        costs, there = backend.xp.empty(n), Points(backend.put(centres), self.points.pair)
        cluster = backend.put(cluster.astype(np.int64, copy=False))
        backend.each(_measure_cost, n, self.points, there, cluster, costs)
        return backend.get(costs)

    def assign(self, centres: Array) -> tuple[Array, Array, Array]:
        """The centres, clusters and sizes, with no cluster empty.

        An empty one takes the row that costs most, among those that are not alone.
        """
        cluster = self.nearest(centres)
        sizes = np.bincount(cluster, minlength=len(centres))
        for empty in np.flatnonzero(sizes == 0):
            row = int(np.where(sizes[cluster] > 1, self.costs(centres, cluster), -1.0).argmax())
            centres = centres.copy()
            centres[empty] = self.backend.get(self.points.rows[row])
            sizes[cluster[row]] -= 1
            cluster[row], sizes[empty] = empty, 1
        return centres, cluster, sizes


def _mean_variance(rows: Array, weights: Array | None) -> float:
    """Shifted first, or the rounded mean of a vast constant column would count as its spread."""
    offsets = rows - rows[0]
    offsets -= np.average(offsets, 0, weights)
    squares = np.square(offsets, out=offsets)
    return float((squares if weights is None else np.average(squares, 0, weights)).mean())


def read_tolerance(tol: Any, rows: Array, weights: Array | None) -> float:
    """`Lloyd.least_move`, from the argument `tol`."""
    if not isinstance(tol, Real) or isinstance(tol, bool):
        raise TypeError(f"tol must be a number, not {tol!r}")
    if not 0 <= float(tol) < math.inf:
        raise ValueError(f"tol must be finite and not negative, not {tol}")
    return float(tol) * interruptibly(rows.size, _mean_variance, rows, weights) if tol else 0.0


class Run(NamedTuple):
    cluster: Array
    centres: Array
    costs: Array  # of each cluster
    iterations: int
    has_converged: bool


class Lloyd(NamedTuple):
    assigner: Assigner
    kind: type[Means | Medians]
    weights: Array | None
    max_iter: int
    least_move: float  # a run ends when its centres' squared moves add up to less
    progress: Progress

    def run(self, centres: Array, iterations: int = 0) -> Run:
        """Iterate from these centres. `iterations` of `max_iter` have been spent already."""
        assigner, weights, has_converged = self.assigner, self.weights, False
        finder = self.kind(assigner.points.rows, weights, len(centres), assigner.backend)
        centres, cluster, sizes = assigner.assign(centres)
        while iterations < self.max_iter and not has_converged:
            centres_before, cluster_before = centres, cluster
            centres, cluster, sizes = assigner.assign(finder.of(cluster, sizes, centres))
            iterations, has_converged = iterations + 1, np.array_equal(cluster_before, cluster)
            if self.least_move and not has_converged:
                has_converged = ((centres - centres_before) ** 2).sum() <= self.least_move
            self.progress.advance(1)
        costs = assigner.costs(centres, cluster)
        costs = np.bincount(cluster, costs if weights is None else costs * weights)
        return Run(cluster, centres, costs, iterations, has_converged)
