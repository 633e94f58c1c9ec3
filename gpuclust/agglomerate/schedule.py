"""When rounds run and when the sequential driver does, by rules that read exact values alone."""

import math
from functools import partial

import numpy as np

from gpuclust.agglomerate.forest import Forest, SearchKind, find_neighbours, plant, plant_inherited
from gpuclust.agglomerate.job import Job
from gpuclust.agglomerate.rounds import OUTGROWN, merge_in_rounds
from gpuclust.agglomerate.sequential import merge_in_sequence
from gpuclust.backend.mirror import Mirror
from gpuclust.clusters.centres import Centres
from gpuclust.clusters.interface import NOBODY, OUT_OF_REACH, ClusterSet
from gpuclust.clusters.matrix import Matrix
from gpuclust.clusters.members import Members
from gpuclust.cpu_fallback.backend import CPU
from gpuclust.jit.decorators import Record
from gpuclust.search.kd_tree.search import TreeSearch, build_kd_tree
from gpuclust.search.lists import ListSearch
from gpuclust.search.matrix_scan import MatrixScan
from gpuclust.search.quantised_scan import in_order_of_pairs, open_quantised_scan
from gpuclust.search.window import WindowScan, open_window, slide

# A stretch of single merges ends, and its finder is rebuilt, when this share of clusters is left.
_STRETCH = 0.7
_COLUMNS_A_KEY = 16  # a centre's key takes as long to make as this many codes do to read
_LAST_STRETCH = 4  # a stretch runs to the end if this many times its clusters are quick to scan


def _is_quick_to_scan(job: Job, centres: Record, count: int) -> bool:
    return count * (centres.points.shape[1] + _COLUMNS_A_KEY) <= job.thresholds.quick_scan


def _merge_in_window(job: Job, forest: Forest, mirror: Mirror, until: int) -> Forest:
    """The window numbers clusters afresh, so it merges a forest of its own, and copies it back."""
    queue = in_order_of_pairs(forest.neighbours, forest.clusters.name, forest.live)
    partner, value, owner = forest.neighbours
    window = open_window(mirror.on_host, queue, job.thresholds.window_rows)
    inner, number = plant(CPU, window, forest.stop), np.full(len(owner) + 1, NOBODY)
    number[queue] = inner.live
    inner.neighbours.partner[:], inner.neighbours.value[:] = number[partner[queue]], value[queue]
    scan = WindowScan.over(inner.live, len(queue))
    make_ready = partial(
        slide, job.backend, mirror, window, scan, inner.neighbours, job.progress, job.batch
    )
    inner = merge_in_sequence(job, inner, scan, until, make_ready)
    partner[queue] = np.append(queue, NOBODY)[inner.neighbours.partner]
    value[queue], owner[queue] = inner.neighbours.value, queue[inner.neighbours.owner]
    forest.gone[forest.merged :][: inner.merged] = queue[inner.gone[: inner.merged]]
    return forest._replace(live=np.sort(queue[inner.live]))


def merge_one_by_one(
    job: Job, forest: Forest, kind: SearchKind, until: int, mirror: Mirror | None = None
) -> Forest:
    """Merge one pair at a time, on the host. Clusters of members need their mirror."""
    clusters, neighbours, live, *_ = forest
    slots = len(clusters.name)
    if isinstance(clusters, Matrix):
        return merge_in_sequence(job, forest, MatrixScan.over(live, slots), until)
    if kind is TreeSearch:
        tree = build_kd_tree(CPU, clusters, live, neighbours.owner)
        # A cluster that swallowed the others one by one would go through its members each time.
        until, most = max(until, len(live) // 4), OUTGROWN * slots // len(live)
        while forest.goes_on(until):
            forest, most = merge_in_sequence(job, forest, tree, until, None, most), 2 * most
        return forest
    if isinstance(clusters, Members):
        assert mirror is not None
        return _merge_in_window(job, forest, mirror, until)
    assert isinstance(clusters, Centres)
    queue = in_order_of_pairs(neighbours, clusters.name, live)
    if not _is_quick_to_scan(job, clusters, len(live) * _LAST_STRETCH):
        until = max(until, int(len(live) * _STRETCH))
    return merge_in_sequence(job, forest, open_quantised_scan(clusters, queue), until)


def _on_host(job: Job, forest: Forest) -> tuple[Forest, Mirror]:
    mirror = Mirror(job.backend, forest.clusters)
    return job.backend.get(forest._replace(clusters=mirror.on_host)), mirror


def _merge_without_rounds(job: Job, forest: Forest, kind: SearchKind, until: int) -> Forest:
    """For centroid, median and small jobs: the device finds first neighbours, the host merges."""
    search = kind(
        job.backend, forest.clusters, forest.neighbours, job.progress, job.batch, forest.stop
    )
    find_neighbours(job, search, forest, forest.live)
    del search  # its lists are large
    forest, mirror = _on_host(job, forest)
    if forest.stop < math.inf:  # under these methods a union may come within reach of them
        value = forest.neighbours.value
        value[value == OUT_OF_REACH] = math.nextafter(forest.stop, math.inf)
    while forest.goes_on(until):
        forest = merge_one_by_one(job, forest, kind, until, mirror)
    # Whatever merges the rest needs the clusters on the device.
    return forest._replace(clusters=mirror.on_device()) if forest.goes_on() else forest


def merge_down(job: Job, clusters: ClusterSet, kind: SearchKind, until: int) -> Forest:
    """Merge until `until` clusters are left: in rounds, or one by one where those are thin."""
    forest, count = plant_inherited(job, job.backend, clusters), len(clusters.name)
    if not forest.goes_on(until):
        return forest
    is_scanned = isinstance(clusters, Centres) and kind is ListSearch
    if not job.method.is_reducible or (is_scanned and _is_quick_to_scan(job, clusters, count)):
        return _merge_without_rounds(job, forest, kind, until)
    while (forest := merge_in_rounds(job, forest, kind, until)).goes_on(until):
        forest, mirror = _on_host(job, forest)
        forest = merge_one_by_one(job, forest, kind, until, mirror)
        forest = job.backend.put(forest._replace(clusters=mirror.on_device()))
        del mirror  # which holds a second copy of the clusters
        if not forest.goes_on(until):
            break
    return forest
