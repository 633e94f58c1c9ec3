"""Choosing clusters among the branches of the condensed tree (Campello, Moulavi and Sander, 2013).

Read from the top, a merge is a split only if both its sides have `min_size` rows. At any other
merge the smaller side just falls away. A branch runs from one split down to the next, or until too
few rows are left, and its cluster is all the rows that it started with.
"""

import math
from typing import NamedTuple

import numpy as np

from gpuclust.jit.decorators import Array, formula
from gpuclust.tree.record import Tree
from gpuclust.tree.walks import handed_down, subtree_maxima, walk

_NO_SPLIT = -1.0


class CondensedTree(NamedTuple):
    """Each array has an entry for every node of the tree."""

    tree: Tree
    height: Array  # 0 for a leaf, and raised where heights fall
    above: Array  # the parent's height
    is_large: Array
    is_split: Array
    is_start: Array  # of a branch
    next_split: Array  # the height of the highest split at or under the node, or _NO_SPLIT


def condense(tree: Tree, min_size: int, absent: float = math.inf) -> CondensedTree:
    """Merges at `absent` mean nothing, so each is a split, and no branch starts with one."""
    n, (left, right) = tree.n, tree.children.T
    height, is_large = subtree_maxima(tree, tree.height), tree.size >= min_size
    is_split = is_large[left] & is_large[right] | (height >= absent)
    next_split = subtree_maxima(tree, np.where(is_split, height, _NO_SPLIT))
    above, is_start = np.full(2 * n - 1, math.inf), np.ones(2 * n - 1, bool)
    above[left] = above[right] = height
    is_start[left] = is_start[right] = is_split
    is_start[n:] &= height < absent
    height, is_split = np.pad(height, (n, 0)), np.pad(is_split, (n, 0))  # for the leaves
    next_split = np.pad(next_split, (n, 0), constant_values=_NO_SPLIT)
    return CondensedTree(tree, height, above, is_large, is_split, is_start & is_large, next_split)


@formula
def _weigh(
    node: int, left: int, right: int, is_split: Array, mass: Array, below: Array, is_chosen: Array
) -> None:
    """Sum `mass` up each branch. `below` becomes the most that branches under it can have."""
    for child in left, right:
        if is_split[node]:
            is_chosen[child] &= mass[child] >= below[child]
            below[node] += mass[child] if is_chosen[child] else below[child]
        else:
            mass[node] += mass[child]
            below[node] += below[child]


def _outweighs_its_parts(condensed: CondensedTree, max_size: float) -> Array:
    """A branch's excess of mass is its number of rows, integrated over 1 / height."""
    size = condensed.tree.size
    with np.errstate(divide="ignore", over="ignore", invalid="ignore"):
        span = 1 / condensed.height - 1 / condensed.above
        mass = np.where(condensed.is_large & (span > 0), size * span, 0.0)
    is_chosen, below = condensed.is_start & (size <= max_size), np.zeros(len(mass))
    walk(_weigh, condensed.tree, condensed.is_split, mass, below, is_chosen)
    is_chosen[-1] &= mass[-1] >= below[-1]
    return is_chosen


def chosen_branches(
    condensed: CondensedTree,
    by_mass: bool,
    max_size: float = math.inf,
    lowest_split: float = 0.0,
    allows_root: bool = False,
) -> Array:
    """For each node, the node at which its cluster starts plus 1, or 0 if it is in none.

    Without `by_mass`, the branches that never split are chosen. A branch that splits under
    `lowest_split` is kept whole. `max_size` limits only the choice by mass.
    """
    never_splits = condensed.next_split == _NO_SPLIT
    is_chosen = _outweighs_its_parts(condensed, max_size) if by_mass else never_splits.copy()
    is_chosen[-1] &= by_mass
    is_chosen |= ~never_splits & (condensed.next_split < lowest_split)
    is_chosen[-1] &= allows_root
    starts = np.where(is_chosen & condensed.is_start, np.arange(1, len(is_chosen) + 1), 0)
    return handed_down(condensed.tree, starts)


def ending_heights(condensed: CondensedTree, starts: Array) -> tuple[Array, Array]:
    """The height at which each row falls away, and that at which its cluster's branch ends."""
    tree, n = condensed.tree, condensed.tree.n
    falling = handed_down(tree, np.where(condensed.is_large, 0, np.arange(1, 2 * n)))[:n] - 1
    leaves_at, lowest = condensed.above[falling], np.full(2 * n, math.inf)
    np.minimum.at(lowest, starts[:n], leaves_at)
    return leaves_at, np.maximum(lowest[starts[:n]], condensed.next_split[starts[:n] - 1])
