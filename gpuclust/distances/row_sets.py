"""A back end's tiles for any kind of prepared rows: plain, narrow or sparse.

Sparse rows need no kernels of a back end's own: their bands are made by a formula.
"""

import math
from collections.abc import Iterator
from functools import partial

import numpy as np

from gpuclust.formulas.condensed import pair_count, row_offset
from gpuclust.formulas.groups import Groups
from gpuclust.formulas.jit import Array, Record, formula
from gpuclust.formulas.narrow import NarrowPoints, widen_entry
from gpuclust.formulas.points import Points
from gpuclust.formulas.sparse import SparsePoints, fill_row
from gpuclust.runtime.backend import Backend
from gpuclust.runtime.folded_bands import fold_bands
from gpuclust.runtime.limits import require_memory
from gpuclust.runtime.progress import Progress


def take(backend: Backend, points: Record, rows: Array) -> Record:
    """Some of the points, wherever they are. `rows` is on the host."""
    is_on_host = isinstance(
        points.rows if isinstance(points, Points) else points.chosen, np.ndarray
    )
    return points.take(rows if is_on_host else backend.put(rows))


def widened(backend: Backend, points: Record) -> Record:
    """Narrow points as plain ones, which tiles read faster."""
    if not isinstance(points, NarrowPoints):
        return points
    if backend.xp is np:
        require_memory(8 * math.prod(points.shape), "Converting the rows to float64")
    rows = backend.xp.empty(points.shape)
    backend.each_pair(widen_entry, *points.shape, points, rows)
    return Points(rows, points.pair)


def _fill_sparse(
    backend: Backend, left: SparsePoints, right: SparsePoints, top: int, first: int, band: Array
) -> None:
    """From left's rows at `top` to all of right's from `first` on."""
    xp, right_rows = backend.xp, right.chosen[first:]
    place = xp.full(len(left.total), len(right_rows), np.int64)
    place[right_rows] = xp.arange(len(right_rows))
    backend.each(fill_row, len(band), left.take(slice(top, None)), right_rows, place, band)


def _sparse_bands(
    backend: Backend, left: SparsePoints, right: SparsePoints | None
) -> Iterator[tuple[int, Array]]:
    """Each band with its first row. Without `right`, a band's columns start at that row too."""
    n, m = left.shape[0], (right or left).shape[0]
    height = min(n, backend.band_rows(m))
    scratch = backend.xp.empty(height * m)
    for top in range(0, n, height):
        rows, first = min(height, n - top), top if right is None else 0
        band = scratch[: rows * (m - first)].reshape(rows, m - first)
        _fill_sparse(backend, left, right or left, top, first, band)
        yield top, band


@formula
def _copy_upper(i: int, j: int, band: Array, out: Array) -> None:
    if i < j:
        out[row_offset(band.shape[1], i) + j] = band[i, j]


def distances(
    backend: Backend, left: Record, right: Record | None, out: Array, progress: Progress
) -> None:
    """As `Backend.distances`."""
    if not isinstance(left, SparsePoints):
        backend.distances(widened(backend, left), widened(backend, right), out, progress)
        return
    done, is_for_host = 0, isinstance(out, np.ndarray)
    for _, band in _sparse_bands(backend, *backend.put((left, right))):
        flat = band.reshape(-1)
        if right is None:
            flat = backend.xp.empty(band.size - pair_count(len(band) + 1))
            backend.each_pair(_copy_upper, *band.shape, band, flat)
        out[done : done + len(flat)] = backend.get(flat) if is_for_host else flat
        done += len(flat)
        progress.advance(len(flat))


def group_distances(
    backend: Backend, left: Groups, right: Groups | None, out: Array, progress: Progress
) -> None:
    """As `Backend.group_distances`."""
    if isinstance(left.points, SparsePoints):
        fill = partial(_fill_sparse, backend, left.points, (right or left).points)
        fold_bands(backend, left, right, out, fill, progress)
    else:
        backend.group_distances(left, right, out, progress)


def sweep(
    backend: Backend,
    source: Record,
    queries: Array,
    others: Array,
    lists: Record,
    progress: Progress,
) -> None:
    """As `Backend.sweep`."""
    if not isinstance(source, SparsePoints):
        backend.sweep(source, queries, others, lists, progress)
        return
    targets = backend.xp.sort(backend.xp.concatenate([queries, others]))
    for top, band in _sparse_bands(backend, source.take(queries), source.take(targets)):
        backend.select(band, queries[top : top + len(band)], targets, lists)
        progress.advance(band.size)
