"""All pairs of prepared rows, or of groups of them, for ranks and checkpoints."""

import numpy as np

from gpuclust.batch.bands import fill_in_bands
from gpuclust.batch.batch import Batch
from gpuclust.distances import row_sets
from gpuclust.formulas.groups import Groups
from gpuclust.formulas.jit import Array, Record
from gpuclust.formulas.sparse import SparsePoints
from gpuclust.runtime.backend import Backend
from gpuclust.runtime.progress import Progress

# A stored distance, or one of sparse rows, takes about as long as this many coordinates.
_WORK_OF_AN_ENTRY = 32


def work_of_a_pair(points: Record) -> int:
    is_dense = hasattr(points, "shape") and not isinstance(points, SparsePoints)
    return points.shape[1] if is_dense else _WORK_OF_AN_ENTRY


def _upper(backend: Backend, band: Array, part: Array) -> None:
    band = backend.get(band)
    flat = band[np.triu_indices(len(band), 1, band.shape[1])]
    part[:] = flat if isinstance(part, np.ndarray) else backend.put(flat)


def fill_from_points(
    batch: Batch,
    backend: Backend,
    points: Record,
    out: Array,
    progress: Progress,
    to_all: bool = True,
) -> None:
    """Fill `out` in pdist order."""
    n = points.shape[0]

    def fill(top: int, bottom: int, part: Array) -> None:
        if bottom == n - 1:
            return row_sets.distances(backend, points.take(slice(top, n)), None, part, progress)
        band = np.empty((bottom - top, n - top))
        sides = points.take(slice(top, bottom)), points.take(slice(top, n))
        row_sets.distances(backend, *sides, band.reshape(-1), progress)
        _upper(backend, band, part)

    pairs = np.arange(n)[::-1]
    fill_in_bands(batch, backend, fill, pairs, work_of_a_pair(points), out, progress, to_all)


def _some(groups: Groups, start: Array, first: int, end: int) -> Groups:
    rows = slice(int(start[first]), int(start[end]))
    edges, mass = groups.start[first : end + 1] - rows.start, groups.mass[first:end]
    return Groups(groups.points.take(rows), groups.weight[rows], edges, mass, groups.farthest)


def fill_from_groups(
    batch: Batch, backend: Backend, groups: Groups, out: Array, progress: Progress
) -> None:
    start, n = backend.get(groups.start), len(groups.mass)

    def fill(top: int, bottom: int, part: Array) -> None:
        rest = _some(groups, start, top, n)
        if bottom == n - 1:
            return row_sets.group_distances(backend, rest, None, part, progress)
        band = backend.xp.empty((bottom - top, n - top))
        some = _some(groups, start, top, bottom)
        row_sets.group_distances(backend, some, rest, band.reshape(-1), progress)
        _upper(backend, band, part)

    pairs = np.diff(start) * (start[-1] - start[1:])
    fill_in_bands(batch, backend, fill, pairs, work_of_a_pair(groups.points), out, progress)
