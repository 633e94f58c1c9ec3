"""Canberra, Bray-Curtis, Tanimoto and Jensen-Shannon: metrics for counts and proportions.

None changes when both rows are scaled alike.
"""

import sys
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from gpuclust.inputs.table import Table
from gpuclust.jit.arithmetic import LARGEST, fma, larger, magnitude, mul, sqrt, where
from gpuclust.jit.decorators import Array, Real, formula
from gpuclust.jit.threads import each
from gpuclust.metrics.prepared import Prepared, by_scaling, clear_rows, in_steps, scaled, stacked
from gpuclust.pairs.formulas import State
from gpuclust.pairs.points import Points
from gpuclust.pairs.power import logarithm, series
from gpuclust.runtime.slices import interruptibly

# Nothing is squared, so rows can be scaled this high: sums over 2^40 columns stay finite.
_TOP_EXPONENT = 980
_TINY = sys.float_info.min  # a divisor that makes 0/0 give 0
# Entries under this share of a row's peak cannot keep Bray-Curtis from overflowing.
_NEGLIGIBLE = 2.0**-900

# (1 + t) ln(1 + t) + (1 - t) ln(1 - t) is the sum of t^2k / (k (2k - 1)). Its logarithms cancel
# for small t, so below the limit the series stands in: 8 terms leave 1e-17.
_SERIES_LIMIT = 0.125
_DIVERGENCE_SERIES = tuple(1 / (k * (2 * k - 1)) for k in range(8, 0, -1))


class Canberra(NamedTuple):
    """The sum of |x - y| / (|x| + |y|), where 0/0 counts as 0."""

    tiny: float = _TINY

    def step(self, state: State, x: Real, y: Real) -> State:
        return (state[0] + magnitude(x - y) / larger(magnitude(x) + magnitude(y), self.tiny),)

    def finish(self, state: State) -> Real:
        return state[0]


class BrayCurtis(NamedTuple):
    """The sum of |x - y| over the sum of |x + y|: 0 for two empty rows, inf for opposite ones."""

    tiny: float = _TINY

    def start(self, zero: Real) -> State:
        return zero, zero

    def step(self, state: State, x: Real, y: Real) -> State:
        return state[0] + magnitude(x - y), state[1] + magnitude(x + y)

    def finish(self, state: State) -> Real:
        apart, together = state
        return apart / where(apart > 0.0, together, larger(together, self.tiny))


class Tanimoto(BrayCurtis):
    """1 - sum(min) / sum(max), without cancelling: max - min is |x - y|. 0 for two empty rows."""

    def step(self, state: State, x: Real, y: Real) -> State:
        return state[0] + magnitude(x - y), state[1] + larger(x, y)


@formula
def _divergence(t: Real) -> Real:
    """Of the shares 1 + t and 1 - t from their mean, for t from 0 to 1."""
    above, below, square = 1.0 + t, 1.0 - t, mul(t, t)
    far = fma(above, logarithm(above), mul(below, logarithm(below)))
    return where(t < _SERIES_LIMIT, mul(square, series(_DIVERGENCE_SERIES, square)), far)


class JensenShannon(NamedTuple):
    """The root of the Jensen-Shannon divergence, in nats, of rows that add up to 1."""

    tiny: float = _TINY

    def step(self, state: State, x: Real, y: Real) -> State:
        both = x + y
        return (fma(both, _divergence(magnitude(x - y) / larger(both, self.tiny)), state[0]),)

    def finish(self, state: State) -> Real:
        return sqrt(mul(state[0], 0.25))


canberra = by_scaling(Canberra(), _TOP_EXPONENT)
braycurtis = by_scaling(BrayCurtis(), _TOP_EXPONENT)


def tanimoto_of_amounts(rows: Array) -> Prepared:
    undefined = clear_rows(rows, lambda x: ~((x >= 0) & (x <= LARGEST)))
    prepared = scaled(rows, Tanimoto(), _TOP_EXPONENT)
    return prepared._replace(undefined=undefined, why_undefined="has a negative value")


def opposite_rows(rows: Array) -> tuple[int, int] | None:
    """Two rows that are not empty and add up to zero: Bray-Curtis puts them infinitely far."""
    if all(some.min() >= 0 for some in in_steps(rows)):
        return None
    return interruptibly(rows.size, _first_opposites, rows)


def _first_opposites(rows: Array) -> tuple[int, int] | None:
    sizes = np.abs(rows)
    rows = np.where(sizes < sizes.max(axis=1, keepdims=True) * _NEGLIGIBLE, 0.0, rows)
    sign = np.sign(rows[np.arange(len(rows)), (rows != 0).argmax(axis=1)])
    turned = rows * sign[:, None] + 0.0  # -0.0 becomes 0.0
    whole_rows = turned.view(f"V{turned[0].nbytes}").ravel()
    _, first, kind = np.unique(whole_rows, return_index=True, return_inverse=True)
    later = np.flatnonzero(sign != sign[first[kind]])
    return (int(first[kind[later[0]]]), int(later[0])) if len(later) else None


@formula
def _to_shares(i: int, rows: Array, is_undefined: Array) -> None:
    row = rows[i]
    peak = total = 0.0
    for k in range(len(row)):
        is_undefined[i] |= not 0.0 <= row[k] <= LARGEST
        peak = larger(row[k], peak)
    is_undefined[i] |= peak == 0.0
    for k in range(len(row)):
        row[k] /= peak  # first, so that the total cannot overflow
        total += row[k]
    for k in range(len(row)):
        row[k] /= total


def jensenshannon(tables: Sequence[Table], parameter: None) -> Prepared:
    rows = stacked(tables)
    is_undefined = np.zeros(len(rows), bool)
    each(_to_shares, len(rows), rows, is_undefined)
    rows[is_undefined] = 0
    why = "is all zeros or has a negative value"
    return Prepared(Points(rows, JensenShannon()), np.flatnonzero(is_undefined), why)
