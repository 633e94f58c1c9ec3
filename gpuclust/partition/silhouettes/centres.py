"""Each row's mean distance to its own cluster and to the nearest other, in time n x clusters.

The mean squared Euclidean distance from x to a cluster is |x - centre|^2 + spread.
A centre is one member plus an offset, subtracted separately, because a rounded mean is too coarse
for a tight cluster far from the origin. Fast tiles to the rounded means only rule clusters out.

Sparse rows take |x|^2 + mean |y|^2 - 2 x . mean y, since the sum of a cluster's rows is no less
sparse than they are. That is little work, and runs on the host.
"""

import math
from typing import NamedTuple

import numpy as np

from gpuclust.backend.protocol import Backend
from gpuclust.cpu_fallback.backend import CPU
from gpuclust.inputs.labels import Partition
from gpuclust.jit.arithmetic import fma, larger, smaller, sqrt
from gpuclust.jit.decorators import Array, Record, formula
from gpuclust.jit.hints import natural
from gpuclust.pairs.formulas import Euclidean
from gpuclust.pairs.points import Points, coordinate
from gpuclust.pairs.sparse import Compressed, SparsePoints
from gpuclust.partition.silhouettes.pairs import own_and_nearest
from gpuclust.partition.tiles import strips_of
from gpuclust.runtime.progress import Progress
from gpuclust.runtime.slices import interruptibly
from gpuclust.tiles.row_sets import widened

# Bands are sized as if for at least this many clusters, so that their rows stay in cache.
_FEWEST_CLUSTERS_A_BAND = 64
# A launch adds up this many entries of each cluster, which keeps Ctrl-C waiting up to 0.2 s.
ENTRIES_A_CLUSTER = 2**26
# The formula for sparse rows cancels. A row's larger mean is trusted if it is this share of |x|^2.
_MOST_CANCELLED = 2.0**-10


class _Centres(NamedTuple):
    member: Array
    offset: Array
    spread: Array  # the members' mean squared distance to the centre
    rounded: Array  # member + offset
    slack: Array  # how far that is from the centre


@formula
def _squared_distance(points: Record, i: int, centres: _Centres, c: int) -> float:
    total = 0.0
    for k in range(centres.member.shape[1]):
        difference = (coordinate(points, i, k) - centres.member[c, k]) - centres.offset[c, k]
        total = fma(difference, difference, total)
    return total


@formula
def _add_members(
    c: int,
    strip: int,
    step: tuple[int, int, int],
    points: Record,
    partition: Partition,
    centres: _Centres,
) -> None:
    """Add to centre c. `step` is a strip's width, and the span of the members to add this time."""
    members = partition.members[partition.start[c] : partition.start[c + 1]]
    (width, low, high), member, offset = step, centres.member[c], centres.offset[c]
    first = natural(strip * width)
    for i in members[low:high]:
        for k in range(first, first + width):
            offset[k] += coordinate(points, i, k) - member[k]
    if low < len(members) <= high:
        for k in range(first, first + width):
            offset[k] /= len(members)
            centres.rounded[c, k] = member[k] + offset[k]


@formula
def _measure_own(i: int, points: Record, cluster: Array, centres: _Centres, own: Array) -> None:
    own[i] = _squared_distance(points, i, centres, cluster[i])


@formula
def _find_spread(
    c: int, means: Points, partition: Partition, centres: _Centres, own: Array
) -> None:
    members, total = partition.members[partition.start[c] : partition.start[c + 1]], 0.0
    for i in members:
        total += own[i]
    centres.spread[c] = total / len(members)
    centres.slack[c] = sqrt(_squared_distance(means, c, centres, c))


@formula
def _lower_bound(to_rounded: float, centres: _Centres, c: int) -> float:
    """The least that the mean squared distance can be, to rounding."""
    gap = larger(to_rounded - centres.slack[c], 0.0)
    return fma(gap, gap, centres.spread[c])


@formula
def _find_nearest(
    i: int, band: Points, to_rounded: Array, centres: _Centres, cluster: Array, nearest: Array
) -> None:
    own = cluster[i]
    likeliest, lowest = own, math.inf
    for c in range(len(centres.spread)):
        bound = _lower_bound(to_rounded[i, c], centres, c)
        if bound < lowest and c != own:
            likeliest, lowest = c, bound
    least = _squared_distance(band, i, centres, likeliest) + centres.spread[likeliest]
    for c in range(len(centres.spread)):
        if _lower_bound(to_rounded[i, c], centres, c) < least and c != own and c != likeliest:
            least = smaller(_squared_distance(band, i, centres, c) + centres.spread[c], least)
    nearest[i] = least


def means_from_centres(
    points: Record, partition: Partition, backend: Backend, progress: Progress
) -> tuple[Array, Array]:
    """For plain or narrow rows, which are all in clusters."""
    points, partition = backend.put((points._replace(pair=Euclidean()), partition))
    (cluster, members, start), (n, d), xp = partition, points.shape, backend.xp
    member, k = widened(backend, points.take(members[start[:-1]])).rows, len(start) - 1
    centres = _Centres(member, xp.zeros((k, d)), xp.empty(k), xp.empty((k, d)), xp.empty(k))
    (strips, width), most = strips_of(member), ENTRIES_A_CLUSTER // d + 1
    for low in range(0, n, most):
        step = width, low, low + most
        backend.each_pair(_add_members, k, strips, step, points, partition, centres)
    means, (own, nearest) = Points(centres.rounded, Euclidean()), xp.empty((2, n))
    backend.each(_measure_own, n, points, cluster, centres, own)
    backend.each(_find_spread, k, means, partition, centres, own)
    height = min(n, backend.band_rows(max(k, d, _FEWEST_CLUSTERS_A_BAND)))
    buffer = xp.empty((height, k))
    for top in range(0, n, height):
        band, tile = widened(backend, points.take(slice(top, top + height))), buffer[: n - top]
        backend.distances(band, means, tile.reshape(-1), Progress(False))
        backend.each(_find_nearest, len(tile), band, tile, centres, cluster[top:], nearest[top:])
        progress.advance(len(tile) * n)
    return own + centres.spread[cluster], nearest


@formula
def _sparse_means(
    i: int, top: int, points: SparsePoints, sums: Compressed, clusters: Array, means: Array
) -> None:
    """Row `top + i`'s means. `clusters` has each one's size, and its sum of squared lengths."""
    (start, columns, data), row = points.by_row, top + i
    for entry in range(start[row], start[row + 1]):
        for other in range(natural(sums.start[columns[entry]]), sums.start[columns[entry] + 1]):
            c = natural(sums.indices[other])
            means[i, c] = fma(data[entry], sums.data[other], means[i, c])
    for c in range(means.shape[1]):
        rest = fma(means[i, c], -2.0, clusters[1, c]) / clusters[0, c]
        means[i, c] = larger(points.total[row] + rest, 0.0)


def _sums_by_column(points: SparsePoints, partition: Partition) -> Compressed:
    """The sum of each cluster's rows."""
    from scipy.sparse import csr_array

    (n, d), (start, rows, data) = points.shape, points.by_column
    members, k = partition.members, len(partition.start) - 1
    belongs = csr_array((np.ones(len(members)), (members, partition.cluster[members])), (n, k))
    added = csr_array((data, rows, start), (d, n)) @ belongs
    return Compressed(added.indptr.astype(np.int64), added.indices.astype(np.int64), added.data)


def means_from_sums(
    points: SparsePoints, partition: Partition, progress: Progress
) -> tuple[Array, Array] | None:
    """For sparse rows. None if cancellation has spoilt any row's means."""
    (cluster, members, start), n = partition, points.shape[0]
    sums = interruptibly(len(points.by_row.data), _sums_by_column, points, partition)
    sizes, (own, nearest) = np.diff(start), np.empty((2, n))
    clusters = np.stack([sizes, np.bincount(cluster[members], points.total[members])])
    height = CPU.band_rows(len(sizes))
    for top in range(0, n, height):
        means = np.zeros((rows := min(height, n - top), len(sizes)))
        CPU.each(_sparse_means, rows, top, points, sums, clusters, means)
        CPU.each(own_and_nearest, rows, means.T, cluster[top:], own[top:], nearest[top:])
        progress.advance(rows * n)
    is_spoilt = np.maximum(own, nearest) < points.total * _MOST_CANCELLED
    if (is_spoilt & (sizes[cluster] > 1))[members].any():
        progress.advance(-n * n)
        return None
    return own, nearest
