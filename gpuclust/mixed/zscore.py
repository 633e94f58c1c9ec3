"""The public `zscore`."""

import math
from typing import Any

import numpy as np

from gpuclust.cpu_fallback.launch import each
from gpuclust.cpu_fallback.simd import WIDTH, repeated
from gpuclust.formulas.arithmetic import fma, larger, mul, smaller, where
from gpuclust.formulas.jit import Array, formula
from gpuclust.inputs.counts import read_count
from gpuclust.inputs.table import Table, read_array, require_rows
from gpuclust.metrics.prepared import scales_under
from gpuclust.mixed.column_lanes import panel_count, read_lanes, write_lanes
from gpuclust.runtime.limits import require_memory

# Sums are taken block by block, so the number of threads changes no bit.
_BLOCK_ROWS = 512
_SAMPLE_ROWS = 15


@formula
def _part(task: int, rows: Array) -> tuple[int, int, int, int]:
    """A task's block and panel, and its first row and their end."""
    block, panel = divmod(task, -(-rows.shape[1] // WIDTH))
    return block, panel, block * _BLOCK_ROWS, min((block + 1) * _BLOCK_ROWS, len(rows))


@formula
def _find_ends(task: int, rows: Array, lows: Array, highs: Array) -> None:
    block, panel, first, end = _part(task, rows)
    low, high = repeated(math.inf, WIDTH), repeated(-math.inf, WIDTH)
    for i in range(first, end):
        x = read_lanes(rows, i, panel)
        low, high = smaller(x, low), larger(x, high)
    write_lanes(lows, block, panel, low)
    write_lanes(highs, block, panel, high)


@formula
def _sum_powers(task: int, rows: Array, recipe: Array, sums: Array) -> None:
    """The count, sum and sum of squares of each column's scaled and shifted values."""
    block, panel, first, end = _part(task, rows)
    scale, shift = read_lanes(recipe, 0, panel), read_lanes(recipe, 1, panel)
    count = total = squares = repeated(0.0, WIDTH)
    for i in range(first, end):
        x = mul(read_lanes(rows, i, panel), scale) - shift
        known = where(x == x, x, 0.0)
        count, total = count + where(x == x, repeated(1.0, WIDTH), 0.0), total + known
        squares = fma(known, known, squares)
    write_lanes(sums[block], 0, panel, count)
    write_lanes(sums[block], 1, panel, total)
    write_lanes(sums[block], 2, panel, squares)


@formula
def _write_scores(task: int, rows: Array, recipe: Array, scores: Array) -> None:
    _, panel, first, end = _part(task, rows)
    scale, shift = read_lanes(recipe, 0, panel), read_lanes(recipe, 1, panel)
    rest, deviation = read_lanes(recipe, 2, panel), read_lanes(recipe, 3, panel)
    for i in range(first, end):
        centred = (mul(read_lanes(rows, i, panel), scale) - shift) - rest
        write_lanes(scores, i, panel, centred / deviation)


def _require_spread(low: Array, high: Array, table: Table, axis: int) -> None:
    for is_faulty, fault in (
        (low > high, "has no values"),
        (np.isinf(low) | np.isinf(high), "has an infinite value"),
        (low == high, "is constant"),
    ):
        if is_faulty.any():
            place = (table.row if axis else table.column)(int(is_faulty.argmax()))
            raise ValueError(f"{place} of X {fault}, so it cannot be standardised: drop it")


def zscore(X: Any, axis: int = 0) -> Array:
    """Give each column a mean of 0 and a standard deviation of 1, as R's `scale` does.

    Parameters
    ----------
    X : n x d table of numbers, or one column as a vector
        Missing values are ignored, and stay NaN. A constant column is an error.
    axis : 0 or 1
        1 standardises each row.

    Returns
    -------
    float64 array of X's shape
        The standard deviation has n - 1 in its denominator.

    Examples
    --------
    >>> zscore([[1, 10], [2, None], [3, 30]]).round(3)
    array([[-1.   , -0.707],
           [ 0.   ,    nan],
           [ 1.   ,  0.707]])
    """
    table = read_array(X, "X")
    shape = table.shape
    table = require_rows(Table(table.dense()[:, None]) if len(shape) == 1 else table)
    if read_count(axis, "axis", least=0) >= len(shape):
        raise ValueError(f"X has shape {shape}, and so no axis {axis}")
    require_memory(16 * table.shape[0] * table.shape[1], "zscore")
    rows = np.asarray(table.dense().T if axis else table.dense(), np.float64)
    blocks, d = -(-len(rows) // _BLOCK_ROWS), rows.shape[1]
    tasks, lows, highs = blocks * panel_count(d), np.empty((blocks, d)), np.empty((blocks, d))
    each(_find_ends, tasks, rows, lows, highs)
    low, high = lows.min(axis=0), highs.max(axis=0)
    _require_spread(low, high, table, axis)

    # A power of two keeps squares in range. Sums cancel little about a median of a few rows, and
    # where that lies far out, they are taken again about the mean.
    recipe, sums, scores = np.empty((4, d)), np.empty((blocks, 3, d)), np.empty_like(rows)
    few = np.sort(rows[:: 1 + len(rows) // _SAMPLE_ROWS], axis=0)
    recipe[0] = scales_under(np.maximum(high, -low))
    recipe[1] = np.fmax(few[len(few) // 2], low) * recipe[0]
    for is_last in False, True:
        each(_sum_powers, tasks, rows, recipe, sums)
        count, total, squares = sums.sum(axis=0)
        recipe[2] = total / count
        excess = total * recipe[2]
        if is_last or not (is_far := 2 * excess > squares).any():
            break
        recipe[1] += recipe[2] * is_far
    recipe[3] = np.sqrt((squares - excess) / (count - 1))
    each(_write_scores, tasks, rows, recipe, scores)
    return (scores.T if axis else scores).reshape(shape)
