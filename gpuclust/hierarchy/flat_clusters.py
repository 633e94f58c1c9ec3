"""SciPy's flat clusters: its two ways to cut a tree, and its functions of the labels."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from gpuclust.aliases import Int32s, Integers, Values
from gpuclust.hierarchy.matrix import read_linkage
from gpuclust.hierarchy.measures import read_statistics, statistics_of
from gpuclust.jit.compiler import call
from gpuclust.jit.decorators import Array, formula
from gpuclust.jit.threads import each
from gpuclust.runtime.limits import require_memory
from gpuclust.runtime.option_names import choose_by_name
from gpuclust.tree.layout import first_places, in_post_order, row_depths
from gpuclust.tree.record import Tree
from gpuclust.tree.walks import MIXED, common_labels, subtree_maxima, walk

# What each criterion measures, and whether t counts clusters or bounds that measure.
_CRITERIA = {
    "inconsistent": ("inconsistency", False),
    "distance": ("height", False),
    "maxclust": ("height", True),
    "monocrit": ("monocrit", False),
    "maxclust_monocrit": ("monocrit", True),
}


@formula
def _lower_to_parent(node: int, left: int, right: int, value: Array) -> None:
    value[left], value[right] = min(value[left], value[node]), min(value[right], value[node])


def _read_monocrit(monocrit: Any, tree: Tree) -> Array:
    """Keeping a merge keeps all below it, so each value is lowered to the least above it."""
    if np.shape(monocrit) != (tree.n - 1,):
        raise ValueError(
            f"this criterion needs monocrit, with a value for each of {tree.n - 1:,} rows of Z"
        )
    values = np.asarray(monocrit, np.float64)
    if np.isnan(values).any():
        raise ValueError(f"monocrit is NaN for row {np.isnan(values).argmax()} of Z")
    by_node = np.pad(values, (tree.n, 0))
    walk(_lower_to_parent, tree, by_node, down=True)
    return by_node[tree.n :]


@formula
def _number_clusters(tree: Tree, is_kept: Array, label: Array) -> None:
    """Number the clusters as SciPy does: left to right, but a lone leaf after a larger sibling.

    On the way up `label` counts the clusters under each node, and on the way down it becomes the
    number of the first of them.
    """
    n = len(is_kept) + 1
    for row in range(n - 1):
        if not is_kept[row]:
            label[n + row] = label[tree.children[row, 0]] + label[tree.children[row, 1]]
    label[-1] = 1
    for row in range(n - 2, -1, -1):
        first, second = tree.children[row, 0], tree.children[row, 1]
        if first < n <= second:
            first, second = second, first
        label[second] = label[n + row] + (0 if is_kept[row] else label[first])
        label[first] = label[n + row]


def fcluster(
    Z: Values,
    t: float,
    criterion: str = "inconsistent",
    depth: int = 2,
    R: Values | None = None,
    monocrit: Values | None = None,
) -> Int32s:
    """Cut a tree into clusters.

    Parameters
    ----------
    Z : (n - 1) x 4 array
    t : float
        The highest value that is kept or, under the two maxclust criteria, the most clusters.
    criterion : "inconsistent", "distance", "maxclust", "monocrit" or "maxclust_monocrit"
        Merges that tie are kept or undone together, so maxclust may give fewer than `t`.
    depth : int
        For the inconsistency coefficients, unless `R` gives them.
    R : (n - 1) x 4 array, optional
    monocrit : n - 1 values, optional
        What the two monocrit criteria measure in place of heights.

    Returns
    -------
    T : n int32 labels, from 1

    Examples
    --------
    >>> fcluster([[0, 1, 1, 2], [2, 3, 4, 3]], 2, "distance")
    array([1, 1, 2], dtype=int32)
    """
    tree = read_linkage(Z)
    measure, counts_clusters = choose_by_name(criterion, _CRITERIA, "criterion")
    limit = float(t)
    if np.isnan(limit) or (counts_clusters and limit < 1):
        raise ValueError(f"t must be {'at least 1' if counts_clusters else 'a number'}, not {t}")
    if measure == "monocrit":
        values = _read_monocrit(monocrit, tree)
    elif measure == "height":
        values = subtree_maxima(tree, tree.height)
    else:
        statistics = statistics_of(tree, depth) if R is None else read_statistics(R, tree)
        values = subtree_maxima(tree, statistics[:, 3])
    if counts_clusters:
        if limit >= tree.n:
            return np.arange(1, tree.n + 1, dtype=np.int32)
        last_kept = tree.n - int(limit) - 1
        limit = np.partition(values, last_kept)[last_kept]
    label = np.ones(len(tree.size), np.int32)
    call(_number_clusters, tree, values <= limit, label)
    return label[: tree.n].copy()


def _rows_by_height(tree: Tree, heights: Array) -> Array:
    """Tied rows go deepest first, then from left to right."""
    if (heights[1:] > heights[:-1]).all():
        return np.arange(len(heights))
    return np.lexsort((first_places(tree)[tree.n :], -row_depths(tree), heights))


@formula
def _find_absorptions(tree: Tree, rows: Array, least: Array, when: Array, into: Array) -> None:
    """Name each cluster by its least leaf, and note `when` each name is merged `into` another."""
    for step in range(len(rows)):
        a, b = least[tree.children[rows[step], 0]], least[tree.children[rows[step], 1]]
        least[len(when) + rows[step]] = into[max(a, b)] = min(a, b)
        when[max(a, b)] = step


@formula
def _label_cut(cut: int, merges: Array, when: Array, into: Array, labels: Array) -> None:
    label, count = labels[cut], 0
    for leaf in range(len(label)):
        is_absorbed = when[leaf] < merges[cut]
        label[leaf] = label[into[leaf]] if is_absorbed else count
        count += not is_absorbed


def _merge_counts(heights: Array, n_clusters: Any, height: Any) -> Array:
    n = len(heights) + 1
    if height is not None and n_clusters is not None:
        raise ValueError("pass n_clusters or height, not both")
    if height is not None:
        if np.isnan(height).any():
            raise ValueError("height must be a number, not NaN")
        return np.searchsorted(heights, np.ravel(height))
    wanted = np.arange(n, 0, -1) if n_clusters is None else np.ravel(n_clusters)
    if not (is_valid := wanted >= 1).all():
        raise ValueError(f"n_clusters must be at least 1, not {wanted[is_valid.argmin()]}")
    return n - np.ceil(np.minimum(wanted, n, dtype=np.float64)).astype(np.int64)


def cut_tree(
    Z: Values, n_clusters: int | Values | None = None, height: float | Values | None = None
) -> Integers:
    """Cut a tree at several places; by default, before and after every merge.

    Parameters
    ----------
    Z : (n - 1) x 4 array
    n_clusters : int or list of ints, optional
    height : float or list of floats, optional
        Keep the merges strictly below it.

    Returns
    -------
    n x cuts int64 array
        Labels count from 0, in the order of the clusters' first rows.

    Examples
    --------
    >>> cut_tree([[0, 1, 1, 2], [2, 3, 4, 3]], n_clusters=[2, 3]).T
    array([[0, 0, 1],
           [0, 1, 2]])
    """
    tree = read_linkage(Z)
    n, heights = tree.n, subtree_maxima(tree, tree.height)
    rows = _rows_by_height(tree, heights)
    merges = _merge_counts(heights[rows], n_clusters, height)
    require_memory(8 * len(merges) * n, f"Making {len(merges):,} cuts of {n:,} rows")
    when, into = np.full(n, n), np.zeros(n, np.int64)
    call(_find_absorptions, tree, rows, np.arange(2 * n - 1), when, into)
    labels = np.empty((len(merges), n), np.int64)
    each(_label_cut, len(merges), merges, when, into, labels)
    return labels.T


def _codes(labels: Array) -> Array:
    """Whole numbers from 0 to n at most, equal where the labels are."""
    if labels.dtype.kind in "iu" and labels.min() >= 0 and labels.max() <= len(labels):
        return labels.astype(np.intp, copy=False)
    return np.unique(labels, return_inverse=True)[1]


def _determines(first: Array, second: Array) -> bool:
    """Whether rows with the same code in `first` have the same code in `second`."""
    image = np.empty(len(first) + 1, np.intp)
    image[first] = second
    return np.array_equal(image[first], second)


def is_isomorphic(T1: Values, T2: Values) -> bool:
    """Whether two vectors of labels make the same clusters, however they are named.

    Examples
    --------
    >>> is_isomorphic([1, 1, 2], [7, 7, 3]), is_isomorphic([1, 2, 3, 4], [1, 2, 1, 2])
    (True, False)
    """
    first, second = np.asarray(T1), np.asarray(T2)
    if first.ndim != 1 or first.shape != second.shape:
        raise ValueError(
            f"T1 and T2 must be 1-D and equally long, not shapes {first.shape} and {second.shape}"
        )
    if not len(first):
        return True
    first, second = _codes(first), _codes(second)
    return _determines(first, second) and _determines(second, first)


def leaders(Z: Values, T: Values) -> tuple[Int32s, NDArray[Any]]:
    """The node at the top of each flat cluster, as int32, and that cluster's label in T.

    Examples
    --------
    >>> leaders([[0, 1, 1, 2], [2, 3, 4, 3]], np.int32([1, 1, 2]))
    (array([2, 3], dtype=int32), array([2, 1], dtype=int32))
    """
    tree, labels = read_linkage(Z), np.asarray(T)
    if labels.shape != (tree.n,):
        raise ValueError(f"T must hold {tree.n:,} labels, one a leaf, not shape {labels.shape}")
    code = common_labels(tree, _codes(labels))
    below = tree.children[in_post_order(tree, np.flatnonzero(code[tree.n :] == MIXED))]
    tops = below[code[below] != MIXED] if len(below) else np.array([len(code) - 1])
    leaf = np.empty(tree.n + 1, np.intp)
    leaf[code[: tree.n]] = np.arange(tree.n)
    if (counts := np.bincount(code[tops])).max() > 1:
        raise ValueError(
            f"T is not a cut of this tree: label {labels[leaf[counts.argmax()]]} lies on "
            f"{counts.max():,} separate branches"
        )
    return tops.astype(np.int32), labels[leaf[code[tops]]]
