"""Questions about flat clusters."""

from typing import Any

import numpy as np
from scipy.cluster import hierarchy

from gpuclust.formulas.jit import Array
from gpuclust.hierarchy.reading import read_linkage
from gpuclust.tree.convert import scipy_matrix


def _codes(labels: Array) -> Array:
    """Whole numbers from 0 to n at most, equal where the labels are."""
    if labels.dtype.kind in "iu" and labels.min() >= 0 and labels.max() <= len(labels):
        return labels.astype(np.intp, copy=False)
    return np.unique(labels, return_inverse=True)[1]


def _determines(first: Array, second: Array) -> bool:
    image = np.empty(len(first) + 1, np.intp)
    image[first] = second
    return np.array_equal(image[first], second)


def is_isomorphic(T1: Any, T2: Any) -> bool:
    """Whether two vectors of labels make the same clusters, however they are named.

    Examples
    --------
    >>> is_isomorphic([1, 1, 2], [7, 7, 3]), is_isomorphic([1, 2, 3, 4], [1, 2, 1, 2])
    (True, False)
    """
    first, second = np.asarray(T1), np.asarray(T2)
    if first.ndim != 1 or first.shape != second.shape:
        raise ValueError(
            f"T1 and T2 must be 1-D and equally long, not shapes {first.shape} and {second.shape}"
        )
    if not len(first):
        return True
    first, second = _codes(first), _codes(second)
    return _determines(first, second) and _determines(second, first)


def leaders(Z: Any, T: Any) -> tuple[Array, Array]:
    """The node at the top of each flat cluster, and that cluster's label in T.

    T is int32, as `fcluster` returns it. This is SciPy's function, on a Z that has been checked.

    Examples
    --------
    >>> leaders([[0, 1, 1, 2], [2, 3, 4, 3]], np.int32([1, 1, 2]))
    (array([2, 3], dtype=int32), array([2, 1], dtype=int32))
    """
    return hierarchy.leaders(scipy_matrix(read_linkage(Z)), T)
