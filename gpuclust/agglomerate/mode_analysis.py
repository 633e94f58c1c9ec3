"""Wishart's mode analysis (1969): single linkage that cannot chain through thin regions.

A row's radius is its distance to its k-th nearest other row, which HDBSCAN calls its core distance.
The mutual reachability of two rows is the largest of their distance and their two radii.
"""

import math
from functools import partial

import numpy as np

from gpuclust.agglomerate import route
from gpuclust.agglomerate.linkage import linkage
from gpuclust.agglomerate.merges import assemble, in_order
from gpuclust.agglomerate.methods import read_method
from gpuclust.agglomerate.scale import working_pair
from gpuclust.agglomerate.spanning import boruvka
from gpuclust.aliases import Data, Floats, MetricLike
from gpuclust.backend.protocol import Backend
from gpuclust.cpu_fallback.backend import CPU
from gpuclust.device.choice import choose_backend, load_of_nearest
from gpuclust.inputs.counts import read_count
from gpuclust.jit.arithmetic import larger
from gpuclust.jit.decorators import Array, formula
from gpuclust.metrics.compact import stays_sparse
from gpuclust.metrics.dissimilarities import Distances, Given, checked_distances, identify
from gpuclust.pairs.condensed import Condensed, pair_count, row_offset
from gpuclust.pairs.points import Points, value
from gpuclust.pairs.reach import CodedReach, Reach
from gpuclust.runtime.limits import require_matrix_memory
from gpuclust.runtime.progress import Progress
from gpuclust.runtime.slices import row_slices
from gpuclust.search.heaps import Extremes, empty_heaps, keep
from gpuclust.search.kd_tree.search import TreeSearch, depth_for
from gpuclust.search.lists import ListSearch
from gpuclust.search.nearest_in_tree import suits_tree
from gpuclust.search.seeded import SeededSearch, find_seeds
from gpuclust.tiles import row_sets
from gpuclust.tiles.defined import points_or_distances

# With up to this many rows a column, all the distances take less memory than dense rows would.
_ROWS_A_COLUMN = 6


def _require_finite(distances: Array) -> None:
    if float(distances.max()) == math.inf:
        raise ValueError("the distances of X overflow float64: scale the data down")


def _tree_of_points(points: Points, k: int, backend: Backend, progress: Progress) -> Array:
    (n, width), xp = points.shape, backend.xp
    pair, scale = working_pair(points.pair, on_squares=False)
    points = backend.put(points._replace(pair=pair))
    name = xp.arange(n - 1, -1, -1)  # as `linkage` orders ties
    in_tree = suits_tree(points, n, 1)
    if in_tree:
        order = backend.kd_order(points.rows, depth_for(n))
        points, name = points.take(order), name[order]
    # If one row's distances and all the radii are finite, so are all the edges.
    backend.distances(points.take(slice(1)), points, from_first := xp.empty(n), Progress(False))
    _require_finite(from_first)
    seeds = find_seeds(backend, points, k, progress)
    _require_finite(seeds.radii)
    rows = xp.concatenate([points.rows, seeds.radii.view(points.rows.dtype)[:, None]], 1)
    # The radii become one more column. Two radii differ by no more than the larger one, so the k-d
    # tree's boxes still give lower bounds.
    kind = Reach if rows.dtype == np.float64 else CodedReach
    reaching = Points(rows, kind(points.pair, width))
    unseeded = TreeSearch if in_tree else partial(ListSearch, coded_rows=seeds.filter)
    search = partial(SeededSearch, seeds, unseeded)
    edges = boruvka(backend, reaching, name, search, math.inf, progress)
    return assemble(scale.in_heights(in_order(read_method("single"), edges)), n - np.arange(n))


@formula
def _find_nearest(i: int, distances: Condensed, top: int, heaps: Extremes) -> None:
    radius = math.inf
    for j in range(distances.n):
        if j != top + i and not value(distances, top + i, j) >= radius:
            radius = keep(heaps, i, value(distances, top + i, j), j)


def _radii(distances: Condensed, k: int, progress: Progress) -> Array:
    """Each row's distance to its k-th nearest other row."""
    n, radii = distances.n, np.empty(distances.n)
    with progress.part("neighbours", n * n, "pairs") as part:
        for band in row_slices(n, n):
            heaps = empty_heaps(CPU, band.stop - band.start, k)
            CPU.each(_find_nearest, len(heaps.keys), distances, band.start, heaps)
            radii[band] = heaps.keys[:, 0]
            part.advance(len(heaps.keys) * n)
    return radii


@formula
def _write_reachability(i: int, distances: Condensed, radii: Array, y: Array) -> None:
    first, later = row_offset(len(radii), i) + i + 1, radii[i + 1 :]
    given, raised = distances.y[first:], y[first:]
    for j in range(len(later)):
        raised[j] = larger(np.float64(given[j]), larger(later[j], radii[i]))


def _mutual_reachability(distances: Distances, k: int, progress: Progress) -> Array:
    n, y = distances.n, distances.own
    if y is None:
        require_matrix_memory(n, "mode_analysis", "From X with a built-in metric it holds none.")
        y = np.empty(pair_count(n))
    CPU.each(
        _write_reachability, n, distances.condensed, _radii(distances.condensed, k, progress), y
    )
    return y


def _rows_or_distances(given: Given, backend: Backend, progress: Progress) -> Points | Distances:
    """Prepared rows, or all their distances if those are few or take less memory."""
    n, is_sparse = given.n, given.form == "rows" and stays_sparse([given.table], given.metric)
    is_wide = is_sparse and n <= _ROWS_A_COLUMN * given.table.shape[1]
    is_listed = n <= route.THRESHOLDS.few_rows or is_wide
    data = points_or_distances(given, "mode_analysis", backend, progress, compactly=is_listed)
    if isinstance(data, Distances) or not is_listed:
        return data
    require_matrix_memory(n, "mode_analysis")
    with progress.part("distances", pair_count(n), "pairs") as part:
        row_sets.distances(backend, data, None, y := np.empty(pair_count(n)), part)
    _require_finite(y)
    return checked_distances(y, n, given.table, "distances")


def mode_analysis(
    X: Data,
    neighbors: int = 5,
    metric: MetricLike | None = None,
    *,
    missing: str | None = None,
    device: str | None = None,
    progress: bool | None = None,
) -> Floats:
    """Wishart's tree of density modes, in which rows in sparse regions join late.

    It is single linkage on the largest of three values: two rows' distance, and each one's
    distance to its k-th nearest other row. From X with a built-in metric it holds no large
    matrix of distances. A sparse X is made dense, unless all its distances take less room.

    Parameters
    ----------
    X, metric, missing, device, progress
        As for `linkage`. X may be a vector or a matrix of distances too.
    neighbors : int
        That k, from 1 to n - 1. With 1 the heights are those of single linkage.

    Returns
    -------
    Z : (n - 1) x 3 float64 array
        As `linkage` returns it.

    Raises
    ------
    ValueError, MemoryError
        As for `linkage`, and if `neighbors` is out of range.

    See Also
    --------
    linkage
    cluster

    Examples
    --------
    >>> mode_analysis([[0], [1], [2], [7]], neighbors=2)[:, 2]
    array([2., 2., 6.])
    """
    given, k = identify(X, metric, missing=missing), read_count(neighbors, "neighbors")
    n = given.n
    if k >= n:
        raise ValueError(f"neighbors is {k}, but each row has only {n - 1:,} others")
    work = n * n * given.table.shape[1] if given.form == "rows" else 0
    backend = choose_backend(device, work, load=load_of_nearest(given.metric))
    try:
        with Progress(progress, "mode analysis", n - 1, "merges") as bar:
            data = _rows_or_distances(given, backend, bar)
            if not isinstance(data, Distances):
                return _tree_of_points(data, k, backend, bar)
            Z = linkage(_mutual_reachability(data, k, bar), "single", device=device, progress=False)
            bar.advance(n - 1)
            return Z
    finally:
        backend.release()
