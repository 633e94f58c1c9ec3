"""SciPy's statistics of a tree's heights."""

from typing import Any, overload

import numpy as np
from scipy.cluster.hierarchy import is_valid_im

from gpuclust.aliases import Data, Floats, Values
from gpuclust.hierarchy.matrix import read_linkage, rows_of_distances
from gpuclust.inputs.counts import read_count
from gpuclust.jit.decorators import Array
from gpuclust.tree.convert import as_matrix
from gpuclust.tree.cophenet import cophenet as matlab_cophenet
from gpuclust.tree.cophenetic_distances import cophenetic_distances
from gpuclust.tree.record import MATLAB, Tree
from gpuclust.tree.statistics import link_statistics
from gpuclust.tree.walks import subtree_maxima


@overload
def cophenet(Z: Values, Y: None = None) -> Floats: ...
@overload
def cophenet(Z: Values, Y: Data) -> tuple[np.float64, Floats]: ...
def cophenet(Z: Values, Y: Data | None = None) -> Floats | tuple[np.float64, Floats]:
    """The height at which each pair of leaves meets, in pdist order.

    Given the distances Y as well, it returns (their correlation with those heights, the heights).

    Examples
    --------
    >>> cophenet([[0, 1, 1, 2], [2, 3, 4, 3]])
    array([1., 4., 4.])
    """
    Z = as_matrix(read_linkage(Z), MATLAB, lower_first=True)
    if Y is None:
        return cophenetic_distances(Z)
    rows_of_distances(Y)
    return np.float64(matlab_cophenet(Z, Y)), cophenetic_distances(Z)


def read_statistics(R: Any, tree: Tree) -> Array:
    """Check that R could be what `inconsistent` returned for this tree."""
    values = np.asarray(R, np.float64)
    is_valid_im(values, throw=True, name="R")
    if len(values) != tree.n - 1:
        raise ValueError(f"R has {len(values):,} rows and Z has {tree.n - 1:,}: they must agree")
    return values


def statistics_of(tree: Tree, depth: Any) -> Array:
    if not (depth >= 0 and float(depth).is_integer()):
        raise ValueError(f"the depth must be a whole number, at least 0, not {depth}")
    return link_statistics(tree, max(int(depth), 1))


def inconsistent(Z: Values, d: int = 2) -> Floats:
    """For each merge and the `d - 1` levels of merges under it: their heights' mean, standard
    deviation and count, and the inconsistency coefficient.

    Examples
    --------
    >>> inconsistent([[0, 1, 1, 2], [2, 3, 4, 3]]).round(2)[-1]
    array([2.5 , 2.12, 2.  , 0.71])
    """
    return statistics_of(read_linkage(Z), d)


def maxdists(Z: Values) -> Floats:
    """For each merge, the greatest height at or under it.

    Examples
    --------
    >>> maxdists([[0, 1, 2, 2], [2, 3, 1.8, 3]])
    array([2., 2.])
    """
    tree = read_linkage(Z)
    return subtree_maxima(tree, tree.height)


def maxRstat(Z: Values, R: Values, i: int) -> Floats:
    """For each merge, the greatest value at or under it in column `i` of `inconsistent`'s R.

    Examples
    --------
    >>> Z = [[0, 1, 1, 2], [2, 3, 4, 3]]
    >>> maxRstat(Z, inconsistent(Z), 0)
    array([1. , 2.5])
    """
    tree = read_linkage(Z)
    if read_count(i, "i", least=0) > 3:
        raise ValueError(f"i must be a column of R, from 0 to 3, not {i}")
    return subtree_maxima(tree, read_statistics(R, tree)[:, i])


def maxinconsts(Z: Values, R: Values) -> Floats:
    """For each merge, the greatest inconsistency coefficient at or under it.

    Examples
    --------
    >>> Z = [[0, 1, 1, 2], [2, 3, 4, 3]]
    >>> maxinconsts(Z, inconsistent(Z)).round(2)
    array([0.  , 0.71])
    """
    return maxRstat(Z, R, 3)
