"""Distances between groups of any kind of prepared rows: plain, narrow, sparse or quantised."""

from functools import partial
from itertools import pairwise

from gpuclust.backend.folded_bands import fold_bands
from gpuclust.backend.protocol import Backend
from gpuclust.clusters.bounds import CodedRows
from gpuclust.jit.decorators import Array
from gpuclust.pairs.condensed import rows_holding
from gpuclust.pairs.groups import Groups, cuts_between, some_groups
from gpuclust.pairs.points import NarrowPoints
from gpuclust.pairs.sparse import SparsePoints
from gpuclust.runtime.progress import Progress
from gpuclust.tiles.row_sets import ENTRIES_A_SIDE, fill_sparse, place_entry, widened

# A block on the diagonal computes each pair twice, so it holds a small share of the rows.
_FEWEST_BLOCKS_DOWN, _FEWEST_BLOCK_ROWS = 64, 512


def _without_quantised_copy(groups: Groups) -> Groups:
    return groups._replace(points=groups.points.points.take(groups.points.chosen))


def _plain_groups(backend: Backend, groups: Groups, start: Array, first: int, end: int) -> Groups:
    some = some_groups(groups, start, first, end)
    return some._replace(points=widened(backend, some.points))


def _in_blocks(
    backend: Backend, left: Groups, right: Groups | None, out: Array, progress: Progress
) -> None:
    """For narrow rows, of which only a block at a time is converted to float64."""
    other, condensed = right or left, right is None
    (down, along), columns = backend.get((left.start, other.start)), len(other.mass)
    width = max(ENTRIES_A_SIDE // left.points.shape[1], 1)
    height = (
        min(max(along[-1] // _FEWEST_BLOCKS_DOWN, _FEWEST_BLOCK_ROWS), width)
        if condensed
        else width
    )
    wanted = down[: rows_holding(columns, len(out)) + 1] if condensed else down
    for top, bottom in pairwise(cuts_between(wanted, height).tolist()):
        band, skipped = _plain_groups(backend, left, down, top, bottom), (top + 1) * condensed
        for first, end in pairwise((skipped + cuts_between(along[skipped:], width)).tolist()):
            tile = backend.xp.empty((bottom - top, end - first))
            block = _plain_groups(backend, other, along, first, end)
            backend.group_distances(band, block, tile.reshape(-1), progress)
            backend.each_pair(place_entry, *tile.shape, tile, (top, first), columns, condensed, out)


def group_distances(
    backend: Backend, left: Groups, right: Groups | None, out: Array, progress: Progress
) -> None:
    """As `Backend.group_distances`. Means of `CodedRows` may be lower bounds."""
    if isinstance(left.points, CodedRows):
        if backend.coded_group_distances(left, right, out, progress):
            return
        left, right = _without_quantised_copy(left), right and _without_quantised_copy(right)
    if isinstance(left.points, SparsePoints):
        fill = partial(fill_sparse, backend, left.points, (right or left).points)
        fold_bands(backend, left, right, out, fill, progress)
    elif isinstance(left.points, NarrowPoints):
        _in_blocks(backend, left, right, out, progress)
    else:
        backend.group_distances(left, right, out, progress)
