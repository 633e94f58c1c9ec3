"""Where each node lies when a tree is drawn with every left child first.

A place is a leaf's position from the left, from 0. To turn a row of Z is to swap its two children.
"""

import numpy as np

from gpuclust.jit.compiler import call
from gpuclust.jit.decorators import Array, formula
from gpuclust.tree.record import Tree

_ALL_FIT = -1


@formula
def _place_nodes(tree: Tree, first: Array) -> None:
    n = len(tree.height) + 1
    first[-1] = 0
    for row in range(n - 2, -1, -1):
        left, right = tree.children[row, 0], tree.children[row, 1]
        first[left], first[right] = first[n + row], first[n + row] + tree.size[left]


def first_places(tree: Tree) -> Array:
    """For each node, the place of its first leaf. Its other leaves follow that one."""
    first = np.empty(len(tree.size), np.int64)
    call(_place_nodes, tree, first)
    return first


@formula
def _count_ancestors(tree: Tree, depth: Array) -> None:
    n = len(tree.height) + 1
    for row in range(n - 2, -1, -1):
        depth[tree.children[row, 0]] = depth[tree.children[row, 1]] = depth[n + row] + 1


def row_depths(tree: Tree) -> Array:
    """For each row, how many rows lie above it."""
    depth = np.zeros(len(tree.size), np.int64)
    call(_count_ancestors, tree, depth)
    return depth[tree.n :]


def in_post_order(tree: Tree, rows: Array) -> Array:
    """These rows, each after those under it and those to its left."""
    size = tree.size[tree.n + rows]
    return rows[np.lexsort((size, first_places(tree)[tree.n + rows] + size))]


def turned_where(tree: Tree, swaps: Array) -> Tree:
    """The same tree with the children of some rows swapped."""
    return tree._replace(children=np.where(swaps[:, None], tree.children[:, ::-1], tree.children))


def inverse(permutation: Array) -> Array:
    """The inverse permutation: it gives the leaf at each place from each leaf's place."""
    inverted = np.empty(len(permutation), np.int64)
    inverted[permutation] = np.arange(len(permutation))
    return inverted


def leaf_order(tree: Tree) -> Array:
    """The leaves from left to right."""
    return inverse(first_places(tree)[: tree.n])


@formula
def _turn_rows(tree: Tree, first: Array) -> int:
    """Returns the first row whose two children do not lie side by side, or _ALL_FIT."""
    n = len(tree.height) + 1
    for row in range(n - 1):
        left, right = tree.children[row, 0], tree.children[row, 1]
        if first[right] < first[left]:
            left, right = right, left
        if first[left] + tree.size[left] != first[right]:
            return row
        tree.children[row, 0], tree.children[row, 1], first[n + row] = left, right, first[left]
    return _ALL_FIT


def turned_to(tree: Tree, order: Array, name: str = "order") -> Tree:
    """The same tree with children swapped, so that its `leaf_order` is this permutation."""
    turned = tree._replace(children=tree.children.copy())
    first = np.empty(len(tree.size), np.int64)
    first[: tree.n] = inverse(order)
    if (row := call(_turn_rows, turned, first)) != _ALL_FIT:
        raise ValueError(
            f"{name} does not fit this tree: it puts other leaves between the two clusters that "
            f"row {row} of Z merges, so branches would cross"
        )
    return turned
