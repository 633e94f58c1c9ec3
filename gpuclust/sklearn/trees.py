"""Trees and labels as scikit-learn has them, so that its results carry over.

It has its own order of children and numbering of clusters. Under `connectivity` it joins separate
parts by their nearest rows, and its single, complete and average linkage look at the edges only.
"""

import heapq
from typing import Any

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import breadth_first_order, connected_components
from sklearn.metrics.pairwise import paired_distances, pairwise_distances_argmin_min

from gpuclust.agglomerate.graph_route import merge_by_edges, merge_connected
from gpuclust.agglomerate.merges import MergeList, assemble
from gpuclust.agglomerate.methods import read_method
from gpuclust.agglomerate.route import admit
from gpuclust.agglomerate.running import build_tree
from gpuclust.clusters.updates import SINGLE, WARD
from gpuclust.cpu_fallback.backend import CPU
from gpuclust.distance.metrics import identify_as_scipy, read_scipy_metric
from gpuclust.graph.edges import EDGE, admit_graph, read_connectivity, read_sparse_distances
from gpuclust.graph.members import weigh_edges
from gpuclust.inputs.square import require_square
from gpuclust.inputs.table import Table
from gpuclust.jit.decorators import Array
from gpuclust.metrics.dissimilarities import Rows
from gpuclust.pairs.condensed import pair_count
from gpuclust.pairwise.pdist2 import pdist2
from gpuclust.runtime.progress import Progress
from gpuclust.runtime.warn import warn_caller
from gpuclust.tiles.defined import defined_points
from gpuclust.tree.cuts import first_rows, node_labels
from gpuclust.tree.layout import first_places, turned_where
from gpuclust.tree.record import Tree, read_tree

# Under these, scikit-learn's single linkage puts the lower child first. Under the others its order
# follows a spanning tree that it grows from row 0.
_CHILDREN_ASCEND = "precomputed", "correlation", "cosine", "sqeuclidean", "yule"


def _turned_to_rows(tree: Tree, rows: Array) -> Tree:
    """In each merge, put first the child that holds its entry of `rows`."""
    place = first_places(tree)
    return turned_where(tree, place[rows] >= place[tree.children[:, 1]])


def _turned_from_first_row(tree: Tree, edges: MergeList) -> Tree:
    """In each merge, put first the child that a spanning tree grown from row 0 reaches first."""
    a, b, n = edges.first, edges.second, tree.n
    graph = coo_array((np.ones(n - 1), (a, b)), (n, n)).tocsr()
    above = breadth_first_order(graph, 0, directed=False)[1]
    return _turned_to_rows(tree, np.where(above[b] == a, a, b))


def heap_labels(tree: Tree, count: int) -> Array:
    """A cluster's label is its place in a heap from which the newest node is split in turn."""
    heap = [-(2 * tree.n - 2)]
    for left, right in tree.children[::-1][: count - 1].tolist():
        heapq.heappush(heap, -left)
        heapq.heapreplace(heap, -right)
    cluster, label = node_labels(tree, first_rows(tree, count)), np.empty(count + 1, np.intp)
    label[cluster[np.negative(heap)]] = np.arange(count)
    return label[cluster[: tree.n]]


def root_labels(tree: Tree, count: int) -> Array:
    """Where scikit-learn stops early, clusters are numbered in the order of their top nodes."""
    cluster, root = node_labels(tree, first_rows(tree, count)), np.zeros(count + 1, np.intp)
    np.maximum.at(root, cluster, np.arange(len(cluster)))
    return root[1:].argsort().argsort()[cluster[: tree.n] - 1]


def grow(X: Any, linkage: str, metric: Any, device: str | None, height: float) -> Tree:
    """The tree up to `height`. The merges above it are at inf."""
    if callable(metric):
        X, metric = metric(X), "precomputed"
    method = read_method(linkage)
    given = identify_as_scipy(X, metric)
    route = admit(given, method)
    is_turned = method.name == "single" and metric not in _CHILDREN_ASCEND
    Z, _, merges = build_tree(given, route, device, None, height=height, wants_merges=is_turned)
    return read_tree(Z) if merges is None else _turned_from_first_row(read_tree(Z), merges)


def _as_matrix(edges: Array, values: Array, n: int) -> Any:
    return coo_array((values, (edges["owner"], edges["other"])), (n, n))


def _nearest(X: Array, among: Array, queries: Array, metric: Any) -> tuple[Array, Array]:
    """For each query, the place of its nearest row in `among`, and their distance."""
    if metric == "precomputed":
        return (block := X[np.ix_(among, queries)]).argmin(axis=0), block.min(axis=0)
    if callable(metric):
        return pairwise_distances_argmin_min(X[queries], X[among], metric=metric)
    distances, places = pdist2(X[among], X[queries], read_scipy_metric(metric), smallest=1)
    return places[0], distances[0]


def _bridges(X: Array, part: Array, parts: int, metric: Any) -> Array:
    """An edge between the nearest rows of every two parts."""
    bridges = np.empty(pair_count(parts), EDGE)
    for later in range(1, parts):
        own, earlier = np.flatnonzero(part == later), np.flatnonzero(part < later)
        place, distance = _nearest(X, own, earlier, metric)
        order = np.lexsort((place, distance, part[earlier]))
        best = order[np.searchsorted(part[earlier[order]], np.arange(later))]
        some = bridges[pair_count(later) : pair_count(later + 1)]
        some["owner"], some["other"] = np.sort([earlier[best], own[place[best]]], axis=0)
    return bridges


def _weighed(X: Array, edges: Array, metric: Any) -> Array:
    if metric != "precomputed" and not callable(metric):
        rows = identify_as_scipy(X, metric).checked()
        assert isinstance(rows, Rows)
        weigh_edges(edges, defined_points(rows, CPU))
        return edges
    ends = edges["other"], edges["owner"]
    if callable(metric):
        values = paired_distances(X[ends[0]], X[ends[1]], metric=metric)
    else:
        values = X[ends]
    return read_sparse_distances(Table(_as_matrix(edges, values, len(X))), np.inf)


def grow_connected(X: Array, connectivity: Any, linkage: str, metric: Any) -> tuple[Tree, int]:
    """The whole tree, and the number of parts that the graph had."""
    method, n = read_method(linkage), len(X)
    if metric == "precomputed":
        require_square(Table(X))
    edges = read_connectivity(connectivity, n)
    parts, part = connected_components(_as_matrix(edges, np.ones(len(edges)), n))
    if parts > 1:
        admit_graph(n, len(edges) + pair_count(parts))
        # Programs filter scikit-learn's warning by its last sentence.
        warn_caller(
            f"connectivity has {parts:,} separate parts. Completing it to avoid stopping the tree "
            "early.",
            UserWarning,
        )
        edges = np.concatenate([edges, _bridges(X, part, parts, metric)])
    with Progress(None, f"{method.name} linkage", n - 1, "merges") as bar:
        if method.code >= WARD:
            given = identify_as_scipy(X, metric)
            merges, _ = merge_connected(given, admit(given, method), edges, bar)
        else:
            merges = merge_by_edges(_weighed(X, edges, metric), method, np.ones(n), bar)
    tree = read_tree(assemble(merges, np.arange(1, n + 1)))
    return _turned_to_rows(tree, merges.first) if method.code == SINGLE else tree, parts
