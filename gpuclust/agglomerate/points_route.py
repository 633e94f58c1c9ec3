"""Linkage from prepared rows, in memory that grows with their number and no faster."""

import math

import numpy as np

from gpuclust.agglomerate.duplicates import first_equal_rows
from gpuclust.agglomerate.forest import SearchKind, merges_of, plant
from gpuclust.agglomerate.job import Job
from gpuclust.agglomerate.matrix_route import merge_matrix, on_device_for_matrix
from gpuclust.agglomerate.merges import MergeList, concatenated, in_order
from gpuclust.agglomerate.schedule import merge_irreducible, merge_reducible
from gpuclust.agglomerate.spanning import boruvka
from gpuclust.cpu_fallback.backend import CPU
from gpuclust.formulas import pairs
from gpuclust.formulas.bit_counts import is_zero_on_equal_rows
from gpuclust.formulas.centres import Centres
from gpuclust.formulas.clusters import NOBODY
from gpuclust.formulas.condensed import pair_count
from gpuclust.formulas.jit import Array, Record
from gpuclust.formulas.members import BoxedMembers, CentredMembers, Members, members_of
from gpuclust.formulas.methods import AVERAGE, COMPLETE, SINGLE, WEIGHTED
from gpuclust.formulas.points import Points
from gpuclust.search.lists import ListSearch, has_squares
from gpuclust.search.member_rows import groups_of
from gpuclust.search.tree import TreeSearch, depth_for

# Up to this many rows, a matrix and one compiled loop beat any search.
FEW_ROWS = 512
# The most clusters of members that are handed to a matrix: 1 GiB.
MOST_MATRIX_CLUSTERS = 16384

_NORMS = pairs.Euclidean, pairs.Squared, pairs.Cityblock, pairs.Chebychev, pairs.WholeMinkowski


def _suits_tree(points: Points) -> bool:
    """A tree's work a row grows about threefold with each column, and a sweep's with the rows."""
    pair, (n, d) = points.pair, points.rows.shape
    if not isinstance(pair, _NORMS) and not (
        isinstance(pair, pairs.Minkowski) and pair.exponent > 1
    ):
        return False
    return d <= 4 or math.log(n, 2.2) >= d + (6 if has_squares(points) else 4)


def _needs_members(points: Points, method: int) -> bool:
    is_mean = method in (AVERAGE, WEIGHTED)
    return method == COMPLETE or (is_mean and not isinstance(points.pair, pairs.Squared))


def matrix_clusters(n: int, in_tree: bool) -> int:
    """When members give way to a matrix: in a tree rescans cost n^2 / this, and it this^2."""
    return min(8 * math.isqrt(n), MOST_MATRIX_CLUSTERS) if in_tree else MOST_MATRIX_CLUSTERS


def _merge_by_matrix(job: Job, points: Points) -> MergeList:
    count = pair_count(len(job.name))
    holder = on_device_for_matrix(job, 8 * count)
    values = holder.backend.xp.empty(count)
    with job.progress.part("distances", count, "pairs") as progress:
        job.backend.distances(points, None, values, progress)
    return merge_matrix(holder, values)


def _centres(job: Job, points: Points) -> Centres:
    xp, put = job.backend.xp, job.backend.put
    offset, spread = xp.zeros(points.rows.shape), xp.zeros(len(job.name))
    return Centres(points, offset, put(job.size.copy()), spread, put(job.name), job.method.code)


def _members(job: Job, points: Points, in_tree: bool) -> Record:
    xp, put, n, method = job.backend.xp, job.backend.put, len(job.name), job.method.code
    members = Members(
        points,
        following=xp.full(n, NOBODY, np.int64),
        last=xp.arange(n),
        count=xp.ones(n, np.int64),
        weight=put(job.size) if method == AVERAGE else xp.ones(n),
        size=put(job.size.copy()),
        name=put(job.name),
        method=method,
    )
    if not in_tree:
        return members
    if method == COMPLETE:
        return BoxedMembers(members, xp.stack([points.rows, points.rows], axis=1), members.name)
    return CentredMembers(members, _centres(job, points), members.name)


def _merge_members(job: Job, points: Points, kind: SearchKind) -> MergeList:
    backend, n = job.backend, len(job.name)
    clusters = _members(job, points, kind is TreeSearch)
    until = 1 if isinstance(clusters, BoxedMembers) else matrix_clusters(n, kind is TreeSearch)
    forest = merge_reducible(backend, plant(backend, clusters, job.stop), kind, until, job.progress)
    merges, live = merges_of(backend, forest), forest.live
    if not forest.goes_on():
        return merges
    members = members_of(forest.clusters)
    # The matrix's order decides roundings, and the order of slots is the back end's choice.
    live = live[backend.xp.argsort(members.name[live])]
    values = backend.xp.empty(pair_count(len(live)))
    with job.progress.part("distances", n * n // 2, "pairs") as progress:
        backend.group_distances(groups_of(backend, members, live), None, values, progress)
    rest = job._replace(name=backend.get(members.name[live]), size=backend.get(members.size[live]))
    return concatenated(merges, merge_matrix(rest, values))


def _merge_distinct(job: Job, points: Points) -> MergeList:
    backend, method, n = job.backend, job.method.code, len(job.name)
    in_tree, needs_members = _suits_tree(points), _needs_members(points, method)
    if n <= FEW_ROWS or (needs_members and not in_tree and n <= MOST_MATRIX_CLUSTERS):
        return _merge_by_matrix(job, points)
    points = backend.put(points)
    kind: SearchKind = TreeSearch if in_tree else ListSearch
    if in_tree:
        order = backend.spatial_order(points.rows, depth_for(n))
        job, points = (
            job.of_rows(backend.get(order)),
            Points(backend.xp.take(points.rows, order, axis=0), points.pair),
        )
    if method == SINGLE:
        return boruvka(backend, points, backend.put(job.name), kind, job.stop, job.progress)
    if needs_members:
        return _merge_members(job, points, kind)
    forest = plant(backend, _centres(job, points), job.stop)
    if job.method.is_reducible:
        return merges_of(backend, merge_reducible(backend, forest, kind, 1, job.progress))
    return merges_of(CPU, merge_irreducible(backend, forest, kind, job.progress))


def _heights(values: Array, pair: Record, on_squares: bool) -> Array:
    """From the values that `_working_pair` gave."""
    unit = getattr(pair, "unit", 1.0)
    with np.errstate(over="ignore"):
        if isinstance(pair, pairs.Squared):
            return values * unit * (unit * pair.factor)
        return (np.sqrt(values) if on_squares else values) * unit


def _working_value(height: float, pair: Record, on_squares: bool) -> float:
    scaled = height / getattr(pair, "unit", 1.0)
    if isinstance(pair, pairs.Squared):
        return scaled / (pair.unit * pair.factor)
    return scaled * scaled if on_squares else scaled


def _working_pair(pair: Record, on_squares: bool) -> Record:
    """Merging works on the scaled rows' own distances, where no sum of them can overflow."""
    if on_squares or isinstance(pair, pairs.Squared):
        return pairs.Squared(1.0)
    return pair._replace(unit=1.0) if hasattr(pair, "unit") else pair


def merge_points(job: Job, points: Points) -> MergeList:
    """Rows are in the order of their names. Gives the merges in order, with heights for values."""
    rows, n, on_squares = points.rows, len(job.name), job.method.on_squares
    copies = np.empty(0, np.int64)
    collapses = n > FEW_ROWS and is_zero_on_equal_rows(points.pair)
    first = first_equal_rows(rows) if collapses else job.name
    if collapses and len(copies := np.flatnonzero(first != job.name)):
        distinct = np.flatnonzero(first == job.name)
        job, rows = (
            job._replace(size=np.bincount(first, job.size)).of_rows(distinct),
            rows[distinct],
        )
        copies = copies[np.argsort(first[copies], kind="stable")]
        job.progress.advance(len(copies))
    merges = MergeList(first[copies], copies, np.zeros(len(copies)))
    if len(rows) > 1:
        job = job._replace(stop=_working_value(job.stop, points.pair, on_squares))
        found = _merge_distinct(job, Points(rows, _working_pair(points.pair, on_squares)))
        merges = concatenated(merges, in_order(job.method, found))
    return merges._replace(value=_heights(merges.value, points.pair, on_squares))
