"""Linkage from sparse distances, and linkage under `connectivity`. Both run on the host."""

import math
from functools import partial
from numbers import Real
from typing import Any

import numpy as np

from gpuclust.agglomerate.matrix_route import distances_for
from gpuclust.agglomerate.merges import MergeList, assemble, completed_above, in_order
from gpuclust.agglomerate.methods import Method
from gpuclust.agglomerate.route import Clusters, Route
from gpuclust.agglomerate.scale import Scale, working_copy, working_pair, working_scale
from gpuclust.clusters.centres import Centres, lone_centres
from gpuclust.clusters.members import lone_members
from gpuclust.clusters.updates import AVERAGE, SINGLE, WARD
from gpuclust.cpu_fallback.backend import CPU
from gpuclust.device.choice import read_device
from gpuclust.graph.driver import merge_along_edges
from gpuclust.graph.edges import (
    admit_graph,
    first_missing_pair,
    read_connectivity,
    read_sparse_distances,
)
from gpuclust.graph.members import fill_in, weigh_edges
from gpuclust.graph.spanning import spanning_forest
from gpuclust.graph.state import EDGES_ONLY, FILLED, FROM_CENTRES, FROM_MEMBERS
from gpuclust.inputs.counts import read_weights
from gpuclust.inputs.square import require_square
from gpuclust.inputs.table import Table, is_sparse
from gpuclust.jit.arithmetic import LARGEST
from gpuclust.jit.decorators import Array, Record
from gpuclust.metrics.dissimilarities import Given, Rows, is_precomputed
from gpuclust.pairs.condensed import Condensed, pair_count
from gpuclust.pairs.formulas import Squared
from gpuclust.pairs.points import Points
from gpuclust.runtime.progress import Progress
from gpuclust.tiles.defined import defined_points
from gpuclust.tiles.row_sets import widened


def holds_sparse_distances(data: Any, metric: Any) -> bool:
    return is_precomputed(metric) and is_sparse(data.values if isinstance(data, Table) else data)


def refuse_for_graphs(what: str, device: Any, **options: Any) -> None:
    """`what` names the input. `options` must all be None."""
    if device is not None and read_device(device) == "gpu":
        raise ValueError(f'device="gpu" does not go with {what}: graphs are merged on the CPU')
    for name, given in options.items():
        if given is not None:
            raise ValueError(f"{name} does not go with {what}")


def read_absent(absent: Any) -> float:
    if absent is None:
        return math.inf
    if not isinstance(absent, Real) or isinstance(absent, bool) or not float(absent) >= 0:
        raise ValueError(f"absent must be a distance, at least 0, not {absent!r}")
    return float(absent)


def sparse_edges(table: Table, method: Method, absent: float) -> Array:
    """The checked edges of sparse distances, if the method can use them."""
    require_square(table)
    if method.code >= WARD:
        raise ValueError(
            f"{method.name} linkage needs every distance, and so refuses sparse ones. Choose "
            "single, complete, average or weighted, or pass the rows with connectivity="
        )
    n = table.shape[0]
    admit_graph(n, table.values.nnz)
    edges = read_sparse_distances(table, absent)
    if method.code >= AVERAGE and absent == math.inf and len(edges) < pair_count(n):
        first, second = map(table.row, first_missing_pair(edges, n))
        raise ValueError(
            f"no distance is given between {first} and {second}, and {method.name} linkage needs "
            "one for every pair. Set absent to the finite distance of the pairs that are left out"
        )
    return edges


def _as_merges(records: Array) -> MergeList:
    first, second, value = (records[field] for field in records.dtype.names)
    return MergeList(first.astype(np.int64), second.astype(np.int64), value.copy())


def _without_centres(method: Method, sizes: Array) -> Centres:
    """With no columns, so that every kind of graph shares one compiled driver."""
    n = len(sizes)
    points = Points(np.empty((n, 0)), Squared(1.0))
    return lone_centres(np, points, sizes.copy(), np.arange(n), method.code)


def merge_by_edges(
    edges: Array, method: Method, sizes: Array, bar: Progress, absent: float | None = None
) -> MergeList:
    """From the edges' values alone, in order. With no `absent`, other pairs count for nothing."""
    if method.code == SINGLE:
        return in_order(method, _as_merges(spanning_forest(edges, len(sizes), bar)))
    rule, limit = (EDGES_ONLY, math.inf) if absent is None else (FILLED, absent)
    merged = merge_along_edges(edges, _without_centres(method, sizes), rule, bar, limit)
    merges = _as_merges(merged.merges)
    return merges._replace(value=np.maximum.accumulate(merges.value))  # only rounding can fall


def _completed(merges: MergeList, leaves: Array, absent: float) -> Array:
    """Z, in which the parts that no edge connects are joined last."""
    Z = assemble(completed_above(merges, LARGEST, len(leaves)), leaves)
    Z[len(merges.value) :, 2] = absent
    return Z


def _bar(progress: Any, method: Method, n: int) -> Progress:
    bar = Progress(progress, f"{method.name} linkage", n - 1, "merges")
    bar.advance(0)
    return bar


def sparse_linkage(data: Any, method: Method, absent: float, weights: Any, progress: Any) -> Array:
    """Z of the matrix in which every pair that is not stored is at `absent`."""
    edges = sparse_edges(table := data if isinstance(data, Table) else Table(data), method, absent)
    sizes = read_weights(weights, n := table.shape[0])
    leaves = np.arange(1, n + 1)
    if method.code == SINGLE:  # it takes the last of tied pairs, as it does from a matrix
        edges["owner"], edges["other"] = n - 1 - edges["owner"], n - 1 - edges["other"]
        leaves = leaves[::-1].copy()
    with _bar(progress, method, n) as bar:
        merges = merge_by_edges(edges, method, sizes, bar, absent)
        bar.advance(n - 1 - len(merges.value))
    return _completed(merges, leaves, absent)


def _working_source(given: Given, route: Route, bar: Progress) -> tuple[Record, Scale, bool]:
    """What gives two rows' value, the scale of those values, and whether they suit the method."""
    data, method = given.checked(), route.method
    if isinstance(data, Rows) and route.from_points:
        points = widened(CPU, defined_points(data, CPU))
        pair, scale = working_pair(points.pair, method.on_squares)
        return points._replace(pair=pair), scale, True
    data, suits = distances_for(data, method, CPU, bar)
    if method.code == SINGLE:
        return data.condensed, Scale(), suits
    scale = working_scale(data, method.on_squares)
    return Condensed(working_copy(CPU, data, scale), given.n), scale, suits


def merge_connected(
    given: Given, route: Route, edges: Array, bar: Progress
) -> tuple[MergeList, bool]:
    """The merges along these edges at the method's usual heights, and whether those suit it."""
    source, scale, suits = _working_source(given, route, bar)
    method, name = route.method, np.arange(given.n)
    sizes = read_weights(given.table.counts, given.n)
    if route.clusters is Clusters.CENTRES:
        weigh_edges(edges, centres := lone_centres(np, source, sizes.copy(), name, method.code))
        merged = merge_along_edges(edges, centres, FROM_CENTRES, bar)
    else:
        members = lone_members(np, source, sizes, name, method.code)
        weigh_edges(edges, source if method.code == SINGLE else members)
        fill = partial(fill_in, members, source.shape[1] if route.from_points else 1)
        centres = _without_centres(method, sizes)
        merged = merge_along_edges(edges, centres, FROM_MEMBERS, bar, fill_in=fill)
    merges = _as_merges(merged.merges)
    # Only distances that are not Euclidean can put centres at a negative square.
    return scale.in_heights(merges._replace(value=np.maximum(merges.value, 0))), suits


def connected_linkage(
    given: Given, route: Route, connectivity: Any, progress: Any
) -> tuple[Array, bool]:
    """Z in which only clusters that share an edge merge, and whether distances suit the method."""
    edges, n = read_connectivity(connectivity, given.n), given.n
    with _bar(progress, route.method, n) as bar:
        given = given._replace(table=given.table.on_host())
        merges, suits = merge_connected(given, route, edges, bar)
        bar.advance(n - 1 - len(merges.value))
    return _completed(merges, np.arange(1, n + 1), math.inf), suits
