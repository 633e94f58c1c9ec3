"""Exact distances between rows or groups of rows, by the fastest tile that suits the rows."""

from collections.abc import Iterator
from typing import NamedTuple

import cupy
from numba import cuda

from gpuclust.backend.folded_bands import fold_bands
from gpuclust.backend.patches import Patch, first_column, row_start, whole_patch
from gpuclust.backend.protocol import Backend
from gpuclust.jit.decorators import Array, Record, formula
from gpuclust.jit.hints import natural
from gpuclust.kernels import memory
from gpuclust.kernels.compiler import raw_kernel
from gpuclust.kernels.launch import (
    BLOCK_THREADS,
    WARP,
    WARPS,
    each_block,
    paced,
    run_blocks,
    thread_of_block,
)
from gpuclust.pairs.formulas import Bits, Euclidean, Squared, State, finish, start, step
from gpuclust.pairs.groups import Groups
from gpuclust.pairs.points import Points, column_count, coordinate, value_between
from gpuclust.runtime.progress import Progress

# As in tiles.cu, which counts the bits of two rows in an int32.
_TUNED_ROWS, _TUNED_COLUMNS = 64, 128
_MOST_WORDS = 2**23
# The generic tile keeps 4 x 2 states a thread, which leaves registers for any formula.
_DOWN = 4
_ROWS, _COLUMNS = WARPS * _DOWN, 2 * WARP
_SIDES = _ROWS + _COLUMNS
_DEPTH = 16
_STAGED_AT_ONCE = BLOCK_THREADS // _DEPTH
_PITCH = _SIDES + 1  # odd, to spread one row's coordinates over the banks
# Coordinates compared in one launch. At a T4's rated float64 speed the tuned tile needs 0.07 s for
# them, and the generic one 0.3 s for Minkowski's power, the slowest formula.
TUNED_WORK, GENERIC_WORK = 2**32, 2**29
# In so few columns, a distance costs less than writing it to a band and reading it again.
_MOST_UNTILED_COLUMNS = 4


@formula
def _is_inside(patch: Patch, i: int, j: int) -> bool:
    return i < patch.bottom and j < patch.end and (i < j or not patch.condensed)


@formula
def _stage(
    staged: Array, left: Record, right: Record, patch: Patch, corner: tuple[int, int], done: int
) -> None:
    """Copy the next coordinates of the tile's left rows and right rows, padding with the last."""
    (top, first), thread = corner, thread_of_block()
    k, own, column = thread % _DEPTH, thread // _DEPTH, natural(done + thread % _DEPTH)
    if column < column_count(left):
        for side in range(0, _ROWS, _STAGED_AT_ONCE):
            row = min(top + side + own, patch.bottom - 1)
            staged[k, side + own] = coordinate(left, row, column)
        for side in range(0, _COLUMNS, _STAGED_AT_ONCE):
            row = min(first + side + own, patch.end - 1)
            staged[k, _ROWS + side + own] = coordinate(right, row, column)


@formula
def _step_column(
    pair: Record, states: tuple[State, ...], xs: tuple[float, ...], y: float
) -> tuple[State, ...]:
    return (
        step(pair, states[0], xs[0], y),
        step(pair, states[1], xs[1], y),
        step(pair, states[2], xs[2], y),
        step(pair, states[3], xs[3], y),
    )


@formula
def _fill_tile(tile: int, left: Record, right: Record, like: Array, patch: Patch) -> None:
    """Laid out as in tiles.cu. Coordinates have the type of `like`."""
    pair, width = left.pair, column_count(left)
    staged = cuda.shared.array((_DEPTH, _PITCH), like.dtype)
    along, down = divmod(tile, -((patch.top - patch.bottom) // _ROWS))
    top, first = patch.top + down * _ROWS, patch.first + along * _COLUMNS
    if patch.condensed and first + _COLUMNS - 1 <= top:
        return
    own, lane = thread_of_block() // WARP * _DOWN, thread_of_block() % WARP
    zero = start(pair, 0.0)
    near: tuple[State, ...] = zero, zero, zero, zero
    far = near
    for done in range(0, width, _DEPTH):
        _stage(staged, left, right, patch, (top, first), done)
        cuda.syncthreads()
        for column in range(min(_DEPTH, width - done)):
            k = natural(column)
            xs = staged[k, own], staged[k, own + 1], staged[k, own + 2], staged[k, own + 3]
            near = _step_column(pair, near, xs, staged[k, _ROWS + lane])
            far = _step_column(pair, far, xs, staged[k, _ROWS + WARP + lane])
        cuda.syncthreads()
    for r in range(_DOWN):
        i, j = top + own + r, first + lane
        if _is_inside(patch, i, j):
            patch.out[natural(row_start(patch, i) + j)] = finish(pair, near[r])
        if _is_inside(patch, i, j + WARP):
            patch.out[natural(row_start(patch, i) + j + WARP)] = finish(pair, far[r])


def whole_tiles(rows: int) -> int:
    """That many left rows, rounded down to whole tiles unless that leaves none."""
    return rows // _TUNED_ROWS * _TUNED_ROWS or rows


def _tiles_in(patch: Patch, rows: int, columns: int) -> int:
    return -((patch.top - patch.bottom) // rows) * -((patch.first - patch.end) // columns)


def fill_tuned(name: str, left: Array, right: Array, patch: Patch, *last: float) -> None:
    """Launch a kernel of tiles.cu."""
    (out, *edges), width = patch, left.shape[1]
    tiles = _tiles_in(patch, _TUNED_ROWS, _TUNED_COLUMNS)
    most = 1 + TUNED_WORK // (_TUNED_ROWS * _TUNED_COLUMNS * width)
    parameters = left, right, width, *map(int, edges), out, out.itemsize, *last
    run_blocks(raw_kernel("tiles.cu", name), tiles, BLOCK_THREADS, most, parameters)


def _is_plain(side: Record) -> bool:
    return isinstance(side, Points) and side.rows.itemsize == 8 and side.rows.flags.c_contiguous


def fill_patch(left: Record, right: Record, patch: Patch) -> None:
    """From dense rows. They and the patch are on the device."""
    pair, width, are_plain = left.pair, left.shape[1], _is_plain(left) and _is_plain(right)
    if are_plain and isinstance(pair, Euclidean):
        fill_tuned("squares_tile", left.rows, right.rows, patch, 1, float(pair.unit), 1.0)
    elif are_plain and isinstance(pair, Squared):
        scale = float(pair.unit), float(pair.factor)
        fill_tuned("squares_tile", left.rows, right.rows, patch, 0, *scale)
    elif are_plain and isinstance(pair, Bits) and width <= _MOST_WORDS:
        fill_tuned("bits_tile", left.rows, right.rows, patch, *map(float, pair))
    else:
        most = 1 + GENERIC_WORK // (_ROWS * _COLUMNS * width)
        like = left.rows if isinstance(left, Points) else cupy.empty(0)
        each_block(_fill_tile, _tiles_in(patch, _ROWS, _COLUMNS), most, left, right, like, patch)


def _bands(whole: Patch, most: int) -> Iterator[Patch]:
    """Whole rows of at most `most` pairs, or else one row."""
    top = 0
    while top < whole.bottom:
        first = first_column(whole, top)
        bottom = min(top + whole_tiles(max(1, most // (whole.end - first))), whole.bottom)
        begin, end = (row_start(whole, i) + first_column(whole, i) for i in (top, bottom))
        yield whole._replace(out=whole.out[begin:end], top=top, bottom=bottom, first=first)
        top = bottom


def _fill_host(left: Points, right: Points, whole: Patch, progress: Progress) -> None:
    (left, right), out = memory.put((left, right)), whole.out
    most = min(memory.scratch_items(out.itemsize), memory.MOST_COPIED_BYTES // out.itemsize)
    scratch = cupy.empty(min(max(most, whole.end), len(out)), out.dtype)
    for band in _bands(whole, most):
        on_device = scratch[: len(band.out)]
        fill_patch(left, right, band._replace(out=on_device))
        on_device.get(out=band.out)
        progress.advance(len(band.out))


def distances(left: Points, right: Points | None, out: Array, progress: Progress) -> None:
    if not len(out):
        return
    other, whole = right or left, whole_patch(out, left.shape[0], right and right.shape[0])
    if not isinstance(out, cupy.ndarray):
        try:
            return _fill_host(left, other, whole, progress)
        finally:
            memory.release()
    if out.device.id != (current := cupy.cuda.runtime.getDevice()):
        raise ValueError(
            f"out is on GPU {out.device.id} and the current GPU is {current}: "
            "make the call inside `with out.device:`"
        )
    left, other = memory.put((left, other))
    for band in paced(_bands(whole, memory.MOST_SCRATCH_BYTES // out.itemsize)):
        fill_patch(left, other, band)
        progress.advance(len(band.out))


class _Between(NamedTuple):
    left: Record
    right: Record

    def value(self, a: int, b: int) -> float:
        return value_between(self.left, a, self.right, b)


def group_distances(
    backend: Backend, left: Groups, right: Groups | None, out: Array, progress: Progress
) -> None:
    sides = _Between(left.points, (right or left).points)

    def fill(top: int, first: int, values: Array) -> Record | None:
        if left.points.shape[1] <= _MOST_UNTILED_COLUMNS:
            return sides
        height, span = values.shape
        fill_patch(*sides, Patch(values.reshape(-1), top, top + height, first, first + span))
        return None

    fold_bands(backend, left, right, out, fill, progress, paced)
