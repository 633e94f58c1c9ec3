"""The public `silhouette` (Rousseeuw, 1987)."""

import numpy as np

from gpuclust.aliases import Data, Floats, MetricLike, Noise, Values
from gpuclust.backend.protocol import Backend
from gpuclust.inputs.labels import NO_CLUSTER, Partition, in_order_of, read_labels
from gpuclust.jit.arithmetic import larger, mul
from gpuclust.jit.decorators import Array, Record, formula
from gpuclust.metrics.dissimilarities import Distances, Given, identify
from gpuclust.pairs.formulas import Squared
from gpuclust.pairs.points import Points
from gpuclust.pairs.sparse import SparsePoints
from gpuclust.partition.silhouettes import centres, pairs
from gpuclust.runtime.progress import Progress
from gpuclust.tiles.defined import streamed
from gpuclust.tiles.row_sets import take, widened

DEFAULT_METRIC = "squaredeuclidean"
# Up to this many columns it is cheaper to compute each distance twice, and sum it in registers,
# than to store it in a tile: 10,007 rows took 0.05 s against 0.16 s at 3 columns, and 0.84 s
# against 0.43 s at 128.
_MOST_GROUPED_COLUMNS = 32
_WITH_CENTRES = "squaredeuclidean", "cosine", "correlation", "spearman"


@formula
def _score(i: int, own: Array, nearest: Array, sizes: Array, scores: Array) -> None:
    """`own` is the mean distance to all the rows of a row's cluster, itself among them."""
    within = mul(own[i], sizes[i] / max(sizes[i] - 1, 1))
    widest = larger(within, nearest[i])
    scores[i] = (nearest[i] - within) / widest if widest > 0.0 and sizes[i] > 1 else 0.0


def _means(
    data: Record, partition: Partition, backend: Backend, progress: Progress
) -> tuple[Array | slice, tuple[Array, Array]]:
    """Some rows, with their mean distances to their own cluster and to the nearest other."""
    (cluster, members, start), n = partition, len(partition.cluster)
    if isinstance(data, Distances):
        return slice(n), pairs.means_from_distances(data, partition, backend, progress)
    is_sparse, is_squared = isinstance(data, SparsePoints), isinstance(data.pair, Squared)
    if is_squared and is_sparse and (means := centres.means_from_sums(data, partition, progress)):
        return slice(n), backend.put(means)
    if is_squared and not is_sparse and len(members) == n:  # which spares a copy
        return slice(n), centres.means_from_centres(data, partition, backend, progress)
    # A silhouette is a ratio, so the prepared rows' scale, at which no sum overflows, can stay.
    if hasattr(data.pair, "unit"):
        data = data._replace(pair=data.pair._replace(unit=1.0))
    points, find = take(backend, data, members), pairs.means_from_tiles
    # Under russellrao, whose rows are integers, a row is not at 0 from itself.
    is_integer = isinstance(points, Points) and points.rows.dtype != np.float64
    if is_squared and not is_sparse:
        find = centres.means_from_centres
    elif points.shape[1] <= _MOST_GROUPED_COLUMNS and not (is_sparse or is_integer):
        points, find = widened(backend, points), pairs.means_from_groups
    progress.advance(n**2 - len(members) ** 2)
    in_order = Partition(cluster[members], np.arange(len(members)), start)
    return members, find(points, in_order, backend, progress)


def silhouette_scores(
    given: Given, partition: Partition, device: str | None, progress: bool | None
) -> Array:
    """`silhouette` of labels that have been read."""
    n, clusters = given.n, len(partition.start) - 1
    if clusters < 2:
        raise ValueError("a silhouette compares clusters, and all the labels are the same")
    work = n * (clusters if given.metric.name in _WITH_CENTRES else n / 2)
    with (
        Progress(progress, "silhouette", n * n, "pairs") as bar,
        streamed(given, "silhouette", work, device, bar) as (backend, data),
    ):
        rows, means = _means(data, partition, backend, bar)
        sizes = backend.put(np.diff(partition.start)[partition.cluster[rows]])
        found, scores = backend.xp.empty(len(sizes)), np.empty(n)
        backend.each(_score, len(sizes), *means, sizes, found)
        scores[rows] = backend.get(found)
    return np.where(partition.cluster == NO_CLUSTER, np.nan, scores)


def silhouette(
    X_or_y: Data,
    labels: Values,
    metric: MetricLike | None = None,
    *,
    noise: Noise = None,
    missing: str | None = None,
    device: str | None = None,
    progress: bool | None = None,
) -> Floats:
    """How much better each row fits its own cluster than the next best one, from -1 to 1.

    From X with a built-in metric the distances are streamed, and never held. Under squared
    Euclidean, cosine, correlation and spearman the time grows only as rows x clusters. The result
    has the same bits on every device.

    Parameters
    ----------
    X_or_y, missing, device, progress
        As for `linkage`.
    labels : n numbers or strings
        The cluster of each row, of at least two. A Series that has X's row names is matched by
        them.
    metric : name, (name, parameter) or callable, optional
        Squared Euclidean by default, as in MATLAB. scikit-learn's default is "euclidean".
    noise : label or list of labels, optional
        Rows with these labels, such as the 0 of a cut by size, are in no cluster. They count in no
        mean, and their own values are NaN.

    Returns
    -------
    s : n values
        (b - a) / max(a, b), where a is the row's mean distance to the other rows of its cluster,
        and b the least of its mean distances to another cluster. A row alone in its cluster has 0.

    Raises
    ------
    ValueError, MemoryError
        As for `linkage`, and if there are not n labels or all are the same.

    See Also
    --------
    evalclusters
    gpuclust.plot.silhouette

    Examples
    --------
    >>> silhouette([[0], [1], [9]], [1, 1, 2], "euclidean").round(3)
    array([0.889, 0.875, 0.   ])
    """
    given = identify(X_or_y, metric, DEFAULT_METRIC, resident=True, missing=missing)
    partition = read_labels(in_order_of(labels, given.table), given.n, noise)[0]
    return silhouette_scores(given, partition, device, progress)
