"""Preparing rows without a dense float64 copy on the host: sparse, narrow, or on a GPU.

A metric's own preparation is run on a small stand-in, to learn its pair formula and its scale.
"""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from gpuclust.backend.protocol import Backend
from gpuclust.cpu_fallback.backend import CPU
from gpuclust.inputs.table import Table, is_sparse
from gpuclust.jit.decorators import Array, Record, formula
from gpuclust.metrics.abundances import Tanimoto
from gpuclust.metrics.angles import LENGTH, as_chords, unit_rows
from gpuclust.metrics.counts import Binary, Matching, is_binary
from gpuclust.metrics.prepared import Prepared, range_sample, require_range
from gpuclust.metrics.registry import Metric
from gpuclust.pairs import formulas
from gpuclust.pairs.points import Floats, Halves, NarrowPoints, Points, by_recipe, write_unit_recipe
from gpuclust.pairs.sparse import (
    Compressed,
    CountedSparse,
    SparsePoints,
    SummedSparse,
    TanimotoSparse,
    write_total,
)
from gpuclust.runtime.slices import interruptibly

# float32 and float16 rows stay narrow, as stored, once a float64 copy would take this much.
# Tiled passes go on copying up to eight times as much, since a copy needs no kernels of its own.
WIDEST_COPY_BYTES = 2**25
# Sparse rows of bits are packed while that takes at most this many words for each bit that is set.
_WORDS_A_SET_BIT = 1

_SUMS = (
    formulas.Euclidean,
    formulas.Squared,
    formulas.Cityblock,
    formulas.WholeMinkowski,
    formulas.Hamming,
)
_SPARSE_KINDS = {
    formulas.Bits: CountedSparse,
    Tanimoto: TanimotoSparse,
    **dict.fromkeys(_SUMS, SummedSparse),
}


def stays_sparse(tables: Sequence[Table], metric: Metric) -> bool:
    family = metric.family
    if family not in ("norm", "cosine", "counts") or not all(is_sparse(t.values) for t in tables):
        return False
    words = sum(table.shape[0] * math.ceil(table.shape[1] / 64) for table in tables)
    is_full = words <= _WORDS_A_SET_BIT * sum(table.values.nnz for table in tables)
    return not (family == "counts" and is_full and all(map(is_binary, tables)))


def _has_recipe(table: Table, metric: Metric) -> bool:
    """Whether each prepared coordinate follows from the stored one and four numbers of its row."""
    family = metric.definition and metric.definition.family
    return family in ("norm", "cosine", "correlation") and table.is_dense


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
    if table.is_on_gpu:
        return True
    is_narrow = values.dtype in (np.float32, np.float16) and values.flags.c_contiguous
    return is_narrow and 8 * values.size >= WIDEST_COPY_BYTES


@formula
def _write_recipe(i: int, stored: Record, centre: bool, recipe: Array, is_defined: Array) -> None:
    is_defined[i] = write_unit_recipe(stored, i, centre, LENGTH, recipe[i])


def _narrow(backend: Backend, table: Table, metric: Metric, largest: float) -> Prepared:
    """Finite rows, on the back end's device. `largest` covers the rows that they will meet too."""
    assert metric.definition is not None
    xp, n, family = backend.xp, table.shape[0], metric.definition.family
    values = backend.put(table.values)
    dtype = values.dtype if values.dtype in (np.float32, np.float16) else np.float64
    values = interruptibly(values.size * (xp is np), xp.ascontiguousarray, values, dtype)
    stored = Halves(values.view(np.int16)) if values.dtype == np.float16 else Floats(values)
    recipe = xp.zeros((n, 4))
    if family == "norm":
        prepared = metric.prepare([Table(np.array([[largest]]), table.name)])
        pair = prepared.points.pair
        if (shift := 1 - math.frexp(pair.unit)[1]) < 0:
            require_range(backend.get(range_sample(values)), pair, largest, shift)
        recipe[:, 0], recipe[:, 3] = 1 / pair.unit, 1.0
    else:
        is_defined, centre = xp.empty(n, bool), family == "correlation"
        backend.each(_write_recipe, n, stored, centre, recipe, is_defined)
        undefined = xp.flatnonzero(~is_defined)
        recipe[undefined, 3] = 0.0
        prepared = unit_rows(None, backend.get(undefined), centre)
        prepared = as_chords(prepared) if metric.definition.is_euclidean else prepared
    return prepared._replace(
        points=NarrowPoints(stored, xp.arange(n), recipe, prepared.points.pair)
    )


@formula
def _normalise_entries(i: int, start: Array, data: Array, recipe: Array, is_defined: Array) -> None:
    """Zeros add nothing to a length, so the result has the same bits as for the dense row."""
    row = data[:, start[i] : start[i + 1]]
    is_defined[i] = write_unit_recipe(Floats(row), 0, False, LENGTH, recipe[i])
    for k in range(row.shape[1]):
        row[0, k] = by_recipe(row[0, k], recipe[i])


def _cosine_entries(matrix: Any) -> Prepared:
    n = matrix.shape[0]
    data, is_defined = matrix.data.astype(np.float64)[None], np.empty(n, bool)
    CPU.each(
        _normalise_entries, n, matrix.indptr.astype(np.int64), data, np.empty((n, 4)), is_defined
    )
    return unit_rows(data[0], np.flatnonzero(~is_defined), centre=False)


def _entries(matrix: Any, tables: Sequence[Table], metric: Metric) -> Prepared:
    """Prepare a sparse matrix's stored numbers. They are the `rows` of the result."""
    if metric.family == "cosine":
        unit = _cosine_entries(matrix)
        return as_chords(unit) if metric.built_in.is_euclidean else unit
    is_gap = matrix.data != matrix.data
    column = np.append(np.where(is_gap, 0, matrix.data), np.zeros(1, matrix.dtype))[:, None]
    prepare, columns = metric.built_in.prepare, float(matrix.shape[1])
    if isinstance(prepare, Binary):
        prepare.check(tables)
    if not isinstance(prepare, Binary | Matching):
        prepared = metric.prepare([Table(column, tables[0].name)])
    elif isinstance(prepare, Binary) or is_binary(Table(column)):
        prepared = Prepared(Points(np.ones(column.shape, np.int64), prepare.pair_for(columns)))
    else:
        prepared = prepare.by_value([Table(column)], columns)
    faults = np.append(np.flatnonzero(is_gap), prepared.undefined)
    return prepared._replace(
        points=prepared.points._replace(rows=prepared.points.rows[:-1, 0]),
        undefined=np.unique(np.searchsorted(matrix.indptr, faults, "right") - 1),
    )


def _compressed(matrix: Any) -> Compressed:
    return Compressed(matrix.indptr.astype(np.int64), matrix.indices.astype(np.int64), matrix.data)


def sparse(tables: Sequence[Table], metric: Metric) -> Prepared:
    from scipy.sparse import csr_array, vstack

    matrix = csr_array(vstack([table.values for table in tables], format="csr"), copy=True)
    matrix.eliminate_zeros()
    prepared = _entries(matrix, tables, metric)
    data, pair = prepared.points
    is_undefined = np.isin(np.arange(matrix.shape[0]), prepared.undefined)
    data[np.repeat(is_undefined, np.diff(matrix.indptr))] = 0
    # There may be billions of columns that no row uses.
    used, columns = np.unique(matrix.indices, return_inverse=True)
    matrix = csr_array((data, columns, matrix.indptr), (matrix.shape[0], max(len(used), 1)))
    kind = _SPARSE_KINDS.get(type(pair), SparsePoints)
    n = matrix.shape[0]
    points = kind(_compressed(matrix), _compressed(matrix.tocsc()), np.empty(n), np.arange(n), pair)
    CPU.each(write_total, n, points)
    return prepared._replace(points=points)


def prepare_narrowly(backend: Backend, tables: Sequence[Table], metric: Metric) -> list[Prepared]:
    """Each table as narrow rows, at one scale. Empty unless that spares one of them a copy."""
    if not any(stays_narrow(t, metric) for t in tables) or not all(t.is_dense for t in tables):
        return []
    peaks = [table.largest() for table in tables]
    if not all(map(math.isfinite, peaks)):
        return []
    return [_narrow(backend, table, metric, max(peaks)) for table in tables]


def prepare_compactly(backend: Backend, tables: Sequence[Table], metric: Metric) -> Prepared:
    """As `metric.prepare`, but the rows may stay sparse or, for a single table, narrow."""
    if stays_sparse(tables, metric):
        return interruptibly(sum(table.values.nnz for table in tables), sparse, tables, metric)
    tables = [table.on_host() if backend is CPU else table for table in tables]
    if len(tables) == 1 and (narrow := prepare_narrowly(backend, tables, metric)):
        return narrow[0]
    return metric.prepare([table.on_host() for table in tables])
