"""The public `zscore`.

A panel of neighbouring columns is read as one SIMD vector, in any memory layout. Each lane goes
down its own column in order, so the layout changes no bit of a sum.
"""

import numpy as np

from gpuclust.aliases import Data, Floats, Values
from gpuclust.inputs.counts import read_count, read_weights
from gpuclust.inputs.table import Table, read_array, require_rows
from gpuclust.jit.arithmetic import fma, larger, mul, smaller, where
from gpuclust.jit.decorators import Array, Real, formula
from gpuclust.jit.hints import natural
from gpuclust.jit.simd import WIDTH, lane, load, repeated, store, with_lane
from gpuclust.jit.threads import each
from gpuclust.metrics.prepared import scales_under
from gpuclust.runtime.limits import require_memory

# Sums are taken block by block, so the number of threads changes no bit.
_BLOCK_ROWS = 512
SAMPLE_ROWS = 15
_MOST_CANCELLED = 0.8  # the share of a sum of squares, with a shift 2 standard deviations off
# Rows of over 256 bytes are read 8 at a time, few enough for the prefetcher to follow.
_RUN_ROWS, _LONG_ROW_BYTES = 8, 256
# A wide table has few blocks, so they are cut by columns too. A task reads up to 8 MB.
_TASK_PANELS = 2048 // WIDTH


@formula
def _column(rows: Array, panel: int, place: int) -> int:
    """Spare lanes repeat the last column."""
    return natural(min(panel * WIDTH + place, rows.shape[1] - 1))


@formula
def _is_one_vector(rows: Array, panel: int) -> bool:
    (down, along), d = rows.strides, rows.shape[1]
    return (along == rows.itemsize) & (down == along * d) & ((panel + 1) * WIDTH <= d)


@formula
def _read(rows: Array, i: int, panel: int) -> Real:
    if _is_one_vector(rows, panel):
        return load(rows, i * rows.shape[1] + panel * WIDTH, WIDTH)
    lanes = repeated(0.0, WIDTH)
    for place in range(WIDTH):
        lanes = with_lane(lanes, place, rows[natural(i), _column(rows, panel, place)])
    return lanes


@formula
def _write(rows: Array, i: int, panel: int, lanes: Real) -> None:
    if _is_one_vector(rows, panel):
        store(rows, i * rows.shape[1] + panel * WIDTH, lanes)
        return
    for place in range(WIDTH):
        rows[natural(i), _column(rows, panel, place)] = lane(lanes, place)


@formula
def _share_of(task: int, rows: Array) -> tuple[int, int, int, int, range]:
    """The task's block, its first and end rows, the rows to read in one run, and its panels."""
    count = -(-rows.shape[1] // WIDTH)
    block, part = divmod(task, -(-count // _TASK_PANELS))
    run = _RUN_ROWS if rows.strides[0] > _LONG_ROW_BYTES else _BLOCK_ROWS
    panels = range(part * _TASK_PANELS, min((part + 1) * _TASK_PANELS, count))
    return block, block * _BLOCK_ROWS, min((block + 1) * _BLOCK_ROWS, len(rows)), run, panels


@formula
def _find_ends(task: int, rows: Array, lows: Array, highs: Array) -> None:
    block, first, end, run, panels = _share_of(task, rows)
    for top in range(first, end, run):
        for panel in panels:
            low, high = _read(lows, block, panel), _read(highs, block, panel)
            for i in range(top, min(top + run, end)):
                x = _read(rows, i, panel)
                low, high = smaller(x, low), larger(x, high)
            _write(lows, block, panel, low)
            _write(highs, block, panel, high)


@formula
def _sum_powers(task: int, rows: Array, counts: Array, recipe: Array, sums: Array) -> None:
    """The count, sum and sum of squares of each column's scaled and shifted values."""
    block, first, end, run, panels = _share_of(task, rows)
    own = sums[block]
    for top in range(first, end, run):
        for panel in panels:
            scale, shift = _read(recipe, 0, panel), _read(recipe, 1, panel)
            count, total, squares = _read(own, 0, panel), _read(own, 1, panel), _read(own, 2, panel)
            for i in range(top, min(top + run, end)):
                x = mul(_read(rows, i, panel), scale) - shift
                known, times = where(x == x, x, 0.0), repeated(counts[i], WIDTH)
                weighted = mul(times, known)
                count, total = count + where(x == x, times, 0.0), total + weighted
                squares = fma(weighted, known, squares)
            _write(own, 0, panel, count)
            _write(own, 1, panel, total)
            _write(own, 2, panel, squares)


@formula
def _write_scores(task: int, rows: Array, recipe: Array, scores: Array) -> None:
    """`recipe` has each column's scale, shift, mean after the shift, and standard deviation."""
    _, first, end, run, panels = _share_of(task, rows)
    for top in range(first, end, run):
        for panel in panels:
            scale, shift = _read(recipe, 0, panel), _read(recipe, 1, panel)
            rest, deviation = _read(recipe, 2, panel), _read(recipe, 3, panel)
            for i in range(top, min(top + run, end)):
                centred = (mul(_read(rows, i, panel), scale) - shift) - rest
                _write(scores, i, panel, centred / deviation)


def _require_spread(low: Array, high: Array, table: Table, axis: int) -> None:
    for is_faulty, fault in (
        (low > high, "has no values"),
        (np.isinf(low) | np.isinf(high), "has an infinite value"),
        (low == high, "is constant"),
    ):
        if is_faulty.any():
            place = (table.row if axis else table.column)(int(is_faulty.argmax()))
            raise ValueError(f"{place} of X {fault}, so it cannot be standardised: drop it")


def zscore(X: Data, axis: int = 0, *, weights: Values | None = None) -> Floats:
    """Give each column a mean of 0 and a standard deviation of 1, as R's `scale` does.

    Parameters
    ----------
    X : n x d table of numbers, or one column as a vector
        Missing values are ignored, and stay NaN.
    axis : 0 or 1
        1 standardises each row.
    weights : n whole numbers, optional
        How many times each row occurs. The scores are those of the repeated rows.

    Returns
    -------
    float64 array of X's shape
        The standard deviation has n - 1 in its denominator.

    Raises
    ------
    ValueError
        If a column is constant. The message names it.

    See Also
    --------
    daisy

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
    counts = read_weights(weights, table.shape[0])
    counts = np.ones(len(rows)) if axis else counts  # a row's own scores are its copies' too
    blocks, d = -(-len(rows) // _BLOCK_ROWS), rows.shape[1]
    tasks = blocks * -(-d // (_TASK_PANELS * WIDTH))
    lows, highs = np.full((blocks, d), np.inf), np.full((blocks, d), -np.inf)
    each(_find_ends, tasks, rows, lows, highs)
    low, high = lows.min(axis=0), highs.max(axis=0)
    _require_spread(low, high, table, axis)

    # Scaling by a power of two keeps the squares in range. Shifting by the median of a few rows
    # keeps the sums from cancelling. If that median is far from the mean, they are taken again.
    recipe, scores = np.empty((4, d)), np.empty_like(rows)
    few = np.sort(rows[:: 1 + len(rows) // SAMPLE_ROWS], axis=0)
    recipe[0] = scales_under(np.maximum(high, -low))
    recipe[1] = np.fmax(few[len(few) // 2], low) * recipe[0]
    for is_last in False, True:
        each(_sum_powers, tasks, rows, counts, recipe, sums := np.zeros((blocks, 3, d)))
        count, total, squares = sums.sum(axis=0)
        recipe[2] = total / count
        excess = total * recipe[2]
        if is_last or not (is_far := excess > _MOST_CANCELLED * squares).any():
            break
        recipe[1] += recipe[2] * is_far
    recipe[3] = np.sqrt((squares - excess) / (count - 1))
    each(_write_scores, tasks, rows, recipe, scores)
    return (scores.T if axis else scores).reshape(shape)
