"""A back end's tiles for any kind of prepared rows: plain, narrow or sparse.

Formulas make the tiles of sparse rows, so no back end needs a kernel for those.
"""

import math
from collections.abc import Iterator
from itertools import takewhile

import numpy as np

from gpuclust.backend.patches import Patch, first_column, row_start, whole_patch
from gpuclust.backend.protocol import Backend
from gpuclust.inputs.table import home_of
from gpuclust.jit.decorators import Array, Record, formula
from gpuclust.metrics import compact
from gpuclust.pairs import sparse
from gpuclust.pairs.points import NarrowPoints, Points, coordinate, value
from gpuclust.pairs.sparse import SparsePoints
from gpuclust.runtime.limits import require_memory
from gpuclust.runtime.progress import Progress
from gpuclust.runtime.slices import interruptibly

# Tiles on the diagonal compute each pair twice. They are kept small, but large enough to be worth a
# launch.
_FEWEST_TILES_ACROSS, SHORTEST_SIDE = 16, 256
# The rows along one side of a tile are copied, to widen or to pack them: 32 MB at a time.
ENTRIES_A_SIDE = 2**22
# Indexing sparse rows by column passes over every stored row. Merging two rows' entries directly
# costs as much as indexing this many. Both ways give the same bits.
_ROWS_A_PAIR = 4


def take(backend: Backend, points: Record, rows: Array) -> Record:
    """Some of the points, wherever they are. `rows` is on the host."""
    if not isinstance(points.rows if isinstance(points, Points) else points.chosen, np.ndarray):
        return points.take(backend.put(rows))
    copied = len(rows) * points.shape[1] if isinstance(points, Points) else 0
    return interruptibly(copied, points.take, rows)


@formula
def _widen_entry(row: int, k: int, points: NarrowPoints, rows: Array) -> None:
    rows[row, k] = coordinate(points, row, k)


def widened(backend: Backend, points: Record) -> Record:
    """Narrow rows converted to float64, which tiles read faster. Others are left as they are."""
    if not isinstance(points, NarrowPoints):
        return points
    if backend.xp is np:
        require_memory(8 * math.prod(points.shape), "Converting the rows to float64")
    rows = backend.xp.empty(points.shape)
    backend.each_pair(_widen_entry, *points.shape, points, rows)
    return Points(rows, points.pair)


@formula
def _merge_pair(i: int, j: int, points: SparsePoints, tile: Array) -> None:
    tile[i, j] = value(points, i, len(tile) + j)


def _wanted(backend: Backend, left: SparsePoints, right: SparsePoints) -> sparse.Wanted:
    """Index right's rows, which must be distinct, by the columns that left's rows use."""
    xp, (m, d), data = backend.xp, right.shape, right.by_column.data
    place = xp.full(len(right.total), -1, np.int64)
    place[right.chosen] = xp.arange(m)
    lists = xp.empty(len(data), np.int32), xp.empty(len(data), data.dtype)
    wanted = sparse.Wanted(right.chosen, xp.zeros(d, np.int64), *lists)
    backend.each(sparse.ask_for_columns, left.shape[0], left, wanted)
    backend.each(sparse.list_wanted, d, right.by_column, place, wanted)
    return wanted


def fill_tile(
    backend: Backend, left: Record, right: Record, tile: Array, wanted: sparse.Wanted | None = None
) -> None:
    """Left x right, for plain or sparse rows on the device. `wanted` may already index right."""
    if isinstance(left, Points):
        backend.distances(left, right, tile.reshape(-1), Progress(False))
    elif wanted or tile.size * _ROWS_A_PAIR >= len(left.total):
        wanted = wanted or _wanted(backend, left, right)
        backend.each(sparse.fill_row, len(tile), left, wanted, tile)
    else:
        both = left._replace(chosen=backend.xp.concatenate([left.chosen, right.chosen]))
        backend.each_pair(_merge_pair, *tile.shape, both, tile)


def _side(backend: Backend, wanted: int, columns: int) -> int:
    """The side of a square tile that takes no more memory than a band."""
    side = min(wanted, ENTRIES_A_SIDE // columns)
    while backend.band_rows(side + 1) < side:
        side = side * 7 // 8
    return side // 8 * 8 | 8  # an odd number of cache lines spreads a column over the cache


def tiles(backend: Backend, left: Record, right: Record) -> Iterator[tuple[Array, int, int]]:
    """Left x right, band by band. The rows and the tiles are on the device.

    Yields each tile, which the next one overwrites, with its first row and its first column.
    """
    (n, d), m, wanted = left.shape, right.shape[0], None
    if isinstance(left, SparsePoints):  # a band has all the columns, so one index serves every band
        height, width = backend.band_rows(m), m
        wanted = _wanted(backend, left, right) if n > height else None
    else:
        side = _side(backend, min(n, m) + 15, d)  # which it rounds down
        longest = max(side, min(backend.band_rows(side), ENTRIES_A_SIDE // d) // 8 * 8)
        height, width = (side, longest) if n < m else (longest, side)
    buffer = backend.xp.empty(min(height, n) * min(width, m))
    for top in range(0, n, height):
        band = widened(backend, left.take(slice(top, top + height)))
        for first in range(0, m, width):
            columns = widened(backend, right.take(slice(first, first + width)))
            tile = buffer[: band.shape[0] * columns.shape[0]].reshape(band.shape[0], -1)
            fill_tile(backend, band, columns, tile, wanted)
            yield tile, top, first


def _own_tiles(backend: Backend, points: Record, by_rows: bool) -> Iterator[tuple[Array, int, int]]:
    """`tiles` that cover the points' pairs i <= j, in strips of rows or else of columns.

    Either way, a row's tiles come from left to right, and a column's from the top down.
    """
    n, d = points.shape
    side = max(n // _FEWEST_TILES_ACROSS, SHORTEST_SIDE)
    side = _side(backend, side, 1 if isinstance(points, SparsePoints) else d)
    for edge in range(0, n, side):
        strip = points.take(slice(edge, edge + side))
        if by_rows:
            for tile, top, first in tiles(backend, strip, points.take(slice(edge, None))):
                yield tile, edge + top, edge + first
        else:
            for tile, top, first in tiles(backend, points.take(slice(edge + side)), strip):
                yield tile, top, edge + first


def _pairs_above_diagonal(shape: tuple[int, int], top: int, first: int) -> int:
    """How many of a tile's entries have a row before their column."""
    columns = np.arange(first, first + shape[1])
    return int((columns - top).clip(0, shape[0]).sum())


def upper_tiles(
    points: Record, backend: Backend, progress: Progress
) -> Iterator[tuple[Array, int, int]]:
    """`_own_tiles` in the quicker order. `progress` advances by n x n in all."""
    progress.advance(points.shape[0])
    # A strip of dense columns is packed once, and a sparse row meets all its columns at once.
    for tile, top, left in _own_tiles(backend, points, by_rows=isinstance(points, SparsePoints)):
        yield tile, top, left
        progress.advance(2 * _pairs_above_diagonal(tile.shape, top, left))


@formula
def place_entry(down: int, along: int, tile: Array, top: int, first: int, patch: Patch) -> None:
    """Copy one entry of a tile to the patch, if that holds it."""
    i, j = top + down, first + along
    if j >= first_column(patch, i):
        patch.out[np.uint64(row_start(patch, i) + j)] = tile[down, along]


def _can_be_plain(points: Record) -> bool:
    """Whether the rows are dense, and not too many to widen all at once."""
    if isinstance(points, NarrowPoints):
        return math.prod(points.shape) < compact.WIDEST_COPY_BYTES
    return not isinstance(points, SparsePoints)


def distances(
    backend: Backend, left: Record, right: Record | None, out: Array, progress: Progress
) -> None:
    """As `Backend.distances`."""
    if _can_be_plain(left) and _can_be_plain(right):
        backend.distances(widened(backend, left), widened(backend, right), out, progress)
        return
    patch, condensed = whole_patch(out, left.shape[0], right and right.shape[0]), right is None
    left, right = backend.put((left, right))
    found = _own_tiles(backend, left, by_rows=True) if condensed else tiles(backend, left, right)
    for whole, top, first in takewhile(lambda tile: tile[1] < patch.bottom, found):
        tile = whole[: patch.bottom - top]
        there = backend.get(tile) if isinstance(out, np.ndarray) else tile
        home_of(out).each_pair(place_entry, *tile.shape, there, top, first, patch)
        progress.advance(_pairs_above_diagonal(tile.shape, top, first) if condensed else tile.size)


def sweep(
    backend: Backend,
    source: Record,
    queries: Array,
    others: Array,
    lists: Record,
    progress: Progress,
) -> None:
    """As `Backend.sweep`."""
    if not isinstance(source, SparsePoints):
        backend.sweep(source, queries, others, lists, progress)
        return
    targets = backend.xp.sort(backend.xp.concatenate([queries, others]))
    for band, top, _ in tiles(backend, source.take(queries), source.take(targets)):
        backend.select(band, queries[top : top + len(band)], targets, lists)
        progress.advance(band.size)
