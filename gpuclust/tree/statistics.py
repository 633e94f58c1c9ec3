"""Statistics of a tree's heights: each link's inconsistency, and the agglomerative coefficient."""

import math

import numpy as np

from gpuclust.aliases import Floats, Values
from gpuclust.inputs.counts import read_count
from gpuclust.jit.arithmetic import fma, mul, sqrt
from gpuclust.jit.compiler import call
from gpuclust.jit.decorators import Array, formula
from gpuclust.metrics.prepared import TOP_EXPONENT
from gpuclust.pairs.power import scale_under
from gpuclust.tree.record import Tree, read_tree, require_finite_heights

# While it is built, a row of the result holds moments of the scaled heights. The mean is kept
# relative to the row's own height, so that nearly equal heights do not cancel.
_OFFSET, _SQUARES, _COUNT = 0, 1, 2


@formula
def _pool_moments(tree: Tree, scale: float, moments: Array, upwards: bool) -> bool:
    """Pool each link's moments with its children's (Chan, Golub and LeVeque, 1979).

    In a pass from the root down, children still hold the last pass's moments, so each link takes in
    one more level. A pass `upwards` takes in all levels. Returns whether any link's count grew.
    """
    rows, gained = len(tree.height), False
    for step in range(rows):
        row = step if upwards else rows - 1 - step
        offset, squares, count = 0.0, 0.0, 1.0
        for side in range(2):
            child = tree.children[row, side] - rows - 1
            if child >= 0:
                more = moments[child, _COUNT]
                drop = mul(tree.height[child] - tree.height[row], scale)
                gap = drop + moments[child, _OFFSET] - offset
                shift = mul(gap, more) / (count + more)
                squares = fma(mul(gap, shift), count, squares + moments[child, _SQUARES])
                offset, count = offset + shift, count + more
        gained |= count > moments[row, _COUNT]
        moments[row, _OFFSET], moments[row, _SQUARES], moments[row, _COUNT] = offset, squares, count
    return gained


@formula
def _finish(height: Array, scale: float, moments: Array) -> None:
    for row in range(len(height)):
        offset = moments[row, _OFFSET]
        deviation = sqrt(moments[row, _SQUARES] / max(moments[row, _COUNT] - 1.0, 1.0))
        moments[row, 0], moments[row, 1] = height[row] + offset / scale, deviation / scale
        moments[row, 3] = (0.0 - offset) / deviation if deviation > 0.0 else 0.0


def link_statistics(tree: Tree, depth: int, job: str = "inconsistent") -> Array:
    """`inconsistent` of a checked tree, for a depth of at least 1."""
    require_finite_heights(tree, job)
    scale = scale_under(tree.highest, TOP_EXPONENT)
    moments = np.zeros((tree.n - 1, 4))
    moments[:, _COUNT] = 1
    reaches_all = depth >= tree.n - 1
    for _ in range(1 if reaches_all else depth - 1):
        if not call(_pool_moments, tree, scale, moments, reaches_all):
            break
    call(_finish, tree.height, scale, moments)
    return moments


def inconsistent(Z: Values, depth: int = 2) -> Floats:
    """The inconsistency coefficient of each link, with the statistics behind it.

    Parameters
    ----------
    Z : (n - 1) x 3 array
        A tree as `linkage` returns it.
    depth : int
        Each link is compared with itself and `depth - 1` levels of links under it.

    Returns
    -------
    (n - 1) x 4 array
        For each row of Z: the mean of those links' heights, their standard deviation (with
        count - 1 in the denominator), their count, and (height - mean) / deviation, which is 0
        where the deviation is.

    Raises
    ------
    ValueError
        If Z is malformed or has an infinite height, or `depth` is less than 1.

    See Also
    --------
    cluster

    Examples
    --------
    >>> inconsistent([[1, 2, 1], [3, 4, 1], [5, 6, 4]]).round(2)[-1]
    array([2.  , 1.73, 3.  , 1.15])
    """
    return link_statistics(read_tree(Z), read_count(depth, "depth"))


def agglomerative_coefficient(Z: Values) -> float:
    """How much structure a tree has found, from 0 to 1. It tends to grow with the number of rows.

    Parameters
    ----------
    Z : (n - 1) x 3 array
        A tree as `linkage` returns it. That of `diana` gives the divisive coefficient.

    Returns
    -------
    float
        The mean, over the rows, of 1 - (the height of its first merge) / (the greatest height).
        NaN if no height is above 0.

    Raises
    ------
    ValueError
        If Z is malformed, or has an infinite height.

    See Also
    --------
    cophenet

    Examples
    --------
    >>> agglomerative_coefficient([[1, 2, 1], [3, 4, 2], [5, 6, 8]])
    0.8125
    """
    tree = require_finite_heights(read_tree(Z), "agglomerative_coefficient")
    if tree.highest == 0:
        return math.nan
    leaves = (tree.children[:, 0] < tree.n).astype(float) + (tree.children[:, 1] < tree.n)
    return float((leaves * (1 - tree.height / tree.highest)).sum() / tree.n)
