"""The route of a `linkage` call: how it holds clusters, how it searches, and what that takes.

It is chosen from the input's shape and the metric, and refined once the rows have been read. The
run, `--dry-run` and `admit`, which refuses a job that cannot fit, all read that one value.
"""

import math
from collections.abc import Callable
from enum import Enum, auto
from typing import NamedTuple

import numpy as np

from gpuclust.agglomerate.methods import Method
from gpuclust.agglomerate.thresholds import Thresholds
from gpuclust.backend.protocol import Backend
from gpuclust.clusters.interface import MOST_ROWS
from gpuclust.clusters.updates import AVERAGE, COMPLETE, SINGLE, WARD, WEIGHTED
from gpuclust.device.choice import WORK_A_DISTANCE, Load
from gpuclust.inputs.table import Table
from gpuclust.metrics.compact import stays_narrow, stays_sparse
from gpuclust.metrics.counts import is_binary
from gpuclust.metrics.dissimilarities import Given
from gpuclust.pairs.condensed import pair_count
from gpuclust.pairs.points import PreparedRows
from gpuclust.runtime.limits import require_matrix_memory, require_memory
from gpuclust.search.probe import has_tight_groups, lies_flat
from gpuclust.search.window import WINDOW_BYTES

THRESHOLDS = Thresholds()
# Complete linkage through the filter starts its matrix at this many times sqrt(n) clusters. Sooner,
# the matrix takes more exact distances; later, the larger clusters are slower to rule out.
_FARTHEST_PAIRS_ROOTS = 10

# Peak memory, from bench/: each row's neighbours, lists and merge, and copies of the prepared rows.
_BYTES_A_ROW = 330
_ROW_COPIES_SINGLE, _ROW_COPIES = 2.5, 3.5
# With the filter, for each entry: bytes of the 16-bit copy, the screen and its panels; bytes of the
# centres' offsets; and how many float64 copies drop or reorder rows, unless those stay narrow.
_CODED_BYTES, _OFFSET_BYTES, _COPIES_BESIDE_CODES = 4, 3.5, 2
_BYTES_A_SPARSE_ENTRY = 80
_BYTES_A_PAIR = 9  # the matrix, and the ninth of it that it shrinks to


class Clusters(Enum):
    """What stands for a cluster."""

    COMPONENTS = auto()  # of a spanning tree
    CENTRES = auto()
    MEMBERS = auto()  # lists of rows
    MATRIX = auto()  # a row of the matrix of all distances


class Route(NamedTuple):
    method: Method
    n: int
    clusters: Clusters
    work: float  # about how many coordinates it compares, for the choice of a device
    thresholds: Thresholds
    bytes_a_row: float = 0
    why_matrix: str | None = None  # why it must hold all n (n - 1) / 2 distances, if it must
    from_points: bool = False  # whether it works on prepared rows, and not on stored distances
    is_filtered: bool = False  # whether the metric allows the filter, which a k-d tree then skips
    is_norm: bool = False  # whether the rows are dense and boxes around them bound their distances
    in_tree: bool = False  # whether it searches a k-d tree, and not all the clusters
    has_tight_groups: bool = False  # whether complete linkage's rows are too close for the filter

    @property
    def has_few_rows(self) -> bool:
        return self.from_points and self.n <= self.thresholds.few_rows

    @property
    def seeks_farthest_pairs(self) -> bool:
        """Whether it is complete linkage through the filter, which needs few exact distances."""
        filter_works = self.is_filtered and not self.has_tight_groups
        return self.method.code == COMPLETE and filter_works and not self.in_tree

    @property
    def matrix_clusters(self) -> int:
        """At how many clusters a matrix takes over: n if it holds all distances, 1 if never."""
        if self.clusters is Clusters.MATRIX or self.has_few_rows:
            return self.n
        if self.clusters is not Clusters.MEMBERS or (self.in_tree and self.method.code == COMPLETE):
            return 1
        # Going down to m clusters in a tree compares about n^2 / m pairs of rows, and their matrix
        # has m^2 entries.
        most = 8 * math.isqrt(self.n) if self.in_tree else self.n
        if self.seeks_farthest_pairs and self.n > self.thresholds.few_for_farthest_pairs:
            most = _FARTHEST_PAIRS_ROOTS * math.isqrt(self.n)
        return min(most, self.n, self.thresholds.most_matrix_clusters)

    @property
    def load(self) -> Load:
        """The kind of work that dominates. Averages over members need every exact distance."""
        takes_all_pairs = self.clusters is Clusters.MEMBERS and self.method.code != COMPLETE
        if takes_all_pairs or not (self.in_tree or self.is_filtered):
            return Load.FLOAT64
        return Load.WALKS if self.in_tree else Load.PRODUCTS

    @property
    def memory(self) -> float:
        """Peak bytes, besides the input. A window is freed before the matrix is made."""
        n, largest = self.n, _BYTES_A_PAIR * pair_count(self.matrix_clusters)
        if self.clusters is Clusters.MEMBERS and not self.in_tree and self.matrix_clusters < n:
            largest = max(largest, min(8 * n * self.thresholds.window_rows, WINDOW_BYTES))
        return n * self.bytes_a_row + largest

    def for_distinct(self, backend: Backend, points: PreparedRows) -> "Route":
        """The route for the rows that differ, now that their number and their values are known."""
        in_tree = suits_tree(self, points.shape, lambda: lies_flat(backend, points))
        route = self._replace(n=points.shape[0], in_tree=in_tree)
        if route.seeks_farthest_pairs and has_tight_groups(backend, points):
            route = route._replace(has_tight_groups=True)  # which needs a larger matrix
            require_memory(route.memory, "complete linkage of tight groups")
        return route

    def describe(self) -> str:
        if self.why_matrix is not None:
            return f"a matrix of all distances, because {self.why_matrix}"
        if not self.from_points:
            return "a spanning tree, from the distances where they are"
        if self.matrix_clusters == self.n:
            return "a matrix of all distances, which is the quickest for so few rows"
        if self.clusters is Clusters.COMPONENTS:
            merging = "a spanning tree of the rows"
        else:
            pace = "rounds of merges" if self.method.is_reducible else "one merge at a time"
            merging = f"{pace} on the clusters' {self.clusters.name.lower()}"
        search = " through a k-d tree" * self.in_tree
        if self.matrix_clusters == 1:
            return f"{merging}{search}, in linear memory"
        return f"{merging}{search}, and a matrix of at most {self.matrix_clusters:,} clusters"


def suits_tree(route: Route, shape: tuple[int, ...], is_flat: Callable[[], bool]) -> bool:
    """Whether a k-d tree is the quicker search: in few columns, or near a curve or a sheet.

    For one query, a tree's work grows about 2.2 (11/5) times a column, and a sweep's with the rows.
    """
    (n, d), thresholds = shape, route.thresholds
    if not route.is_norm or thresholds.in_tree is not None:
        return route.is_norm and bool(thresholds.in_tree)
    fewest_rows = thresholds.tree_rows[route.is_filtered]
    return d <= 4 or (d < 32 and n >= fewest_rows * (11**d // 5**d)) or is_flat()


def _why_matrix(given: Given, method: Method) -> str | None:
    if given.form == "vector":
        values = given.table.values
        is_streamed = values.dtype in (np.float64, np.float32) and values.flags.c_contiguous
        return None if method.code == SINGLE and is_streamed else "it works on a copy of y"
    if given.form == "square":
        return "it works on a condensed copy of the precomputed matrix"
    if given.metric.function is not None:
        return f"{given.metric.name} is called once for all pairs"
    if method.code == WARD and not method.on_squares:
        return "that method is defined by updates of the distances alone"
    if method.on_squares and not given.metric.is_euclidean:
        return f"clusters have no centres under the {given.metric.name} metric"
    return None


def _clusters_of_rows(given: Given, method: Method, is_sparse: bool) -> Clusters:
    """Centres if the method's values follow from them, as a mean of squared distances does.

    Sparse rows never take centres, which would be dense.
    """
    if method.code == SINGLE:
        return Clusters.COMPONENTS
    is_plain_mean = method.code in (AVERAGE, WEIGHTED) and not given.metric.is_squared
    has_members = is_sparse or method.code == COMPLETE or is_plain_mean
    return Clusters.MEMBERS if has_members else Clusters.CENTRES


def _bytes_a_row(given: Given, clusters: Clusters, is_sparse: bool, is_filtered: bool) -> float:
    """A row's share of the searches, its prepared form, and the searches' copies of that."""
    table, metric, d = given.table, given.metric, given.table.shape[1]
    if is_sparse:
        return _BYTES_A_ROW + _BYTES_A_SPARSE_ENTRY * table.values.nnz / given.n
    if table.is_on_gpu:
        return _BYTES_A_ROW
    counts = metric.family == "counts"
    # If later rows are not bits, preparing them checks the memory again.
    is_bits = counts and (not table.is_dense or is_binary(Table(table.values[:2])))
    is_narrow = stays_narrow(table, metric)
    if is_filtered:
        held = _CODED_BYTES + _OFFSET_BYTES * (clusters is Clusters.CENTRES)
        return _BYTES_A_ROW + d * (held + (0 if is_narrow else 8 * _COPIES_BESIDE_CODES))
    copies = _ROW_COPIES_SINGLE if clusters is Clusters.COMPONENTS else _ROW_COPIES
    return _BYTES_A_ROW + 8 * (-(-d // 64) if is_bits else d) * (copies - is_narrow)


def _work(given: Given) -> float:
    """About how many coordinates are compared. In few columns a k-d tree skips most pairs."""
    n, d = given.n, given.table.shape[1] if given.form == "rows" else WORK_A_DISTANCE
    return min(pair_count(n) * d, n * 2e4 * 2.0 ** min(d, 64))


def choose_route(given: Given, method: Method) -> Route:
    """From the input's shape and the metric. Whether it fits in memory is for `admit` to say."""
    n, work, metric = given.n, _work(given), given.metric
    if (reason := _why_matrix(given, method)) is not None:
        return Route(method, n, Clusters.MATRIX, work, THRESHOLDS, why_matrix=reason)
    if given.form == "vector":
        return Route(method, n, Clusters.COMPONENTS, work, THRESHOLDS, _BYTES_A_ROW)
    is_sparse = stays_sparse([given.table], metric)
    clusters = _clusters_of_rows(given, method, is_sparse)
    is_filtered = not is_sparse and (metric.is_euclidean or metric.is_squared)
    is_convex = metric.family == "norm" and (metric.name != "minkowski" or metric.parameter > 1)
    is_norm = is_filtered or (is_convex and not is_sparse)
    route = Route(method, n, clusters, work, THRESHOLDS, from_points=True)
    route = route._replace(is_filtered=is_filtered, is_norm=is_norm)
    in_tree = suits_tree(route, given.table.shape, is_flat=lambda: False)  # not known yet
    bytes_a_row = _bytes_a_row(given, clusters, is_sparse, is_filtered and not in_tree)
    return route._replace(in_tree=in_tree, bytes_a_row=bytes_a_row)


def admit(given: Given, method: Method, savememory: bool = False) -> Route:
    """Choose the route, and raise if it needs too much memory or `savememory` forbids it."""
    n, call = given.n, f"{method.name} linkage"
    if n > MOST_ROWS:
        raise ValueError(f"linkage takes at most {MOST_ROWS:,} rows, and X has {n:,}")
    route = choose_route(given, method)
    if (reason := route.why_matrix) is not None:
        if method.on_squares and not given.metric.skips_missing:
            reason += given.metric.euclidean_advice
        if savememory:
            raise ValueError(
                f'savememory="on" is impossible here: {call} needs the matrix of all distances, '
                f"because {reason}"
            )
        advice = (
            f"It holds all distances because {reason}. From X, with a built-in metric (a Euclidean "
            "one for ward, centroid and median) and any method but ward.D, it would not."
        )
        require_matrix_memory(n, call, advice, _BYTES_A_PAIR)
    elif route.from_points:
        advice = f"That is {route.bytes_a_row:,.0f} bytes a row; use fewer rows or columns."
        require_memory(route.memory, f"{call} on {n:,} x {given.table.shape[1]:,}", advice)
    return route
