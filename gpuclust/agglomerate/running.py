"""Running a route on a device, from the input to Z."""

import math
from typing import Any, NamedTuple

from gpuclust.agglomerate.job import Job
from gpuclust.agglomerate.matrix_route import distances_for, merge_distances
from gpuclust.agglomerate.merges import NO_MERGES, MergeList, assemble, completed_above, on_host
from gpuclust.agglomerate.points_route import merge_rows
from gpuclust.agglomerate.route import Route
from gpuclust.batch.batch import PLAIN, Batch
from gpuclust.clusters.interface import SLACK
from gpuclust.cpu_fallback.backend import CPU
from gpuclust.device.choice import choose_backend
from gpuclust.inputs.table import home_of
from gpuclust.jit.decorators import Array
from gpuclust.metrics.dissimilarities import Given
from gpuclust.runtime.progress import Progress


class Built(NamedTuple):
    Z: Array
    suits: bool  # False if the method needs Euclidean distances and has others
    merges: MergeList | None  # in order, if they were wanted. Single linkage's are a spanning tree


def _build(given: Given, route: Route, job: Job, height: float, wants_merges: bool) -> Built:
    n, suits = given.n, True
    if n == 1:
        given.checked()
        merges = NO_MERGES
    elif route.from_points:
        merges = merge_rows(job, route, given)
    else:
        data, suits = distances_for(
            given.checked(), job.method, job.backend, job.progress, job.batch
        )
        merges = merge_distances(job._replace(name=job.flipped(job.name)), data)
    if height < math.inf:
        merges = completed_above(merges, height, n)
    leaves = 1 + job.flipped(home_of(merges.value).xp.arange(n))
    return Built(assemble(merges, leaves), suits, on_host(merges) if wants_merges else None)


def build_tree(
    given: Given,
    route: Route,
    device: Any,
    progress: Any,
    last_first: bool = False,
    height: float = math.inf,
    batch: Batch = PLAIN,
    wants_merges: bool = False,
) -> Built:
    """The tree up to `height`, and then merges at inf. `last_first` reverses the order of ties."""
    n, table, method, ranks = given.n, given.table, route.method, batch.ranks
    backend = choose_backend(device, route.work, table.is_on_gpu, ranks.rank_on_node, route.load)
    if backend is CPU:
        given = given._replace(table=table.on_host())

    def job_of(bar: Progress) -> Job:
        name, stop = backend.xp.arange(n), height * SLACK
        size = backend.xp.ones(n) if table.counts is None else backend.put(table.counts)
        return Job(method, route.thresholds, name, size, backend, bar, batch, stop, last_first)

    shown = False if ranks.rank else progress
    try:
        with Progress(shown, f"{method.name} linkage", n - 1, "merges") as bar:
            bar.advance(0)
            # No variable here holds the job's arrays, so they are freed before the release.
            return _build(given, route, job_of(bar), height, wants_merges)
    finally:
        backend.release()
