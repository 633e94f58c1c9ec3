"""Wishart's mode analysis (1969): single linkage that cannot chain through thin regions."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from gpuclust.agglomerate.linkage import linkage
from gpuclust.agglomerate.merges import assemble, in_order
from gpuclust.agglomerate.methods import read_method
from gpuclust.agglomerate.spanning import boruvka
from gpuclust.cpu_fallback.backend import CPU
from gpuclust.distances.streamed import points_or_distances
from gpuclust.formulas.condensed import Condensed, pair_count, row_offset
from gpuclust.formulas.extremes import select_extremes
from gpuclust.formulas.jit import Array, formula
from gpuclust.formulas.points import Points, value
from gpuclust.formulas.reach import CodedReach, Reach
from gpuclust.inputs.counts import read_count
from gpuclust.inputs.dissimilarities import Distances, identify
from gpuclust.runtime.backend import Backend
from gpuclust.runtime.device import choose_backend
from gpuclust.runtime.limits import require_matrix_memory
from gpuclust.runtime.progress import Progress
from gpuclust.search.lists import ListSearch


def _radii(
    backend: Backend, n: int, k: int, fill: Callable[[int, Array], None], progress: Progress
) -> Array:
    """Each row's distance to its k-th nearest other. `fill` writes a band from its first row."""
    xp, height = backend.xp, min(n, backend.band_rows(n))
    buffer, radii = xp.empty((height, n)), np.empty(n)
    found, rows = xp.empty((height, k)), xp.empty((height, k), np.int64)
    with progress.part("neighbours", n * n, "pairs") as part:
        for top in range(0, n, height):
            fill(top, band := buffer[: n - top])
            if float(band.max()) == math.inf:
                raise ValueError("the distances of X overflow float64: scale the data down")
            band.reshape(-1)[top :: n + 1] = math.inf
            backend.each(select_extremes, len(band), band, 1.0, found, rows)
            radii[top : top + height] = backend.get(found)[: len(band), -1]
            part.advance(band.size)
    return radii


def _tree_of_points(points: Points, k: int, backend: Backend, progress: Progress) -> Array:
    (n, width), rows = points.shape, points.rows[::-1].copy()  # as `linkage` orders ties
    there = backend.put(Points(rows, points.pair))

    def fill(top: int, band: Array) -> None:
        some = there.take(slice(top, top + len(band)))
        backend.distances(some, there, band.reshape(-1), Progress(False))

    radii = _radii(backend, n, k, fill, progress)
    pair = (Reach if rows.dtype == np.float64 else CodedReach)(points.pair, width)
    reaching = backend.put(Points(np.column_stack([rows, radii.view(rows.dtype)]), pair))
    edges = boruvka(backend, reaching, backend.xp.arange(n), ListSearch, math.inf, progress)
    return assemble(in_order(read_method("single"), edges), n - np.arange(n))


@formula
def _gather(i: int, j: int, distances: Condensed, top: int, band: Array) -> None:
    band[i, j] = 0.0 if top + i == j else value(distances, top + i, j)


@formula
def _raise_row(i: int, distances: Condensed, radii: Array, y: Array) -> None:
    for j in range(i + 1, len(radii)):
        y[row_offset(len(radii), i) + j] = max(value(distances, i, j), radii[i], radii[j])


def _raised(distances: Condensed, k: int, progress: Progress) -> Array:
    n = distances.n
    require_matrix_memory(n, "mode_analysis", "From X with a built-in metric it holds no matrix.")

    def fill(top: int, band: Array) -> None:
        CPU.each_pair(_gather, len(band), n, distances, top, band)

    y = np.empty(pair_count(n))
    CPU.each(_raise_row, n, distances, _radii(CPU, n, k, fill, progress), y)
    return y


def mode_analysis(
    X: Any,
    neighbors: int = 5,
    metric: Any = None,
    *,
    missing: str | None = None,
    device: str | None = None,
    progress: bool | None = None,
) -> Array:
    """Wishart's tree of density modes, in which rows in sparse regions join late.

    It is single linkage on the largest of three values: two rows' distance, and each one's
    distance to its k-th nearest other row. From X with a built-in metric it holds no matrix of
    distances, but a sparse X is made dense.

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

    Examples
    --------
    >>> mode_analysis([[0], [1], [2], [7]], neighbors=2)[:, 2]
    array([2., 2., 6.])
    """
    given, k = identify(X, metric, missing=missing), read_count(neighbors, "neighbors")
    n = given.n
    if k >= n:
        raise ValueError(f"neighbors is {k}, but each row has only {n - 1:,} others")
    backend = choose_backend(device, n * n * given.table.shape[1] if given.form == "rows" else 0)
    try:
        with Progress(progress, "mode analysis", n - 1, "merges") as bar:
            data = points_or_distances(given, "mode_analysis", backend, bar)
            if not isinstance(data, Distances):
                return _tree_of_points(data, k, backend, bar)
            y = _raised(data.condensed, k, bar)
            Z = linkage(y, "single", device=device, progress=False)
            bar.advance(n - 1)
            return Z
    finally:
        backend.release()
