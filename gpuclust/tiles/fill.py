"""Writing all the distances between rows, or between groups of rows.

Those in pdist order are written in bands, which ranks can share and checkpoints can save.
"""

from collections.abc import Iterator, Sequence
from itertools import pairwise

import numpy as np

from gpuclust.backend.folded_bands import fold_bands
from gpuclust.backend.patches import first_column, whole_patch
from gpuclust.backend.protocol import Backend
from gpuclust.batch.bands import fill_in_bands
from gpuclust.batch.batch import PLAIN, Batch
from gpuclust.batch.checkpoint_files import BETWEEN_GROUPS, BETWEEN_ROWS
from gpuclust.clusters.bounds import CodedRows
from gpuclust.cpu_fallback.backend import CPU
from gpuclust.device.choice import array_module
from gpuclust.inputs.table import Table
from gpuclust.jit.decorators import Array, Record
from gpuclust.metrics.compact import prepare_compactly
from gpuclust.metrics.dissimilarities import Rows
from gpuclust.metrics.distfun import call_distfun
from gpuclust.metrics.prepared import Prepared
from gpuclust.metrics.registry import Metric
from gpuclust.pairs.condensed import row_offset
from gpuclust.pairs.formulas import Chebychev, Cityblock, Euclidean, Minkowski, Squared
from gpuclust.pairs.groups import Groups, cuts_between, some_groups
from gpuclust.pairs.points import NarrowPoints
from gpuclust.pairs.sparse import SparsePoints
from gpuclust.runtime.progress import Progress
from gpuclust.runtime.slices import row_slices
from gpuclust.tiles import row_sets
from gpuclust.tiles.row_sets import place_entry

# Work is counted in Euclidean coordinates, and only roughly, since it just sets how long a signal
# waits. These are the work of a pair's last step, and of a stored or sparse distance.
_WORK_OF_A_FINISH, _WORK_OF_AN_ENTRY = 8, 64
_WORK_OF_A_STEP = {Euclidean: 1, Squared: 1, Cityblock: 1, Chebychev: 1, Minkowski: 128}
_WORK_OF_ANY_OTHER_STEP = 16
# A block on the diagonal computes each pair twice, so it holds a small share of the rows.
_FEWEST_BLOCKS_DOWN, _FEWEST_BLOCK_ROWS = 64, 512


def work_of_a_pair(points: Record) -> int:
    if isinstance(points, CodedRows):
        return work_of_a_pair(points.points)
    if not hasattr(points, "shape") or isinstance(points, SparsePoints):
        return _WORK_OF_AN_ENTRY
    step = _WORK_OF_A_STEP.get(type(points.pair), _WORK_OF_ANY_OTHER_STEP)
    return points.shape[1] * step + _WORK_OF_A_FINISH


def fill_from_points(
    batch: Batch,
    backend: Backend,
    points: Record,
    out: Array,
    progress: Progress,
    to_all: bool = True,
    between: str = BETWEEN_ROWS,
) -> None:
    """Fill `out` in pdist order."""
    n = points.shape[0]

    def fill(top: int, part: Array) -> None:
        row_sets.distances(backend, points.take(slice(top, n)), None, part, progress)

    pairs, work = np.arange(n)[::-1], work_of_a_pair(points)
    fill_in_bands(batch, backend, fill, pairs, work, out, progress, to_all, between)


def fill_from_function(
    batch: Batch, rows: Rows, out: Array, progress: Progress, to_all: bool
) -> None:
    def fill(top: int, part: Array) -> None:
        assert rows.metric.function is not None
        call_distfun(rows.metric.function, rows.table, None, part, progress, top)

    fill_in_bands(batch, CPU, fill, np.arange(rows.n)[::-1], None, out, progress, to_all)


def _in_blocks(
    backend: Backend, left: Groups, right: Groups | None, out: Array, progress: Progress
) -> None:
    """For narrow rows, of which only a block at a time is converted to float64."""

    def blocks(groups: Groups, start: Array, skip: int, rows: int) -> Iterator[tuple[Groups, int]]:
        for first, end in pairwise((skip + cuts_between(start[skip:], rows)).tolist()):
            some = some_groups(groups, start, first, end)
            yield some._replace(points=row_sets.widened(backend, some.points)), first

    other, patch = right or left, whole_patch(out, len(left.mass), right and len(right.mass))
    down, along = backend.get((left.start[: patch.bottom + 1], other.start))
    height = width = max(row_sets.ENTRIES_A_SIDE // left.points.shape[1], 1)
    if patch.condensed:
        height = min(max(along[-1] // _FEWEST_BLOCKS_DOWN, _FEWEST_BLOCK_ROWS), width)
    for band, top in blocks(left, down, 0, height):
        for block, first in blocks(other, along, first_column(patch, top), width):
            tile = backend.xp.empty((len(band.mass), len(block.mass)))
            backend.group_distances(band, block, tile.reshape(-1), progress)
            backend.each_pair(place_entry, *tile.shape, tile, top, first, patch)


def _without_quantised_copy(groups: Groups) -> Groups:
    return groups._replace(points=groups.points.points.take(groups.points.chosen))


def group_distances(
    backend: Backend, left: Groups, right: Groups | None, out: Array, progress: Progress
) -> None:
    """As `Backend.group_distances`, for any rows. Means of `CodedRows` may be lower bounds."""
    if isinstance(left.points, CodedRows):
        if backend.coded_group_distances(left, right, out, progress):
            return
        left, right = _without_quantised_copy(left), right and _without_quantised_copy(right)

    def fill(top: int, first: int, band: Array) -> None:
        rows = left.points.take(slice(top, top + len(band)))
        row_sets.fill_tile(backend, rows, (right or left).points.take(slice(first, None)), band)

    if isinstance(left.points, SparsePoints):
        fold_bands(backend, left, right, out, fill, progress)
    elif isinstance(left.points, NarrowPoints):
        _in_blocks(backend, left, right, out, progress)
    else:
        backend.group_distances(left, right, out, progress)


def fill_from_groups(
    batch: Batch, backend: Backend, groups: Groups, out: Array, progress: Progress
) -> None:
    start = backend.get(groups.start)

    def fill(top: int, part: Array) -> None:
        later = some_groups(groups, start, top, len(start) - 1)
        group_distances(backend, later, None, part, progress)

    pairs, work = np.diff(start) * (start[-1] - start[1:]), work_of_a_pair(groups.points)
    fill_in_bands(batch, backend, fill, pairs, work, out, progress, between=BETWEEN_GROUPS)


def _mark_undefined(left: Prepared, right: Prepared | None, out: Array) -> None:
    xp, n = array_module(not isinstance(out, np.ndarray)), left.points.shape[0]
    if left.has_infinity:  # inf - inf gives a NaN whose bits differ between devices
        for part in row_slices(len(out), 1):
            block = out[part]
            block[xp.isnan(block)] = np.nan
    if right is not None:
        grid = out.reshape(n, -1)
        for part in row_slices(len(left.undefined), grid.shape[1]):
            grid[xp.asarray(left.undefined[part])] = np.nan
        for part in row_slices(n, len(right.undefined)) if len(right.undefined) else ():
            grid[part, xp.asarray(right.undefined)] = np.nan
    elif len(left.undefined):
        offsets: Array = row_offset(n, np.arange(n))  # type: ignore[arg-type]
        for row in left.undefined:
            out[xp.asarray(offsets[:row] + row)] = np.nan
            out[offsets[row] + row + 1 : offsets[row] + n] = np.nan


def fill_distances(
    backend: Backend,
    metric: Metric,
    tables: Sequence[Table],
    out: Array | None,
    progress: Progress,
    batch: Batch = PLAIN,
) -> None:
    """Fill the flat `out` from [X] in pdist order, or from [X, Y] row by row. NaN is undefined.

    The ranks of a `batch` share the pairs of [X], and all but the first pass no `out`.
    """
    if isinstance(out, np.ndarray):
        out = np.asarray(out)  # a memmap as a plain array
    elif out is not None and (backend is CPU or metric.function is not None):
        on_host = np.empty(out.shape, out.dtype)
        fill_distances(backend, metric, tables, on_host, progress, batch)
        out.set(on_host)
        return
    if metric.function is not None and len(tables) == 2:
        call_distfun(metric.function, tables[0], tables[1], out, progress)
    elif metric.function is not None:
        fill_from_function(batch, Rows(tables[0], metric), out, progress, to_all=False)
    elif len(tables) == 2:
        left, right = prepare_compactly(backend, tables, metric)
        row_sets.distances(backend, left.points, right.points, out, progress)
        _mark_undefined(left, right, out)
    else:
        (prepared,) = prepare_compactly(backend, tables, metric)
        fill_from_points(batch, backend, prepared.points, out, progress, to_all=False)
        if out is not None:
            _mark_undefined(prepared, None, out)
