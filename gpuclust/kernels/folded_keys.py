"""The keys between groups of rows, folded into the greatest key or into the mean of their roots.

The left rows are cut into runs of one group, and the tensor cores fold each run against every right
row. If a right group is large, its rows are first folded in pieces. Runs and pieces keep every
thread's loop short. These folds only bound values, so their order is free.
"""

from bisect import bisect_right
from collections.abc import Iterator
from typing import NamedTuple

import cupy
import numpy as np

from gpuclust.backend.patches import Patch, first_column, row_start
from gpuclust.clusters.quantised import Quantised
from gpuclust.jit.arithmetic import fma, larger
from gpuclust.jit.decorators import Array, formula
from gpuclust.jit.hints import natural
from gpuclust.kernels import memory
from gpuclust.kernels.code_products import COLUMNS, ROWS, RUN, multiply, packed
from gpuclust.kernels.launch import each, each_pair, paced

# A thread folds two groups of up to this many rows by itself. Larger ones go a piece at a time.
SMALL_GROUP, PIECE = 1024, 4096
# Covers the roots and the sums of a run in float32.
_ROUNDED_DOWN = 1 - 2.0**-16


class Cut(NamedTuple):
    """Groups of rows, cut into parts: at each new group, and at each multiple of some length."""

    slot: Array  # of each row
    share: Array  # of each row in its group's mean, as float32
    part: Array  # of each row
    start: Array  # each part's first row, and then the number of rows
    group: Array  # of each part
    first_part: Array  # of each group, and then the number of parts


class Band(NamedTuple):
    """Some runs against the right rows, or pieces, from `first` on. Those are its columns."""

    folded: Array
    first_run: int
    first: int
    start: Array  # each right group's first column
    share: Array  # of each column in its group's mean


def cut(slots: Array, start: Array, weight: Array, mass: Array, is_left: bool) -> Cut:
    """Into runs, or else pieces. The arrays are as in `Groups`, and no group is empty."""
    is_first = cupy.zeros(len(slots) + 1, bool)
    is_first[:: RUN if is_left else PIECE] = True
    is_first[start] = True
    part, part_start = cupy.cumsum(is_first) - 1, cupy.flatnonzero(is_first)
    group = cupy.searchsorted(start, part_start[:-1], "right") - 1
    found = Cut(slots, cupy.empty(len(slots), np.float32), part, part_start, group, part[start])
    each(_set_share, len(slots), found, weight, mass)
    return found


@formula
def _set_share(row: int, side: Cut, weight: Array, mass: Array) -> None:
    side.share[row] = weight[row] / mass[side.group[side.part[row]]]


@formula
def _set_run(row: int, left: Cut, terms: Array, ints: Array) -> None:
    """Turn a packed row's terms into those of a fold. Rows that only fill up a tile end no run."""
    ints[row, 3] = -1
    if row < len(left.slot):
        terms[row, 2] = left.share[row]
        if left.part[row + 1] != left.part[row]:
            ints[row, 3] = left.part[row]


@formula
def _fold_run(band: Band, run: int, first: int, end: int, farthest: bool, total: float) -> float:
    for j in range(first, end):
        found = np.float64(band.folded[natural(run), natural(j - band.first)])
        total = larger(found, total) if farthest else fma(found, band.share[natural(j)], total)
    return total


@formula
def _fold_piece(run: int, j: int, band: Band, start: Array, farthest: bool, pieces: Band) -> None:
    first, end = start[pieces.first + j], start[pieces.first + j + 1]
    pieces.folded[run, j] = _fold_run(band, run, first, end, farthest, 0.0)


@formula
def _fold_groups(
    down: int, b: int, left: Cut, band: Band, farthest: bool, factor: float, patch: Patch
) -> None:
    a = natural(left.group[natural(band.first_run)] + down)
    if first_column(patch, a) <= b:
        top, bottom = left.first_part[a] - band.first_run, left.first_part[a + 1] - band.first_run
        total, place = 0.0, natural(row_start(patch, a) + b)
        for run in range(max(top, 0), min(bottom, len(band.folded))):
            total = _fold_run(band, run, band.start[b], band.start[b + 1], farthest, total)
        before = patch.out[place] if top < 0 else 0.0  # an earlier band had the group's first runs
        patch.out[place] = larger(total, before) if farthest else fma(total, factor, before)


@formula
def _describe_tile(tile: int, left: Cut, right: Cut, patch: Patch, out: Array) -> None:
    """Its first run, its first and last groups, and the first right piece and row that it needs."""
    rows = len(left.slot)
    run, last = left.part[min(tile * COLUMNS, rows)], left.part[min((tile + 1) * COLUMNS, rows) - 1]
    group = left.group[min(run, last)]
    piece = right.first_part[first_column(patch, group)]
    out[tile, 0], out[tile, 1], out[tile, 2] = run, group, left.group[last]
    out[tile, 3], out[tile, 4] = piece, right.start[piece]


class FoldedKeys:
    """From any groups to the groups of `right`."""

    def __init__(self, quantised: Quantised, right: Cut, farthest: bool) -> None:
        self._quantised, self._right, self._farthest = quantised, right, farthest
        self._rows = packed(quantised, right.slot, as_rows=True)
        self._start = right.start[right.first_part]
        self._is_small = int(cupy.diff(self._start).max()) <= SMALL_GROUP

    def _in_pieces(self, band: Band, first_piece: int) -> Band:
        right, count = self._right, len(self._right.group)
        folded = cupy.empty((len(band.folded), count - first_piece), np.float32)
        ones = cupy.ones(count, np.float32)
        pieces = Band(folded, band.first_run, first_piece, right.first_part, ones)
        each_pair(_fold_piece, *folded.shape, band, right.start, self._farthest, pieces)
        return pieces

    def fill(self, left: Cut, patch: Patch) -> Iterator[tuple[Band, int]]:
        """Fill the patch as `Backend.group_distances` does, band by band.

        Greatest keys are zoomed, and means are not. Yields each band once the patch has taken it
        in, with its number of pairs.
        """
        right, farthest, tiles = self._right, self._farthest, -(-len(left.slot) // COLUMNS)
        kernel = "fold_greatest" if farthest else "fold_roots"
        columns = packed(self._quantised, left.slot, as_rows=False)
        described = cupy.empty((tiles + 1, 5), np.int32)
        each(_set_run, len(columns.terms), left, columns.terms, columns.terms.view(np.int32))
        each(_describe_tile, tiles + 1, left, right, patch, described)
        runs, first_groups, last_groups, first_pieces, firsts = described.get().T.tolist()
        factor = 1.0 if farthest else _ROUNDED_DOWN / self._quantised.zoom
        for tile, end in paced(_bands(runs, memory.scratch_items(4) // len(self._rows.codes))):
            first, height = firsts[tile] // ROWS * ROWS, runs[end] - runs[tile]
            rows = self._rows.part(first, len(self._rows.codes))
            folded = cupy.empty((height, len(rows.codes)), np.float32)
            multiply(kernel, rows, columns.part(tile * COLUMNS, end * COLUMNS), runs[tile], folded)
            band = Band(folded, runs[tile], first, self._start, right.share)
            across = band if self._is_small else self._in_pieces(band, first_pieces[tile])
            groups = last_groups[end - 1] + 1 - first_groups[tile]
            each_pair(_fold_groups, groups, patch.end, left, across, farthest, factor, patch)
            left_rows = min(end * COLUMNS, len(left.slot)) - tile * COLUMNS
            yield band, left_rows * (len(right.slot) - firsts[tile])


def _bands(runs: list[int], most: int) -> Iterator[tuple[int, int]]:
    """Neighbouring tiles with at most that many runs, or else one. `runs` has each tile's first."""
    tile = 0
    while tile < len(runs) - 1:
        end = max(bisect_right(runs, runs[tile] + most) - 1, tile + 1)
        yield tile, end
        tile = end
