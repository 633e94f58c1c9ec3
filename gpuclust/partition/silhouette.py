"""The public `silhouette`."""

import math
from typing import Any

import numpy as np

from gpuclust.cpu_fallback.backend import CPU
from gpuclust.cpu_fallback.launch import each
from gpuclust.distances.streamed import points_or_distances
from gpuclust.formulas.arithmetic import fma, smaller
from gpuclust.formulas.condensed import Condensed, pair_count, row_offset
from gpuclust.formulas.jit import Array, formula
from gpuclust.formulas.pairs import Squared
from gpuclust.formulas.scaling import scale_under
from gpuclust.inputs.dissimilarities import Distances, Given, identify
from gpuclust.partition.labels import Partition, read_labels
from gpuclust.partition.silhouette_centres import scores_from_centres
from gpuclust.partition.silhouette_score import score
from gpuclust.partition.silhouette_tiles import scores_from_tiles
from gpuclust.runtime.device import choose_backend
from gpuclust.runtime.progress import Progress

DEFAULT_METRIC = "squaredeuclidean"
# Rows scored together from y. Their distances to each earlier row lie side by side.
_BLOCK_ROWS = 64


@formula
def _sum_block(
    block: int, condensed: Condensed, scale: float, cluster: Array, top: int, sums: Array
) -> None:
    """Add each distance of some of the rows from `top` on to `sums`, which is clusters x rows."""
    y, n = condensed
    first = top + block * _BLOCK_ROWS
    end = min(first + _BLOCK_ROWS, top + sums.shape[1])
    for j in range(end - 1):
        low = max(first, j + 1)
        distances, totals = y[row_offset(n, j) + low :], sums[cluster[j], low - top :]
        for i in range(end - low):
            totals[i] = fma(np.float64(distances[i]), scale, totals[i])
    for i in range(first, end):
        distances, later, totals = y[row_offset(n, i) + i + 1 :], cluster[i + 1 :], sums[:, i - top]
        for j in range(len(later)):
            other = np.uint64(later[j])
            totals[other] = fma(np.float64(distances[j]), scale, totals[other])


@formula
def _score_column(i: int, means: Array, cluster: Array, start: Array, scores: Array) -> None:
    own, nearest = cluster[i], math.inf
    for other in range(len(means)):
        if other != own:
            nearest = smaller(means[other, i], nearest)
    scores[i] = score(means[own, i], start[own + 1] - start[own], nearest)


def _scores_from_distances(distances: Distances, partition: Partition, progress: Progress) -> Array:
    (cluster, _, start), n = partition, distances.n
    sizes, scale, scores = np.diff(start), scale_under(distances.largest), np.empty(n)
    width = CPU.band_rows(len(sizes)) | 8  # a power of two would crowd one set of the cache
    for top in range(0, n, width):
        means = np.zeros((len(sizes), rows := min(width, n - top)))
        each(_sum_block, -(-rows // _BLOCK_ROWS), distances.condensed, scale, cluster, top, means)
        means /= sizes[:, None]
        each(_score_column, rows, means, cluster[top:], start, scores[top:])
        progress.advance(pair_count(top + rows) - pair_count(top))
    return scores


def silhouette_scores(
    given: Given, partition: Partition, device: str | None, progress: bool | None
) -> Array:
    """`silhouette` of labels that have been read."""
    n, clusters = given.n, len(partition.start) - 1
    if clusters < 2:
        raise ValueError("a silhouette compares clusters, and all the labels are the same")
    with Progress(progress, "silhouette", pair_count(n), "pairs") as bar:
        backend = choose_backend(device, 0)
        data = points_or_distances(given, "silhouette", backend, bar)
        if isinstance(data, Distances):
            return _scores_from_distances(data, partition, bar)
        has_centres = isinstance(data.pair, Squared)
        backend = choose_backend(device, data.rows.size * (clusters if has_centres else n / 2))
        try:
            if has_centres:
                return scores_from_centres(data.rows, partition, backend, bar)
            return scores_from_tiles(data, partition, backend, bar)
        finally:
            backend.release()


def silhouette(
    X_or_y: Any,
    labels: Any,
    metric: Any = None,
    *,
    device: str | None = None,
    progress: bool | None = None,
) -> Array:
    """How much better each row fits its own cluster than the next best one, from -1 to 1.

    From X with a built-in metric the distances are streamed, and never held. Under squared
    Euclidean, cosine, correlation and spearman the time grows only as rows x clusters. The result
    has the same bits on every device.

    Parameters
    ----------
    X_or_y, device, progress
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
    given = identify(X_or_y, metric, DEFAULT_METRIC)
    return silhouette_scores(given, read_labels(labels, given.n)[0], device, progress)
