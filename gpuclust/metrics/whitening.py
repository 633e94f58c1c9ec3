"""Standardised Euclidean and Mahalanobis: Euclidean distance after a change of axes.

Scales and covariances that are not given come from the first table alone, with each of its rows
counted as often as it occurs.
"""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from gpuclust.inputs.columns import require_positive, require_same_columns
from gpuclust.inputs.frames import as_pandas, is_frame, series_index
from gpuclust.inputs.table import Table, read_array
from gpuclust.jit.arithmetic import fma, larger, mul, smaller, sqrt
from gpuclust.jit.compiler import call
from gpuclust.jit.decorators import Array, formula
from gpuclust.jit.threads import each
from gpuclust.metrics.prepared import Prepared, in_steps, scaled, stacked
from gpuclust.pairs.formulas import Euclidean
from gpuclust.runtime.slices import interruptibly, product_slices, row_slices

# A column counts as dependent when the others explain all but this share of its variance. Below
# it, rounding in the covariance decides the distances.
_SINGULAR = 1e-13
# Of the largest entry, how much of VI its factor may leave out: inverting rounds heavily.
_LEFT_OUT = 1e-6
_SYMMETRY_TOLERANCE = 1e-6
_SHIFT_SAMPLE = 255
_COVARIANCE_ROWS = 8  # rows of the covariance that share one pass over the data


def shifted(tables: Sequence[Table]) -> Array:
    """The rows minus each column's median in a sample, so that scaling keeps small differences."""
    rows = stacked(tables)
    for some in in_steps(rows):
        some[np.isinf(some)] = np.nan
    fitted = tables[0].shape[0]
    sample = np.sort(rows[: fitted : 1 + fitted // _SHIFT_SAMPLE], axis=0)  # NaN sorts last
    middle = np.count_nonzero(sample == sample, axis=0) // 2
    typical = np.nan_to_num(sample[middle, np.arange(rows.shape[1])])
    for some in in_steps(rows):
        some -= typical
    return rows


@formula
def _survey_columns(rows: Array, counts: Array, unit: Array, mean: Array, found: Array) -> None:
    """Add these rows to each column's count, range, sum and sum of squares, skipping NaN."""
    for i in range(len(rows)):
        for k in range(rows.shape[1]):
            x = rows[i, k]
            centred = x / unit[k] - mean[k] if x == x else 0.0
            found[0, k] += counts[i] if x == x else 0.0
            found[1, k], found[2, k] = smaller(x, found[1, k]), larger(x, found[2, k])
            found[3, k] += mul(counts[i], centred)
            found[4, k] += mul(mul(counts[i], centred), centred)


def _counts(table: Table) -> Array:
    return np.ones(table.shape[0]) if table.counts is None else table.counts


def _surveyed(rows: Array, counts: Array, unit: Array, mean: Array) -> Array:
    found = np.zeros((5, rows.shape[1]))
    found[1], found[2] = math.inf, -math.inf
    for part in row_slices(*rows.shape):
        call(_survey_columns, rows[part], counts[part], unit, mean, found)
    return found


def _deviations(rows: Array, counts: Array, table: Table, metric: str) -> Array:
    """Each column's n - 1 standard deviation, skipping NaN."""
    zeros = np.zeros(rows.shape[1])
    total, least, greatest, _, _ = _surveyed(rows, counts, zeros + 1, zeros)
    if (is_constant := ~(greatest > least)).any():
        raise ValueError(
            f"{table.column(int(is_constant.argmax()))} of {table.name} is constant, so {metric} "
            "has no spread to divide it by: drop the column"
        )
    unit = np.ldexp(0.5, np.frexp(np.maximum(greatest, -least))[1])
    mean = _surveyed(rows, counts, unit, zeros)[3] / total
    return np.sqrt(_surveyed(rows, counts, unit, mean)[4] / (total - 1)) * unit


def read_parameter(parameter: Any, name: str, shape: tuple[int, ...]) -> Array:
    values = read_array(parameter, name).dense().astype(np.float64)
    if np.squeeze(values).shape != tuple(size for size in shape if size > 1):
        raise ValueError(f"{name} must have shape {shape} to suit X, not {values.shape}")
    return values.reshape(shape)


def _read_by_column(parameter: Any, name: str, table: Table, ndim: int) -> Array:
    """A Series or DataFrame, such as `X.std()` or `X.cov()`, must be in the order of X."""
    values = read_parameter(parameter, name, table.shape[1:] * ndim)
    labels = as_pandas(parameter).columns if is_frame(parameter) else series_index(parameter)
    if labels is not None and len(labels) == table.shape[1]:
        require_same_columns(table, Table(np.atleast_2d(values), name, column_labels=labels))
    return values


def seuclidean(tables: Sequence[Table], scale: Any) -> Prepared:
    rows, n = shifted(tables), tables[0].shape[0]
    if scale is None:
        scale = _deviations(rows[:n], _counts(tables[0]), tables[0], "seuclidean")
    else:
        scale = _read_by_column(scale, "seuclidean's scale", tables[0], 1)
        require_positive(scale, tables[0], "seuclidean's scale")
    for some in in_steps(rows):
        some /= scale
    return scaled(rows, Euclidean())


@formula
def _add_multiple(target: Array, factor: float, source: Array) -> None:
    for k in range(len(target)):
        target[k] = fma(factor, source[k], target[k])


@formula
def _add_products(block: int, rows: Array, counts: Array, products: Array) -> None:
    first = block * _COVARIANCE_ROWS
    for i in range(len(rows)):
        for j in range(first, min(first + _COVARIANCE_ROWS, len(products))):
            _add_multiple(products[j, first:], mul(counts[i], rows[i, j]), rows[i, first:])


@formula
def _eliminate(matrix: Array, first: int, end: int) -> int:
    """Rows of Cholesky's U in the upper triangle. Gives the first dependent column, or -1."""
    for j in range(first, end):
        if not matrix[j, j] > _SINGULAR:
            return j
        pivot = sqrt(matrix[j, j])
        for k in range(j, len(matrix)):
            matrix[j, k] /= pivot
        for i in range(j + 1, len(matrix)):
            _add_multiple(matrix[i, i:], -matrix[j, i], matrix[j, i:])
    return -1


@formula
def _whiten_row(i: int, rows: Array, upper: Array) -> None:
    for j in range(len(upper)):
        rows[i, j] /= upper[j, j]
        _add_multiple(rows[i, j + 1 :], -rows[i, j], upper[j, j + 1 :])


def _own_correlations(rows: Array, table: Table) -> tuple[Array, Array]:
    """The standard deviations and the correlations of the rows that hold no NaN."""
    is_complete = np.concatenate([~np.isnan(some).any(axis=1) for some in in_steps(rows)])
    if not is_complete.all():
        rows = interruptibly(rows.size, rows.compress, is_complete, 0)
    (n, d), counts = rows.shape, _counts(table)[is_complete]
    if n <= d:
        raise ValueError(
            f"the covariance of {table.name} is singular: mahalanobis needs more complete rows "
            f"than columns, and there are {n} rows of {d} columns"
        )
    deviations = _deviations(rows, counts, table, "mahalanobis (its covariance is singular)")
    total, products = counts.sum(), np.zeros((d, d))
    mean = _surveyed(rows, counts, deviations, np.zeros(d))[3] / total
    for part in product_slices(n, d):
        standard = rows[part] / deviations - mean
        each(_add_products, -(-d // _COVARIANCE_ROWS), standard, counts[part], products)
    return deviations, products / (total - 1)


def _given_correlations(covariance: Any, table: Table) -> tuple[Array, Array]:
    covariance = _read_by_column(covariance, "mahalanobis's covariance", table, 2)
    require_positive(covariance.diagonal(), table, "the covariance's diagonal")
    deviations = np.sqrt(covariance.diagonal())
    correlations = np.ascontiguousarray(covariance / deviations / deviations[:, None])
    is_symmetric = np.isclose(correlations, correlations.T, 0, _SYMMETRY_TOLERANCE)
    if not is_symmetric.all():
        i, j = np.argwhere(~is_symmetric)[0]
        raise ValueError(f"the covariance must be finite and symmetric, but is not at ({i}, {j})")
    return deviations, correlations


def mahalanobis(tables: Sequence[Table], covariance: Any) -> Prepared:
    rows, table = shifted(tables), tables[0]
    if covariance is None:
        deviations, upper = _own_correlations(rows[: table.shape[0]], table)
    else:
        deviations, upper = _given_correlations(covariance, table)
    for part in product_slices(*upper.shape):
        if (dependent := call(_eliminate, upper, part.start, part.stop)) >= 0:
            raise ValueError(
                "the covariance is singular or not positive definite: "
                f"{table.column(dependent)} is a linear combination of the columns before it"
            )
    for part in product_slices(*rows.shape):
        rows[part] /= deviations
        each(_whiten_row, part.stop - part.start, rows[part], upper)
    return scaled(rows, Euclidean())


def _factor(form: Array) -> Array:
    """F with F F' = form, by Cholesky's method with the largest pivot first."""
    rest, factor = (form + form.T) / 2, np.zeros(form.shape)
    noise = len(form) * np.finfo(float).eps * np.abs(form.diagonal())
    is_open = np.ones(len(form), bool)
    for column in factor.T:
        is_open &= rest.diagonal() > noise
        if not is_open.any():
            break
        pivot = np.where(is_open, rest.diagonal(), 0).argmax()
        column[:] = rest[pivot] / np.sqrt(rest[pivot, pivot])
        # What is left of a column that the others explain is rounding, which a pivot of the same
        # size would blow up.
        column[~is_open & (np.abs(rest[pivot]) <= noise)] = 0
        rest -= np.multiply.outer(column, column)
        is_open[pivot] = False
    if np.abs(rest).max() > _LEFT_OUT * np.abs(form).max():
        raise ValueError(
            "VI is not positive semidefinite, so some squared distances would be negative. If the "
            "covariance is singular, invert it with np.linalg.pinv"
        )
    return factor


@formula
def _transform_row(i: int, rows: Array, factor: Array, out: Array) -> None:
    for j in range(len(factor)):
        _add_multiple(out[i], rows[i, j], factor[j])


def quadratic_form(tables: Sequence[Table], inverse: Any) -> Prepared:
    """Mahalanobis from the inverse covariance, which may be singular, as a pseudo-inverse is."""
    form = read_parameter(inverse, "VI", tables[0].shape[1:] * 2)
    if not np.isfinite(form).all():
        raise ValueError("VI must be finite")
    rows = shifted(tables)
    out, factor = np.zeros(rows.shape), _factor(form)
    for part in product_slices(*rows.shape):
        each(_transform_row, part.stop - part.start, rows[part], factor, out[part])
    return scaled(out, Euclidean())
