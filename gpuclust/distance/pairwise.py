"""SciPy's `pdist`, `cdist` and `squareform`."""

from dataclasses import replace
from typing import Any

import numpy as np
import scipy  # which loads `spatial` on first use: that takes longer than most calls
from numpy.typing import NDArray

from gpuclust.aliases import Data, FloatsOfDtype, MetricLike, Values
from gpuclust.distance.metrics import named_if_scipys, read_scipy_metric
from gpuclust.inputs.square import (
    as_floats,
    expand,
    require_square,
    require_symmetric,
    survey,
    upper_triangle,
)
from gpuclust.inputs.table import Table, is_sparse, read_array
from gpuclust.jit.decorators import Array
from gpuclust.metrics.dissimilarities import rows_of_length
from gpuclust.pairs.condensed import row_offset
from gpuclust.pairwise.pdist import pdist as table_pdist
from gpuclust.pairwise.pdist2 import pdist2
from gpuclust.runtime.limits import require_matrix_memory
from gpuclust.runtime.option_names import choose_by_name
from gpuclust.runtime.slices import interruptibly, row_slices

# Under these, two rows of zeros are 0/0 apart. gpuclust takes that for 0, and SciPy for NaN.
_UNDEFINED_WHEN_EMPTY = "braycurtis", "dice", "asymmetricsokalsneath"
_DIMENSIONS = {"no": (1, 2), "tomatrix": (1,), "tovector": (2,)}


def _empty_rows(table: Table, weights: Any) -> Array:
    counted = slice(None) if weights is None else np.ravel(weights) != 0
    if is_sparse(table.values):
        start = interruptibly(table.values.nnz, lambda: (table.values[:, counted] != 0).indptr)
        return np.flatnonzero(np.diff(start) == 0)
    blocks = (table.dense_rows(part)[:, counted] for part in row_slices(*table.shape))
    return np.flatnonzero(~np.concatenate([rows.any(axis=1) for rows in blocks]))


def pdist(
    X: Data,
    metric: MetricLike = "euclidean",
    *,
    out: FloatsOfDtype | None = None,
    device: str | None = None,
    progress: bool | None = None,
    **kwargs: Any,
) -> FloatsOfDtype:
    """The distance between each pair of rows, as `scipy.spatial.distance.pdist` defines it.

    Parameters
    ----------
    X : n x d table
    metric : name or callable
        The names are those of `gpuclust.pdist`, with SciPy's definitions where they differ.
        A callable is `f(u, v, **kwargs)` on two 1-D rows. SciPy runs it, once for each pair.
    out : float64 array of n (n - 1) / 2 entries, optional
    device, progress
        As for `gpuclust.pdist`.
    **kwargs
        `p`, Minkowski's exponent; `w`, a weight for each column; `V`, the variances for
        seuclidean; `VI`, the inverse covariance for mahalanobis.

    Returns
    -------
    y : the distances of (0, 1), (0, 2), ..., (n - 2, n - 1)

    Examples
    --------
    >>> pdist([[0, 0], [3, 4], [3, 0]], "cityblock", w=[1, 10])
    array([43.,  3., 40.])
    """
    metric = named_if_scipys(metric, kwargs)
    if callable(metric):
        return scipy.spatial.distance.pdist(X, metric, out=out, **kwargs)
    chosen, table = read_scipy_metric(metric, **kwargs), read_array(X, "X", resident=True)
    if 0 in table.shape:
        return scipy.spatial.distance.pdist(table.dense(), metric, out=out, **kwargs)
    y = table_pdist(table, chosen, out=out, device=device, progress=progress)
    if chosen.name in _UNDEFINED_WHEN_EMPTY:
        empty = _empty_rows(table, kwargs.get("w"))
        for k, row in enumerate(empty):
            y[row_offset(table.shape[0], row) + empty[k + 1 :]] = np.nan
    return y


def cdist(
    XA: Data,
    XB: Data,
    metric: MetricLike = "euclidean",
    *,
    out: FloatsOfDtype | None = None,
    device: str | None = None,
    progress: bool | None = None,
    **kwargs: Any,
) -> FloatsOfDtype:
    """The distance from each row of XA to each row of XB, as `scipy.spatial.distance.cdist`.

    Parameters
    ----------
    XA, XB : n x d and m x d tables
    out : n x m float64 array, optional
    metric, device, progress, **kwargs
        As for `pdist`. The default `V` and `VI` come from XA and XB together.

    Returns
    -------
    D : n x m array

    Examples
    --------
    >>> cdist([[0, 0], [3, 4]], [[3, 0]])
    array([[3.],
           [4.]])
    """
    metric = named_if_scipys(metric, kwargs)
    if callable(metric):
        return scipy.spatial.distance.cdist(XA, XB, metric, out=out, **kwargs)
    chosen = read_scipy_metric(metric, **kwargs)
    left, right = read_array(XA, "XA", resident=True), read_array(XB, "XB", resident=True)
    if 0 in left.shape or 0 in right.shape:
        return scipy.spatial.distance.cdist(left.dense(), right.dense(), metric, out=out, **kwargs)
    right = replace(right, column_labels=None)  # SciPy matches columns by position
    D = pdist2(left, right, chosen, out=out, device=device, progress=progress)
    if chosen.name in _UNDEFINED_WHEN_EMPTY:
        D[np.ix_(*(_empty_rows(table, kwargs.get("w")) for table in (left, right)))] = np.nan
    return D


def squareform(X: Values, force: str = "no", checks: bool = True) -> NDArray[Any]:
    """A vector in pdist order as a square matrix, or the reverse, in the same dtype.

    Parameters
    ----------
    X : 1-D vector or square matrix
    force : "no", "tomatrix" or "tovector"
        With one of the last two, an X of the other form is an error.
    checks : bool
        Whether a matrix must be exactly symmetric, with zeros on its diagonal. Without the checks
        its upper triangle is taken as it is.

    Examples
    --------
    >>> squareform([5.0, 3.0, 4.0])
    array([[0., 5., 3.],
           [5., 0., 4.],
           [3., 4., 0.]])
    """
    values = np.atleast_1d(X)
    values = interruptibly(values.size, np.ascontiguousarray, values)
    if values.ndim not in (allowed := choose_by_name(force, _DIMENSIONS, "value of force")):
        raise ValueError(
            f"with force={force!r}, X must be {' or '.join(f'{k}-D' for k in allowed)}, "
            f"but its shape is {values.shape}"
        )
    if values.dtype not in (np.float64, np.float32) or not values.size:
        return interruptibly(values.size, scipy.spatial.distance.squareform, values, force, checks)
    values = as_floats(values)
    if values.ndim == 1:
        return expand(values, rows_of_length(len(values)), values.dtype.type)
    table = Table(values)
    require_square(table)
    require_matrix_memory(len(values), "squareform", itemsize=values.itemsize)
    if checks:
        require_symmetric(table, values, survey(values)._replace(tolerance=0.0))
    return upper_triangle(values, 0.0, values.dtype.type)
