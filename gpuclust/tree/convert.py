"""Between MATLAB's format of a tree and SciPy's."""

import numpy as np

from gpuclust.aliases import Floats, Values
from gpuclust.jit.compiler import call
from gpuclust.jit.decorators import Array, formula
from gpuclust.tree.layout import turned_to
from gpuclust.tree.record import MATLAB, SCIPY, Format, Tree, read_order, read_tree


@formula
def _write_rows(tree: Tree, base: int, lower_first: bool, Z: Array) -> None:
    for row in range(len(Z)):
        left, right = tree.children[row, 0], tree.children[row, 1]
        if lower_first:
            left, right = min(left, right), max(left, right)
        Z[row, 0], Z[row, 1], Z[row, 2] = left + base, right + base, tree.height[row]
        if Z.shape[1] > 3:
            Z[row, 3] = tree.size[len(Z) + 1 + row]


def as_matrix(tree: Tree, form: Format, lower_first: bool = False) -> Array:
    Z = np.empty((tree.n - 1, form.columns))
    call(_write_rows, tree, form.base, lower_first, Z)
    return Z


def to_scipy(Z: Values, order: Values | None = None) -> Floats:
    """A tree in SciPy's format, for `scipy.cluster.hierarchy`, seaborn and the like.

    Parameters
    ----------
    Z : (n - 1) x 3 array
        A tree as `linkage` returns it.
    order : n rows, counting from 0, optional
        Such as `optimalleaforder` returns. Children are swapped so that SciPy draws the leaves in
        this order.

    Returns
    -------
    (n - 1) x 4 array
        Clusters count from 0, and the last column holds the size of each new cluster.

    Raises
    ------
    ValueError
        If Z is malformed, or the tree cannot be drawn in this order.

    See Also
    --------
    from_scipy
    to_newick

    Examples
    --------
    >>> to_scipy([[1, 2, 0.5], [3, 4, 2.0]])
    array([[0. , 1. , 0.5, 2. ],
           [2. , 3. , 2. , 3. ]])
    """
    tree = read_tree(Z)
    if order is not None:
        tree = turned_to(tree, read_order(order, tree.n, "order"))
    return as_matrix(tree, SCIPY)


def from_scipy(Z: Values) -> Floats:
    """A tree of SciPy's in MATLAB's format, which the functions of `gpuclust` take.

    Parameters
    ----------
    Z : (n - 1) x 4 array

    Returns
    -------
    (n - 1) x 3 array
        Clusters count from 1, and the lower one of each row comes first.

    Raises
    ------
    ValueError
        If Z is malformed.

    See Also
    --------
    to_scipy

    Examples
    --------
    >>> from_scipy([[0, 1, 0.5, 2], [3, 2, 2.0, 3]])
    array([[1. , 2. , 0.5],
           [3. , 4. , 2. ]])
    """
    return as_matrix(read_tree(Z, form=SCIPY), MATLAB, lower_first=True)
