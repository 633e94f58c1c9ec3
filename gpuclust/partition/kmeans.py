"""The public `kmeans`."""

import warnings
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from gpuclust.aliases import Data, Floats, Integers, MetricLike, Values
from gpuclust.device.choice import USUAL_ITERATIONS, choose_backend
from gpuclust.inputs.columns import require_same_columns
from gpuclust.inputs.counts import read_count, read_row_weights
from gpuclust.inputs.table import Table, read_table, require_finite
from gpuclust.jit.decorators import Array
from gpuclust.metrics.dissimilarities import Rows
from gpuclust.metrics.registry import Metric, read_metric
from gpuclust.pairs.formulas import Squared
from gpuclust.pairs.points import Points
from gpuclust.pairs.power import scale_under
from gpuclust.partition.means.centres import Directions, Means, Medians
from gpuclust.partition.means.lloyd import Assigner, Lloyd, read_tolerance
from gpuclust.partition.means.starts import best_run, require_distinct
from gpuclust.partition.seeding import read_cluster_count
from gpuclust.runtime.option_names import choose_by_name
from gpuclust.runtime.progress import Progress
from gpuclust.tiles.defined import defined_points

_CENTRES: dict[str, type[Means | Medians]] = {
    "squaredeuclidean": Means,
    "cityblock": Medians,
    "cosine": Directions,
    "correlation": Directions,
}
_MAX_ITER = 1000
_IS_GREEDY = {"plus": True, "k-means++": True, "random": False}


class ConvergenceWarning(UserWarning):
    """`kmeans` reached `max_iter` while rows were still changing cluster."""


@dataclass(frozen=True)
class KMeansResult:
    """What `kmeans` found. Entry c - 1 of `centers`, `sizes` and `withinss` is cluster c's."""

    labels: Integers
    centers: Floats
    sizes: Integers
    withinss: Floats
    iterations: int
    metric: str
    columns: Values | None = field(default=None, repr=False)  # a DataFrame's labels

    def __iter__(self) -> Iterator[Integers | Floats]:
        """So that MATLAB's `idx, C = kmeans(X, 3)` unpacks."""
        return iter((self.labels, self.centers))

    def predict(self, X: Data, *, device: str | None = None) -> Integers:
        """The label of each row's nearest centre, from 1."""
        return nearest_centres(X, self.centers, self.metric, device, self.columns) + 1


def _read_rows(data: Any, name: str) -> Table:
    table = read_table(data, name)
    require_finite(table)
    return table


def _prepare_both(table: Table, centres: Table, metric: Metric) -> tuple[Points, Array]:
    """Prepare the rows and the centres for the metric, at one scale."""
    n, d = table.shape
    if centres.shape[1] != d:
        raise ValueError(f"X has {d:,} columns, but {centres.name} has {centres.shape[1]:,}")
    require_same_columns(table, centres)
    if _CENTRES[metric.name] is Directions:
        return defined_points(Rows(table, metric)), defined_points(Rows(centres, metric)).rows
    both = metric.prepare([table, centres]).points
    return both.take(slice(n)), both.rows[n:]


def _unscaled(points: Points) -> Points:
    """The points with costs left at their prepared scale, where no sum of them overflows."""
    return Points(points.rows, points.pair._replace(unit=1.0))


def nearest_centres(
    X: Any, centres: Array, metric: str, device: str | None, columns: Any = None
) -> Array:
    """Each row's nearest centre, counting from 0."""
    known = Table(centres, "centers", None, columns)
    points, prepared = _prepare_both(_read_rows(X, "X"), known, read_metric(metric))
    backend = choose_backend(device, points.rows.size * len(prepared))
    try:
        assigner = Assigner(backend.put(_unscaled(points)), backend)
        return assigner.nearest(prepared).astype(np.int64)
    finally:
        backend.release()


def _read_weights(weights: Any, table: Table, metric: Metric) -> tuple[Array | None, float]:
    """The weights scaled to under 1, so that no sum overflows, and the factor that undoes this."""
    if weights is None:
        return None, 1.0
    if _CENTRES[metric.name] is Medians:
        raise ValueError("kmeans takes no weights under cityblock: repeat the rows instead")
    values = read_row_weights(weights, table.shape[0])
    if not (is_valid := (values > 0) & np.isfinite(values)).all():
        row = int(is_valid.argmin())
        raise ValueError(
            f"weights must be finite and positive, but {table.row(row)} has {values[row]}"
        )
    scale = scale_under(values.max())
    if values.min() * scale == 0:
        raise ValueError(
            f"weights run from {values.min()} to {values.max()}, a ratio that float64 cannot "
            f"hold: drop {table.row(int(values.argmin()))}, or raise its weight"
        )
    return values * scale, 1 / scale


def kmeans(
    X: Data,
    k: int,
    *,
    metric: MetricLike = "sqeuclidean",
    start: str | Data = "plus",
    replicates: int | None = None,
    max_iter: int | None = None,
    tol: float = 0.0,
    weights: Values | None = None,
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
        mean of the rows at length 1, which correlation centres first. That centre has length 1.
    start : "plus", "random" or k x d array
        Greedy k-means++, rows drawn evenly, or the first centres.
    replicates : int, optional
        How many starts to try; the one of least cost is kept. By default 100 on the smallest
        tables, and 1 or 2 once rows x columns x k nears a million. At least the second half of them
        move one centre of the best so far.
    max_iter : int, optional
        1,000 by default. A start runs until no row changes cluster; stopping short of that gives a
        `ConvergenceWarning`.
    tol : float
        As in scikit-learn, also stop once the centres' squared moves add up to no more than this
        times the columns' mean variance.
    weights : n positive numbers, optional
        How much each row counts in the centres, `withinss` and `tol`'s variance. Not for
        "cityblock".
    seed : int
    device, progress
        As for `linkage`.

    Returns
    -------
    KMeansResult
        With `labels` (from 1), `centers`, `sizes`, `withinss` (each cluster's sum of distances to
        its centre), `iterations` and `predict(X)`.

    Raises
    ------
    ValueError
        If k is out of range, a value is NaN or infinite, or `start` does not match X and k.

    See Also
    --------
    kmedoids
    evalclusters
    gpuclust.sklearn.KMeans

    Examples
    --------
    >>> found = kmeans([[0], [2], [10], [14]], 2, start=[[0], [10]])
    >>> found.labels, found.centers.ravel(), found.withinss
    (array([1, 1, 2, 2]), array([ 1., 12.]), array([2., 8.]))
    >>> found.predict([[9]])
    array([2])
    """
    chosen = read_metric(metric)
    if chosen.name not in _CENTRES:
        raise ValueError(
            f"kmeans has no centre for {chosen.name}: choose sqeuclidean, cityblock, cosine or "
            "correlation, or use kmedoids, which takes any metric"
        )
    table = _read_rows(X, "X")
    k, seed = read_cluster_count(k, table.shape[0]), read_count(seed, "seed", 0)
    max_iter = _MAX_ITER if max_iter is None else read_count(max_iter, "max_iter")
    weights, weight_unit = _read_weights(weights, table, chosen)
    if replicates is not None:
        replicates = read_count(replicates, "replicates")
    if isinstance(start, str):
        is_greedy = choose_by_name(start, _IS_GREEDY, "start")
        prepared, first = defined_points(Rows(table, chosen)), None
    else:
        prepared, first = _prepare_both(table, _read_rows(start, "start"), chosen)
        if len(first) != k:
            raise ValueError(
                f"start must have a row for each of {k:,} clusters, not {len(first):,}"
            )
        if (replicates or 1) > 1:
            raise ValueError("replicates of a given start would all be the same: leave one out")
        require_distinct(prepared.rows, k)
    points, least_move = _unscaled(prepared), read_tolerance(tol, prepared.rows, weights)
    backend = choose_backend(device, points.rows.size * k * USUAL_ITERATIONS)
    try:
        with Progress(progress, "kmeans", 0, "iterations") as bar:
            assigner = Assigner(backend.put(points), backend)
            lloyd = Lloyd(assigner, _CENTRES[chosen.name], weights, max_iter, least_move, bar)
            if first is None:
                best = best_run(points, k, is_greedy, replicates, seed, lloyd)
            else:
                best = lloyd.run(first)
    finally:
        backend.release()
    if not best.has_converged:
        message = f"rows were still changing cluster after {max_iter:,} iterations: raise max_iter"
        warnings.warn(message, ConvergenceWarning, stacklevel=2)
    unit, sizes = prepared.pair.unit, np.bincount(best.cluster)
    withinss = best.costs * unit * (unit if isinstance(points.pair, Squared) else 1.0) * weight_unit
    labels, centers = best.cluster.astype(np.int64) + 1, best.centres * unit
    return KMeansResult(
        labels, centers, sizes, withinss, best.iterations, chosen.name, table.column_labels
    )
