"""The nearest rows of X to other rows, in few columns, by linkage's k-d tree and its walk.

A walk starts from the query's own leaf, so the tree holds the queries as well as the targets. Rows
of Y are numbered after those of X, and each box knows its lowest number, so the walk can skip every
box that holds only queries.
"""

import math
from typing import NamedTuple

from gpuclust.backend.protocol import Backend
from gpuclust.clusters.components import Components
from gpuclust.jit.arithmetic import LARGEST, smaller
from gpuclust.jit.decorators import Array, Record, formula
from gpuclust.jit.hints import natural
from gpuclust.pairs.formulas import NORMS, Euclidean, rough_of
from gpuclust.pairs.points import Points, value
from gpuclust.pairs.sparse import SparsePoints
from gpuclust.runtime.progress import Progress
from gpuclust.search.heaps import Extremes, keep
from gpuclust.search.kd_tree.search import UnknownTies, build_kd_tree, depth_for
from gpuclust.search.kd_tree.walk import walk
from gpuclust.tiles.row_sets import widened

# Building the tree costs as much as comparing this many queries with every row.
_FEWEST_QUERIES = 128
# A walk costs as much as comparing a query with this many rows, times this for each column.
_ROWS_A_WALK, _GROWTH = 50, 2.2
_MOST_COLUMNS, _ROWS_A_NEIGHBOUR = 32, 16
# More queries than this in one tree would thin out the targets, and make the walks longer.
_QUERIES_A_TARGET = 2
_UNDERFLOW = 2.0**-1072  # covers the rounding of a subnormal distance


def suits_tree(X: Record, queries: int, k: int) -> bool:
    n, d = X.shape
    if not isinstance(X.pair, NORMS) or isinstance(X, SparsePoints) or d > _MOST_COLUMNS:
        return False
    return queries >= _FEWEST_QUERIES and n >= max(_ROWS_A_WALK * _GROWTH**d, _ROWS_A_NEIGHBOUR * k)


class _Collector(NamedTuple):
    """Puts each row that a walk meets in the query's heap, and answers with the k-th distance."""

    points: Points
    name: Array  # each point's number
    targets: int  # the points with lower numbers are the targets
    first_query: int  # the number of the point that has heap 0
    heaps: Extremes
    unit: float  # the rows' scale, if the walk's bounds leave it out

    def value_within(self, query: int, target: int, cap: float) -> float:
        distance, heap = value(self.points, query, target), self.name[query] - self.first_query
        return smaller(keep(self.heaps, heap, distance, self.name[target]), LARGEST)

    def lower_bound(self, separation: float, own_trait: float, low: float, high: float) -> float:
        """A trait is a point's number. A heap that is full of duplicates takes only lower rows."""
        heap = natural(int(own_trait) - self.first_query)
        key, row = self.heaps.keys[heap, 0], self.heaps.rows[heap, 0]
        return (
            math.inf
            if low >= (row if key == 0.0 else self.targets)
            else smaller(separation, LARGEST)
        )

    def search_radius(self, slot: int, found: float, error: float) -> float:
        if found >= LARGEST:
            return found
        return rough_of(self.points.pair, (found + _UNDERFLOW) / self.unit)


@formula
def _walk_from(i: int, slots: Array, tree: Record, collector: _Collector) -> None:
    walk(tree, collector, slots[i])


def fill_heaps(
    backend: Backend, points: Points, name: Array, targets: int, first: int, heaps: Extremes
) -> None:
    """Fill the heaps of the points numbered from `first` on. No point is offered to itself."""
    xp, n, pair = backend.xp, len(name), points.pair
    order, slots = backend.kd_order(points.rows, depth_for(n)), xp.arange(n)
    points, name = points.take(order), name[order]
    numbered = Components(points, name, name, xp.empty(0), name)
    tree = build_kd_tree(backend, numbered, slots, owner=slots)
    unit = pair.unit if isinstance(pair, Euclidean) else 1.0
    collector = _Collector(points, name, targets, first, heaps, unit)
    queries = xp.flatnonzero((name >= first) & (name < first + len(heaps.keys)))
    backend.each(_walk_from, len(queries), queries, tree._replace(ties=UnknownTies()), collector)


def search_tree(
    backend: Backend,
    sides: tuple[Record, Record],
    targets: Array,
    queries: Array,
    heaps: Extremes,
    progress: Progress,
) -> None:
    """Fill the heaps of the `queries`, rows of Y, from the `targets`, rows of X."""
    xp, (X, Y), batch = backend.xp, sides, _QUERIES_A_TARGET * len(targets)
    fixed, n = widened(backend, X.take(targets)).rows, X.shape[0]
    for first in range(0, len(queries), batch):
        some = queries[first : first + batch]
        rows = xp.concatenate([fixed, widened(backend, Y.take(some)).rows])
        fill_heaps(backend, Points(rows, X.pair), xp.concatenate([targets, n + some]), n, n, heaps)
        progress.advance(len(some) * n)
