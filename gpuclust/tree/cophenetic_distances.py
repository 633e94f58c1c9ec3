"""Cophenetic distances: the heights at which leaves first meet, in one tree or compared in two.

When a tree is drawn, exactly one merge stands in each gap between neighbouring leaves. Two leaves
meet at the latest merge in the gaps between them. A table of maxima over spans of 1, 2, 4, ... gaps
finds it in two look-ups (Bender and Farach-Colton, "The LCA problem revisited", 2000).
"""

import math
from typing import NamedTuple

import numpy as np

from gpuclust.aliases import Floats, Values
from gpuclust.jit.arithmetic import fma, to_bits
from gpuclust.jit.decorators import Array, formula
from gpuclust.jit.threads import each, ticker
from gpuclust.pairs.condensed import pair_count, row_offset
from gpuclust.pairs.power import scale_under
from gpuclust.runtime.limits import require_matrix_memory
from gpuclust.runtime.progress import Progress
from gpuclust.tree.layout import first_places, inverse
from gpuclust.tree.record import Tree, read_tree, read_two_trees

_MANTISSA_BITS, _EXPONENT_BIAS = 52, 1023


class Ancestors(NamedTuple):
    place: Array  # each leaf's position from the left
    latest: Array  # [level, g]: the latest row of Z in the 2^level gaps from gap g on
    height: Array  # of each row of Z


def ancestors(tree: Tree) -> Ancestors:
    first, gaps = first_places(tree), tree.n - 1
    latest = np.zeros((max(gaps.bit_length(), 1), gaps), np.uint32)
    latest[0, first[tree.children[:, 1]] - 1] = np.arange(gaps)
    for level in range(1, len(latest)):
        below, half = latest[level - 1], 1 << (level - 1)
        np.maximum(below[:-half], below[half:], out=latest[level, :-half])
    return Ancestors(first[: tree.n], latest, tree.height)


@formula
def meeting_height(table: Ancestors, a: int, b: int) -> float:
    """The height at which the leaves at the different positions a and b meet."""
    low, high = min(a, b), max(a, b)
    level = (to_bits(np.float64(high - low)) >> _MANTISSA_BITS) - _EXPONENT_BIAS
    from_low = table.latest[np.uint64(level), np.uint64(low)]  # unsigned indices are quicker
    to_high = table.latest[np.uint64(level), np.uint64(high - (1 << level))]
    return table.height[max(from_low, to_high)]


@formula
def _fill_row(i: int, table: Ancestors, y: Array) -> None:
    later, own = table.place[i + 1 :], table.place[i]
    row = y[row_offset(len(table.place), i) + i + 1 :]
    for j in range(len(later)):
        row[j] = meeting_height(table, own, later[j])


def cophenetic_distances(Z: Values, *, progress: bool | None = None) -> Floats:
    """For each pair of rows, the height of the merge that first joins them.

    Parameters
    ----------
    Z : (n - 1) x 3 array
        A tree as `linkage` returns it.
    progress : bool, optional
        As for `linkage`.

    Returns
    -------
    y : n (n - 1) / 2 heights, in pdist order

    Raises
    ------
    ValueError, MemoryError
        If Z is malformed, or y cannot fit.

    See Also
    --------
    cophenet
    squareform

    Examples
    --------
    >>> cophenetic_distances([[1, 2, 0.5], [3, 4, 2.0]])
    array([0.5, 2. , 2. ])
    """
    tree = read_tree(Z)
    advice = "cophenet gives their correlation without holding them."
    require_matrix_memory(tree.n, "Listing the cophenetic distances", advice)
    y = np.empty(pair_count(tree.n))
    with Progress(progress, "cophenetic distances", len(y), "pairs") as bar:
        tick = ticker(bar, tree.n, len(y), triangular=True)
        each(_fill_row, tree.n, ancestors(tree), y, tick=tick)
    return y


def exact_sum(values: Array) -> float:
    return math.fsum(values.tolist())


def centred_heights(tree: Tree) -> tuple[Array, Array]:
    """For each row of Z, how many pairs of leaves meet there, and its scaled, centred height."""
    meeting = (tree.size[tree.children[:, 0]] * tree.size[tree.children[:, 1]]).astype(np.float64)
    heights = (tree.height - tree.height[meeting.argmax()]) * scale_under(tree.highest)
    return meeting, heights - exact_sum(meeting * heights) / pair_count(tree.n)


@formula
def _sum_products(i: int, first: Ancestors, second: Ancestors, place: Array, sums: Array) -> None:
    """Sum the products of both trees' heights, over the pairs of leaf i with the leaves after it.

    Leaves are numbered by position in the first tree, and `place` has their positions in the
    second.
    """
    total, latest = 0.0, first.latest[0, i]
    for j in range(i + 1, len(place)):
        latest = max(latest, first.latest[0, j - 1])
        total = fma(first.height[latest], meeting_height(second, place[i], place[j]), total)
    sums[i] = total


def compare_trees(Z1: Values, Z2: Values, *, progress: bool | None = None) -> float:
    """How alike two trees of the same rows are: the correlation of their cophenetic distances.

    Those distances are never held.

    Parameters
    ----------
    Z1, Z2 : (n - 1) x 3 arrays
        Trees as `linkage` returns them.
    progress : bool, optional
        As for `linkage`.

    Returns
    -------
    float
        From -1 to 1. NaN if all the heights of either tree are the same.

    Raises
    ------
    ValueError
        If a tree is malformed or has an infinite height, or their numbers of rows differ.

    See Also
    --------
    cophenetic_distances
    gpuclust.plot.tanglegram

    Examples
    --------
    >>> round(compare_trees([[1, 2, 1], [3, 4, 2]], [[2, 3, 1], [1, 4, 2]]), 6)
    -0.5
    """
    trees = read_two_trees(Z1, Z2, "compare_trees")
    n, tables, spreads = trees[0].n, [], 1.0
    if n < 3:
        return math.nan
    for tree in trees:
        meeting, heights = centred_heights(tree)
        tables.append(ancestors(tree._replace(height=heights)))
        spreads *= math.sqrt((meeting * heights * heights).sum())
    if spreads == 0:
        return math.nan
    place, sums = tables[1].place[inverse(tables[0].place)], np.empty(n - 1)
    with Progress(progress, "compare_trees", n * n, "pairs") as bar:
        each(_sum_products, n - 1, *tables, place, sums, tick=ticker(bar, n - 1, n * n, True))
    return max(-1.0, min(1.0, float(sums.sum()) / spreads))
