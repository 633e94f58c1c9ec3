"""Linkage from stored dissimilarities."""

from functools import partial

import numpy as np

from gpuclust.agglomerate.forest import merges_of, plant_inherited
from gpuclust.agglomerate.format_1 import decode_distances
from gpuclust.agglomerate.job import Job
from gpuclust.agglomerate.merges import NO_MERGES, MergeList, concatenated, in_order
from gpuclust.agglomerate.methods import Method
from gpuclust.agglomerate.scale import Scale, working_copy, working_scale
from gpuclust.agglomerate.schedule import merge_down, merge_one_by_one
from gpuclust.agglomerate.spanning import merge_components
from gpuclust.backend.protocol import Backend
from gpuclust.batch.batch import PLAIN, Batch
from gpuclust.clusters.matrix import Matrix, copy_live_pair, weigh_for_ward
from gpuclust.clusters.updates import SINGLE, WARD
from gpuclust.cpu_fallback.backend import CPU
from gpuclust.inputs.table import home_of
from gpuclust.jit.decorators import Array
from gpuclust.metrics.dissimilarities import Distances, Rows
from gpuclust.pairs.condensed import Condensed, pair_count, row_offset
from gpuclust.runtime.progress import Progress
from gpuclust.search import finders
from gpuclust.search.lists import ListSearch
from gpuclust.search.matrix_scan import find_nearest_later
from gpuclust.tiles.defined import defined_distances

_SHRINK = 3  # the matrix is copied smaller when only one in this many of its clusters is left
# The share of a device's free memory that a matrix may take, leaving room for the searches.
_DEVICE_SHARE = 0.8
# The test for Euclidean distances is cubic, so it looks at this many evenly spread rows at most.
_SAMPLE = 100
# Of the largest square, for each row: distances rounded to float32 still pass.
_TOLERANCE = 1e-6


def _seems_euclidean(distances: Condensed) -> bool:
    """By Schoenberg's test (1935): the Gram matrix about the first row is positive semidefinite."""
    y, n = distances
    if (m := min(n, _SAMPLE)) < 3:
        return True
    rows, home = np.arange(m) * (n - 1) // (m - 1), home_of(y)
    places = row_offset(n, rows)[:, None] + rows  # type: ignore[arg-type, index]
    upper = np.triu(home.get(y[home.put(np.maximum(places, 0))]), 1).astype(np.float64)
    if not upper.any():
        return True
    squares = np.square(upper / upper.max())
    squares += squares.T
    gram = squares[0, 1:] + squares[1:, :1] - squares[1:, 1:]
    gram.flat[::m] += _TOLERANCE * m
    try:
        np.linalg.cholesky(gram)
    except np.linalg.LinAlgError:
        return False
    return True


def distances_for(
    data: Rows | Distances,
    method: Method,
    backend: Backend,
    progress: Progress,
    batch: Batch = PLAIN,
) -> tuple[Distances, bool]:
    """All the distances, and False if the method needs Euclidean ones and these are not."""
    is_built_in = isinstance(data, Rows) and data.metric.function is None
    if isinstance(data, Rows):
        data = defined_distances(data, backend, progress, batch)
    return data, not method.on_squares or (not is_built_in and _seems_euclidean(data.condensed))


def on_device_for_matrix(job: Job, nbytes: int) -> Job:
    """The host takes matrices that are small, sequential, or too large for the device."""
    nbytes *= 2 if len(job.inherited.value) else 1  # it comes back from the host as a second copy
    if job.backend is CPU or (
        len(job.name) > job.thresholds.sequential_clusters
        and job.method.is_reducible
        and nbytes < _DEVICE_SHARE * job.backend.available_memory()
    ):
        return job
    name, size = job.backend.get((job.name, job.size))
    return job._replace(backend=CPU, name=name, size=size)


def _shrunk(backend: Backend, matrix: Matrix, live: Array) -> Matrix:
    m = len(live)
    values = Condensed(backend.xp.empty(pair_count(m)), m)
    backend.each_pair(copy_live_pair, m, m, matrix, live, values.y)
    return Matrix(values, matrix.size[live], matrix.name[live], matrix.method)


def merge_matrix(job: Job, values: Array) -> MergeList:
    """Merges from `values` in pdist order, which all methods but single overwrite as float64."""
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
            forest = merge_down(job, matrix, ListSearch, until)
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


def merge_distances(job: Job, distances: Distances) -> MergeList:
    """Cluster from stored distances. The merges are in order, and hold heights."""
    y, method, source = distances.condensed.y, job.method, job.backend
    is_single = method.code == SINGLE  # which only reads y, and so needs no copy
    scale = working_scale(distances, method.on_squares) if method.code >= WARD else Scale()
    job = job.resumed(scale, source.xp.arange(distances.n), partial(decode_distances, job))
    job = on_device_for_matrix(job, y.nbytes if is_single else 8 * len(y))
    if job.backend is CPU:
        distances = distances._replace(condensed=source.get(distances.condensed))
    values = distances.condensed.y if is_single else working_copy(job.backend, distances, scale)
    return scale.in_heights(in_order(method, merge_matrix(job, values)))
