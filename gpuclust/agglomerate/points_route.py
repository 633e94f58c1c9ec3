"""Linkage from prepared rows, in memory that grows with their number and no faster."""

import math

import numpy as np

from gpuclust.agglomerate.duplicates import first_equal_rows
from gpuclust.agglomerate.forest import Forest, SearchKind, merges_of, plant
from gpuclust.agglomerate.job import Job
from gpuclust.agglomerate.matrix_route import merge_matrix, on_device_for_matrix
from gpuclust.agglomerate.merges import MergeList, concatenated, in_order
from gpuclust.agglomerate.schedule import is_quick_to_scan, merge_reducible, merge_without_rounds
from gpuclust.agglomerate.spanning import boruvka
from gpuclust.cpu_fallback.backend import CPU
from gpuclust.distances import row_sets
from gpuclust.distances.banded import fill_from_groups, fill_from_points
from gpuclust.formulas import pairs
from gpuclust.formulas.bit_counts import is_zero_on_equal_rows
from gpuclust.formulas.centres import Centres
from gpuclust.formulas.clusters import NOBODY
from gpuclust.formulas.condensed import pair_count
from gpuclust.formulas.jit import Array, Record
from gpuclust.formulas.members import Members, centre_matrix
from gpuclust.formulas.methods import AVERAGE, COMPLETE, SINGLE, WEIGHTED, halves
from gpuclust.formulas.sparse import SparsePoints
from gpuclust.formulas.tree_members import BoxedMembers, CentredMembers, members_of
from gpuclust.metrics import compact
from gpuclust.runtime.backend import Backend
from gpuclust.search.lists import ListSearch, has_squares
from gpuclust.search.member_rows import groups_of
from gpuclust.search.probe import lies_flat
from gpuclust.search.tree import TreeSearch, depth_for

# Up to this many rows, a matrix and one compiled loop beat any search.
FEW_ROWS = 1024
# The most clusters of members that are handed to a matrix: 1 GiB.
MOST_MATRIX_CLUSTERS = 16384

# The rows for which a sweep costs as much as a tree would in no columns: exact, and filtered.
_SWEEP_ROWS = 24, 110


def _suits_tree(backend: Backend, points: Record) -> bool:
    """A tree's work a row grows about 2.2 times with each column, and a sweep's with the rows."""
    pair, (n, d) = points.pair, points.shape
    is_norm = isinstance(pair, pairs.NORMS) or (
        isinstance(pair, pairs.Minkowski) and pair.exponent > 1
    )
    if not is_norm or isinstance(points, SparsePoints):
        return False
    has_few_columns = d <= 4 or (d < 32 and n >= _SWEEP_ROWS[has_squares(points)] * (11**d // 5**d))
    return has_few_columns or lies_flat(backend, points)


def _needs_members(points: Record, method: int) -> bool:
    if isinstance(points, SparsePoints):
        return method != SINGLE
    is_mean = method in (AVERAGE, WEIGHTED)
    return method == COMPLETE or (is_mean and not isinstance(points.pair, pairs.Squared))


def matrix_clusters(n: int, in_tree: bool) -> int:
    """When members give way to a matrix: in a tree rescans cost n^2 / this, and it this^2."""
    return min(8 * math.isqrt(n), MOST_MATRIX_CLUSTERS) if in_tree else MOST_MATRIX_CLUSTERS


def _merge_by_matrix(job: Job, points: Record) -> MergeList:
    count = pair_count(len(job.name))
    holder = on_device_for_matrix(job, 8 * count)
    values = holder.backend.xp.empty(count)
    with job.progress.part("distances", count, "pairs") as progress:
        fill_from_points(job.batch, job.backend, points, values, progress)
    return merge_matrix(holder, values)


def _centres(job: Job, points: Record) -> Centres:
    xp, put = job.backend.xp, job.backend.put
    offset, spread = xp.zeros(points.shape), xp.zeros(len(job.name))
    return Centres(points, offset, put(job.size.copy()), spread, put(job.name), job.method.code)


def _members(job: Job, points: Record, in_tree: bool) -> Record:
    xp, put, n, method = job.backend.xp, job.backend.put, len(job.name), job.method.code
    members = Members(
        points,
        following=xp.full(n, NOBODY, np.int64),
        last=xp.arange(n),
        count=xp.ones(n, np.int64),
        weight=xp.ones(n) if method == COMPLETE or halves(method) else put(job.size),
        size=put(job.size.copy()),
        spread=xp.zeros(n),
        name=put(job.name),
        method=method,
    )
    if not in_tree:
        return members
    if method == COMPLETE:
        box = xp.stack([points.rows, points.rows], axis=1)
        outermost = xp.repeat(xp.arange(n, dtype=np.int32), 2 * box.shape[2]).reshape(box.shape)
        return BoxedMembers(members, box, outermost, members.name)
    return CentredMembers(members, _centres(job, points), members.name)


def _merge(job: Job, clusters: Record, kind: SearchKind, until: int) -> Forest:
    is_few = (
        isinstance(clusters, Centres)
        and kind is ListSearch
        and is_quick_to_scan(clusters, len(job.name))
    )
    drive = merge_reducible if job.method.is_reducible and not is_few else merge_without_rounds
    return drive(job, plant(job.backend, clusters, job.stop), kind, until)


def _merge_members(job: Job, points: Record, kind: SearchKind) -> MergeList:
    backend, n = job.backend, len(job.name)
    clusters = _members(job, points, kind is TreeSearch)
    forest = _merge(job, clusters, kind, matrix_clusters(n, kind is TreeSearch))
    if isinstance(clusters, BoxedMembers):
        # Boxes need no matrix. But the last searches are few and long, which starves a GPU.
        on_host = job._replace(backend=CPU), backend.get(forest)
        return merges_of(CPU, merge_reducible(*on_host, kind, 1))
    forest = forest if job.method.is_reducible else backend.put(forest)
    merges, live = merges_of(backend, forest), forest.live
    if not forest.goes_on():
        return merges
    members = members_of(forest.clusters)
    # The matrix's order decides roundings, and the order of slots is the back end's choice.
    live = live[backend.xp.argsort(members.name[live])]
    values = backend.xp.empty(pair_count(len(live)))
    with job.progress.part("distances", n * n // 2, "pairs") as progress:
        fill_from_groups(job.batch, backend, groups_of(backend, members, live), values, progress)
    if job.method.on_squares:
        backend.each_pair(centre_matrix, len(live), len(live), members, live, values)
    rest = job._replace(name=backend.get(members.name[live]), size=backend.get(members.size[live]))
    return concatenated(merges, merge_matrix(rest, values))


def _order_of_slots(job: Job, points: Record) -> Array:
    """Each kind of device has its own, but ranks and checkpoints speak of slots."""
    backend, (ranks, journal) = job.backend, job.batch

    def choose() -> tuple[Array]:
        order = backend.spatial_order(points.rows, depth_for(len(job.name)))
        return (order if ranks.size == 1 else ranks.of_first(backend.get(order)),)

    return backend.put(journal.step("order", choose)[0])


def _merge_distinct(job: Job, points: Record) -> MergeList:
    backend, method, n = job.backend, job.method.code, len(job.name)
    in_tree, needs_members = _suits_tree(backend, points), _needs_members(points, method)
    if n <= FEW_ROWS or (needs_members and not in_tree and n <= MOST_MATRIX_CLUSTERS):
        return _merge_by_matrix(job, points)
    kind: SearchKind = TreeSearch if in_tree else ListSearch
    if (
        in_tree
        or not has_squares(points)
        or 8 * math.prod(points.shape) < compact.WIDEST_COPY_BYTES
    ):
        points = row_sets.widened(backend, points)
    if in_tree:
        order = _order_of_slots(job, points)
        job, points = job.of_rows(backend.get(order)), points.take(order)
    if method == SINGLE:
        name = backend.put(job.name)
        return boruvka(backend, points, name, kind, job.stop, job.progress, job.batch)
    if needs_members:
        return _merge_members(job, points, kind)
    return merges_of(backend, _merge(job, _centres(job, points), kind, 1))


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


def merge_points(job: Job, points: Record) -> MergeList:
    """Rows are in the order of their names. Gives the merges in order, with heights for values."""
    backend, pair, on_squares = job.backend, points.pair, job.method.on_squares
    points = backend.put(points._replace(pair=_working_pair(pair, on_squares)))
    collapses = len(job.name) > FEW_ROWS and is_zero_on_equal_rows(pair)
    first = first_equal_rows(backend, points) if collapses else job.name
    if len(copies := np.flatnonzero(first != job.name)):
        distinct = np.flatnonzero(first == job.name)
        job = job._replace(size=np.bincount(first, job.size)).of_rows(distinct)
        points = points.take(backend.put(distinct))
        copies = copies[np.argsort(first[copies], kind="stable")]
        job.progress.advance(len(copies))
    merges = MergeList(first[copies], copies, np.zeros(len(copies)))
    if len(job.name) > 1:
        job = job._replace(stop=_working_value(job.stop, pair, on_squares))
        merges = concatenated(merges, in_order(job.method, _merge_distinct(job, points)))
    return merges._replace(value=_heights(merges.value, pair, on_squares))
