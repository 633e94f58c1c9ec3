"""Silhouettes under the squared Euclidean family, in time n x clusters instead of n x n.

The mean squared distance from x to a cluster is |x - centre|^2 + spread. A centre is one member
plus an offset, subtracted separately, because a rounded mean is too coarse for a tight cluster far
from the origin. Fast tiles of distances to the rounded means only rule clusters out.
"""

import math
from typing import NamedTuple

import numpy as np

from gpuclust.cpu_fallback.launch import each
from gpuclust.formulas.arithmetic import fma, larger, smaller, sqrt
from gpuclust.formulas.jit import Array, formula
from gpuclust.formulas.pairs import Euclidean
from gpuclust.formulas.points import Points
from gpuclust.partition.labels import Partition
from gpuclust.partition.silhouette_score import score
from gpuclust.runtime.backend import Backend
from gpuclust.runtime.progress import Progress

# With fewer clusters a band does not grow, so that its rows stay in cache.
_FEWEST_CLUSTERS_A_BAND = 64


class _Centres(NamedTuple):
    member: Array
    offset: Array
    spread: Array  # the members' mean squared distance to the centre
    rounded: Array  # member + offset
    slack: Array  # how far that is from the centre


@formula
def _squared_distance(row: Array, centres: _Centres, c: int) -> float:
    total = 0.0
    for k in range(len(row)):
        difference = (row[k] - centres.member[c, k]) - centres.offset[c, k]
        total = fma(difference, difference, total)
    return total


@formula
def _find_centre(c: int, rows: Array, partition: Partition, centres: _Centres) -> None:
    members = partition.members[partition.start[c] : partition.start[c + 1]]
    member, offset, spread = centres.member[c], centres.offset[c], 0.0
    for i in members:
        for k in range(len(offset)):
            offset[k] += rows[i, k] - member[k]
    for k in range(len(offset)):
        offset[k] /= len(members)
        centres.rounded[c, k] = member[k] + offset[k]
    for i in members:
        spread += _squared_distance(rows[i], centres, c)
    slack = sqrt(_squared_distance(centres.rounded[c], centres, c))
    centres.spread[c], centres.slack[c] = spread / len(members), slack


@formula
def _score_row(
    i: int, rows: Array, rough: Array, centres: _Centres, partition: Partition, scores: Array
) -> None:
    own = partition.cluster[i]
    likeliest, lowest = own, math.inf
    for c in range(len(centres.spread)):
        floor = _floor(rough[i, c], centres, c)
        if floor < lowest and c != own:
            likeliest, lowest = c, floor
    nearest = _squared_distance(rows[i], centres, likeliest) + centres.spread[likeliest]
    for c in range(len(centres.spread)):
        if _floor(rough[i, c], centres, c) < nearest and c != own and c != likeliest:
            nearest = smaller(_squared_distance(rows[i], centres, c) + centres.spread[c], nearest)
    mean = _squared_distance(rows[i], centres, own) + centres.spread[own]
    scores[i] = score(mean, partition.start[own + 1] - partition.start[own], nearest)


@formula
def _floor(rough: float, centres: _Centres, c: int) -> float:
    """The least that the mean squared distance can be, to rounding."""
    gap = larger(rough - centres.slack[c], 0.0)
    return fma(gap, gap, centres.spread[c])


def scores_from_centres(
    rows: Array, partition: Partition, backend: Backend, progress: Progress
) -> Array:
    n, member = len(rows), rows[partition.members[partition.start[:-1]]]
    k = len(member)
    centres = _Centres(
        member, np.zeros_like(member), np.empty(k), np.empty_like(member), np.empty(k)
    )
    each(_find_centre, k, rows, partition, centres)
    rows, centres, partition = backend.put(rows), backend.put(centres), backend.put(partition)
    height = min(n, backend.band_rows(max(k, _FEWEST_CLUSTERS_A_BAND)))
    buffer, scores = backend.xp.empty((height, k)), backend.xp.empty(n)
    means = Points(centres.rounded, Euclidean())
    for top in range(0, n, height):
        band, rough = rows[top : top + height], buffer[: n - top]
        backend.distances(Points(band, Euclidean()), means, rough.reshape(-1), Progress(False))
        part = partition._replace(cluster=partition.cluster[top:])
        backend.each(_score_row, len(band), band, rough, centres, part, scores[top:])
        progress.advance(len(band) * n)
    return backend.get(scores)
