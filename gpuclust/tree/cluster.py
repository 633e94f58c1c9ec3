"""The public `cluster`. `clusterdata` shares its reading of the arguments."""

import math
from collections.abc import Iterator
from typing import Any, Literal, NamedTuple

import numpy as np

from gpuclust.aliases import Integers, Values
from gpuclust.inputs.counts import read_count, read_weights
from gpuclust.inputs.habits import cut_by_keywords
from gpuclust.inputs.table import read_array
from gpuclust.jit.decorators import Array
from gpuclust.runtime.limits import require_memory
from gpuclust.runtime.option_names import choose_by_name
from gpuclust.tree.branches import chosen_branches, condense
from gpuclust.tree.cuts import (
    count_for_large,
    fewest_clusters,
    first_rows,
    node_labels,
    without_small,
)
from gpuclust.tree.record import Tree, read_tree
from gpuclust.tree.statistics import link_statistics
from gpuclust.tree.walks import subtree_maxima, with_weights

_Kind = Literal["maxclust", "height", "inconsistent", "leaves", "stable"]
_CRITERIA: dict[str, _Kind] = {"inconsistent": "inconsistent", "distance": "height"}
_SELECTIONS: dict[str, _Kind] = {"leaves": "leaves", "stable": "stable"}


class Cuts(NamedTuple):
    kind: _Kind
    limits: Array  # numbers of clusters, or the highest value that is kept; 0-D for a single cut
    depth: int
    min_size: int = 1
    max_size: int | None = None


def _read_limits(given: Any, name: str) -> Array:
    values = read_array(given, name).dense()
    if values.dtype == bool:
        raise TypeError(f"{name} must be a number or a list of numbers, not {given!r}")
    if values.ndim > 1 or values.size == 0:
        raise ValueError(f"{name} must be a number or a list of numbers, not shape {values.shape}")
    limits = values.astype(np.float64)
    if name == "maxclust":
        is_valid = (limits >= 1) & (limits == np.floor(limits)) & np.isfinite(limits)
        wanted = "a whole number, at least 1"
    else:
        is_valid, wanted = limits >= 0, "a number, at least 0"
    if not is_valid.all():
        raise ValueError(f"{name} must be {wanted}, not {values.flat[is_valid.argmin()]}")
    return limits


def _read_place(maxclust: Any, height: Any, cutoff: Any, criterion: Any, depth: Any) -> Cuts:
    ways = {"maxclust": maxclust, "height": height, "cutoff": cutoff}
    named = [name for name, value in ways.items() if value is not None]
    if len(named) != 1:
        raise ValueError(
            "say where to cut with exactly one of maxclust, height and cutoff"
            + (f", not {' and '.join(named)}" if named else ", or with min_size or max_size")
        )
    limits, levels = _read_limits(ways[named[0]], named[0]), read_count(depth, "depth")
    kind = None if criterion is None else choose_by_name(criterion, _CRITERIA, "criterion")
    if cutoff is None:
        if kind == "inconsistent":
            raise ValueError(f'criterion="inconsistent" goes with cutoff, not with {named[0]}')
        return Cuts("maxclust" if height is None else "height", limits, levels)
    if kind is None:
        raise ValueError(
            'cutoff needs its criterion: "inconsistent" (MATLAB\'s default) or "distance". '
            "To keep the merges at or below a height, pass height= instead"
        )
    return Cuts(kind, np.nextafter(limits, -np.inf), levels)  # a cutoff keeps what is below it


def read_cuts(
    maxclust: Any,
    height: Any,
    cutoff: Any,
    criterion: Any,
    depth: Any,
    min_size: Any = None,
    max_size: Any = None,
    select: Any = None,
) -> Cuts:
    least = 1 if min_size is None else read_count(min_size, "min_size")
    most = None if max_size is None else read_count(max_size, "max_size")
    if most and most < least:
        raise ValueError(f"max_size is {most:,}, which is under min_size, {least:,}")
    has_place = any(way is not None for way in (maxclust, height, cutoff, criterion))
    if select is not None and (has_place or most or min_size is None):
        raise ValueError("select chooses among branches by min_size, and goes with that alone")
    if most and maxclust is not None:
        raise ValueError("max_size decides how many clusters there are: leave out maxclust")
    if has_place or (min_size is None and most is None):
        cuts = _read_place(maxclust, height, cutoff, criterion, depth)
        return cuts._replace(min_size=least, max_size=most)
    kind = choose_by_name("leaves" if select is None else select, _SELECTIONS, "value of select")
    return Cuts("height" if most else kind, np.array(math.inf), 0, least, most)


def require_sizes(cuts: Cuts, n: int, weights: Any) -> None:
    n = n if weights is None else int(read_weights(weights, n).sum())
    for name, size in ("min_size", cuts.min_size), ("max_size", cuts.max_size or 1):
        if size > n:
            raise ValueError(f"{name} is {size:,}, but there are only {n:,} rows")


def _kept_rows(tree: Tree, cuts: Cuts, absent: float) -> Iterator[Array]:
    if cuts.kind == "maxclust":
        counts = [int(count) for count in cuts.limits.flat]
        fewest = fewest_clusters(tree.height >= absent)  # merges at `absent` come in any order
        if cuts.min_size > 1:
            counts = [count_for_large(tree, count, cuts.min_size, fewest) for count in counts]
        if min(counts) < fewest:
            raise ValueError(
                f"maxclust={min(counts)} would keep a merge at {absent:g}, of parts that the "
                f"distances do not join: there can be no fewer than {fewest:,} clusters"
            )
        return (first_rows(tree, count) for count in counts)
    if cuts.kind in _SELECTIONS:
        starts = chosen_branches(condense(tree, cuts.min_size, absent), cuts.kind == "stable")
        return iter([starts[tree.n :] > 0])
    values = tree.height
    if cuts.kind == "inconsistent":
        values = link_statistics(tree, cuts.depth, 'criterion="inconsistent"')[:, 3]
    maxima = subtree_maxima(tree, values)
    return (maxima <= limit for limit in cuts.limits.flat)


def cut(tree: Tree, cuts: Cuts, absent: float = math.inf, weights: Any = None) -> Array:
    """The leaves' labels: n of them, or n x cuts. No count or size keeps a merge at `absent`."""
    require_sizes(cuts, tree.n, weights)
    if weights is not None:
        tree = with_weights(tree, read_weights(weights, tree.n))
    count, n = cuts.limits.size, tree.n
    require_memory(8 * count * n, f"Making {count:,} cuts of {n:,} rows")
    labels = np.empty((count, n), np.int64)
    for column, is_kept in zip(labels, _kept_rows(tree, cuts, absent), strict=True):
        if cuts.max_size:
            is_kept &= tree.size[n:] <= cuts.max_size
            is_kept &= subtree_maxima(tree, tree.height) < absent
        column[:] = node_labels(tree, is_kept)[:n]
        if cuts.min_size > 1:
            column[:] = without_small(column, cuts.min_size, tree.size[:n])
    return labels.T if cuts.limits.ndim else labels[0]


@cut_by_keywords
def cluster(
    Z: Values,
    *,
    maxclust: int | Values | None = None,
    height: float | Values | None = None,
    cutoff: float | Values | None = None,
    criterion: str | None = None,
    depth: int = 2,
    min_size: int | None = None,
    max_size: int | None = None,
    select: str | None = None,
) -> Integers:
    """Cut a tree into clusters.

    Give one of `maxclust`, `height` and `cutoff`, or a size, or both. A list of values for one of
    the first three makes one cut for each.

    Parameters
    ----------
    Z : (n - 1) x 3 array
        A tree as `linkage` returns it.
    maxclust : int or list of ints
        Undo the last `maxclust - 1` merges. That leaves exactly this many clusters, even where
        heights tie or fall, and n if it is more than n. Keeping a merge at inf is an error.
    height : float or list of floats
        Keep a merge if it and every merge under it is at or below this height.
    cutoff : float or list of floats
        Keep a merge if it and every merge under it is strictly below this by `criterion`.
    criterion : "inconsistent" or "distance"
        Required with `cutoff`.
    depth : int
        As for `inconsistent`.
    min_size : int
        The rows of smaller clusters get 0. With `maxclust`, take the highest cut that has that many
        clusters of this size. Alone, it needs no height: `select` chooses among the branches.
    max_size : int
        Undo every merge of more rows than this. Alone, it leaves the largest branches that fit.
    select : "leaves" or "stable"
        A merge is a split if both its sides have `min_size` rows. "leaves", the default, takes the
        sides that never split again: many tight clusters. "stable" takes those that last longest,
        by HDBSCAN's excess of mass. If there is no split, every row gets 0.

    Returns
    -------
    T : int64 array of n labels, or n x cuts for a list
        Labels count from 1, in the order that the undone rows of Z name the clusters. A row in no
        cluster has 0.

    Raises
    ------
    ValueError
        If there is not exactly one way to cut, a size is not from 1 to n, no cut has `maxclust`
        clusters of `min_size`, or Z is malformed. The message names the row, or `from_scipy` if the
        tree is in SciPy's format.

    See Also
    --------
    clusterdata
    collapse
    summarize
    inconsistent
    evalclusters

    Examples
    --------
    >>> Z = [[1, 2, 1], [3, 4, 1], [5, 6, 9]]
    >>> cluster(Z, height=5)
    array([1, 1, 2, 2])
    >>> cluster(Z, maxclust=[2, 3]).T
    array([[1, 1, 2, 2],
           [3, 3, 1, 2]])
    >>> cluster([[1, 2, 1], [3, 4, 1], [6, 7, 4], [5, 8, 9]], min_size=2)
    array([1, 1, 2, 2, 0])
    """
    cuts = read_cuts(maxclust, height, cutoff, criterion, depth, min_size, max_size, select)
    return cut(read_tree(Z), cuts)
