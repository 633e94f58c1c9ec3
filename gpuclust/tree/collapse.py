"""The public `collapse`."""

import numpy as np

from gpuclust.aliases import Floats, Noise, Values
from gpuclust.inputs.labels import NO_CLUSTER, USUAL_NOISE, read_labels
from gpuclust.jit.compiler import call
from gpuclust.jit.decorators import Array, formula
from gpuclust.runtime.warn import warn_caller
from gpuclust.tree.record import Tree, read_tree


@formula
def _follow_merges(tree: Tree, clusters: int, becomes: Array, is_new: Array) -> None:
    """`becomes` is each node's place in the collapsed tree, given for the leaves."""
    n, made = len(is_new) + 1, clusters
    for row in range(n - 1):
        left, right = becomes[tree.children[row, 0]], becomes[tree.children[row, 1]]
        is_new[row] = left != right and min(left, right) != NO_CLUSTER
        becomes[n + row] = made if is_new[row] else max(left, right)
        made += is_new[row]


def _warn_if_0_is_a_cluster(tree: Tree, labels: Values, start: Array, becomes: Array) -> None:
    """A cut by size seldom leaves out just one branch that is as large as one of its clusters."""
    left_out = tree.n - start[-1]
    if left_out < np.diff(start).min() or tree.size[becomes == NO_CLUSTER].max() < left_out:
        return
    if -1 not in read_labels(labels, tree.n)[1].tolist():  # 0 beside -1 has had its own warning
        warn_caller(
            f"the {left_out:,} rows labelled 0 are taken to be in no cluster, but they make one "
            "branch. If 0 is a cluster, as in scikit-learn's labels, pass noise=-1, and "
            "otherwise noise=0",
            UserWarning,
        )


def collapse(Z: Values, labels: Values, *, noise: Noise = USUAL_NOISE) -> Floats:
    """The tree above the clusters of a cut, with one leaf for each cluster.

    Parameters
    ----------
    Z : (n - 1) x 3 array
        A tree as `linkage` returns it.
    labels : n numbers or strings
        A cut of Z: once the rows in no cluster are pruned, each cluster is a whole branch.
    noise : label, list of labels or None
        The labels of rows in no cluster. Pass -1 for scikit-learn's, whose clusters count from 0.

    Returns
    -------
    Z : (clusters - 1) x 3 float64 array
        Leaf j is the cluster with the j-th lowest label, as in `summarize`. Merges keep their
        order, their heights and their sides.

    Raises
    ------
    ValueError
        If Z is malformed, or the labels are no cut of it. The message names a cluster in pieces.

    See Also
    --------
    cluster
    summarize

    Examples
    --------
    >>> collapse([[1, 2, 1], [3, 4, 2], [5, 6, 7], [7, 8, 9]], [1, 1, 2, 2, 0])
    array([[2., 1., 9.]])
    """
    tree = read_tree(Z)
    partition, names = read_labels(labels, tree.n, noise)
    becomes, is_new = np.pad(partition.cluster, (0, tree.n - 1)), np.empty(tree.n - 1, bool)
    call(_follow_merges, tree, len(names), becomes, is_new)
    children = becomes[tree.children[is_new]]
    if len(children) >= len(names):
        pieces = np.bincount(children.ravel())[: len(names)]
        raise ValueError(
            f"the labels are no cut of Z: cluster {names.tolist()[pieces.argmax()]!r} lies in "
            f"{pieces.max():,} separate branches. If it marks rows in no cluster, name it in noise="
        )
    if noise is USUAL_NOISE:
        _warn_if_0_is_a_cluster(tree, labels, partition.start, becomes)
    return np.column_stack([children + 1.0, tree.height[is_new]])
