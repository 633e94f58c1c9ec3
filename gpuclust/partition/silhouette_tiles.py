"""Silhouettes under any built-in metric, from each distance once and three numbers a row.

Rows are sorted by cluster. Each row meets all the others in that order, first down the columns of
tiles and then along their rows, so it needs one running total, and the tiling changes no bit.
"""

import math
from typing import NamedTuple

import numpy as np

from gpuclust.distances.streamed import upper_tiles
from gpuclust.formulas.arithmetic import smaller
from gpuclust.formulas.jit import Array, formula
from gpuclust.formulas.points import Points
from gpuclust.partition.labels import Partition
from gpuclust.partition.silhouette_score import score
from gpuclust.runtime.backend import Backend
from gpuclust.runtime.progress import Progress


class _Tally(NamedTuple):
    cluster: Array  # of each sorted row
    start: Array
    total: Array  # of the distances to the cluster that the row is passing through
    own: Array  # the mean distance to its own cluster
    nearest: Array  # the least mean distance to another


@formula
def _meet(tally: _Tally, row: int, distances: Array, first: int) -> None:
    """Add the distances to the rows from `first` on."""
    total, nearest, done = tally.total[row], tally.nearest[row], 0
    while done < len(distances):
        cluster = tally.cluster[first + done]
        end = tally.start[cluster + 1] - first
        for k in range(done, min(end, len(distances))):
            total += distances[np.uint64(k)]
        if end <= len(distances):
            mean, total = total / (first + end - tally.start[cluster]), 0.0
            if cluster == tally.cluster[row]:
                tally.own[row] = mean
            else:
                nearest = smaller(mean, nearest)
        done = end
    tally.total[row], tally.nearest[row] = total, nearest


@formula
def _meet_column(j: int, tile: Array, top: int, left: int, tally: _Tally) -> None:
    if top == left:
        tile[j, j] = 0.0  # under russellrao a row is not at 0 from itself
    _meet(tally, left + j, tile[:, j], top)


@formula
def _meet_row(i: int, tile: Array, top: int, left: int, tally: _Tally) -> None:
    _meet(tally, top + i, tile[i], left)


@formula
def _score_row(i: int, tally: _Tally, scores: Array) -> None:
    size = tally.start[tally.cluster[i] + 1] - tally.start[tally.cluster[i]]
    scores[i] = score(tally.own[i], size, tally.nearest[i])


def scores_from_tiles(
    points: Points, partition: Partition, backend: Backend, progress: Progress
) -> Array:
    """For rows sorted by cluster."""
    (cluster, _, start), n = partition, len(points.rows)
    tally = backend.put(_Tally(cluster, start, np.zeros(n), np.empty(n), np.full(n, math.inf)))
    points, scores = backend.put(points), backend.xp.empty(n)
    for tile, top, left in upper_tiles(points, backend, progress):
        backend.each(_meet_column, tile.shape[1], tile, top, left, tally)
        if left > top:
            backend.each(_meet_row, len(tile), tile, top, left, tally)
    backend.each(_score_row, n, tally, scores)
    return backend.get(scores)
