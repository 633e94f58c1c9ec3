"""Running an admitted route on a device, from the input to the merges and to Z."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from gpuclust.agglomerate.euclidean_check import distances_for
from gpuclust.agglomerate.job import Job
from gpuclust.agglomerate.matrix_route import merge_distances
from gpuclust.agglomerate.merges import NO_MERGES, MergeList, assemble, completed_above, on_host
from gpuclust.agglomerate.points_route import merge_points
from gpuclust.agglomerate.route import Route
from gpuclust.batch.batch import PLAIN, Batch
from gpuclust.clusters.interface import SLACK
from gpuclust.cpu_fallback.backend import CPU
from gpuclust.device.choice import choose_backend
from gpuclust.inputs.table import home_of
from gpuclust.jit.decorators import Array, Record
from gpuclust.metrics.compact import stays_narrow, uploaded
from gpuclust.metrics.dissimilarities import Given, Rows
from gpuclust.pairs.points import NarrowPoints
from gpuclust.runtime.progress import Progress
from gpuclust.tiles.defined import defined_points
from gpuclust.tiles.row_sets import take, widened


def _prepared_rows(given: Given, job: Job) -> Record:
    """The rows prepared for the metric, and reversed if the job's names run from the last row.

    Where the metric allows it, they go to the device as they are stored, and are checked and
    prepared there.
    """
    backend, table = job.backend, given.table
    rows = given._replace(table=uploaded(backend, table, given.metric)).checked()
    assert isinstance(rows, Rows)
    points = defined_points(rows, backend)
    if job.last_first:
        xp = backend.xp if isinstance(points, NarrowPoints) else np  # only those are on the device
        points = take(backend, points, xp.arange(given.n)[::-1])
    return points if stays_narrow(table, given.metric) else widened(backend, points)


def _merges(given: Given, route: Route, job: Job) -> tuple[MergeList, bool]:
    """The merges in order, and False if the method needs Euclidean distances and has others."""
    if given.n == 1:
        given.checked()
        return NO_MERGES, True
    if route.from_points:
        return merge_points(job, route, _prepared_rows(given, job)), True
    data, suits = distances_for(given.checked(), job.method, job.backend, job.progress, job.batch)
    job = job._replace(name=job.name[::-1].copy()) if job.last_first else job
    return merge_distances(job, data), suits


def find_merges(
    given: Given,
    route: Route,
    counts: Array | None,
    device: Any,
    progress: Any,
    last_first: bool,
    height: float = math.inf,
    batch: Batch = PLAIN,
    finish: Callable[[MergeList], Any] = on_host,
) -> tuple[Any, bool]:
    """The merges in order, and whether the distances suit the method.

    `counts` are how often the rows occur, if not once each. Single linkage's merges are a spanning
    tree. `finish` makes the result from the merges while they are still on their device.
    """
    n, method, ranks = given.n, route.method, batch.ranks
    backend = choose_backend(
        device, route.work, given.table.is_on_gpu, ranks.rank_on_node, route.load
    )
    if backend is CPU:
        given = given._replace(table=given.table.on_host())

    def run(bar: Progress) -> tuple[Any, bool]:
        name, stop = backend.xp.arange(n), height * SLACK
        size = backend.xp.ones(n) if counts is None else backend.put(counts)
        job = Job(method, route.thresholds, name, size, backend, bar, batch, stop, last_first)
        merges, suits = _merges(given, route, job)
        if len(merges.value) and not math.isfinite(merges.value.max()):
            raise ValueError("the heights of this tree overflow float64: scale the data down")
        return finish(merges), suits

    shown = False if ranks.rank else progress
    try:
        with Progress(shown, f"{method.name} linkage", n - 1, "merges") as bar:
            bar.advance(0)
            return run(bar)  # a function, so that its arrays are freed before the release
    finally:
        backend.release()


def build_tree(
    given: Given,
    route: Route,
    counts: Array | None,
    device: Any,
    progress: Any,
    last_first: bool,
    height: float = math.inf,
    batch: Batch = PLAIN,
) -> tuple[Array, bool]:
    """Z, and whether the distances suit the method. `last_first` reverses the order of ties."""

    def as_Z(merges: MergeList) -> Array:
        if height < math.inf:
            merges = completed_above(merges, height, given.n)
        xp, n = home_of(merges.value).xp, given.n
        return assemble(merges, xp.arange(n, 0, -1) if last_first else xp.arange(1, n + 1))

    return find_merges(given, route, counts, device, progress, last_first, height, batch, as_Z)
