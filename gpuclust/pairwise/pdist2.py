"""Distances between the rows of two tables."""

from typing import Any, Unpack, overload

import numpy as np
from numpy.typing import DTypeLike

from gpuclust.aliases import Data, FloatsOfDtype, Integers, MetricLike, PairOptions
from gpuclust.cpu_fallback.backend import CPU
from gpuclust.device.choice import Load, array_module, choose_backend, load_of_nearest
from gpuclust.inputs.columns import require_same_columns
from gpuclust.inputs.counts import read_count
from gpuclust.inputs.table import home_of, require_rows
from gpuclust.jit.decorators import Array
from gpuclust.metrics.dissimilarities import read_compared
from gpuclust.metrics.registry import read_metric
from gpuclust.pairwise.pdist import output, read_dtype
from gpuclust.runtime.limits import require_memory
from gpuclust.runtime.progress import Progress
from gpuclust.runtime.slices import interruptibly
from gpuclust.search.extremes import find_extremes
from gpuclust.tiles.fill import fill_distances


def _read_k(smallest: Any, largest: Any) -> int | None:
    if smallest is not None and largest is not None:
        raise ValueError("pass smallest or largest, not both")
    name, count = ("smallest", smallest) if largest is None else ("largest", largest)
    return None if count is None else read_count(count, name)


def _rows_on_host(data: Any) -> int:
    """How many rows a table has, before it is converted. 0 if that is not plain to see."""
    if isinstance(data, list | tuple):
        return len(data) if data and np.ndim(data[0]) == 1 else 0
    shape: Any = () if hasattr(data, "__cuda_array_interface__") else getattr(data, "shape", ())
    return shape[0] if len(shape) == 2 else 0


def _require_room(n: int, m: int, k: int | None, dtype: np.dtype) -> None:
    if k is None:
        advice = "With smallest=k or largest=k it keeps only k distances a row of Y."
        require_memory(n * m * dtype.itemsize, f"pdist2 on {n:,} x {m:,} pairs", advice)
    else:
        require_memory(min(k, n) * m * 32, f"pdist2's {min(k, n):,} x {m:,} distances and rows")


def _transposed(array: Array, dtype: Any, on_gpu: bool) -> Array:
    if on_gpu:
        return array_module(True).asarray(array.T, dtype, order="C")
    return interruptibly(array.size, np.ascontiguousarray, home_of(array).get(array).T, dtype)


@overload
def pdist2(
    X: Data,
    Y: Data,
    metric: MetricLike = ...,
    parameter: object = ...,
    **options: Unpack[PairOptions],
) -> FloatsOfDtype: ...
@overload
def pdist2(
    X: Data,
    Y: Data,
    metric: MetricLike = ...,
    parameter: object = ...,
    *,
    smallest: int = ...,
    largest: int = ...,
    **options: Unpack[PairOptions],
) -> tuple[FloatsOfDtype, Integers]: ...
def pdist2(
    X: Data,
    Y: Data,
    metric: MetricLike = "euclidean",
    parameter: object = None,
    *,
    smallest: int | None = None,
    largest: int | None = None,
    out: FloatsOfDtype | None = None,
    dtype: DTypeLike | None = None,
    missing: str | None = None,
    device: str | None = None,
    progress: bool | None = None,
) -> FloatsOfDtype | tuple[FloatsOfDtype, Integers]:
    """The distance from each row of X to each row of Y.

    Parameters
    ----------
    X, Y : n x d and m x d tables
        If both are DataFrames, they must have the same columns, in one order.
    metric, parameter, dtype, missing, device, progress
        As for `pdist`. The default scale of seuclidean and covariance of mahalanobis are X's.
    smallest, largest : int, optional
        Keep only this many distances for each row of Y, and say which rows of X they lead to.
        Under a named metric, the n x m distances are then never held.
    out : n x m array, optional
        Where to write all the distances, as for `pdist`.

    Returns
    -------
    D : n x m array, or (D, rows), each min(k, n) x m
        With `smallest` each column ascends, and with `largest` it descends. `rows` count from 0.
        Ties go to the lower row, and NaN comes last.

    Raises
    ------
    ValueError, MemoryError
        As for `pdist`, and if X and Y have different columns.

    See Also
    --------
    pdist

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
    chosen, k = read_metric(metric, parameter), _read_k(smallest, largest)
    if out is None:
        _require_room(_rows_on_host(X), _rows_on_host(Y), k, read_dtype(dtype))
    elif k is not None:
        raise ValueError("out takes all the distances: leave out smallest and largest")
    tables, chosen = read_compared({"X": X, "Y": Y}, chosen, missing, True)
    left, right = map(require_rows, tables)
    (n, d), m = left.shape, right.shape[0]
    if right.shape[1] != d:
        raise ValueError(
            f"{left.name} has {d} columns and {right.name} has {right.shape[1]}: "
            "they must have the same"
        )
    require_same_columns(left, right)
    on_gpu = left.from_gpu or right.from_gpu if out is None else not isinstance(out, np.ndarray)
    if out is None and not on_gpu:
        _require_room(n, m, k, read_dtype(dtype))
    load = Load.FLOAT64 if smallest is None else load_of_nearest(chosen)
    backend = choose_backend(device, n * m * d, on_gpu, load=load)
    with Progress(progress, "pdist2", n * m, "pairs") as bar:
        if k is None:
            D = output(out, (n, m), dtype, tables, on_gpu)
            fill_distances(backend, chosen, tables, D.reshape(-1), bar)
            return D
        backend = backend if chosen.function is None else CPU
        sign = 1.0 if largest is None else -1.0
        try:
            D, rows = find_extremes(backend, chosen, left, right, min(k, n), sign, bar)
            D, rows = _transposed(D, read_dtype(dtype), on_gpu), _transposed(rows, np.int64, on_gpu)
        finally:
            backend.release()
    return D, rows
