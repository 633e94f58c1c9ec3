"""Silhouettes under any built-in metric, from each distance once and three numbers a row.

Rows are sorted by cluster. Each row meets all the others in that order, first down its column to
the diagonal and then along its row, so it needs one running total, and the tiling changes no bit.
"""

import math
from typing import NamedTuple

import numpy as np

from gpuclust.backend.protocol import Backend
from gpuclust.inputs.labels import Partition
from gpuclust.jit.arithmetic import smaller
from gpuclust.jit.decorators import Array, Record, formula
from gpuclust.jit.hints import natural
from gpuclust.partition.silhouettes.score import score
from gpuclust.runtime.progress import Progress
from gpuclust.tiles.defined import upper_tiles

# A CPU thread takes this many columns of a tile together, in SIMD.
_STRIP = 64


class _Tally(NamedTuple):
    cluster: Array  # of each sorted row
    start: Array
    total: Array  # the sum of the row's distances to the cluster that it has reached
    own: Array  # the mean distance to its own cluster
    nearest: Array  # the least mean distance to another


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


@formula
def _score_row(i: int, tally: _Tally, scores: Array) -> None:
    size = tally.start[tally.cluster[i] + 1] - tally.start[tally.cluster[i]]
    scores[i] = score(tally.own[i], size, tally.nearest[i])


def scores_from_tiles(
    points: Record, partition: Partition, backend: Backend, progress: Progress
) -> Array:
    """For rows sorted by cluster."""
    (cluster, _, start), n = partition, points.shape[0]
    tally = backend.put(_Tally(cluster, start, np.zeros(n), np.empty(n), np.full(n, math.inf)))
    points, scores = backend.put(points), backend.xp.empty(n)
    width = _STRIP if backend.xp is np else 1
    for tile, top, left in upper_tiles(points, backend, progress):
        backend.each(_meet_columns, -(-tile.shape[1] // width), width, tile, top, left, tally)
        backend.each(_meet_row, len(tile), tile, top, left, tally)
    backend.each(_score_row, n, tally, scores)
    return backend.get(scores)
