"""The public `silhouette`."""

import numpy as np

from gpuclust.aliases import Data, Floats, MetricLike, Noise, Values
from gpuclust.backend.protocol import Backend
from gpuclust.inputs.labels import Partition, read_labels
from gpuclust.jit.decorators import Array, Record
from gpuclust.metrics.dissimilarities import Distances, Given, identify
from gpuclust.pairs.formulas import Squared
from gpuclust.pairs.points import Points
from gpuclust.pairs.sparse import SparsePoints
from gpuclust.partition.silhouettes.centres import scores_from_centres
from gpuclust.partition.silhouettes.means import scores_from_distances, scores_from_groups
from gpuclust.partition.silhouettes.sparse import scores_from_sums
from gpuclust.partition.silhouettes.tiles import scores_from_tiles
from gpuclust.runtime.progress import Progress
from gpuclust.tiles.defined import streamed
from gpuclust.tiles.row_sets import take, widened

DEFAULT_METRIC = "squaredeuclidean"
# Up to this many columns it is cheaper to compute each distance twice, and sum it in registers,
# than to store it in a tile: 10,007 rows took 0.05 s against 0.16 s at 3 columns, and 0.84 s
# against 0.43 s at 128.
_MOST_GROUPED_COLUMNS = 32
_WITH_CENTRES = "squaredeuclidean", "cosine", "correlation", "spearman"


def _suits_group_distances(points: Record) -> bool:
    if isinstance(points, SparsePoints) or points.shape[1] > _MOST_GROUPED_COLUMNS:
        return False
    # Under russellrao, whose rows are integers, a row is not at 0 from itself.
    return not isinstance(points, Points) or points.rows.dtype == np.float64


def _scores_of_members(
    points: Record, partition: Partition, backend: Backend, progress: Progress
) -> Array:
    # A silhouette is a ratio, so the prepared rows' scale, at which no sum overflows, can stay.
    if hasattr(points.pair, "unit"):
        points = points._replace(pair=points.pair._replace(unit=1.0))
    cluster, members, start = partition
    points, scores = take(backend, points, members), np.full(len(cluster), np.nan)
    in_order = Partition(cluster[members], np.arange(len(members)), start)
    if isinstance(points.pair, Squared) and not isinstance(points, SparsePoints):
        scores[members] = scores_from_centres(points, in_order, backend, progress)
    elif _suits_group_distances(points):
        scores[members] = scores_from_groups(widened(backend, points), in_order, backend, progress)
    else:
        scores[members] = scores_from_tiles(points, in_order, backend, progress)
    progress.advance(len(cluster) ** 2 - len(members) ** 2)
    return scores


def silhouette_scores(
    given: Given, partition: Partition, device: str | None, progress: bool | None
) -> Array:
    """`silhouette` of labels that have been read."""
    n, clusters = given.n, len(partition.start) - 1
    if clusters < 2:
        raise ValueError("a silhouette compares clusters, and all the labels are the same")
    pairs = n * (clusters if given.metric.name in _WITH_CENTRES else n / 2)
    with (
        Progress(progress, "silhouette", n * n, "pairs") as bar,
        streamed(given, "silhouette", pairs, device, bar) as (backend, data),
    ):
        if isinstance(data, Distances):
            return scores_from_distances(data, partition, backend, bar)
        if isinstance(data.pair, Squared):
            if isinstance(data, SparsePoints):
                if (scores := scores_from_sums(data, partition, bar)) is not None:
                    return scores
            elif len(partition.members) == n:  # which spares a copy of the rows
                return scores_from_centres(data, partition, backend, bar)
        return _scores_of_members(data, partition, backend, bar)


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
        The cluster of each row. There must be at least two.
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
    return silhouette_scores(given, read_labels(labels, given.n, noise)[0], device, progress)
