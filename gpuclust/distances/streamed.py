"""The input of calls that read every distance once, and so need not hold them."""

from collections.abc import Iterator

from gpuclust.distances.defined import defined_distances, defined_points
from gpuclust.formulas.jit import Array
from gpuclust.formulas.points import Points
from gpuclust.inputs.dissimilarities import Distances, Given, Rows
from gpuclust.runtime.backend import Backend
from gpuclust.runtime.limits import require_matrix_memory
from gpuclust.runtime.progress import Progress

# Tiles on the diagonal compute each pair twice: keep their share small, but worth a launch.
_FEWEST_TILES_ACROSS, _SHORTEST_SIDE = 16, 256


def points_or_distances(
    given: Given, job: str, backend: Backend, progress: Progress
) -> Points | Distances:
    """Prepared rows under a built-in metric, and otherwise all the distances, on the host."""
    data = given.checked()
    if not isinstance(data, Rows):
        return data
    if data.metric.definition is not None:
        return defined_points(data)
    require_matrix_memory(data.n, job, "A callable metric is called once for all pairs.")
    return defined_distances(data, backend, progress)


def upper_tiles(
    points: Points, backend: Backend, progress: Progress
) -> Iterator[tuple[Array, int, int]]:
    """The matrix of distances in squares, on and above its diagonal, band by band.

    Yields each tile, which the next one overwrites, with its first row and its first column.
    `points` and the tiles are on the device. `progress` advances by n x n in all.
    """
    (rows, pair), n = points, len(points.rows)
    side = max(n // _FEWEST_TILES_ACROSS, _SHORTEST_SIDE)
    while backend.band_rows(side) < side:
        side = side * 7 // 8
    side = min(side // 8 * 8 | 8, n)  # an odd number of cache lines spreads a column over the cache
    buffer, silent = backend.xp.empty(side * side), Progress(False)
    for top in range(0, n, side):
        band = rows[top : top + side]
        for left in range(top, n, side):
            columns = rows[left : left + side]
            flat = buffer[: len(band) * len(columns)]
            backend.distances(Points(band, pair), Points(columns, pair), flat, silent)
            yield flat.reshape(len(band), len(columns)), top, left
            progress.advance(len(flat) * (1 + (left > top)))
