"""Where each node lies when a tree is drawn with every left child first.

A place is a leaf's position from the left, from 0. To turn a row of Z is to swap its two children.
"""

import numpy as np

from gpuclust.jit.decorators import Array, formula
from gpuclust.tree.record import Tree
from gpuclust.tree.walks import leaf_extremes, walk

_BROKEN = -1  # the first place of a node whose two children do not lie side by side


@formula
def _place_children(node: int, left: int, right: int, size: Array, first: Array) -> None:
    first[left], first[right] = first[node], first[node] + size[left]


def first_places(tree: Tree) -> Array:
    """For each node, the place of its first leaf. Its other leaves follow that one."""
    first = np.zeros(len(tree.size), np.int64)
    walk(_place_children, tree, tree.size, first, down=True)
    return first


@formula
def _descend(node: int, left: int, right: int, depth: Array) -> None:
    depth[left] = depth[right] = depth[node] + 1


def row_depths(tree: Tree) -> Array:
    """For each row, how many rows lie above it."""
    depth = np.zeros(len(tree.size), np.int64)
    walk(_descend, tree, depth, down=True)
    return depth[tree.n :]


def in_post_order(tree: Tree, rows: Array) -> Array:
    """These rows, each after those under it and those to its left."""
    size = tree.size[tree.n + rows]
    return rows[np.lexsort((size, first_places(tree)[tree.n + rows] + size))]


def inverse(permutation: Array) -> Array:
    """The inverse permutation: it gives the leaf at each place from each leaf's place."""
    inverted = np.empty(len(permutation), np.int64)
    inverted[permutation] = np.arange(len(permutation))
    return inverted


def leaf_order(tree: Tree) -> Array:
    """The leaves from left to right."""
    return inverse(first_places(tree)[: tree.n])


def turned_where(tree: Tree, swaps: Array) -> Tree:
    """The same tree with the children of some rows swapped."""
    return tree._replace(children=np.where(swaps[:, None], tree.children[:, ::-1], tree.children))


def turned_by(tree: Tree, key: Array) -> Tree:
    """The same tree with the child of the lower key first. `key` has an entry for each node."""
    return turned_where(tree, key[tree.children[:, 0]] > key[tree.children[:, 1]])


@formula
def _turn(node: int, left: int, right: int, size: Array, first: Array, children: Array) -> None:
    if first[right] < first[left]:
        left, right = right, left
    row = node - len(children) - 1
    children[row, 0], children[row, 1] = left, right
    first[node] = first[left] if first[left] + size[left] == first[right] else _BROKEN


def turned_to(tree: Tree, order: Array, name: str = "order") -> Tree:
    """The same tree with children swapped, so that its `leaf_order` is this permutation."""
    first, children = np.empty(len(tree.size), np.int64), np.empty_like(tree.children)
    first[order] = np.arange(tree.n)
    walk(_turn, tree, tree.size, first, children)
    if (is_broken := first[tree.n :] == _BROKEN).any():
        raise ValueError(
            f"{name} does not fit this tree: it puts other leaves between the two clusters that "
            f"row {is_broken.argmax()} of Z merges, so branches would cross"
        )
    return tree._replace(children=children)


def turned_as_in_matlab(tree: Tree) -> Tree:
    """The first row's lower leaf comes first; elsewhere the child with the lowest leaf does."""
    rank = np.arange(tree.n)
    rank[tree.children[:1].min(axis=1)] = -1
    return turned_by(tree, leaf_extremes(tree, rank)[0])


@formula
def _centre(node: int, left: int, right: int, position: Array) -> None:
    position[node] = (position[left] + position[right]) / 2


def link_corners(tree: Tree) -> tuple[Array, Array]:
    """The positions and the heights of each link's corners: up from the left, across, and down.

    Both are (n - 1) x 4. Leaves stand at positions 0 to n - 1.
    """
    position = first_places(tree).astype(np.float64)
    walk(_centre, tree, position)
    left, right = tree.children.T
    height = tree.node_heights
    heights = np.column_stack([height[left], tree.height, tree.height, height[right]])
    return position[tree.children].repeat(2, axis=1), heights
