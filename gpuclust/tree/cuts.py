"""Cutting a tree: from the rows of Z that are kept to a label for each leaf."""

import numpy as np

from gpuclust.jit.compiler import call
from gpuclust.jit.decorators import Array, formula
from gpuclust.tree.record import Tree
from gpuclust.tree.walks import handed_down, with_weights


@formula
def _label_tops(tree: Tree, is_kept: Array, label: Array) -> None:
    """Number the node at the top of each cluster, in the order that the undone rows name them."""
    n, count = len(is_kept) + 1, 0
    for row in range(n - 1):
        if not is_kept[row]:
            for node in tree.children[row, 0], tree.children[row, 1]:
                if node < n or is_kept[node - n]:
                    count += 1
                    label[node] = count
    label[-1] = count == 0


def node_labels(tree: Tree, is_kept: Array) -> Array:
    """Each node's cluster, from 1 as MATLAB numbers them; 0 for the nodes of undone rows.

    Every row under a kept row must be kept too.
    """
    label = np.zeros(len(tree.size), np.int64)
    call(_label_tops, tree, is_kept, label)
    return handed_down(tree, label)


def cluster_tops(tree: Tree, is_kept: Array) -> Array:
    """The node at the top of each cluster, in the order of their `node_labels`."""
    parts = tree.children.compress(~is_kept, axis=0).ravel()
    is_whole = np.append(np.ones(tree.n, bool), is_kept)
    return parts[is_whole[parts]] if len(parts) else np.array([2 * tree.n - 2])


def tree_above(tree: Tree, is_kept: Array, tops: Array) -> tuple[Tree, Array]:
    """The tree of the undone rows, whose leaves are these `tops`, and its nodes' numbers in Z."""
    rows = np.flatnonzero(~is_kept)
    nodes, number = np.append(tops, tree.n + rows), np.empty(len(tree.size), np.int64)
    number[nodes] = np.arange(len(nodes))
    above = tree._replace(children=number[tree.children[rows]], height=tree.height[rows])
    return with_weights(above, 1), nodes


def first_rows(tree: Tree, clusters: int) -> Array:
    """Which rows are kept when the last ones are undone to leave this many clusters."""
    is_kept = np.zeros(tree.n - 1, bool)
    is_kept[: max(tree.n - clusters, 0)] = True
    return is_kept


def fewest_clusters(must_undo: Array) -> int:
    """The least count of clusters for which `first_rows` keeps none of these rows."""
    return len(must_undo) + 1 - int(np.append(must_undo, True).argmax())


def count_for_large(tree: Tree, clusters: int, min_size: int, fewest: int) -> int:
    """The least count, from `fewest` up, whose cut has this many clusters of `min_size`."""
    is_large = tree.size >= min_size
    gains = is_large[tree.children].sum(axis=1) - is_large[tree.n :]  # by undoing each row
    large = np.cumsum(np.append(1, gains[::-1]))[fewest - 1 :]
    if clusters not in large:
        least = f", and the fewest {large.min():,}" if clusters < large.min() else ""
        raise ValueError(
            f"no cut has {clusters:,} clusters of at least {min_size:,} rows: the most that a cut "
            f"has is {large.max():,}{least}"
        )
    return fewest + int((large == clusters).argmax())


def without_small(labels: Array, min_size: int, counts: Array) -> Array:
    """Smaller clusters get 0, and the others are numbered from 1 in the order that they had."""
    is_large = np.bincount(labels, counts) >= min_size
    return (np.cumsum(is_large) * is_large)[labels]


@formula
def _renumber(labels: Array, number: Array, renumbered: Array) -> None:
    count = 0
    for row in range(len(labels)):
        if labels[row] and number[labels[row]] == 0:
            count += 1
            number[labels[row]] = count
        renumbered[row] = number[labels[row]]


def by_first_row(labels: Array) -> Array:
    """The same clusters, numbered from 1 in the order of their first rows. 0 stays 0."""
    renumbered = np.empty(len(labels), np.int64)
    call(_renumber, labels, np.zeros(labels.max() + 1, np.int64), renumbered)
    return renumbered
