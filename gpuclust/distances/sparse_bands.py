"""Bands of distances between sparse rows. Formulas make them, so no back end needs a kernel."""

from collections.abc import Iterator

import numpy as np

from gpuclust.formulas.jit import Array, formula
from gpuclust.formulas.points import value
from gpuclust.formulas.sparse import SparsePoints, fill_row
from gpuclust.runtime.backend import Backend

# The index by column leads to every stored row, wanted or not. If fewer than one in this many are,
# it is quicker to walk the pairs. Both ways give the same bits.
_ROWS_A_WALK = 128


@formula
def _walk_pair(i: int, j: int, points: SparsePoints, band: Array) -> None:
    band[i, j] = value(points, i, len(band) + j)


def fill_sparse(
    backend: Backend, left: SparsePoints, right: SparsePoints, top: int, first: int, band: Array
) -> None:
    """From left's rows at `top` to all of right's from `first` on."""
    xp, right_rows = backend.xp, right.chosen[first:]
    left = left.take(slice(top, top + len(band)))
    if len(right_rows) * _ROWS_A_WALK < len(left.total):
        both = left._replace(chosen=xp.concatenate([left.chosen, right_rows]))
        backend.each_pair(_walk_pair, *band.shape, both, band)
        return
    place = xp.full(len(left.total), len(right_rows), np.int64)
    place[right_rows] = xp.arange(len(right_rows))
    backend.each(fill_row, len(band), left, right_rows, place, band)


def sparse_bands(
    backend: Backend, left: SparsePoints, right: SparsePoints
) -> Iterator[tuple[Array, int, int]]:
    """As `row_sets.tiles`. A band has all the columns."""
    n, m = left.shape[0], right.shape[0]
    scratch = backend.xp.empty((min(n, backend.band_rows(m)), m))
    for top in range(0, n, len(scratch)):
        fill_sparse(backend, left, right, top, 0, band := scratch[: n - top])
        yield band, top, 0
