"""SciPy's linkage matrix Z: its checks, and its conversions to other forms."""

from typing import Any, Literal, overload

import numpy as np
from scipy.cluster.hierarchy import ClusterNode, ClusterWarning

from gpuclust.aliases import Data, Floats, Int32s, Values
from gpuclust.inputs.table import read_array
from gpuclust.metrics.dissimilarities import rows_of_length
from gpuclust.runtime.warn import warn_caller
from gpuclust.tree.convert import as_matrix, to_scipy
from gpuclust.tree.layout import leaf_order
from gpuclust.tree.record import MATLAB, SCIPY, Tree, read_tree


def read_linkage(Z: Any, name: str = "Z") -> Tree:
    values = read_array(Z, name).dense()
    tree = read_tree(values, name, SCIPY)
    if tree.n == 1:
        raise ValueError(f"{name} has no rows: SciPy's format needs at least two observations")
    # The column of sizes is never used, so it is checked only as strictly as SciPy checks it.
    if tree.n > 2 and (is_wrong := (values[:, 3] < 0) | (values[:, 3] > tree.n)).any():
        row = int(is_wrong.argmax())
        raise ValueError(
            f"row {row} of {name} claims {'negative' if values[row, 3] < 0 else 'excessive'} "
            f"observations, {values[row, 3]:g}, for a cluster of {tree.size[tree.n + row]:,}"
        )
    return tree


def is_valid_linkage(
    Z: Values, warning: bool = False, throw: bool = False, name: str | None = None
) -> bool:
    """Whether Z is a float64 tree that this module's functions take.

    `throw` raises the reason why not, and `warning` warns of it; there Z goes by `name`.

    Examples
    --------
    >>> is_valid_linkage([[0, 1, 0.5, 2]]), is_valid_linkage([[1, 2, 0.5]])
    (True, False)
    """
    name = name or "Z"
    try:
        read_linkage(Z, name)
        if (dtype := np.asarray(Z).dtype) != np.float64:
            raise TypeError(f"{name} must contain doubles, not {dtype}")
    except (TypeError, ValueError) as error:
        if throw:
            raise
        if warning:
            warn_caller(str(error), ClusterWarning)
        return False
    return True


def is_monotonic(Z: Values) -> np.bool_:
    """Whether no row of Z is lower than the row before it.

    Examples
    --------
    >>> print(is_monotonic([[0, 1, 2, 2], [2, 3, 1.8, 3]]))
    False
    """
    height = read_linkage(Z).height
    return (height[1:] >= height[:-1]).all()


def num_obs_linkage(Z: Values) -> int:
    """The number of leaves.

    Examples
    --------
    >>> num_obs_linkage([[0, 1, 1, 2]])
    2
    """
    return read_linkage(Z).n


def rows_of_distances(Y: Any) -> int:
    if len(shape := np.shape(Y)) != 1:
        raise ValueError(f"Y must be 1-D, as pdist returns it, but its shape is {shape}")
    return rows_of_length(shape[0])


def correspond(Z: Values, Y: Data) -> bool:
    """Whether the tree Z and the distances Y are of equally many observations.

    Examples
    --------
    >>> correspond([[0, 1, 1, 2]], [5, 3, 4])
    False
    """
    return read_linkage(Z).n == rows_of_distances(Y)


def from_mlab_linkage(Z: Values) -> Floats:
    """A tree in MATLAB's format, such as `gpuclust.linkage` returns, in SciPy's.

    Examples
    --------
    >>> from_mlab_linkage([[1, 2, 0.5]])
    array([[0. , 1. , 0.5, 2. ]])
    """
    return to_scipy(Z) if np.size(Z) else np.array(Z, np.float64)


def to_mlab_linkage(Z: Values) -> Floats:
    """A tree in MATLAB's format. Unlike `gpuclust.from_scipy`, it keeps the children's order.

    Examples
    --------
    >>> to_mlab_linkage([[1, 0, 0.5, 2]])
    array([[2. , 1. , 0.5]])
    """
    if np.shape(Z) == (0,):
        return np.empty(0)
    return as_matrix(read_linkage(Z), MATLAB)


def leaves_list(Z: Values) -> Int32s:
    """The leaves from left to right, as int32.

    Examples
    --------
    >>> leaves_list([[0, 1, 1, 2], [2, 3, 4, 3]])
    array([2, 0, 1], dtype=int32)
    """
    return leaf_order(read_linkage(Z)).astype(np.int32)


@overload
def to_tree(Z: Values, rd: Literal[False] = False) -> ClusterNode: ...
@overload
def to_tree(Z: Values, rd: Literal[True]) -> tuple[ClusterNode, list[ClusterNode]]: ...
def to_tree(Z: Values, rd: bool = False) -> ClusterNode | tuple[ClusterNode, list[ClusterNode]]:
    """The root as a `ClusterNode`; with `rd`, also the list of all nodes by number.

    Examples
    --------
    >>> to_tree([[0, 1, 1, 2], [2, 3, 4, 3]]).pre_order()
    [2, 0, 1]
    """
    tree = read_linkage(Z)
    nodes = list(map(ClusterNode, range(tree.n)))
    for left, right, height in zip(*tree.children.T.tolist(), tree.height.tolist(), strict=True):
        nodes.append(ClusterNode(len(nodes), nodes[left], nodes[right], height))
    return (nodes[-1], nodes) if rd else nodes[-1]
