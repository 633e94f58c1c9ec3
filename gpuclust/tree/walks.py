"""Walks over the merges of a tree, from the leaves up or from the root down.

A step is a formula `step(node, left, right, *arrays)`. Z lists every child before its parent, so a
walk is one loop and nothing recurses.
"""

from collections.abc import Callable

import numpy as np

from gpuclust.jit.compiler import kernel_for
from gpuclust.jit.decorators import Array, formula
from gpuclust.jit.hints import natural
from gpuclust.tree.record import Tree

MIXED = -2  # the label of a node whose leaves have different ones


def _over_merges(step: Callable[..., None]) -> Callable[..., None]:
    def kernel(children: Array, is_downwards: bool, arrays: tuple[Array, ...]) -> None:
        merges = len(children)
        for k in range(merges):
            row = natural(merges - 1 - k if is_downwards else k)
            step(merges + 1 + row, natural(children[row, 0]), natural(children[row, 1]), *arrays)

    return kernel


def walk(step: Callable[..., None], tree: Tree, *arrays: Array, down: bool = False) -> None:
    """Take the step at every merge: children first or, going `down`, parents first."""
    arguments = tree.children, down, arrays
    kernel_for(_over_merges, step, *arguments)(*arguments)


@formula
def _add(node: int, left: int, right: int, total: Array) -> None:
    total[node] = total[left] + total[right]


def with_weights(tree: Tree, counts: Array | int) -> Tree:
    """The tree with sizes in which each leaf counts this many times."""
    size = np.empty(2 * tree.n - 1, np.int64)
    size[: tree.n] = counts
    walk(_add, tree, size)
    return tree._replace(size=size)


@formula
def _span(node: int, left: int, right: int, low: Array, high: Array) -> None:
    low[node], high[node] = min(low[left], low[right]), max(high[left], high[right])


def leaf_extremes(tree: Tree, values: Array) -> tuple[Array, Array]:
    """For each node, the least and the largest of the whole numbers of the leaves under it."""
    low, high = np.empty((2, 2 * tree.n - 1), np.int64)
    low[: tree.n] = high[: tree.n] = values
    walk(_span, tree, low, high)
    return low, high


@formula
def _agree(node: int, left: int, right: int, label: Array) -> None:
    label[node] = label[left] if label[left] == label[right] else MIXED


def common_labels(tree: Tree, labels: Array) -> Array:
    """For each node, the label that all the leaves under it have, or MIXED."""
    common = np.pad(labels, (0, tree.n - 1))
    walk(_agree, tree, common)
    return common


@formula
def _raise_to_children(node: int, left: int, right: int, by_row: Array) -> None:
    n = len(by_row) + 1
    for child in left, right:
        if child >= n:
            by_row[node - n] = max(by_row[node - n], by_row[child - n])


def subtree_maxima(tree: Tree, values: Array) -> Array:
    """For each row of Z, the largest of `values` over that row and every row under it."""
    maxima = np.array(values, np.float64)
    if not (maxima[1:] >= maxima[:-1]).all():  # heights usually ascend
        walk(_raise_to_children, tree, maxima)
    return maxima


@formula
def _hand_down(node: int, left: int, right: int, label: Array) -> None:
    if label[node]:
        label[left] = label[right] = label[node]


def handed_down(tree: Tree, label: Array) -> Array:
    """Each node takes the label of its highest ancestor whose label is not 0. It works in place."""
    walk(_hand_down, tree, label, down=True)
    return label
