"""The one definition of each norm and counting distance between two prepared rows.

A pair formula is a record. Its state is a tuple of running totals, which `step` advances by one
coordinate, in column order. The same code runs on one pair and on `Lanes`, a SIMD vector of pairs.
Other metrics have theirs in `metrics/`, beside their preparations.

Where distances grow with the rows, `metrics.prepared.scaled` multiplies the rows by a power of two,
so that no total overflows or underflows. It sets the record's `unit` to the factor that undoes it.
"""

import math
from typing import NamedTuple

from gpuclust.jit.arithmetic import (
    LARGEST,
    count_ones,
    fma,
    larger,
    magnitude,
    mul,
    smaller,
    sqrt,
    where,
)
from gpuclust.jit.decorators import Real, Record, formula, generic
from gpuclust.pairs.power import count_as_float, power, whole_root

type State = tuple[Real, ...]


@generic
def start(pair: Record, zero: Real) -> State:
    """The state before the first coordinate."""
    return (zero,)


@generic
def step(pair: Record, state: State, x: Real, y: Real) -> State:
    """The state after one more coordinate of each row. Swapping the rows changes nothing."""
    raise NotImplementedError


@generic
def finish(pair: Record, state: State) -> Real:
    """The distance."""
    raise NotImplementedError


@generic
def rough(pair: Record, state: State) -> Real:
    """A number that orders pairs as `finish` does, but may be cheaper, as by skipping a root."""
    return finish(pair, state)


@generic
def rough_of(pair: Record, distance: float) -> float:
    """The `rough` value of a distance, to rounding. Searches work at a `unit` of 1."""
    return distance


@formula
def _add_square(state: State, difference: Real) -> State:
    return (fma(difference, difference, state[0]),)


class Euclidean(NamedTuple):
    unit: float = 1.0

    def step(self, state: State, x: Real, y: Real) -> State:
        return _add_square(state, x - y)

    def finish(self, state: State) -> Real:
        return mul(sqrt(state[0]), self.unit)

    def rough(self, state: State) -> Real:
        return state[0]

    def rough_of(self, distance: float) -> float:
        return mul(distance, magnitude(distance))


class Squared(NamedTuple):
    """`factor` times the squared Euclidean distance; 1/2 on unit rows gives 1 - cosine."""

    factor: float
    unit: float = 1.0

    def step(self, state: State, x: Real, y: Real) -> State:
        return _add_square(state, x - y)

    def finish(self, state: State) -> Real:
        return mul(mul(state[0], self.unit), mul(self.unit, self.factor))


class Cityblock(NamedTuple):
    unit: float = 1.0

    def step(self, state: State, x: Real, y: Real) -> State:
        return (state[0] + magnitude(x - y),)

    def finish(self, state: State) -> Real:
        return mul(state[0], self.unit)


class Chebychev(NamedTuple):
    unit: float = 1.0

    def step(self, state: State, x: Real, y: Real) -> State:
        return (larger(magnitude(x - y), state[0]),)

    def finish(self, state: State) -> Real:
        return mul(state[0], self.unit)


class WholeMinkowski(NamedTuple):
    """A small whole exponent. Products keep whole-number data exact, and so keep its ties."""

    exponent: int
    unit: float = 1.0

    def step(self, state: State, x: Real, y: Real) -> State:
        difference = magnitude(x - y)
        product = mul(difference, difference)
        for _ in range(self.exponent - 3):
            product = mul(product, difference)
        return (fma(product, difference, state[0]),)

    def finish(self, state: State) -> Real:
        root = whole_root(state[0], float(self.exponent))
        return mul(where(state[0] <= LARGEST, root, state[0]), self.unit)


class Minkowski(NamedTuple):
    """Any exponent. Powers are relative to the largest difference so far, so none overflows."""

    exponent: float
    unit: float = 1.0

    def start(self, zero: Real) -> State:
        return zero, zero

    def step(self, state: State, x: Real, y: Real) -> State:
        peak, total = state
        difference = magnitude(x - y)
        higher = larger(difference, peak)
        term = power(smaller(peak, difference) / higher, self.exponent)  # NaN, as of 0/0, gives 0
        return higher, where(difference > peak, fma(total, term, 1.0), total + term)

    def finish(self, state: State) -> Real:
        peak, total = state
        return mul(mul(peak, self.unit), power(total, 1.0 / self.exponent))


# The distance to a box bounds these, so `search/nearest_in_tree.py` can use a k-d tree for them.
NORMS = Euclidean, Squared, Cityblock, Chebychev, WholeMinkowski


class Hamming(NamedTuple):
    """The share of coordinates that differ. Rows hold int64 codes."""

    columns: float

    def step(self, state: State, x: Real, y: Real) -> State:
        return (state[0] + where(x != y, 1.0, 0.0),)

    def finish(self, state: State) -> Real:
        return state[0] / self.columns


class Jaccard(NamedTuple):
    """The same share, among coordinates where either code is not zero."""

    columns: float

    def start(self, zero: Real) -> State:
        return zero, zero

    def step(self, state: State, x: Real, y: Real) -> State:
        return state[0] + where(x != y, 1.0, 0.0), state[1] + where((x | y) != 0, 1.0, 0.0)

    def finish(self, state: State) -> Real:
        return state[0] / larger(state[1], 1.0)


@formula
def _ones(word: Real) -> Real:
    return count_as_float(count_ones(word))


class Bits(NamedTuple):
    """Every binary metric but the two below, on rows packed into int64 words.

    With m mismatches and a bits set in both rows, the distance is
    m / (per_mismatch * m + per_match * a + constant), and 0 where that is 0/0.
    """

    per_mismatch: float
    per_match: float
    constant: float

    def start(self, zero: Real) -> State:
        return zero, zero

    def step(self, state: State, x: Real, y: Real) -> State:
        return state[0] + _ones(x ^ y), state[1] + _ones(x & y)

    def finish(self, state: State) -> Real:
        mismatches, matches = state
        total = fma(mismatches, self.per_mismatch, fma(matches, self.per_match, self.constant))
        return mismatches / where(total > 0.0, total, math.inf)


class RussellRao(NamedTuple):
    """The share of columns that are not set in both rows. Equal rows need not be at 0."""

    columns: float

    def step(self, state: State, x: Real, y: Real) -> State:
        return (state[0] + _ones(x & y),)

    def finish(self, state: State) -> Real:
        return (self.columns - state[0]) / self.columns


def is_zero_on_equal_rows(pair: Record) -> bool:
    return not isinstance(pair, RussellRao)


class Yule(NamedTuple):
    """2bc / (ad + bc), with a bits set in both rows, b and c in one each, and d in neither."""

    columns: float

    def start(self, zero: Real) -> State:
        return zero, zero, zero

    def step(self, state: State, x: Real, y: Real) -> State:
        both = x & y
        return state[0] + _ones(both), state[1] + _ones(x ^ both), state[2] + _ones(y ^ both)

    def finish(self, state: State) -> Real:
        both, first, second = state
        neither = larger(self.columns - both - (first + second), 0.0)  # weighted counts round
        crossed = mul(first, second)
        return (crossed + crossed) / where(crossed > 0.0, fma(both, neither, crossed), math.inf)
