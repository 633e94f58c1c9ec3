"""Silhouettes from the mean distances of every cluster to a band of rows."""

import math

import numpy as np

from gpuclust.backend.protocol import Backend
from gpuclust.inputs.labels import NO_CLUSTER, Partition
from gpuclust.jit.arithmetic import fma, smaller
from gpuclust.jit.decorators import Array, formula
from gpuclust.metrics.dissimilarities import Distances
from gpuclust.pairs.condensed import Condensed, row_offset
from gpuclust.pairs.groups import Groups
from gpuclust.pairs.points import Points
from gpuclust.pairs.power import scale_under
from gpuclust.partition.silhouettes.score import score
from gpuclust.runtime.progress import Progress

# A CPU thread takes this many rows of y together, since their distances to an earlier row are
# adjacent in memory.
_BLOCK_ROWS = 64


@formula
def _sum_block(
    block: int,
    height: int,
    condensed: Condensed,
    scale: float,
    cluster: Array,
    top: int,
    sums: Array,
) -> None:
    """Add one block of rows' distances to `sums`, which is clusters x the rows from `top` on."""
    y, n = condensed
    first = top + block * height
    end = min(first + height, top + sums.shape[1])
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


def scores_from_distances(
    distances: Distances, partition: Partition, backend: Backend, progress: Progress
) -> Array:
    (cluster, _, start), n, xp = partition, distances.n, backend.xp
    # Rows in no cluster make one more, which is infinitely far from every row.
    is_noise = cluster == NO_CLUSTER
    cluster, start = backend.put((np.where(is_noise, len(start) - 1, cluster), np.append(start, n)))
    sizes, scale, scores = xp.diff(start), scale_under(distances.largest), xp.empty(n)
    width = backend.band_rows(len(sizes)) | 8  # a power of two would crowd one set of the cache
    height, condensed = _BLOCK_ROWS if xp is np else 1, distances.condensed
    for top in range(0, n, width):
        means = xp.zeros((len(sizes), rows := min(width, n - top)))
        backend.each(_sum_block, -(-rows // height), height, condensed, scale, cluster, top, means)
        means[:-1] /= sizes[:-1, None]
        means[-1] = math.inf
        backend.each(_score_column, rows, means, cluster[top:], start, scores[top:])
        progress.advance(rows * n)
    return np.where(is_noise, np.nan, backend.get(scores))


def scores_from_groups(
    points: Points, partition: Partition, backend: Backend, progress: Progress
) -> Array:
    """For rows sorted by cluster, each at distance 0 from itself."""
    (cluster, _, start), n, xp = partition, len(points.rows), backend.xp
    groups = backend.put(Groups(points, np.ones(n), start, np.diff(start) * 1.0, False))
    cluster, ones, places = backend.put(cluster), groups.weight, xp.arange(n + 1)
    width = min(n, backend.band_rows(len(groups.mass)))
    buffer, scores = xp.empty(len(groups.mass) * width), xp.empty(n)
    for top in range(0, n, width):
        rows = min(width, n - top)
        band = Points(groups.points.rows[top : top + rows], points.pair)
        alone = Groups(band, ones[:rows], places[: rows + 1], ones[:rows], False)
        means = buffer[: len(groups.mass) * rows].reshape(-1, rows)
        backend.group_distances(groups, alone, means.reshape(-1), progress)
        backend.each(_score_column, rows, means, cluster[top:], groups.start, scores[top:])
    return backend.get(scores)
