"""Distances between the rows of one table."""

from typing import Any, Unpack, overload

import numpy as np
from numpy.typing import DTypeLike

from gpuclust.aliases import Communicator, Data, FloatsOfDtype, MetricLike, PairOptions
from gpuclust.batch.batch import open_batch
from gpuclust.batch.ranks import joined
from gpuclust.device.choice import array_module, choose_backend
from gpuclust.inputs.table import Table, outline, require_rows
from gpuclust.jit.decorators import Array
from gpuclust.metrics.dissimilarities import Given, read_compared
from gpuclust.metrics.registry import read_metric
from gpuclust.pairs.condensed import pair_count
from gpuclust.runtime.limits import require_matrix_memory
from gpuclust.runtime.progress import Progress
from gpuclust.tiles.fill import fill_distances


def read_dtype(dtype: Any) -> np.dtype:
    if np.dtype(dtype) not in (np.float64, np.float32):
        raise TypeError(f"dtype must be float64 or float32, not {np.dtype(dtype)}")
    return np.dtype(dtype)


def output(
    out: Any, shape: tuple[int, ...], dtype: Any, tables: list[Table], on_gpu: bool
) -> Array:
    """The user's `out`, once it has been checked, or else a new array."""
    if out is None:
        return array_module(on_gpu).empty(shape, read_dtype(dtype))
    if not isinstance(out, np.ndarray) and not hasattr(out, "__cuda_array_interface__"):
        raise TypeError(f"out must be a NumPy or CuPy array, not {type(out).__name__}")
    if out.shape != shape:
        raise ValueError(f"out must have shape {shape}, one entry a pair, not {out.shape}")
    if out.dtype not in (np.float64, np.float32) or (dtype and out.dtype != read_dtype(dtype)):
        raise TypeError(f"out must be {dtype or 'float64 or float32'}, not {out.dtype}")
    if not out.flags.c_contiguous or not getattr(out.flags, "writeable", True):
        raise ValueError("out must be contiguous and writable")
    for table in tables if isinstance(out, np.ndarray) else ():
        if isinstance(table.values, np.ndarray) and np.may_share_memory(out, table.values):
            raise ValueError(f"out overlaps {table.name}, which would be overwritten")
    return out


def _require_room(n: int, dtype: Any) -> None:
    advice = "Pass out= a np.memmap to write to disk."
    require_matrix_memory(n, "pdist", advice, read_dtype(dtype).itemsize)


@overload
def pdist(
    X: Data,
    metric: MetricLike = ...,
    parameter: object = ...,
    *,
    comm: None = ...,
    **options: Unpack[PairOptions],
) -> FloatsOfDtype: ...
@overload
def pdist(
    X: Data,
    metric: MetricLike = ...,
    parameter: object = ...,
    *,
    comm: Communicator,
    **options: Unpack[PairOptions],
) -> FloatsOfDtype | None: ...
def pdist(
    X: Data,
    metric: MetricLike = "euclidean",
    parameter: object = None,
    *,
    out: FloatsOfDtype | None = None,
    dtype: DTypeLike | None = None,
    missing: str | None = None,
    device: str | None = None,
    progress: bool | None = None,
    comm: Communicator | None = None,
) -> FloatsOfDtype | None:
    """The distance between each pair of rows, in the order (0, 1), (0, 2), ..., (n - 2, n - 1).

    Parameters
    ----------
    X : n x d array, DataFrame, sparse matrix, GPU array or PackedBits
    metric : name, (name, parameter) or callable
        For measurements: "euclidean", "squaredeuclidean", "seuclidean", "mahalanobis",
        "cityblock", "chebychev" and "minkowski". For directions: "cosine", "chord", "correlation"
        and "spearman". For amounts: "canberra", "braycurtis", "jensenshannon" and "tanimoto". For
        categories: "hamming" and "jaccard". For zeros and ones: "binary", "dice", "yule",
        "rogerstanimoto", "russellrao", "symmetricsokalsneath" and "asymmetricsokalsneath". For
        mixed columns: "gower". docs/metrics.md has the formulas, and other libraries' names.
        A callable is `distfun(ZI, ZJ)`: the distances from one row, 1 x d, to m rows, m x d.
    parameter : optional
        Minkowski's exponent, seuclidean's standard deviations, mahalanobis's covariance, or
        gower's dict of `types` and `weights`, which are as for `daisy`.
    out : float64 or float32 array of n (n - 1) / 2 entries, optional
        Where to write. A `np.memmap` takes results larger than memory.
    dtype : np.float64 or np.float32, optional
        Distances are always computed in float64; float32 rounds them.
    missing : "pairwise", optional
        Compare two rows on the columns that both have, as R does.
    device : "auto", "cpu" or "gpu", optional
    progress : bool, optional
        By default a bar appears on a terminal once the call has run for 2 s.
    comm : mpi4py communicator, optional
        Its ranks share the work, and each must pass the same X. Rank 0 alone uses `out` and gets
        y, on the host; the others get None.

    Returns
    -------
    y : array, on the GPU if X is
        NaN where a row holds NaN, or is zero under cosine or chord, or constant under correlation.

    Raises
    ------
    ValueError
        If the metric is unknown, or its parameter, X or `out` does not suit it.
    MemoryError
        If y cannot fit. `out` can then be a file.

    See Also
    --------
    pdist2
    squareform
    daisy

    Examples
    --------
    >>> pdist([[0, 0], [3, 4], [3, 0]])
    array([5., 3., 4.])
    >>> pdist([[0, 0], [3, 4], [3, 0]], "minkowski", 1)
    array([7., 3., 4.])
    """
    with joined(comm) as ranks:
        chosen, is_first, is_alone = read_metric(metric, parameter), not ranks.rank, comm is None
        if is_first and out is None and (zeros := outline(X)) is not None and len(zeros.shape) == 2:
            _require_room(zeros.shape[0], dtype)
        if is_first and not (is_alone or out is None or isinstance(out, np.ndarray)):
            raise TypeError(f"with comm, out must be a NumPy array, not {type(out).__name__}")
        (table,), chosen = read_compared({"X": X}, chosen, missing, resident=is_alone)
        n, d = require_rows(table).shape
        on_gpu = is_alone and (table.from_gpu if out is None else not isinstance(out, np.ndarray))
        backend = choose_backend(device, pair_count(n) * d, on_gpu, ranks.rank_on_node)
        if is_first and out is None and not on_gpu:
            _require_room(n, dtype)
        y = output(out, (pair_count(n),), dtype, [table], on_gpu) if is_first else None
        with (
            open_batch(ranks, Given("rows", n, table, chosen, True)) as batch,
            Progress(progress if is_first else False, "pdist", pair_count(n), "pairs") as bar,
        ):
            if n > 1:
                fill_distances(backend, chosen, [table], y, bar, batch)
        return y
