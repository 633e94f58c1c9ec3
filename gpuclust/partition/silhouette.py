"""The public `silhouette`."""

from typing import Any

import numpy as np

from gpuclust.distances.streamed import points_or_distances
from gpuclust.formulas.jit import Array
from gpuclust.formulas.pairs import Squared
from gpuclust.formulas.points import Points
from gpuclust.inputs.dissimilarities import Distances, Given, identify
from gpuclust.partition.labels import Partition, read_labels
from gpuclust.partition.silhouette_centres import scores_from_centres
from gpuclust.partition.silhouette_means import scores_from_distances, scores_from_groups
from gpuclust.partition.silhouette_tiles import scores_from_tiles
from gpuclust.runtime.backend import Backend
from gpuclust.runtime.device import choose_backend
from gpuclust.runtime.progress import Progress

DEFAULT_METRIC = "squaredeuclidean"
# Up to this many columns it is cheaper to compute each distance twice, and sum it in registers,
# than to store it in a tile: 10,007 rows took 0.05 s against 0.16 s at 3 columns, and 0.84 s
# against 0.43 s at 128.
_MOST_FOLDED_COLUMNS = 32


def _scores_from_pairs(
    points: Points, partition: Partition, backend: Backend, progress: Progress
) -> Array:
    (rows, pair), (cluster, members, start) = points, partition
    # A silhouette is a ratio, so the prepared rows' scale, at which no sum overflows, can stay.
    pair = pair._replace(unit=1.0) if hasattr(pair, "unit") else pair
    # Only a metric that counts can put a row at a distance from itself.
    is_folded = rows.shape[1] <= _MOST_FOLDED_COLUMNS and rows.dtype == np.float64
    route = scores_from_groups if is_folded else scores_from_tiles
    in_order, scores = Partition(cluster[members], np.arange(len(rows)), start), np.empty(len(rows))
    scores[members] = route(Points(rows[members], pair), in_order, backend, progress)
    return scores


def silhouette_scores(
    given: Given, partition: Partition, device: str | None, progress: bool | None
) -> Array:
    """`silhouette` of labels that have been read."""
    n, clusters = given.n, len(partition.start) - 1
    if clusters < 2:
        raise ValueError("a silhouette compares clusters, and all the labels are the same")
    with Progress(progress, "silhouette", n * n, "pairs") as bar:
        backend = choose_backend(device, 0)
        data = points_or_distances(given, "silhouette", backend, bar)
        if isinstance(data, Distances):
            return scores_from_distances(data, partition, bar)
        has_centres = isinstance(data.pair, Squared)
        backend = choose_backend(device, data.rows.size * (clusters if has_centres else n / 2))
        try:
            if has_centres:
                return scores_from_centres(data.rows, partition, backend, bar)
            return _scores_from_pairs(data, partition, backend, bar)
        finally:
            backend.release()


def silhouette(
    X_or_y: Any,
    labels: Any,
    metric: Any = None,
    *,
    missing: str | None = None,
    device: str | None = None,
    progress: bool | None = None,
) -> Array:
    """How much better each row fits its own cluster than the next best one, from -1 to 1.

    From X with a built-in metric the distances are streamed, and never held. Under squared
    Euclidean, cosine, correlation and spearman the time grows only as rows x clusters. The result
    has the same bits on every device.

    Parameters
    ----------
    X_or_y, missing, device, progress
        As for `linkage`.
    labels : n numbers or strings
        The cluster of each row. There must be at least two.
    metric : name, (name, parameter) or callable, optional
        Squared Euclidean by default, as in MATLAB. scikit-learn's default is "euclidean".

    Returns
    -------
    s : n values
        (b - a) / max(a, b), where a is the row's mean distance to the other rows of its cluster,
        and b the least of its mean distances to another cluster. A row alone in its cluster has 0.

    Examples
    --------
    >>> silhouette([[0], [1], [9]], [1, 1, 2], "euclidean").round(3)
    array([0.889, 0.875, 0.   ])
    """
    given = identify(X_or_y, metric, DEFAULT_METRIC, missing=missing)
    return silhouette_scores(given, read_labels(labels, given.n)[0], device, progress)
