"""The public `zscore`."""

from typing import Any

import numpy as np

from gpuclust.cpu_fallback.launch import each
from gpuclust.formulas.arithmetic import fma, larger, mul, smaller, where
from gpuclust.formulas.jit import Array, formula
from gpuclust.inputs.counts import read_count
from gpuclust.inputs.table import Table, read_array, require_rows
from gpuclust.runtime.limits import require_memory

# Sums are taken block by block, so the number of threads changes no bit.
_BLOCK_ROWS = 1024


@formula
def _find_ends(block: int, rows: Array, low: Array, high: Array) -> None:
    part, least, most = (
        rows[block * _BLOCK_ROWS : (block + 1) * _BLOCK_ROWS],
        low[block],
        high[block],
    )
    for i in range(len(part)):
        for k in range(part.shape[1]):
            least[k], most[k] = smaller(part[i, k], least[k]), larger(part[i, k], most[k])


@formula
def _sum_powers(block: int, rows: Array, scale: Array, shift: Array, sums: Array) -> None:
    """The count, sum and sum of squares of each column's scaled and shifted values."""
    part = rows[block * _BLOCK_ROWS : (block + 1) * _BLOCK_ROWS]
    count, total, squares = sums[block, 0], sums[block, 1], sums[block, 2]
    for i in range(len(part)):
        for k in range(part.shape[1]):
            x = mul(part[i, k], scale[k]) - shift[k]
            known = where(x == x, x, 0.0)
            count[k] += where(x == x, 1.0, 0.0)
            total[k] += known
            squares[k] = fma(known, known, squares[k])


@formula
def _write_scores(i: int, rows: Array, recipe: Array, scores: Array) -> None:
    for k in range(rows.shape[1]):
        scores[i, k] = ((mul(rows[i, k], recipe[0, k]) - recipe[1, k]) - recipe[2, k]) / recipe[
            3, k
        ]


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
    rows = np.ascontiguousarray(table.dense().T if axis else table.dense(), np.float64)
    blocks, d = -(-len(rows) // _BLOCK_ROWS), rows.shape[1]
    lows, highs = np.full((blocks, d), np.inf), np.full((blocks, d), -np.inf)
    each(_find_ends, blocks, rows, lows, highs)
    low, high = lows.min(axis=0), highs.max(axis=0)
    _require_spread(low, high, table, axis)

    # A power of two keeps squares in range. The second pass, about the mean, does not cancel.
    scale = np.ldexp(1.0, np.clip(-np.frexp(np.maximum(high, -low))[1], -1000, 1000))
    shift, rest = low * scale, np.zeros(d)
    for _ in range(2):
        shift, sums = shift + rest, np.zeros((blocks, 3, d))
        each(_sum_powers, blocks, rows, scale, shift, sums)
        count, total, squares = sums.sum(axis=0)
        rest = total / count
    deviation, scores = np.sqrt((squares - total * rest) / (count - 1)), np.empty(rows.shape)
    each(_write_scores, len(rows), rows, np.stack([scale, shift, rest, deviation]), scores)
    return (scores.T if axis else scores).reshape(shape)
