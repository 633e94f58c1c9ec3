"""Linkage from rows, in memory that grows with their number and no faster."""

import math
from functools import partial

import numpy as np

from gpuclust.agglomerate.duplicates import first_equal_rows
from gpuclust.agglomerate.forest import SearchKind, merges_of
from gpuclust.agglomerate.format_1 import decode_points
from gpuclust.agglomerate.job import Job
from gpuclust.agglomerate.matrix_route import merge_matrix, on_device_for_matrix
from gpuclust.agglomerate.merges import NO_MERGES, MergeList, concatenated, copies_merged, in_order
from gpuclust.agglomerate.route import Clusters, Route
from gpuclust.agglomerate.scale import working_pair
from gpuclust.agglomerate.schedule import merge_down
from gpuclust.agglomerate.spanning import merge_components
from gpuclust.batch.checkpoint_files import between_prepared
from gpuclust.clusters.centres import Centres, lone_centres
from gpuclust.clusters.members import centre_matrix, lone_members
from gpuclust.clusters.updates import COMPLETE
from gpuclust.jit.decorators import Array, Record
from gpuclust.metrics import compact
from gpuclust.metrics.dissimilarities import Given, Rows
from gpuclust.pairs.condensed import pair_count
from gpuclust.pairs.formulas import is_zero_on_equal_rows
from gpuclust.pairs.points import NarrowPoints, Points, PreparedRows
from gpuclust.search.filter import has_squares, quantised_rows
from gpuclust.search.kd_tree.members import BoxedMembers, CentredMembers, members_of
from gpuclust.search.kd_tree.search import TreeSearch, depth_for
from gpuclust.search.lists import ListSearch
from gpuclust.search.member_values import groups_of
from gpuclust.tiles import row_sets
from gpuclust.tiles.defined import defined_points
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


def _merge_members(job: Job, route: Route, points: PreparedRows, kind: SearchKind) -> MergeList:
    """Merge clusters that are lists of rows, and then the few that are left in a matrix."""
    backend, clusters = job.backend, _members(job, points, route.in_tree)
    if route.seeks_farthest_pairs or route.has_tight_groups:  # the route has probed the rows
        kind = partial(ListSearch, is_tight=route.has_tight_groups)
    forest = backend.put(merge_down(job, clusters, kind, route.matrix_clusters))
    merges, live = merges_of(forest), forest.within_reach
    if not forest.goes_on():
        return merges
    members = members_of(forest.clusters)
    # The matrix is in the order of names. Its order changes roundings, and slots differ by device.
    live = live[backend.xp.argsort(members.name[live])]
    values = backend.xp.empty(pair_count(len(live)))
    quantised = quantised_rows(backend, points) if route.seeks_farthest_pairs else None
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
    is_large = 8 * math.prod(points.shape) >= compact.WIDEST_COPY_BYTES
    if in_tree or not (is_large and has_squares(points)):  # only the filter keeps rows narrow
        points = row_sets.widened(backend, points)
    if in_tree:
        assert isinstance(points, Points)
        order = _order_of_slots(job, points)
        job, points = job.of_rows(order), points.take(order)
    if route.clusters is Clusters.COMPONENTS:
        return merge_components(job, points, kind)
    if route.clusters is Clusters.MEMBERS:
        return _merge_members(job, route, points, kind)
    return merges_of(merge_down(job, _centres(job, points), kind, 1))


def _prepared_rows(job: Job, given: Given) -> Record:
    """The rows prepared for the metric, in the order of their names.

    Where the metric allows it, they go to the device as they are stored, and are checked and
    prepared there.
    """
    backend, table = job.backend, given.table
    rows = given._replace(table=compact.uploaded(backend, table, given.metric)).checked()
    assert isinstance(rows, Rows)
    points = defined_points(rows, backend)
    if job.last_first:
        xp = backend.xp if isinstance(points, NarrowPoints) else np  # only those are on the device
        points = row_sets.take(backend, points, xp.arange(given.n)[::-1])
    is_narrow = compact.stays_narrow(table, given.metric)
    return backend.put(points if is_narrow else row_sets.widened(backend, points))


def merge_rows(job: Job, route: Route, given: Given) -> MergeList:
    """The merges in order, with their heights. Equal rows merge first, and then count as one."""
    backend, points = job.backend, _prepared_rows(job, given)
    collapses = not route.has_few_rows and is_zero_on_equal_rows(points.pair)
    pair, scale = working_pair(points.pair, job.method.on_squares)
    points = points._replace(pair=pair)
    first = first_equal_rows(backend, points) if collapses else job.name
    job = job.resumed(scale, first, partial(decode_points, job, points))
    merges = copies_merged(first)
    if len(merges.value):
        distinct = backend.xp.flatnonzero(first == job.name)
        job = job._replace(size=backend.xp.bincount(first, job.size)).of_rows(distinct)
        points = points.take(distinct)
        job.batch.journal.note_merges(lambda: merges)
        job.progress.advance(len(merges.value))
    if len(job.name) > 1:
        route = route.for_distinct(backend, points)
        merges = concatenated(merges, in_order(job.method, _merge_distinct(job, route, points)))
    return scale.in_heights(merges)
