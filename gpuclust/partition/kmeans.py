"""The public `kmeans`."""

import math
import warnings
from dataclasses import dataclass
from typing import Any

import numpy as np

from gpuclust.distances.defined import defined_points
from gpuclust.formulas.jit import Array, Record
from gpuclust.formulas.pairs import Squared
from gpuclust.formulas.points import Points
from gpuclust.inputs.counts import read_count
from gpuclust.inputs.dissimilarities import Rows
from gpuclust.inputs.names import look_up
from gpuclust.inputs.table import Table, read_table, require_finite
from gpuclust.metrics.table import Metric, read_metric
from gpuclust.partition.assignment import Assignment
from gpuclust.partition.centres import Directions, Means, Medians
from gpuclust.partition.lloyd import Lloyd, Run
from gpuclust.partition.seeding import read_cluster_count, refuse_too_few, seed_rows
from gpuclust.partition.tiles import Tiles
from gpuclust.partition.transfers import means_after_transfers
from gpuclust.runtime.device import choose_backend
from gpuclust.runtime.progress import Progress

_CENTRES: dict[str, type[Means | Medians]] = {
    "squaredeuclidean": Means,
    "cityblock": Medians,
    "cosine": Directions,
    "correlation": Directions,
}
_MAX_ITER = 1000
# Work is rows x clusters x columns. The default replicates share this much, up to their most.
_SHARED_WORK, _MOST_REPLICATES = 2**23, 30
_MOST_WORK_FOR_TRANSFERS = 2**20
_USUAL_ITERATIONS = 20  # only to choose a device


class ConvergenceWarning(UserWarning):
    """`kmeans` reached `max_iter` while rows were still changing cluster."""


@dataclass(frozen=True)
class KMeansResult:
    """What `kmeans` found. Entry c - 1 of `centers`, `sizes` and `withinss` is cluster c's."""

    labels: Array
    centers: Array
    sizes: Array
    withinss: Array
    iterations: int
    metric: str

    def predict(self, X: Any, *, device: str | None = None) -> Array:
        """The label of each row's nearest centre, from 1."""
        return nearest_centres(X, self.centers, self.metric, device) + 1


def _read_rows(data: Any, name: str) -> Table:
    table = read_table(data, name)
    require_finite(table)
    return table


def _read_metric(metric: Any) -> Metric:
    chosen = read_metric(metric)
    if chosen.name not in _CENTRES:
        raise ValueError(
            f"kmeans has no centre for {chosen.name}: choose sqeuclidean, cityblock, cosine or "
            "correlation, or use kmedoids, which takes any metric"
        )
    return chosen


def _prepare_both(table: Table, centres: Table, metric: Metric) -> tuple[Points, Array]:
    """Rows and centres at one scale."""
    n, d = table.shape
    if centres.shape[1] != d:
        raise ValueError(f"X has {d:,} columns, but {centres.name} has {centres.shape[1]:,}")
    if _CENTRES[metric.name] is Directions:
        return defined_points(Rows(table, metric)), defined_points(Rows(centres, metric)).rows
    assert metric.definition is not None
    both = metric.definition.prepare([table, centres], None).points
    return both.take(slice(n)), both.rows[n:]


def _unscaled(points: Points) -> Points:
    """Costs at the prepared rows' scale, where no sum of them overflows."""
    return Points(points.rows, points.pair._replace(unit=1.0))


def nearest_centres(X: Any, centres: Array, metric: str, device: str | None) -> Array:
    """For each row, counting from 0."""
    table = _read_rows(X, "X")
    points, prepared = _prepare_both(table, Table(centres, "centers"), read_metric(metric))
    backend = choose_backend(device, points.rows.size * len(prepared))
    try:
        return Assignment(backend.put(_unscaled(points)), prepared, backend).cluster
    finally:
        backend.release()


def _require_distinct(rows: Array, k: int) -> None:
    if len(np.unique(rows[: 4 * k], axis=0)) < k and (found := len(np.unique(rows, axis=0))) < k:
        refuse_too_few(found, k)


def _relocated(centres: Array, rows: Array, seed: int, replicate: int) -> Array:
    """One centre moved to a random row, which reaches optima that few starts do."""
    random, moved = np.random.default_rng([seed, replicate]), centres.copy()
    moved[random.integers(len(moved))] = rows[random.integers(len(rows))]
    return moved


def _refined(points: Points, centres: Array, lloyd: Lloyd) -> Run:
    run = lloyd.run(centres)
    is_small = points.rows.size * len(centres) <= _MOST_WORK_FOR_TRANSFERS
    if is_small and lloyd.kind is Means and run.has_converged:
        means = means_after_transfers(points, run.centres, run.cluster)
        if means is not None:
            further = lloyd.run(means)
            return further._replace(iterations=run.iterations + further.iterations)
    return run


def _best_run(points: Points, k: int, seed: int, replicates: int, lloyd: Lloyd) -> Run:
    tiles, best = Tiles(lloyd.points, lloyd.backend), None
    for replicate in range(replicates):
        if best is None or 2 * replicate <= replicates:
            centres = points.rows[seed_rows(tiles, k, seed, replicate)]
        else:
            centres = _relocated(best.centres, points.rows, seed, replicate)
        run = _refined(points, centres, lloyd)
        if best is None or math.fsum(run.costs) < math.fsum(best.costs):
            best = run
    assert best is not None
    return best


def _result(run: Run, pair: Record, metric: Metric) -> KMeansResult:
    withinss = run.costs * pair.unit * (pair.unit if isinstance(pair, Squared) else 1.0)
    centers, sizes = run.centres * pair.unit, np.bincount(run.cluster)
    return KMeansResult(run.cluster + 1, centers, sizes, withinss, run.iterations, metric.name)


def kmeans(
    X: Any,
    k: int,
    *,
    metric: Any = "sqeuclidean",
    start: Any = "plus",
    replicates: int | None = None,
    max_iter: int | None = None,
    seed: int = 0,
    device: str | None = None,
    progress: bool | None = None,
) -> KMeansResult:
    """Split the rows into k clusters, none empty, each around a centre.

    The result has the same bits on every device and for any number of threads.

    Parameters
    ----------
    X : n x d array, DataFrame, sparse matrix or GPU array
    k : int
        From 1 to the number of distinct rows.
    metric : "sqeuclidean", "cityblock", "cosine" or "correlation"
        A centre is the mean; the median of each column; or, for the last two, the direction of the
        mean of the normalised rows, at length 1.
    start : "plus" or k x d array
        Greedy k-means++, or the first centres.
    replicates : int, optional
        How many starts to try; the one of least cost is kept. By default 30 on small tables,
        falling to 1 as rows x columns x k passes 4 million. The second half of them move one centre
        of the best so far.
    max_iter : int, optional
        1,000 by default. A start runs until no row changes cluster; stopping short of that gives a
        `ConvergenceWarning`.
    seed : int
    device, progress
        As for `linkage`.

    Returns
    -------
    KMeansResult
        With `labels` (from 1), `centers`, `sizes`, `withinss` (each cluster's sum of distances to
        its centre), `iterations` and `predict(X)`.

    Examples
    --------
    >>> found = kmeans([[0], [2], [10], [14]], 2, start=[[0], [10]])
    >>> found.labels, found.centers.ravel(), found.withinss
    (array([1, 1, 2, 2]), array([ 1., 12.]), array([2., 8.]))
    >>> found.predict([[9]])
    array([2])
    """
    chosen, table = _read_metric(metric), _read_rows(X, "X")
    k, seed = read_cluster_count(k, table.shape[0]), read_count(seed, "seed", 0)
    max_iter = _MAX_ITER if max_iter is None else read_count(max_iter, "max_iter")
    work = table.shape[0] * table.shape[1] * k
    if replicates is not None:
        replicates = read_count(replicates, "replicates")
    if isinstance(start, str):
        look_up(start, {"plus": None, "k-means++": None}, "start")
        prepared, first = defined_points(Rows(table, chosen)), None
        replicates = replicates or min(max(_SHARED_WORK // work, 1), _MOST_REPLICATES)
    else:
        prepared, first = _prepare_both(table, _read_rows(start, "start"), chosen)
        if len(first) != k:
            raise ValueError(
                f"start must have a row for each of {k:,} clusters, not {len(first):,}"
            )
        if (replicates := replicates or 1) > 1:
            raise ValueError("replicates of a given start would all be the same: leave one out")
        _require_distinct(prepared.rows, k)
    points, backend = _unscaled(prepared), choose_backend(device, work * _USUAL_ITERATIONS)
    try:
        with Progress(progress, "kmeans", 0, "iterations") as bar:
            lloyd = Lloyd(backend.put(points), _CENTRES[chosen.name], max_iter, backend, bar)
            if first is None:
                best = _best_run(points, k, seed, replicates, lloyd)
            else:
                best = lloyd.run(first)
    finally:
        backend.release()
    if not best.has_converged:
        message = f"rows were still changing cluster after {max_iter:,} iterations: raise max_iter"
        warnings.warn(message, ConvergenceWarning, stacklevel=2)
    return _result(best, prepared.pair, chosen)
