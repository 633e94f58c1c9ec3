"""Each row's mean distance to its own cluster and to the nearest other, from all pairs of rows.

Each function gives those two arrays, on the device. A row counts in its own cluster's mean.
"""

import math
from typing import NamedTuple

import numpy as np

from gpuclust.backend.protocol import Backend
from gpuclust.inputs.labels import NO_CLUSTER, Partition
from gpuclust.jit.arithmetic import fma, smaller
from gpuclust.jit.decorators import Array, Record, formula
from gpuclust.jit.hints import natural
from gpuclust.metrics.dissimilarities import Distances
from gpuclust.pairs.condensed import Condensed, row_offset
from gpuclust.pairs.groups import Groups
from gpuclust.pairs.points import Points
from gpuclust.pairs.power import scale_under
from gpuclust.runtime.progress import Progress
from gpuclust.tiles.row_sets import upper_tiles

# A CPU thread takes this many rows of y together, since their distances to an earlier row are
# adjacent in memory. It takes as many columns of a tile together, in SIMD.
_STRIP = 64


class _Tally(NamedTuple):
    cluster: Array  # of each row
    start: Array
    total: Array  # the sum of the row's distances to the cluster that it has reached
    own: Array
    nearest: Array


@formula
def _finish_cluster(tally: _Tally, row: int, cluster: int) -> None:
    """Turn a row's total into a mean, once it has met the cluster's last member."""
    mean = tally.total[row] / (tally.start[cluster + 1] - tally.start[cluster])
    tally.total[row] = 0.0
    if cluster == tally.cluster[row]:
        tally.own[row] = mean
    else:
        tally.nearest[row] = smaller(mean, tally.nearest[row])


@formula
def _meet_columns(strip: int, width: int, tile: Array, top: int, left: int, tally: _Tally) -> None:
    totals, end = tally.total[left:], min(strip * width + width, tile.shape[1])
    for i in range(min(len(tile), left + end - top)):
        diagonal, distances, cluster = top + i - left, tile[i], tally.cluster[top + i]
        # The diagonal is left out: under russellrao a row is not at 0 from itself.
        for j in range(natural(max(strip * width, diagonal + 1)), end):
            totals[j] += distances[j]
        if top + i + 1 == tally.start[cluster + 1]:
            for j in range(max(strip * width, diagonal), end):
                _finish_cluster(tally, natural(left + j), cluster)


@formula
def _meet_row(i: int, tile: Array, top: int, left: int, tally: _Tally) -> None:
    row, distances = natural(top + i), tile[i]
    done = max(row + 1 - left, 0)
    while done < len(distances):
        cluster, total = tally.cluster[left + done], tally.total[row]
        end = tally.start[cluster + 1] - left
        for j in range(natural(done), min(end, len(distances))):
            total += distances[j]
        tally.total[row], done = total, end
        if end <= len(distances):
            _finish_cluster(tally, row, cluster)


def means_from_tiles(
    points: Record, partition: Partition, backend: Backend, progress: Progress
) -> tuple[Array, Array]:
    """For rows sorted by cluster, under any built-in metric. Each distance is computed once.

    A row meets all the others in their order, first down its column to the diagonal and then along
    its row. So it needs one running total, and the tiling changes no bit.
    """
    (cluster, _, start), n = partition, points.shape[0]
    tally = backend.put(_Tally(cluster, start, np.zeros(n), np.empty(n), np.full(n, math.inf)))
    width = _STRIP if backend.xp is np else 1
    for tile, top, left in upper_tiles(backend.put(points), backend, progress):
        backend.each(_meet_columns, -(-tile.shape[1] // width), width, tile, top, left, tally)
        backend.each(_meet_row, len(tile), tile, top, left, tally)
    return tally.own, tally.nearest


@formula
def own_and_nearest(i: int, means: Array, cluster: Array, own: Array, nearest: Array) -> None:
    """`means` is clusters x rows."""
    own[i], least = means[cluster[i], i], math.inf
    for other in range(len(means)):
        if other != cluster[i]:
            least = smaller(means[other, i], least)
    nearest[i] = least


def means_from_groups(
    points: Points, partition: Partition, backend: Backend, progress: Progress
) -> tuple[Array, Array]:
    """For rows sorted by cluster, each at 0 from itself. Each distance is computed twice."""
    (cluster, _, start), n, xp = partition, len(points.rows), backend.xp
    groups = backend.put(Groups(points, np.ones(n), start, np.diff(start) * 1.0, False))
    cluster, (own, nearest) = backend.put(cluster), xp.empty((2, n))
    width = min(n, backend.band_rows(len(groups.mass)))
    for top in range(0, n, width):
        band = groups.points.take(slice(top, top + width))
        ones, means = xp.ones(len(band.rows)), xp.empty((len(groups.mass), len(band.rows)))
        alone = Groups(band, ones, xp.arange(len(ones) + 1), ones, False)
        backend.group_distances(groups, alone, means.reshape(-1), progress)
        backend.each(own_and_nearest, len(ones), means, cluster[top:], own[top:], nearest[top:])
    return own, nearest


@formula
def _sum_strip(
    strip: int, height: int, pairs: Condensed, scale: float, cluster: Array, top: int, sums: Array
) -> None:
    """Add one strip of rows' distances to `sums`, which is clusters x the rows from `top` on."""
    (y, n), first = pairs, top + strip * height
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


def means_from_distances(
    distances: Distances, partition: Partition, backend: Backend, progress: Progress
) -> tuple[Array, Array]:
    """For stored distances. The means are scaled, so that no sum overflows."""
    (cluster, _, start), n, xp = partition, distances.n, backend.xp
    # Rows in no cluster make one more, which is infinitely far from every row.
    cluster = backend.put(np.where(cluster == NO_CLUSTER, len(start) - 1, cluster))
    sizes, (own, nearest) = backend.put(np.diff(start)), xp.empty((2, n))
    width = backend.band_rows(len(start)) | 8  # a power of two would crowd one set of the cache
    height, scale = _STRIP if xp is np else 1, scale_under(distances.largest)
    for top in range(0, n, width):
        means = xp.zeros((len(start), rows := min(width, n - top)))
        strips = -(-rows // height)
        backend.each(_sum_strip, strips, height, distances.condensed, scale, cluster, top, means)
        means[:-1] /= sizes[:, None]
        means[-1] = math.inf
        backend.each(own_and_nearest, rows, means, cluster[top:], own[top:], nearest[top:])
        progress.advance(rows * n)
    return own, nearest
