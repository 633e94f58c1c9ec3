"""Dense prepared rows with their pair formula.

Narrow rows stay as the user stored them, and each coordinate is prepared as it is read.
"""

from typing import NamedTuple, Protocol

import numpy as np

from gpuclust.jit.arithmetic import from_bits, mul
from gpuclust.jit.decorators import Array, Real, Record, formula, generic
from gpuclust.jit.hints import natural
from gpuclust.pairs.formulas import finish, start, step


class PreparedRows(Protocol):
    """Rows on which `pair` gives the metric: `Points`, `NarrowPoints` or `SparsePoints`."""

    @property
    def pair(self) -> Record: ...

    @property
    def shape(self) -> tuple[int, int]: ...

    def take(self, rows: Array) -> "PreparedRows": ...

    def _replace(self, *, pair: Record) -> "PreparedRows": ...


@generic
def value(source: Record, a: int, b: int) -> float:
    """The exact dissimilarity of two rows or clusters, the same in either order."""
    raise NotImplementedError


@generic
def column_count(points: Record) -> int:
    raise NotImplementedError


@generic
def coordinate(points: Record, row: int, k: int) -> float:
    """A prepared row's number in column k."""
    raise NotImplementedError


@formula
def value_between(left: Record, a: int, right: Record, b: int) -> float:
    """The distance from a dense row of one source to a row of another of its kind."""
    state = start(left.pair, 0.0)
    for k in range(column_count(left)):
        state = step(left.pair, state, coordinate(left, a, k), coordinate(right, b, k))
    return finish(left.pair, state)


@formula
def four_values(Y: Record, query: int, X: Record, rows: tuple[int, ...]) -> tuple[float, ...]:
    """The distances from a row of Y to four of X. A CPU runs four sums as fast as one."""
    pair = X.pair
    a = b = c = d = start(pair, 0.0)
    for k in range(column_count(X)):
        y = coordinate(Y, query, k)
        a = step(pair, a, y, coordinate(X, rows[0], k))
        b = step(pair, b, y, coordinate(X, rows[1], k))
        c = step(pair, c, y, coordinate(X, rows[2], k))
        d = step(pair, d, y, coordinate(X, rows[3], k))
    return finish(pair, a), finish(pair, b), finish(pair, c), finish(pair, d)


class Points(NamedTuple):
    rows: Array  # n x width, C order: float64, or int64 under the counting formulas
    pair: Record  # a pair formula, such as those of `formulas.py`

    @property
    def shape(self) -> tuple[int, int]:
        return self.rows.shape

    def take(self, rows: Array | slice) -> "Points":
        # `take` is the quicker, but would first copy the whole of an array that is not contiguous.
        can_take = self.rows.flags.c_contiguous and not isinstance(rows, slice)
        chosen = self.rows.take(rows, axis=0) if can_take else self.rows[rows]
        return Points(chosen, self.pair)

    def column_count(self) -> int:
        return self.rows.shape[1]

    def coordinate(self, row: int, k: int) -> float:
        return self.rows[natural(row), k]

    def position(self, row: int, k: int, origin: float) -> float:
        return self.rows[natural(row), k] - origin

    def value(self, a: int, b: int) -> float:
        return value_between(self, a, self, b)


@generic
def entry(stored: Record, i: int, k: int) -> float:
    """A stored number, exactly, as float64."""
    raise NotImplementedError


class Floats(NamedTuple):
    array: Array  # n x d, C order: float64 or float32

    def entry(self, i: int, k: int) -> float:
        return np.float64(self.array[natural(i), k])


class Halves(NamedTuple):
    array: Array  # the int16 bits of finite float16 numbers, which Numba cannot read on a CPU

    def entry(self, i: int, k: int) -> float:
        bits: Real = np.int64(self.array[natural(i), k])
        exponent, fraction = bits >> 10 & 31, bits & 1023
        significand = fraction | min(exponent, 1) << 10
        scale = from_bits((max(exponent, 1) + 998) << 52 | bits >> 15 << 63)  # 998 = 1023 - 25
        return mul(np.float64(significand), scale)


@formula
def by_recipe(x: float, recipe: Array) -> float:
    """Prepare one number by its row's recipe: (scale, first shift, second shift, factor)."""
    return mul((mul(x, recipe[0]) - recipe[1]) - recipe[2], recipe[3])


class _NarrowRow(NamedTuple):
    stored: Record
    place: int
    recipe: tuple[float, ...]

    def position(self, row: int, k: int, origin: float) -> float:
        return by_recipe(entry(self.stored, self.place, k), self.recipe) - origin


class NarrowPoints(NamedTuple):
    """Stored rows with their recipes. They have the same bits as a prepared float64 copy."""

    stored: Record
    chosen: Array  # each row's place in `stored`
    recipe: Array  # rows x 4
    pair: Record

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.chosen), self.stored.array.shape[1]

    def take(self, rows: Array) -> "NarrowPoints":
        return self._replace(chosen=self.chosen[rows], recipe=self.recipe[rows])

    def column_count(self) -> int:
        return self.stored.array.shape[1]

    def coordinate(self, row: int, k: int) -> float:
        return by_recipe(
            entry(self.stored, self.chosen[natural(row)], k), self.recipe[natural(row)]
        )

    def centre_of(self, row: int) -> Record:
        own = self.recipe[natural(row)]
        return _NarrowRow(self.stored, self.chosen[natural(row)], (own[0], own[1], own[2], own[3]))

    def value(self, a: int, b: int) -> float:
        return value_between(self, a, self, b)
