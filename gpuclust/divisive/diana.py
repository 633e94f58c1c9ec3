"""Divisive analysis (Kaufman and Rousseeuw, "Finding Groups in Data", 1990, chapter 6).

A split reads only the rows of the matrix that join its splinter group. Sums of distances pass from
a cluster to its parts, and diameters are gathered afterwards from the leaves up.
"""

import math
from typing import NamedTuple

import numpy as np

from gpuclust.agglomerate.merges import MergeList, assemble
from gpuclust.aliases import Data, Floats, MetricLike
from gpuclust.backend.protocol import Backend
from gpuclust.device.choice import choose_backend
from gpuclust.jit.arithmetic import larger, mul
from gpuclust.jit.decorators import Array, formula
from gpuclust.jit.hints import natural
from gpuclust.jit.threads import each
from gpuclust.metrics.dissimilarities import Distances, Given, identify
from gpuclust.pairs.condensed import pair_count
from gpuclust.pairwise.squareform import squareform
from gpuclust.runtime.limits import require_matrix_memory
from gpuclust.runtime.progress import Progress
from gpuclust.tiles import row_sets
from gpuclust.tiles.defined import points_or_distances

# A sum that subtraction has brought under this share of its first value has lost 10 bits, and is
# added up again. So is every sum of a small cluster, where ties are common and adding is cheap.
_MOST_CANCELLED = 2.0**-10
_SMALL = 16


class _Places(NamedTuple):
    """The state of each row. Each cluster is one span of these arrays, with its rows ascending."""

    row: Array
    total: Array  # the sum of the row's distances within its cluster
    fresh: Array  # that sum when it was last added up in full
    to_splinter: Array
    is_splinter: Array
    spare: Array  # n x 3, scratch for reordering


@formula
def _move_to_splinter(D: Array, own: _Places, moved: int, count: int) -> int:
    """Move a row to the splinter group, as its `count`-th. Returns the next to move, or -1."""
    own.is_splinter[moved] = True
    distances, others = D[own.row[moved]], len(own.row) - count - 1
    best, best_gain = -1, 0.0
    for i in range(len(own.row)):
        near = own.to_splinter[i] + distances[natural(own.row[i])]
        own.to_splinter[i] = near
        # The difference of the two mean distances, times both counts: exact for whole numbers.
        gain = mul(own.total[i] - near, count) - mul(near, others)
        if (gain > best_gain) & (not own.is_splinter[i]):
            best, best_gain = i, gain
    return best if others else -1


@formula
def _separate(own: _Places, count: int) -> None:
    """Reorder a cluster so that the `count` rows on its first row's side come first."""
    left, right = 0, count
    for i in range(len(own.row)):
        if own.is_splinter[i] == own.is_splinter[0]:
            place, left = left, left + 1
        else:
            place, right = right, right + 1
        total = own.to_splinter[i] if own.is_splinter[i] else own.total[i] - own.to_splinter[i]
        own.spare[place, 0], own.spare[place, 1] = own.row[i], total
        own.spare[place, 2] = total if own.is_splinter[i] else own.fresh[i]
    for i in range(len(own.row)):
        own.row[i], own.total[i] = int(own.spare[i, 0]), own.spare[i, 1]
        own.fresh[i] = own.spare[i, 2]


@formula
def _split(c: int, D: Array, spans: Array, places: _Places, middle: Array, widest: Array) -> None:
    a, b = spans[c, 0], spans[c, 1]
    row, total, fresh, to_splinter, is_splinter, spare = places
    own = _Places(row[a:b], total[a:b], fresh[a:b], to_splinter[a:b], is_splinter[a:b], spare[a:b])
    moved = count = 0
    for i in range(b - a):
        if b - a <= _SMALL or own.total[i] < mul(own.fresh[i], _MOST_CANCELLED):
            distances, added = D[own.row[i]], 0.0
            for j in range(b - a):
                added += distances[natural(own.row[j])]
            own.total[i] = own.fresh[i] = added
        own.to_splinter[i], own.is_splinter[i] = 0.0, False
        moved = i if own.total[i] > own.total[moved] else moved
    while moved >= 0:
        count += 1
        moved = _move_to_splinter(D, own, moved, count)
    count = count if own.is_splinter[0] else b - a - count
    _separate(own, count)
    across = 0.0
    for i in range(count):
        distances = D[own.row[i]]
        for j in range(count, b - a):
            across = larger(distances[natural(own.row[j])], across)
    middle[c], widest[a + count] = a + count, across


def _divide(D: Array, progress: Progress) -> MergeList:
    """Split all clusters, level by level. A split is indexed by where its second part starts."""
    n = len(D)
    with np.errstate(over="ignore"):
        total = D.sum(axis=1)
    if float(total.max()) * n == math.inf:
        raise ValueError("the sums of these distances overflow float64: scale the data down")
    places = _Places(
        np.arange(n), total, total.copy(), np.empty(n), np.empty(n, bool), np.empty((n, 3))
    )
    spans, parents, height, levels = np.array([[0, n]]), np.array([0]), np.zeros(n), []
    while len(spans):
        middle = np.empty(len(spans), np.int64)
        each(_split, len(spans), D, spans, places, middle, height)
        levels.append((middle, parents))
        progress.advance(len(spans))
        spans = np.column_stack([spans[:, 0], middle, middle, spans[:, 1]]).reshape(-1, 2)
        is_divisible = spans[:, 1] - spans[:, 0] > 1
        spans, parents = spans[is_divisible], middle.repeat(2)[is_divisible]
    for middle, parents in reversed(levels):
        np.maximum.at(height, parents, height[middle])
    splits = np.arange(n - 1, 0, -1)  # of equal heights R lists the later place first
    splits = splits[np.argsort(height[splits], kind="stable")]
    return MergeList(places.row[splits - 1], places.row[splits], height[splits])


def _square(given: Given, backend: Backend, progress: Progress) -> Array:
    data, n = points_or_distances(given, "diana", backend, progress, compactly=True), given.n
    if isinstance(data, Distances):
        return np.asarray(squareform(data.condensed.y), np.float64) if n > 1 else np.zeros((1, 1))
    D = np.empty((n, n))
    with progress.part("distances", D.size, "pairs") as part:
        row_sets.distances(backend, data, data, D.reshape(-1), part)
    np.fill_diagonal(D, 0)
    return D


def diana(
    X_or_y: Data,
    metric: MetricLike | None = None,
    *,
    missing: str | None = None,
    device: str | None = None,
    progress: bool | None = None,
) -> Floats:
    """The divisive tree of R's `diana`, built from the top down.

    The row that is farthest from the rest of its cluster on average starts a splinter group. Rows
    follow it one at a time, while any is nearer on average to that group than to the rest. Ties go
    to the lower row. It holds the n x n distances.

    Parameters
    ----------
    X_or_y, metric, missing, progress
        As for `linkage`.
    device : "auto", "cpu" or "gpu", optional
        Where the distances of X are computed. The splitting runs on the CPU.

    Returns
    -------
    Z : (n - 1) x 3 float64 array
        As `linkage` returns it. Each height is the diameter of the cluster that is split.

    Raises
    ------
    ValueError, MemoryError
        As for `linkage`.

    See Also
    --------
    linkage
    agglomerative_coefficient
    compare_trees

    Examples
    --------
    >>> diana([[0], [1], [5], [7]])
    array([[1., 2., 1.],
           [3., 4., 2.],
           [5., 6., 7.]])
    """
    given = identify(X_or_y, metric, missing=missing)
    n, is_rows = given.n, given.form == "rows"
    advice = "linkage from X holds no such matrix."
    require_matrix_memory(n, "diana", advice, itemsize=16 if is_rows else 24)
    backend = choose_backend(device, pair_count(n) * given.table.shape[1] if is_rows else 0)
    with Progress(progress, "diana", n - 1, "splits") as bar:
        D = _square(given, backend, bar)
        return assemble(_divide(D, bar), np.arange(1, n + 1)) if n > 1 else np.empty((0, 3))
