"""The public `optimalleaforder`."""

from typing import NamedTuple

import numpy as np

from gpuclust.aliases import Data, Integers, MetricLike, Values
from gpuclust.jit.arithmetic import mul
from gpuclust.jit.compiler import call
from gpuclust.jit.decorators import Array, formula
from gpuclust.jit.hints import natural
from gpuclust.jit.threads import each, ticker
from gpuclust.metrics.dissimilarities import Distances, Given, Rows, identify
from gpuclust.pairs.condensed import Condensed, pair_count, row_offset
from gpuclust.pairs.points import value
from gpuclust.pairs.power import scale_under
from gpuclust.runtime.limits import require_memory
from gpuclust.runtime.option_names import choose_by_name
from gpuclust.runtime.progress import Progress
from gpuclust.runtime.slices import row_slices
from gpuclust.tiles.defined import backend_for, defined_distances
from gpuclust.tree.layout import inverse, leaf_order, turned_where
from gpuclust.tree.path_costs import Paths, far_half, plan_paths, row_work, solve_paths
from gpuclust.tree.record import Tree, read_tree, require_same_rows

_IS_INVERSE = {"linear": False, "inverse": True}
# Reading this many scattered distances takes at most about 0.1 s.
PAIRS_A_CALL = 2**21
_MIRRORED_ROWS = 32


class _Adjacency(NamedTuple):
    """What it costs to draw two leaves side by side."""

    condensed: Condensed
    leaf: Array  # the leaf at each place of the drawn tree
    is_inverse: bool
    scale: float  # brings the distances, or their inverses, to 1 at most


@formula
def _cost(adjacency: _Adjacency, distance: float) -> float:
    condensed, _, is_inverse, scale = adjacency
    if not is_inverse:
        return mul(distance, scale)
    # 1/0 outweighs any sum of other inverses, yet stays finite, so that they still count.
    return -scale / distance if distance > 0.0 else -float(condensed.n)


@formula
def _fill_row(i: int, adjacency: _Adjacency, place: Array, costs: Array) -> None:
    """Write the costs of one row of y. Each lands above or below the diagonal, opposite a 0."""
    y, n = adjacency.condensed
    distances, later, row = y[row_offset(n, i) + i + 1 :], place[i + 1 :], costs[place[i]]
    for j in range(len(later)):
        row[natural(later[j])] = _cost(adjacency, np.float64(distances[j]) + 0.0)


@formula
def _mirror_upwards(band: int, costs: Array, n: int) -> None:
    """Move the costs above the diagonal, a few rows at a time so that cache lines are reused."""
    top = natural(band * _MIRRORED_ROWS)
    for b in range(top + 1, n):
        for a in range(top, min(top + _MIRRORED_ROWS, b)):
            costs[a, b] += costs[b, a]


def _least_positive(distances: Distances) -> float:
    y, largest = distances.condensed.y, distances.largest
    parts = (y[part] for part in row_slices(len(y), 1))
    return float(min(part.min(where=part > 0, initial=largest) for part in parts))


@formula
def _trace(
    paths: Paths, adjacency: _Adjacency, ends: Array, row: int, tried: int, budget: int
) -> tuple[int, int]:
    """From the first and last leaf of each node, find those of its children, from the root down.

    The two leaves that meet in the middle are those whose cost, added up in the order that
    `solve_paths` used, equals the known minimum. After about `budget` pairs it returns the row to
    go on with, and how many leaves of that row's left child it has tried.
    """
    children, spans, costs, _ = paths
    n, leaf = len(children) + 1, adjacency.leaf
    while row >= 0 and budget > 0:
        left, right = children[row, 0], children[row, 1]
        start, stop = ends[n + row, 0], ends[n + row, 1]
        u, w, side = min(start, stop), max(start, stop), int(start > stop)
        m = far_half(spans, left, u)[0] + tried
        first, end = far_half(spans, right, w)
        tried, budget = tried + 1, budget - (end - first)
        for k in range(first, end):
            cost = _cost(adjacency, value(adjacency.condensed, leaf[m], leaf[k]))
            if (cost + costs[u, m]) + costs[w, k] == costs[u, w]:
                ends[left, side], ends[left, 1 - side] = u, m
                ends[right, side], ends[right, 1 - side] = k, w
                row, tried = row - 1, 0
                break
    return row, tried


def _turned_along_best_path(tree: Tree, paths: Paths, adjacency: _Adjacency) -> Tree:
    n, middle = tree.n, paths.spans[-1, 1]
    whole = paths.costs[:middle, middle:n]
    start = whole.min(axis=1).argmin()
    ends = np.empty((2 * n - 1, 2), np.int64)
    ends[-1] = start, middle + whole[start].argmin()
    if adjacency.leaf[ends[-1, 0]] > adjacency.leaf[ends[-1, 1]]:
        ends[-1] = ends[-1, ::-1].copy()
    row, tried = n - 2, 0
    while row >= 0:
        row, tried = call(_trace, paths, adjacency, ends, row, tried, PAIRS_A_CALL)
    return turned_where(tree, ends[n:, 0] > ends[n:, 1])


def optimally_turned(
    tree: Tree,
    given: Given,
    is_inverse: bool = False,
    device: str | None = None,
    progress: bool | None = None,
) -> Tree:
    """The same tree with children swapped, so that its `leaf_order` is the optimal one."""
    require_same_rows(tree, given.n)
    n = tree.n
    needed = 8 * n * n + (0 if given.form == "vector" else 8 * pair_count(n))
    advice = "It holds a cost for every pair of leaves: cut the tree, and order its clusters."
    require_memory(needed, f"The optimal order of {n:,} leaves", advice)
    backend, given = backend_for(given, pair_count(n), device)
    data, paths = given.checked(), plan_paths(tree)
    if n == 1:
        return tree
    with Progress(progress, "leaf order", int(row_work(paths).sum()), "steps") as bar:
        try:
            distances = defined_distances(data, backend, bar) if isinstance(data, Rows) else data
            distances = backend.get(distances)
        finally:
            backend.release()
        scale = _least_positive(distances) if is_inverse else scale_under(distances.largest)
        place = paths.spans[:n, 0].copy()
        adjacency = _Adjacency(distances.condensed, inverse(place), is_inverse, scale)
        each(_fill_row, n, adjacency, place, paths.costs, tick=ticker(bar, n, 0))
        each(_mirror_upwards, -(-n // _MIRRORED_ROWS), paths.costs, n)
        solve_paths(paths, bar)
    return _turned_along_best_path(tree, paths, adjacency)


def optimalleaforder(
    Z: Values,
    X_or_y: Data,
    metric: MetricLike | None = None,
    *,
    transformation: str = "linear",
    missing: str | None = None,
    device: str | None = None,
    progress: bool | None = None,
) -> Integers:
    """Of all the ways to draw a tree, the one that puts the most similar leaves side by side.

    It is exact. Time grows as n^3 at most, and memory is 8 n^2 bytes beside the distances.

    Parameters
    ----------
    Z : (n - 1) x 3 array
        A tree as `linkage` returns it.
    X_or_y, metric, missing, progress
        As for `linkage`.
    transformation : "linear" or "inverse"
        Minimise the sum of the distances between neighbours, or maximise the sum of their inverses.
    device : "auto", "cpu" or "gpu", optional
        Where the distances of X are computed. The search itself runs on the CPU.

    Returns
    -------
    order : int64 array of the n rows, counting from 0
        For `dendrogram(Z, reorder=order)`, `to_scipy(Z, order)` or `X[order]`. Of its two ends,
        the lower row comes first.

    Raises
    ------
    ValueError, MemoryError
        As for `linkage`, and if Z is not a tree of these rows.

    See Also
    --------
    dendrogram
    to_scipy

    Examples
    --------
    >>> optimalleaforder([[1, 2, 1], [3, 4, 2], [5, 6, 4]], [[1], [0], [7], [5]])
    array([1, 0, 3, 2])
    """
    is_inverse = choose_by_name(transformation, _IS_INVERSE, "transformation")
    tree, given = read_tree(Z), identify(X_or_y, metric, resident=True, missing=missing)
    return leaf_order(optimally_turned(tree, given, is_inverse, device, progress))
