"""The correlation of a tree's heights with the distances that it was built from."""

import math
from typing import NamedTuple

import numpy as np

from gpuclust.aliases import Data, MetricLike, Values
from gpuclust.backend.protocol import Backend
from gpuclust.jit.arithmetic import fma
from gpuclust.jit.decorators import Array, Record, formula
from gpuclust.metrics.dissimilarities import Distances, identify
from gpuclust.pairs.condensed import Condensed, pair_count, row_offset
from gpuclust.pairs.power import scale_under
from gpuclust.runtime.progress import Progress
from gpuclust.tiles import row_sets
from gpuclust.tiles.defined import streamed
from gpuclust.tiles.row_sets import upper_tiles
from gpuclust.tree.cophenetic_distances import (
    Ancestors,
    ancestors,
    centred_heights,
    exact_sum,
    meeting_height,
)
from gpuclust.tree.record import Tree, read_tree, require_finite_heights, require_same_rows

# The median distance is estimated from this many rows, and this many of their distances.
_SAMPLED_ROWS = 7
_SAMPLED_DISTANCES = 255
# Reading y needs no buffer, so one kernel launch takes this many bands of rows.
_BANDS_A_STEP = 16

_Sums = tuple[float, float, float]  # of the deviations, their squares, and deviation x height


class _Scaling(NamedTuple):
    """Each distance is taken as `distance * scale + shift`, which is small and centred.

    The shift comes from a median, which lies within a standard deviation of the mean, so the
    variance loses no digits however large the mean is.
    """

    scale: float
    shift: float


def _scaling_for(backend: Backend, sample: Array, largest: float) -> _Scaling:
    few = np.sort(backend.get(sample[:: len(sample) // _SAMPLED_DISTANCES + 1]))
    scale = scale_under(largest)
    return _Scaling(scale, -float(few[len(few) // 2]) * scale)


@formula
def _add_pair(sums: _Sums, scaling: _Scaling, distance: float, height: float) -> _Sums:
    deviation = fma(distance, scaling.scale, scaling.shift)
    return sums[0] + deviation, fma(deviation, deviation, sums[1]), fma(deviation, height, sums[2])


@formula
def _sum_row(
    item: int, top: int, condensed: Condensed, table: Ancestors, scaling: _Scaling, totals: Array
) -> None:
    (y, n), i = condensed, top + item
    row, later, own = y[row_offset(n, i) + i + 1 :], table.place[i + 1 :], table.place[i]
    sums = 0.0, 0.0, 0.0
    for j in range(len(later)):
        sums = _add_pair(sums, scaling, np.float64(row[j]), meeting_height(table, own, later[j]))
    totals[i, 0], totals[i, 1], totals[i, 2] = sums


@formula
def _sum_column(
    column: int,
    tile: Array,
    top: int,
    left: int,
    table: Ancestors,
    scaling: _Scaling,
    totals: Array,
) -> None:
    """Each row's sums run over the earlier rows in order, so the tiling changes no bit."""
    j = left + column
    sums, own = (totals[j, 0], totals[j, 1], totals[j, 2]), table.place[j]
    for i in range(min(tile.shape[0], j - top)):
        height = meeting_height(table, own, table.place[np.uint64(top + i)])
        sums = _add_pair(sums, scaling, tile[i, np.uint64(column)], height)
    totals[j, 0], totals[j, 1], totals[j, 2] = sums


def _totals_of_distances(
    distances: Distances, table: Ancestors, backend: Backend, progress: Progress
) -> Array:
    (y, n), totals = distances.condensed, backend.xp.empty((distances.n, 3))
    scaling = _scaling_for(backend, y, distances.largest)
    step = _BANDS_A_STEP * backend.band_rows(n)
    for top in range(0, n, step):
        rows = min(step, n - top)
        backend.each(_sum_row, rows, top, distances.condensed, table, scaling, totals)
        progress.advance(rows * (2 * (n - top) - rows))
    return totals


def _sampled_scaling(points: Record, backend: Backend) -> _Scaling:
    """A few rows suffice: any row's farthest distance is at least half the largest of all."""
    n = points.shape[0]
    few = points.take(backend.xp.arange(0, n, n // _SAMPLED_ROWS + 1))
    sample = backend.xp.empty(few.shape[0] * n)
    row_sets.distances(backend, few, points, sample, Progress(False))
    return _scaling_for(backend, sample, float(sample.max()))


def _totals_of_points(
    points: Record, table: Ancestors, backend: Backend, progress: Progress
) -> Array:
    points, n = backend.put(points), points.shape[0]
    scaling, totals = _sampled_scaling(points, backend), backend.xp.zeros((n, 3))
    for tile, top, left in upper_tiles(points, backend, progress):
        backend.each(_sum_column, tile.shape[1], tile, top, left, table, scaling, totals)
    return totals


def _correlation(
    tree: Tree, data: Record | Distances, backend: Backend, progress: Progress
) -> float:
    """Pearson's r over all pairs, for a tree with finite heights. `progress` advances by n x n."""
    if tree.n < 3:
        return math.nan
    pairs = pair_count(tree.n)
    meeting, heights = centred_heights(tree)
    table = backend.put(ancestors(tree._replace(height=heights)))
    add_up = _totals_of_distances if isinstance(data, Distances) else _totals_of_points
    totals = backend.get(add_up(data, table, backend, progress))
    if not np.isfinite(totals).all():
        raise ValueError("the distances of X overflow float64: scale the data down")
    total, squares, products = map(exact_sum, totals.T)
    covariance = products - total * exact_sum(meeting * heights) / pairs
    variances = squares - total * total / pairs, exact_sum(meeting * heights * heights)
    if min(variances) <= 0:
        return math.nan
    return max(-1.0, min(1.0, covariance / math.sqrt(variances[0]) / math.sqrt(variances[1])))


def cophenet(
    Z: Values,
    X_or_y: Data,
    metric: MetricLike | None = None,
    *,
    missing: str | None = None,
    device: str | None = None,
    progress: bool | None = None,
) -> float:
    """The cophenetic correlation: how faithfully a tree's heights keep the distances.

    From X with a built-in metric the distances are streamed, and never held. The result has the
    same bits on every device.

    Parameters
    ----------
    Z : (n - 1) x 3 array
        A tree as `linkage` returns it.
    X_or_y, metric, missing, device, progress
        As for `linkage`.

    Returns
    -------
    float
        Pearson's correlation, over all pairs of rows, of their distance with the height at which
        they first meet. NaN if either is the same for every pair.

    Raises
    ------
    ValueError, MemoryError
        As for `linkage`, and if Z is not a tree of these rows with finite heights.

    See Also
    --------
    cophenetic_distances
    compare_trees

    Examples
    --------
    >>> round(cophenet([[1, 2, 1], [3, 4, 2], [5, 6, 5.5]], [[0], [1], [5], [7]]), 4)
    0.902
    """
    tree = require_finite_heights(read_tree(Z), "cophenet")
    given = identify(X_or_y, metric, resident=True, missing=missing)
    require_same_rows(tree, given.n)
    with (
        Progress(progress, "cophenet", tree.n**2, "pairs") as bar,
        streamed(given, "cophenet", pair_count(tree.n), device, bar) as (backend, data),
    ):
        return _correlation(tree, data, backend, bar)
