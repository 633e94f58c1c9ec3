"""Distances between the rows of two tables."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from gpuclust.cpu_fallback.backend import CPU
from gpuclust.distances.fill import check_out, fill_distances, fill_prepared, read_dtype, split
from gpuclust.distances.row_sets import widened
from gpuclust.formulas.extremes import select_extremes
from gpuclust.formulas.jit import Array
from gpuclust.inputs.compared import read_compared
from gpuclust.inputs.counts import read_count
from gpuclust.inputs.table import Table, require_rows
from gpuclust.metrics.compact import prepare_compactly
from gpuclust.metrics.table import Metric, read_metric
from gpuclust.runtime.backend import Backend
from gpuclust.runtime.device import array_module, choose_backend
from gpuclust.runtime.limits import require_memory
from gpuclust.runtime.progress import Progress


def _read_count(smallest: Any, largest: Any) -> int:
    if smallest is not None and largest is not None:
        raise ValueError("pass smallest or largest, not both")
    name, count = ("smallest", smallest) if largest is None else ("largest", largest)
    return read_count(count, name)


def _bands(
    backend: Backend, metric: Metric, X: Table, Y: Table, progress: Progress
) -> Iterator[tuple[int, Array]]:
    """The distances of Y to X, some rows of Y at a time, each with its first row's number."""
    n, m = X.shape[0], Y.shape[0]
    if metric.definition is None:  # a function need not be symmetric, so X stays its first side
        require_memory(n * m * 16, f"pdist2 on {n:,} x {m:,} pairs with a callable metric")
        grid = np.empty((n, m))
        fill_distances(backend, metric, [X, Y], grid.reshape(-1), progress)
        yield 0, np.ascontiguousarray(grid.T)
        return
    prepared = prepare_compactly(backend, [X, Y], metric)
    prepared = prepared._replace(points=backend.put(widened(backend, prepared.points)))
    right = split(prepared, 0, n)
    band = backend.xp.empty((min(m, backend.band_rows(n)), n))
    for first in range(0, m, len(band)):
        left = split(prepared, n + first, n + first + len(band))
        part = band[: m - first]
        fill_prepared(backend, left, right, part.reshape(-1), progress)
        yield first, part


def _extremes(
    backend: Backend, metric: Metric, X: Table, Y: Table, k: int, sign: float, progress: Progress
) -> tuple[Array, Array]:
    m = Y.shape[0]
    require_memory(k * m * 32, f"pdist2's {k:,} x {m:,} distances and rows")
    found, rows = backend.xp.empty((m, k)), backend.xp.empty((m, k), np.int64)
    for first, band in _bands(backend, metric, X, Y, progress):
        backend.each(select_extremes, len(band), band, sign, found[first:], rows[first:])
    return backend.get(found).T, backend.get(rows).T


def pdist2(
    X: Any,
    Y: Any,
    metric: Any = "euclidean",
    parameter: Any = None,
    *,
    smallest: int | None = None,
    largest: int | None = None,
    out: Array | None = None,
    dtype: Any = None,
    missing: str | None = None,
    device: str | None = None,
    progress: bool | None = None,
) -> Any:
    """The distance from each row of X to each row of Y.

    Parameters
    ----------
    X, Y : n x d and m x d tables
    metric, parameter, dtype, missing, device, progress
        As for `pdist`. The default scale of seuclidean and covariance of mahalanobis are X's.
    smallest, largest : int, optional
        Keep only this many distances for each row of Y, and say which rows of X they lead to.
    out : n x m array, optional
        Where to write all the distances, as for `pdist`.

    Returns
    -------
    D : n x m array, or (D, rows), each min(k, n) x m
        With `smallest` each column ascends, and with `largest` it descends. `rows` count from 0.
        Ties go to the lower row, and NaN comes last.

    Examples
    --------
    >>> pdist2([[0], [1], [5]], [[4]])
    array([[4.],
           [3.],
           [1.]])
    >>> D, rows = pdist2([[0], [1], [5]], [[4]], smallest=2)
    >>> D.ravel(), rows.ravel()
    (array([1., 3.]), array([2, 1]))
    """
    tables, chosen = read_compared({"X": X, "Y": Y}, read_metric(metric, parameter), missing, True)
    left, right = map(require_rows, tables)
    (n, d), m = left.shape, right.shape[0]
    if right.shape[1] != d:
        raise ValueError(
            f"{left.name} has {d} columns and {right.name} has {right.shape[1]}: "
            "they must have the same"
        )
    on_gpu = left.from_gpu or right.from_gpu
    if out is not None:
        if smallest is not None or largest is not None:
            raise ValueError("out takes all the distances: leave out smallest and largest")
        check_out(out, (n, m), dtype, [left, right])
        on_gpu = not isinstance(out, np.ndarray)
    dtype = read_dtype(dtype)
    backend, xp = choose_backend(device, n * m * d, on_gpu), array_module(on_gpu)
    with Progress(progress, "pdist2", n * m, "pairs") as bar:
        if smallest is None and largest is None:
            if out is None and not on_gpu:
                advice = "With smallest=k or largest=k it keeps only k distances a row of Y."
                require_memory(n * m * dtype.itemsize, f"pdist2 on {n:,} x {m:,} pairs", advice)
            D = xp.empty((n, m), dtype) if out is None else out
            fill_distances(backend, chosen, [left, right], D.reshape(-1), bar)
            return D
        k, sign = min(_read_count(smallest, largest), n), 1.0 if largest is None else -1.0
        D, rows = _extremes(CPU if chosen.function else backend, chosen, left, right, k, sign, bar)
    backend.release()
    return xp.asarray(D, dtype, order="C"), xp.asarray(rows, order="C")
