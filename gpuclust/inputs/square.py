"""Square matrices of distances, and their condensed form."""

import math
from typing import Any, NamedTuple

import numpy as np

from gpuclust.inputs.table import Table, home_of, is_sparse
from gpuclust.jit.arithmetic import larger, smaller
from gpuclust.jit.decorators import Array, formula
from gpuclust.jit.hints import natural, prefetch
from gpuclust.jit.threads import each
from gpuclust.pairs.condensed import pair_count, row_offset
from gpuclust.runtime.limits import require_matrix_memory, require_memory
from gpuclust.runtime.slices import row_slices

# How far from symmetric rounding may leave a matrix, relative to its largest entry.
_ROUNDING = 2e-6
# A block and its mirror image fit in L2 cache together.
_BLOCK = 128
_ROWS_AHEAD = 4
# Random points have each row's least value on the diagonal once in n^n times: here, in 46,656.
_FEWEST_TELLING_ROWS = 6


class Survey(NamedTuple):
    """The range of a square matrix, and how far it is from symmetric."""

    least: float
    greatest: float
    asymmetry: float  # inf if a NaN faces a number
    tolerance: float  # the asymmetry that rounding could explain
    filled: Any  # if one side is all 0 or NaN, a view with the other above its diagonal; else None


def as_floats(values: Array) -> Array:
    """A C-ordered, read-only float64 or float32 array: a view where possible."""
    if not isinstance(values, np.ndarray):
        dtype = np.float32 if values.dtype == np.float32 else np.float64
        return home_of(values).xp.ascontiguousarray(values, dtype)
    if values.dtype not in (np.float64, np.float32) or not values.flags.c_contiguous:
        require_memory(values.size * 8, f"Converting {values.size:,} distances to float64")
        given, values = values, np.empty(values.shape)
        for part in row_slices(len(given), math.prod(given.shape[1:])):
            values[part] = given[part]
    view = values.view()
    view.flags.writeable = False  # one compiled kernel then serves memory maps too
    return view


@formula
def _survey_band(band: int, height: int, square: Array, found: Array) -> None:
    n, first = len(square), band * height
    least, greatest, asymmetry = math.inf, -math.inf, 0.0
    upper = lower = 0.0  # some magnitude on that side of the diagonal, if any is not 0
    for left in range(first, n, _BLOCK):
        for i in range(first, min(first + height, n)):
            for k in range(0, height, 8):  # a row of the next block's mirror image
                prefetch(square[min(left + _BLOCK + i - first, n - 1)], first + k)
            for j in range(max(left, i), min(left + _BLOCK, n)):
                above, below = np.float64(square[i, j]), np.float64(square[j, i])
                if above != below:
                    unmatched = math.isnan(above) != math.isnan(below)
                    asymmetry = larger(math.inf if unmatched else abs(above - below), asymmetry)
                    if abs(below) < math.inf:
                        least, greatest = smaller(below, least), larger(below, greatest)
                if abs(above) < math.inf:
                    least, greatest = smaller(above, least), larger(above, greatest)
                if (upper == 0.0 or lower == 0.0) and j > i:
                    upper, lower = larger(abs(above), upper), larger(abs(below), lower)
    found[band, 0], found[band, 1], found[band, 2] = least, greatest, asymmetry
    found[band, 3], found[band, 4] = upper, lower


def rounding_allowance(largest: float, dtype: Any) -> float:
    """How far distances up to this size may be under 0, or from their mirror images."""
    if dtype == np.float32:  # 1 - similarity is off by roundings of 1, however small it is
        largest = max(largest, min(1.0, 1e3 * largest))
    return _ROUNDING * largest


def survey(square: Any) -> Survey:
    """`square` is sparse, or floats on either device. The range of those leaves out NaN and inf."""
    if is_sparse(square):
        from scipy.sparse import tril, triu

        least, greatest, asymmetry = square.min(), square.max(), abs(square - square.T).max()
        has_upper, has_lower = triu(square, 1).data.any(), tril(square, -1).data.any()
    else:
        home, height = home_of(square), _BLOCK if isinstance(square, np.ndarray) else 1
        found = home.xp.empty((-(-len(square) // height), 5))
        home.each(_survey_band, len(found), height, square, found)
        found = home.get(found)
        least, greatest, asymmetry = found[:, 0].min(), found[:, 1].max(), found[:, 2].max()
        has_upper, has_lower = found[:, 3:].any(axis=0)
    tolerance = rounding_allowance(max(greatest, -least, 0.0), square.dtype)
    filled = None if has_lower == has_upper else square.T if has_lower else square
    return Survey(least, greatest, asymmetry, tolerance, filled)


def diagonal_of(square: Array) -> Array:
    return home_of(diagonal := square.diagonal()).get(diagonal)


def _end_on_diagonal(square: Any) -> str | None:
    """Whether the diagonal has every row's "least" value, or its "greatest", and not both."""
    diagonal = square.diagonal()[:, None]
    if is_sparse(square):  # only the ends of each row matter
        square = np.column_stack([square.min(axis=1).toarray(), square.max(axis=1).toarray()])
    is_least = is_greatest = True
    for part in row_slices(*square.shape):
        is_least = is_least and not (square[part] < diagonal[part]).any()
        is_greatest = is_greatest and not (square[part] > diagonal[part]).any()
    return None if is_least == is_greatest else "least" if is_least else "greatest"


def why_not_points(values: Any) -> str | None:
    """What makes a square table look like distances or similarities, if anything does."""
    if (n := values.shape[0]) < 3:
        return None
    square = values.astype(np.float64) if is_sparse(values) else as_floats(values)
    found = survey(square)
    is_constant = found.greatest - found.least <= found.tolerance
    if found.asymmetry <= found.tolerance and not is_constant:
        return "is square and symmetric"
    if found.filled is not None:
        return "is square and filled on only one side of its diagonal"
    diagonal = diagonal_of(square)
    could_be_chance = n < _FEWEST_TELLING_ROWS and diagonal.min() < diagonal.max()
    if could_be_chance or np.isnan(diagonal).any() or not (end := _end_on_diagonal(square)):
        return None
    return f"is square, with each row's {end} value on its diagonal"


def require_symmetric(table: Table, square: Array, found: Survey) -> None:
    if found.asymmetry > found.tolerance:
        square = home_of(square).get(square)
        for i, row in enumerate(square):
            agree = np.isclose(row, square[:, i], 0, found.tolerance, equal_nan=True)
            if not agree.all():
                j = int(agree.argmin())
                raise ValueError(
                    f"a distance matrix must be symmetric, but {table.row(i)}, {table.column(j)} "
                    f"is {row[j]} and {table.row(j)}, {table.column(i)} is {square[j, i]}"
                )
    _require_zero_diagonal(table, diagonal_of(square), found.tolerance)


def _require_zero_diagonal(table: Table, diagonal: Array, tolerance: float) -> None:
    is_zero = np.abs(diagonal) <= tolerance
    if not is_zero.all():
        i = int(is_zero.argmin())
        raise ValueError(
            f"a distance matrix must have zeros on its diagonal, but {table.row(i)} has "
            f"{diagonal[i]}. If it holds similarities, convert them first, such as by 1 - S"
        )


@formula
def _condense_row(i: int, square: Array, tolerance: float, y: Array) -> None:
    n = len(square)
    source, target = square[i, i + 1 :], y[row_offset(n, i) + i + 1 :]
    for k in range(len(source)):
        target[k] = 0.0 if -tolerance <= source[k] <= 0.0 else source[k]


def require_square(table: Table) -> None:
    if len(table.shape) != 2 or table.shape[0] != table.shape[1] or not table.shape[0]:
        raise ValueError(f"a distance matrix must be square, but its shape is {table.shape}")


def upper_triangle(square: Array, tolerance: float, dtype: type = np.float64) -> Array:
    """Negatives within the tolerance become 0."""
    home, n = home_of(square), len(square)
    y: Array = home.xp.empty(pair_count(n), dtype)
    home.each(_condense_row, n, square, tolerance, y)
    return y


def condense(table: Table) -> Array:
    """The condensed form of a matrix or triangle, on its device. Tiny negatives become 0."""
    require_square(table)
    if not table.is_on_gpu:
        require_matrix_memory(table.shape[0], "Condensing a distance matrix")
    square = as_floats(table.values)
    found = survey(square)
    if found.asymmetry > found.tolerance and found.filled is not None:
        square = found.filled
        diagonal = np.nan_to_num(diagonal_of(square), posinf=np.inf, neginf=-np.inf)
        _require_zero_diagonal(table, diagonal, found.tolerance)
    else:
        require_symmetric(table, square, found)
    return upper_triangle(square, float(found.tolerance))


@formula
def _expand_band(band: int, y: Array, square: Array) -> None:
    """Each thread writes whole rows, so that no two cause a fault on the same page of memory."""
    n, first = len(square), band * _BLOCK
    last = min(first + _BLOCK, n)
    for i in range(first, last):
        square[i, i] = 0
        source, target = y[row_offset(n, i) + i + 1 :], square[i, i + 1 :]
        for k in range(len(target)):
            target[k] = source[k]
    for j in range(last - 1):
        top = natural(max(first, j + 1))
        source, ahead = y[row_offset(n, j) + top :], row_offset(n, j + _ROWS_AHEAD) + top
        for k in range(0, last - top, 8):
            prefetch(y, ahead + k)
        for k in range(last - top):
            square[top + k, j] = source[k]


def expand(y: Array, n: int, dtype: type = np.float64) -> Array:
    require_memory(n * n * np.dtype(dtype).itemsize, f"A square matrix of {n:,} rows")
    square: Array = np.empty((n, n), dtype)
    each(_expand_band, -(-n // _BLOCK), y, square)
    return square
