"""Linkage from stored dissimilarities."""

import math
from functools import partial

import numpy as np

from gpuclust.agglomerate.forest import merges_of
from gpuclust.agglomerate.format_1 import decode_distances
from gpuclust.agglomerate.job import Job
from gpuclust.agglomerate.merges import NO_MERGES, MergeList, concatenated, in_order
from gpuclust.agglomerate.repeating import plant_inherited
from gpuclust.agglomerate.resuming import Scale, resumed
from gpuclust.agglomerate.schedule import merge_one_by_one, merge_reducible
from gpuclust.agglomerate.spanning import merge_components
from gpuclust.backend.protocol import Backend
from gpuclust.clusters.matrix import Matrix, copy_live_pair, weigh_for_ward
from gpuclust.clusters.updates import SINGLE, WARD
from gpuclust.cpu_fallback.backend import CPU
from gpuclust.jit.arithmetic import mul
from gpuclust.jit.decorators import Array, formula
from gpuclust.metrics.dissimilarities import Distances
from gpuclust.metrics.prepared import TOP_EXPONENT
from gpuclust.pairs.condensed import Condensed, pair_count
from gpuclust.search import finders
from gpuclust.search.lists import ListSearch
from gpuclust.search.matrix_scan import find_nearest_later

_SHRINK = 3  # the matrix is copied smaller when only one in this many of its clusters is left
# The share of a device's free memory that a matrix may take, leaving room for the searches.
_DEVICE_SHARE = 0.8


def on_device_for_matrix(job: Job, nbytes: int) -> Job:
    """The host takes matrices that are small, sequential, or too large for the device."""
    nbytes *= 2 if len(job.inherited.value) else 1  # it comes back from the host as a second copy
    if job.backend is CPU or (
        len(job.name) > job.thresholds.sequential_clusters
        and job.method.is_reducible
        and nbytes < _DEVICE_SHARE * job.backend.available_memory()
    ):
        return job
    return job.on_host()


def _shrunk(backend: Backend, matrix: Matrix, live: Array) -> Matrix:
    m = len(live)
    values = Condensed(backend.xp.empty(pair_count(m)), m)
    backend.each_pair(copy_live_pair, m, m, matrix, live, values.y)
    return Matrix(values, matrix.size[live], matrix.name[live], matrix.method)


def merge_matrix(job: Job, values: Array) -> MergeList:
    """Merges from float64 `values` in pdist order, on either device, which it overwrites."""
    n, backend, method = len(job.name), job.backend, job.method.code
    if method == SINGLE:
        return merge_components(job, Condensed(values, n), ListSearch)
    matrix = backend.put(Matrix(Condensed(values, n), job.size.copy(), job.name, method))
    if method == WARD and job.size.max() > 1:
        backend.each_pair(weigh_for_ward, n, n, matrix)
    parts, few = [], job.thresholds.sequential_clusters
    while (m := len(matrix.name)) > 1:
        # Columns of clusters that have merged away waste cache, so it stops to drop them.
        until = 1 if m <= few else max(m // _SHRINK, few)
        if until > 1 and job.method.is_reducible:
            forest = merge_reducible(job, plant_inherited(job, backend, matrix), ListSearch, until)
        else:
            backend, forest = CPU, plant_inherited(job, CPU, backend.get(matrix))
            if m >= finders.FEWEST_CLUSTERS and not forest.merged:
                CPU.each(find_nearest_later, m - 1, forest.clusters, forest.neighbours)
            forest = merge_one_by_one(job, forest, ListSearch, until)
        parts.append(merges_of(forest))
        if not forest.goes_on():
            break
        assert isinstance(forest.clusters, Matrix)
        matrix = _shrunk(backend, forest.clusters, forest.live)
        job = job._replace(inherited=NO_MERGES)
    return concatenated(*parts)


@formula
def _copy_entry(_: int, k: int, y: Array, scale: float, on_squares: bool, values: Array) -> None:
    scaled = mul(np.float64(y[k]) + 0.0, scale)
    values[k] = mul(scaled, scaled) if on_squares else scaled


def working_copy(backend: Backend, distances: Distances, scale: float, on_squares: bool) -> Array:
    """The scaled distances, or their squares, as float64 in the memory that holds y.

    CuPy's own conversion would flush float32's subnormal numbers to 0.
    """
    y = distances.condensed.y
    holder = CPU if isinstance(y, np.ndarray) else backend
    values = holder.xp.empty(len(y)) if distances.own is None else distances.own
    if on_squares or scale != 1 or distances.own is None:
        holder.each_pair(_copy_entry, 1, len(y), y, scale, on_squares, values)
    return values


def heights_of(factor: float, on_squares: bool, values: Array) -> Array:
    with np.errstate(over="ignore"):  # the caller refuses infinite heights
        return (np.sqrt(values) if on_squares else values) / factor


def _working_values(factor: float, on_squares: bool, heights: Array) -> Array:
    scaled = heights * factor
    return scaled * scaled if on_squares else scaled


def working_factor(distances: Distances, on_squares: bool) -> float:
    """A power of two that leaves room above the distances for squares, and for sizes as factors."""
    top = TOP_EXPONENT if on_squares else 2 * TOP_EXPONENT
    return 2.0 ** min(top - math.frexp(distances.largest)[1], 1000)


def merge_distances(job: Job, distances: Distances) -> MergeList:
    """Cluster from stored distances. The merges are in order, and hold heights."""
    y, method, on_squares = distances.condensed.y, job.method, job.method.on_squares
    factor = working_factor(distances, on_squares) if method.code >= WARD else 1.0
    scale = Scale(
        partial(heights_of, factor, on_squares), partial(_working_values, factor, on_squares)
    )
    job = resumed(job, scale, job.backend.xp.arange(distances.n), partial(decode_distances, job))
    is_single, source = method.code == SINGLE, job.backend
    job = on_device_for_matrix(job, y.nbytes if is_single else 8 * len(y))
    if job.backend is CPU:
        distances = distances._replace(condensed=source.get(distances.condensed))
    if is_single:
        return in_order(method, merge_components(job, distances.condensed, ListSearch))
    job = job._replace(stop=scale.values(job.stop))
    values = working_copy(job.backend, distances, factor, on_squares)
    merges = in_order(method, merge_matrix(job, values))
    return merges._replace(value=scale.heights(merges.value))
