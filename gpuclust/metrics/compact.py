"""Preparing rows without a dense float64 copy on the host: sparse, narrow, or on a GPU.

A metric's own preparation is run on a small stand-in, to learn its pair formula and its scale.
"""

import math
from collections.abc import Sequence
from dataclasses import replace
from itertools import accumulate, pairwise
from typing import Any

import numpy as np

from gpuclust.backend.protocol import Backend
from gpuclust.cpu_fallback.backend import CPU
from gpuclust.inputs.table import Table, is_sparse
from gpuclust.metrics.abundances import Tanimoto
from gpuclust.metrics.angles import normalise, write_unit_recipe
from gpuclust.metrics.counts import Counting, is_binary
from gpuclust.metrics.prepared import Prepared, require_range
from gpuclust.metrics.registry import Metric
from gpuclust.pairs import sparse
from gpuclust.pairs.formulas import Bits, Cityblock, Euclidean, Hamming, Squared, WholeMinkowski
from gpuclust.pairs.points import Floats, Halves, NarrowPoints, Points
from gpuclust.runtime.slices import interruptibly

# float32 and float16 rows stay narrow, as stored, once a float64 copy would take this much.
# Tiled passes go on copying up to eight times as much, since a copy needs no kernels of its own.
WIDEST_COPY_BYTES = 2**25

_SPARSE_KINDS = {
    Bits: sparse.CountedSparse,
    Tanimoto: sparse.TanimotoSparse,
    **dict.fromkeys((Euclidean, Squared, Cityblock, WholeMinkowski, Hamming), sparse.SummedSparse),
}


def _has_recipe(table: Table, metric: Metric) -> bool:
    """Whether each prepared coordinate follows from the stored one and four numbers of its row."""
    return metric.family in ("norm", "cosine", "correlation") and table.is_dense


def uploaded(backend: Backend, table: Table, metric: Metric) -> Table:
    """The table on the back end's device, as it is stored, if it can be prepared there."""
    values = table.values
    if backend is CPU or not _has_recipe(table, metric) or table.is_on_gpu:
        return table
    if not values.dtype.isnative or values.itemsize > 8:  # which CuPy lacks
        return table
    # A frame's values lie column by column, and the device transposes them sooner than the host.
    there = backend.put(values.T).T if values.flags.f_contiguous else backend.put(values)
    return replace(table, values=there)


def stays_narrow(table: Table, metric: Metric) -> bool:
    values = table.values
    if not _has_recipe(table, metric):
        return False
    is_narrow = values.dtype in (np.float32, np.float16) and values.flags.c_contiguous
    return table.is_on_gpu or (is_narrow and 8 * values.size >= WIDEST_COPY_BYTES)


def _narrow(backend: Backend, table: Table, metric: Metric, largest: float) -> Prepared:
    """Finite rows, on the back end's device. `largest` covers the rows that they will meet too."""
    xp, n, values = backend.xp, table.shape[0], backend.put(table.values)
    dtype = values.dtype if values.dtype in (np.float32, np.float16) else np.float64
    values = interruptibly(values.size * (xp is np), xp.ascontiguousarray, values, dtype)
    stored = Halves(values.view(np.int16)) if values.dtype == np.float16 else Floats(values)
    prepared = metric.prepare([Table(np.array([[largest]]))])
    pair, recipes = prepared.points.pair, xp.zeros((n, 4))
    if metric.family == "norm":
        require_range(table, pair, largest, 1 / pair.unit)
        recipes[:, 0], recipes[:, 3] = 1 / pair.unit, 1.0
    else:
        backend.each(write_unit_recipe, n, stored, metric.family == "correlation", recipes)
        prepared = prepared._replace(undefined=backend.get(xp.flatnonzero(recipes[:, 3] == 0)))
    return prepared._replace(points=NarrowPoints(stored, xp.arange(n), recipes, pair))


def stays_sparse(tables: Sequence[Table], metric: Metric) -> bool:
    family = metric.family
    if family not in ("norm", "cosine", "counts") or not all(is_sparse(t.values) for t in tables):
        return False
    # Rows of bits are packed instead, if that takes at most one word for each bit that is set.
    words = sum(table.shape[0] * math.ceil(table.shape[1] / 64) for table in tables)
    is_full = words <= sum(table.values.nnz for table in tables)
    return not (family == "counts" and is_full and all(map(is_binary, tables)))


def _entries(matrix: Any, tables: Sequence[Table], metric: Metric) -> Prepared:
    """Prepare the stored numbers of the tables' joint matrix. They are the result's `rows`."""
    if metric.family == "cosine":
        prepared, data = metric.prepare([Table(np.ones((1, 1)))]), matrix.data.astype(np.float64)
        undefined = normalise(data, matrix.indptr.astype(np.int64), centre=False)
        return prepared._replace(points=Points(data, prepared.points.pair), undefined=undefined)
    # A zero is added, since a table cannot be empty.
    column = Table(np.append(matrix.data, np.zeros(1, matrix.dtype))[:, None])
    if isinstance(metric.preparation, Counting):
        metric.preparation.check(tables)
        prepared = metric.preparation.of_columns([column], float(matrix.shape[1]))
    else:
        prepared = metric.prepare([column])
    undefined = np.unique(np.searchsorted(matrix.indptr, prepared.undefined, "right") - 1)
    rows, pair = prepared.points
    return prepared._replace(points=Points(rows[:-1, 0], pair), undefined=undefined)


def _sparse(tables: Sequence[Table], metric: Metric) -> Prepared:
    from scipy.sparse import csr_array, vstack

    matrix = csr_array(vstack([table.values for table in tables], format="csr"), copy=True)
    matrix.eliminate_zeros()
    n, prepared = matrix.shape[0], _entries(matrix, tables, metric)
    data, pair = prepared.points
    data[np.repeat(np.isin(np.arange(n), prepared.undefined), np.diff(matrix.indptr))] = 0
    # There may be billions of columns that no row uses.
    used, columns = np.unique(matrix.indices, return_inverse=True)
    matrix = csr_array((data, columns, matrix.indptr), (n, max(len(used), 1)))
    by_row, by_column = (
        sparse.Compressed(form.indptr.astype(np.int64), form.indices.astype(np.int64), form.data)
        for form in (matrix, matrix.tocsc())
    )
    kind = _SPARSE_KINDS.get(type(pair), sparse.SparsePoints)
    points = kind(by_row, by_column, np.empty(n), np.arange(n), pair)
    CPU.each(sparse.write_total, n, points)
    return prepared._replace(points=points)


def prepare_compactly(backend: Backend, tables: Sequence[Table], metric: Metric) -> list[Prepared]:
    """Each table, prepared to be compared with the others. The rows may stay sparse or narrow."""
    tables = [table.on_host() if backend is CPU else table for table in tables]
    if any(stays_narrow(t, metric) for t in tables) and all(t.is_dense for t in tables):
        peaks = [table.largest() for table in tables]
        if all(map(math.isfinite, peaks)):
            return [_narrow(backend, table, metric, max(peaks)) for table in tables]
    if stays_sparse(tables, metric):
        whole = interruptibly(sum(table.values.nnz for table in tables), _sparse, tables, metric)
    else:
        whole = metric.prepare([table.on_host() for table in tables])
    starts = accumulate((table.shape[0] for table in tables), initial=0)
    return [whole.part(first, end) for first, end in pairwise(starts)]
