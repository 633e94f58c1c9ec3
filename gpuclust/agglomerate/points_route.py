"""Linkage from prepared rows, in memory that grows with their number and no faster."""

import math
from functools import partial

import numpy as np

from gpuclust.agglomerate.admission import admit_distinct
from gpuclust.agglomerate.duplicates import first_equal_rows
from gpuclust.agglomerate.forest import Forest, SearchKind, merges_of
from gpuclust.agglomerate.format_1 import decode_points
from gpuclust.agglomerate.job import Job
from gpuclust.agglomerate.matrix_route import merge_matrix, on_device_for_matrix
from gpuclust.agglomerate.merges import NO_MERGES, MergeList, concatenated, copies_merged, in_order
from gpuclust.agglomerate.repeating import plant_inherited
from gpuclust.agglomerate.resuming import Scale, resumed
from gpuclust.agglomerate.route import Clusters, Route
from gpuclust.agglomerate.schedule import is_quick_to_scan, merge_reducible, merge_without_rounds
from gpuclust.agglomerate.spanning import merge_components
from gpuclust.batch.checkpoint_files import between_prepared
from gpuclust.clusters.centres import Centres, lone_centres
from gpuclust.clusters.interface import ClusterSet
from gpuclust.clusters.members import centre_matrix, lone_members
from gpuclust.clusters.updates import COMPLETE
from gpuclust.jit.decorators import Array, Record
from gpuclust.metrics import compact
from gpuclust.pairs import formulas
from gpuclust.pairs.condensed import pair_count
from gpuclust.pairs.formulas import is_zero_on_equal_rows
from gpuclust.pairs.points import Points, PreparedRows
from gpuclust.search.filter import has_squares, quantised_rows
from gpuclust.search.kd_tree.members import BoxedMembers, CentredMembers, members_of
from gpuclust.search.kd_tree.search import TreeSearch, depth_for
from gpuclust.search.lists import ListSearch
from gpuclust.search.member_values import groups_of
from gpuclust.tiles import row_sets
from gpuclust.tiles.fill import fill_from_groups, fill_from_points


def _merge_by_matrix(job: Job, points: PreparedRows) -> MergeList:
    count = pair_count(len(job.name))
    holder = on_device_for_matrix(job, 8 * count)
    values = holder.backend.xp.empty(count)
    between = between_prepared(len(job.name))
    with job.progress.part("distances", count, "pairs") as progress:
        fill_from_points(job.batch, job.backend, points, values, progress, between=between)
    return merge_matrix(holder, values)


def _centres(job: Job, points: PreparedRows) -> Centres:
    return lone_centres(job.backend.xp, points, job.size.copy(), job.name, job.method.code)


def _members(job: Job, points: PreparedRows, in_tree: bool) -> Record:
    xp, n, method = job.backend.xp, len(job.name), job.method.code
    members = lone_members(xp, points, job.size, job.name, method)
    if not in_tree:
        return members
    assert isinstance(points, Points)
    if method == COMPLETE:
        box = xp.stack([points.rows, points.rows], axis=1)
        outermost = xp.repeat(xp.arange(n, dtype=np.int32), 2 * box.shape[2]).reshape(box.shape)
        return BoxedMembers(members, box, outermost, members.name)
    return CentredMembers(members, _centres(job, points), members.name)


def _run_driver(job: Job, clusters: ClusterSet, kind: SearchKind, until: int) -> Forest:
    """Merge down to `until` clusters, in rounds unless the method or a small size forbids it."""
    is_small = (
        isinstance(clusters, Centres)
        and kind is ListSearch
        and is_quick_to_scan(job, clusters, len(job.name))
    )
    drive = merge_reducible if job.method.is_reducible and not is_small else merge_without_rounds
    return drive(job, plant_inherited(job, job.backend, clusters), kind, until)


def _merge_members(job: Job, route: Route, points: PreparedRows, kind: SearchKind) -> MergeList:
    """Merge clusters that are lists of rows, and then the few that are left in a matrix."""
    backend, clusters, quantised = job.backend, _members(job, points, route.in_tree), None
    if route.seeks_farthest_pairs:  # the searches and the matrix share one quantised copy
        quantised = quantised_rows(backend, points)
        kind = partial(ListSearch, coded_rows=quantised)
    forest = backend.put(_run_driver(job, clusters, kind, route.matrix_clusters))
    merges, live = merges_of(forest), forest.within_reach
    if not forest.goes_on():
        return merges
    members = members_of(forest.clusters)
    # The matrix is in the order of names. Its order changes roundings, and slots differ by device.
    live = live[backend.xp.argsort(members.name[live])]
    values = backend.xp.empty(pair_count(len(live)))
    groups = groups_of(backend, members, live, quantised)
    with job.progress.part("distances", len(groups.weight) ** 2 // 2, "pairs") as progress:
        fill_from_groups(job.batch, backend, groups, values, progress)
    if job.method.on_squares:
        backend.each_pair(centre_matrix, len(live), len(live), members, live, values)
    rest = job._replace(name=members.name[live], size=members.size[live], inherited=NO_MERGES)
    return concatenated(merges, merge_matrix(rest, values))


def _order_of_slots(job: Job, points: Points) -> Array:
    """The rows' k-d order, which puts near rows in near slots.

    A CPU and a GPU order them differently. Ranks and checkpoints refer to slots, so they all take
    the order that the first rank found first.
    """
    backend, (ranks, journal) = job.backend, job.batch

    def choose() -> tuple[Array]:
        order = backend.kd_order(points.rows, depth_for(len(job.name)))
        return (order if ranks.size == 1 else ranks.of_first(backend.get(order)),)

    return backend.put(journal.step("order", choose)[0])


def _merge_distinct(job: Job, route: Route, points: PreparedRows) -> MergeList:
    backend, in_tree = job.backend, route.in_tree
    if route.matrix_clusters == route.n:
        return _merge_by_matrix(job, points)
    kind: SearchKind = TreeSearch if in_tree else ListSearch
    if (
        in_tree
        or not has_squares(points)
        or 8 * math.prod(points.shape) < compact.WIDEST_COPY_BYTES
    ):
        points = row_sets.widened(backend, points)
    if in_tree:
        assert isinstance(points, Points)
        order = _order_of_slots(job, points)
        job, points = job.of_rows(order), points.take(order)
    if route.clusters is Clusters.COMPONENTS:
        return merge_components(job, points, kind)
    if route.clusters is Clusters.MEMBERS:
        return _merge_members(job, route, points, kind)
    return merges_of(_run_driver(job, _centres(job, points), kind, 1))


def heights_of(pair: Record, on_squares: bool, values: Array) -> Array:
    """Heights in the units of X, from the values that `working_pair` gave."""
    unit = getattr(pair, "unit", 1.0)
    with np.errstate(over="ignore"):
        if isinstance(pair, formulas.Squared):
            return values * unit * (unit * pair.factor)
        return (np.sqrt(values) if on_squares else values) * unit


def _working_values(pair: Record, on_squares: bool, heights: Array) -> Array:
    """The inverse of `heights_of`."""
    scaled = heights / getattr(pair, "unit", 1.0)
    if isinstance(pair, formulas.Squared):
        return scaled / (pair.unit * pair.factor)
    return scaled * scaled if on_squares else scaled


def working_pair(pair: Record, on_squares: bool) -> Record:
    """The pair formula to merge by. It leaves out `unit`, so that no sum of values overflows."""
    if on_squares or isinstance(pair, formulas.Squared):
        return formulas.Squared(1.0)
    return pair._replace(unit=1.0) if hasattr(pair, "unit") else pair


def merge_points(job: Job, route: Route, points: PreparedRows) -> MergeList:
    """Cluster rows that are sorted by name. The merges are in order, and hold heights."""
    backend, pair, on_squares = job.backend, points.pair, job.method.on_squares
    scale = Scale(partial(heights_of, pair, on_squares), partial(_working_values, pair, on_squares))
    points = backend.put(points._replace(pair=working_pair(pair, on_squares)))
    collapses = not route.has_few_rows and is_zero_on_equal_rows(pair)
    first = first_equal_rows(backend, points) if collapses else job.name
    job = resumed(job, scale, first, partial(decode_points, job, points))
    merges = copies_merged(first)
    if len(merges.value):
        distinct = backend.xp.flatnonzero(first == job.name)
        job = job._replace(size=backend.xp.bincount(first, job.size)).of_rows(distinct)
        points = points.take(distinct)
        job.batch.journal.note_merges(lambda: merges)
        job.progress.advance(len(merges.value))
    if len(job.name) > 1:
        job = job._replace(stop=scale.values(job.stop))
        route = admit_distinct(route, backend, points)
        merges = concatenated(merges, in_order(job.method, _merge_distinct(job, route, points)))
    return merges._replace(value=scale.heights(merges.value))
