"""The k nearest or farthest rows of X to each row of Y. Every search gives the same answer."""

import numpy as np

from gpuclust.backend.protocol import Backend
from gpuclust.cpu_fallback.backend import CPU
from gpuclust.inputs.table import Table
from gpuclust.jit.decorators import Array
from gpuclust.metrics.compact import prepare_compactly
from gpuclust.metrics.prepared import Prepared
from gpuclust.metrics.registry import Metric
from gpuclust.runtime.limits import require_memory
from gpuclust.runtime.progress import Progress
from gpuclust.runtime.slices import row_slices
from gpuclust.search.heaps import Extremes, empty_heaps, keep_from_tile, sort_extremes
from gpuclust.search.nearest_by_filter import search_by_filter, suits_filter
from gpuclust.search.nearest_in_tree import search_tree, suits_tree
from gpuclust.tiles.fill import fill_distances
from gpuclust.tiles.row_sets import tiles


def _search_by_calls(
    metric: Metric, X: Table, Y: Table, found: Extremes, progress: Progress
) -> None:
    """For a callable metric. It need not be symmetric, so X stays its first argument."""
    n, m = X.shape[0], Y.shape[0]
    require_memory(n * m * 8, f"pdist2 on {n:,} x {m:,} pairs with a callable metric")
    grid = np.empty((n, m))
    fill_distances(CPU, metric, [X, Y], grid.reshape(-1), progress)
    for part in row_slices(m, n):
        tile, queries = np.ascontiguousarray(grid[:, part].T), np.arange(part.start, part.stop)
        CPU.each(keep_from_tile, len(tile), tile, queries, 0, found)


def _is_defined(backend: Backend, prepared: Prepared) -> Array:
    is_defined = np.ones(prepared.points.shape[0], bool)
    is_defined[prepared.undefined] = False
    return backend.put(is_defined)


def search_prepared(
    backend: Backend, X: Prepared, Y: Prepared, found: Extremes, progress: Progress
) -> None:
    xp, sides, k = backend.xp, backend.put((X.points, Y.points)), found.keys.shape[1]
    is_target = _is_defined(backend, X)
    targets, queries = xp.flatnonzero(is_target), xp.flatnonzero(_is_defined(backend, Y))
    if len(Y.undefined):
        found.rows[backend.put(Y.undefined)] = xp.arange(k - 1, -1, -1)
        progress.advance(len(Y.undefined) * len(is_target))
    if found.sign > 0 and k <= len(targets) and not X.has_infinity:
        if suits_tree(X.points, len(queries), k):
            return search_tree(backend, sides, targets, queries, found, progress)
        if suits_filter(backend, X.points, len(targets), len(queries), k):
            queries = search_by_filter(backend, sides, targets, queries, found, progress)
    if not len(queries):
        return
    left = sides[1] if len(queries) == len(found.keys) else sides[1].take(queries)
    for tile, top, first in tiles(backend, left, sides[0]):
        if len(X.undefined):
            tile[:, xp.flatnonzero(~is_target[first : first + tile.shape[1]])] = np.nan
        backend.each(keep_from_tile, len(tile), tile, queries[top:], first, found)
        progress.advance(tile.size)


def find_extremes(
    backend: Backend, metric: Metric, X: Table, Y: Table, k: int, sign: float, progress: Progress
) -> tuple[Array, Array]:
    """The distances in order of `sign` times them, and their rows: len(Y) x k, on the device."""
    found = empty_heaps(backend, Y.shape[0], k, sign)
    if metric.function is not None:
        _search_by_calls(metric, X, Y, found, progress)
    else:
        left, right = prepare_compactly(backend, [X, Y], metric)
        search_prepared(backend, left, right, found, progress)
    backend.each(sort_extremes, Y.shape[0], found)
    return found.keys, found.rows
