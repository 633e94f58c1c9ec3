"""Exact distances between rows or groups of rows, four rows against one panel at a time."""

import math
from typing import Any

import numpy as np

from gpuclust.backend.patches import Patch, first_column, row_start, whole_patch
from gpuclust.jit.decorators import Array, Real, Record, formula
from gpuclust.jit.hints import keep_rolled
from gpuclust.jit.products import HAS_AVX512
from gpuclust.jit.simd import WIDTH, fetch, lane, load, repeated, store
from gpuclust.jit.threads import each, ticker
from gpuclust.pairs.formulas import finish, start, step
from gpuclust.pairs.groups import Groups, cuts_between, fold, mean_of
from gpuclust.pairs.points import Points, column_count, coordinate
from gpuclust.runtime.progress import Progress

# A tile's panels stay in a core's L2 cache while its rows pass over them.
TILE_BYTES = 2**17
BAND_ROWS = 64
# Between groups, the band stays there. A tile's ends waste up to one panel, so tiles are long.
GROUP_BAND_ROWS, GROUP_TILE_ROWS = 96, 768
# Four rows against this many keep the fma units busy, where there are registers enough.
_GROUP_LANES = 4 * WIDTH if HAS_AVX512 else WIDTH


@formula
def _pack_panel(panel: int, points: Record, order: Array, panels: Array) -> None:
    for place in range(panels.shape[2]):
        row = order[min(panel * panels.shape[2] + place, len(order) - 1)]
        for k in range(panels.shape[1]):
            panels[panel, k, place] = coordinate(points, row, k)


def on_cache_lines(shape: tuple[int, ...], dtype: Any = np.float64) -> Array:
    """Zeros that start where a cache line does."""
    size = math.prod(shape)
    buffer = np.zeros(size + 64, dtype)
    skip = -buffer.ctypes.data % 64 // buffer.itemsize
    return buffer[skip : skip + size].reshape(shape)


def pack_panels(source: Array | Record, order: Array, lanes: int = WIDTH) -> Array:
    """Some rows as panels x columns x lanes, on cache lines, padded with the last row."""
    points = Points(source, 0) if isinstance(source, np.ndarray) else source
    dtype = getattr(source, "dtype", np.float64)
    panels = on_cache_lines((-(-len(order) // lanes), points.shape[1], lanes), dtype)
    each(_pack_panel, len(panels), points, order, panels)
    return panels


@formula
def four_places(first: int, last: int) -> tuple[int, ...]:
    """Four neighbouring places. Past `last`, that one repeats."""
    return first, min(first + 1, last), min(first + 2, last), min(first + 3, last)


@formula
def four_rows(
    points: Record, chosen: tuple[int, ...], panels: Array, panel: int, zeros: Real
) -> tuple[Real, ...]:
    """The distances from four chosen rows to the rows of a panel, which is as wide as `zeros`."""
    pair, width = points.pair, column_count(points)
    a = b = c = d = start(pair, zeros)
    for k in range(width):
        keep_rolled()
        column = load(panels, (panel * width + k) * panels.shape[-1], zeros)
        a = step(pair, a, column, coordinate(points, chosen[0], k))
        b = step(pair, b, column, coordinate(points, chosen[1], k))
        c = step(pair, c, column, coordinate(points, chosen[2], k))
        d = step(pair, d, column, coordinate(points, chosen[3], k))
    return finish(pair, a), finish(pair, b), finish(pair, c), finish(pair, d)


@formula
def _fill_tile(
    tile: int, left: Points, panels: Array, shape: tuple[int, int], patch: Patch
) -> None:
    band_rows, tile_panels = shape
    across = -(-len(panels) // tile_panels)
    first_row, first_panel = tile // across * band_rows, tile % across * tile_panels
    last_row = min(first_row + band_rows, patch.bottom) - 1
    for i in range(first_row, last_row + 1, 4):
        chosen, diagonal = four_places(i, last_row), first_column(patch, i) // WIDTH
        for panel in range(max(first_panel, diagonal), min(first_panel + tile_panels, len(panels))):
            found, j = four_rows(left, chosen, panels, panel, repeated(0.0, WIDTH)), panel * WIDTH
            if first_column(patch, i + 3) <= j <= patch.end - WIDTH:
                for r in range(4):
                    store(patch.out, row_start(patch, chosen[r]) + j, found[r])
                continue
            for r in range(4):
                first = max(j, first_column(patch, chosen[r]))
                for column in range(first, min(j + WIDTH, patch.end)):
                    keep_rolled()  # or its set-up would slow the whole panels too
                    patch.out[row_start(patch, chosen[r]) + column] = lane(found[r], column - j)


def distances(left: Points, right: Points | None, out: Array, progress: Progress) -> None:
    patch = whole_patch(out, len(left.rows), right and len(right.rows))
    panels = pack_panels((right or left).rows, np.arange(patch.end))
    tile_panels = max(1, TILE_BYTES // panels[0].nbytes)
    tiles = -(-patch.bottom // BAND_ROWS) * -(-len(panels) // tile_panels)
    tick = ticker(progress, tiles, out.size, triangular=patch.bottom == patch.end - 1)
    each(_fill_tile, tiles, left, panels, (BAND_ROWS, tile_panels), patch, tick=tick)


@formula
def _fill_group_tile(
    tile: int, sides: tuple[Groups, ...], panels: Array, group_of: Array, cuts: Record, patch: Patch
) -> None:
    """Distances are summed or maximised while they are still in registers.

    A tile is whole groups on both sides, so each total is folded by one thread, in order.
    """
    (left, right), out = sides, patch.out
    band, across = tile % (len(cuts[0]) - 1), tile // (len(cuts[0]) - 1)
    top, bottom, first, end = cuts[0][band], cuts[0][band + 1], cuts[1][across], cuts[1][across + 1]
    if patch.condensed:
        first, bottom = max(first, top + 1), min(bottom, end - 1)
        if first >= end:
            return
    zeros, last_row = repeated(0.0, _GROUP_LANES), left.start[bottom] - 1
    for a in range(top, bottom):
        for b in range(max(first, first_column(patch, a)), end):
            out[row_start(patch, a) + b] = 0.0
    for panel in range(right.start[first] // _GROUP_LANES, -(-right.start[end] // _GROUP_LANES)):
        low = max(panel * _GROUP_LANES, right.start[first])
        high = min((panel + 1) * _GROUP_LANES, right.start[end])
        a, column = top, zeros
        for i in range(left.start[top], last_row + 1, 4):
            found = four_rows(left.points, four_places(i, last_row), panels, panel, zeros)
            for r in range(min(4, last_row + 1 - i)):
                column = fold(left.farthest, column, fetch(left.weight, i + r), found[r])
                if i + r + 1 == fetch(left.start, a + 1):
                    for j in range(max(low, fetch(right.start, first_column(patch, a))), high):
                        place = np.uint64(row_start(patch, a) + fetch(group_of, j))
                        part = lane(column, j & (_GROUP_LANES - 1))
                        out[place] = fold(left.farthest, out[place], fetch(right.weight, j), part)
                    a, column = a + 1, zeros
    for a in range(top, top if left.farthest else bottom):
        offset = row_start(patch, a)
        for b in range(max(first, first_column(patch, a)), end):
            out[offset + b] = mean_of(out[offset + b], left.mass[a], right.mass[b])


def group_distances(left: Groups, right: Groups | None, out: Array, progress: Progress) -> None:
    other, patch = right or left, whole_patch(out, len(left.mass), right and len(right.mass))
    group_of = np.repeat(np.arange(patch.end), np.diff(other.start))
    panels = pack_panels(other.points.rows, np.arange(len(group_of)), _GROUP_LANES)
    down = np.unique(np.minimum(cuts_between(left.start, GROUP_BAND_ROWS), patch.bottom))
    along = cuts_between(other.start, GROUP_TILE_ROWS)
    tiles, height = (len(down) - 1) * (len(along) - 1), int(left.start[patch.bottom])
    tick = ticker(progress, tiles, height * (len(group_of) - height // 2 * patch.condensed))
    each(_fill_group_tile, tiles, (left, other), panels, group_of, (down, along), patch, tick=tick)
