"""Distances between the rows of one table."""

from functools import partial
from typing import Any

import numpy as np

from gpuclust.batch.batch import open_batch
from gpuclust.batch.fingerprint import fingerprint
from gpuclust.batch.ranks import Ranks, joined
from gpuclust.distances.fill import check_out, fill_distances, fill_on_first_rank, read_dtype
from gpuclust.formulas.condensed import pair_count
from gpuclust.formulas.jit import Array
from gpuclust.inputs.compared import read_compared
from gpuclust.inputs.dissimilarities import Given
from gpuclust.inputs.table import outline, require_rows
from gpuclust.metrics.table import Metric, read_metric
from gpuclust.runtime.device import array_module, choose_backend
from gpuclust.runtime.limits import require_matrix_memory
from gpuclust.runtime.progress import Progress


def _require_room(n: int, dtype: np.dtype) -> None:
    require_matrix_memory(n, "pdist", "Pass out= a np.memmap to write to disk.", dtype.itemsize)


def _pdist_on_ranks(
    ranks: Ranks,
    X: Any,
    metric: Metric,
    missing: Any,
    out: Array,
    dtype: Any,
    device: Any,
    progress: Any,
) -> Array:
    (table,), metric = read_compared({"X": X}, metric, missing, False)
    n, d = require_rows(table).shape
    if ranks.rank:
        out, progress = None, False
    elif out is None:
        _require_room(n, read_dtype(dtype))
        out = np.empty(pair_count(n), read_dtype(dtype))
    elif not isinstance(out, np.ndarray):
        raise TypeError(f"with comm, out must be a NumPy array, not {type(out).__name__}")
    else:
        check_out(out, (pair_count(n),), dtype, [table])
    backend = choose_backend(device, pair_count(n) * d, False, ranks.rank_on_node)
    job = partial(fingerprint, Given("rows", n, table, metric, True))
    with (
        open_batch(ranks, None, job, 0) as batch,
        Progress(progress, "pdist", pair_count(n), "pairs") as bar,
    ):
        if n > 1:
            fill_on_first_rank(
                batch, backend, metric, table, out if out is None else np.asarray(out), bar
            )
    return out


def pdist(
    X: Any,
    metric: Any = "euclidean",
    parameter: Any = None,
    *,
    out: Array | None = None,
    dtype: Any = None,
    missing: str | None = None,
    device: str | None = None,
    progress: bool | None = None,
    comm: Any = None,
) -> Array:
    """The distance between each pair of rows, in the order (0, 1), (0, 2), ..., (n - 2, n - 1).

    Parameters
    ----------
    X : n x d array, DataFrame, sparse matrix, GPU array or PackedBits
    metric : name, (name, parameter) or callable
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
        NaN where a row holds NaN, or is zero under cosine or constant under correlation.

    Examples
    --------
    >>> pdist([[0, 0], [3, 4], [3, 0]])
    array([5., 3., 4.])
    >>> pdist([[0, 0], [3, 4], [3, 0]], "minkowski", 1)
    array([7., 3., 4.])
    """
    if comm is not None:
        with joined(comm) as ranks:
            chosen = read_metric(metric, parameter)
            return _pdist_on_ranks(ranks, X, chosen, missing, out, dtype, device, progress)
    chosen = read_metric(metric, parameter)
    if out is None and (zeros := outline(X)) is not None and len(zeros.shape) == 2:
        _require_room(zeros.shape[0], read_dtype(dtype))
    (table,), chosen = read_compared({"X": X}, chosen, missing, True)
    n, d = require_rows(table).shape
    on_gpu = table.from_gpu if out is None else not isinstance(out, np.ndarray)
    backend = choose_backend(device, pair_count(n) * d, on_gpu)
    if out is None:
        dtype = read_dtype(dtype)
        if not on_gpu:
            _require_room(n, dtype)
        out = array_module(on_gpu).empty(pair_count(n), dtype)
    else:
        check_out(out, (pair_count(n),), dtype, [table])
    with Progress(progress, "pdist", len(out), "pairs") as bar:
        if n > 1:
            fill_distances(backend, chosen, [table], out, bar)
    return out
