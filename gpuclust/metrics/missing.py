"""`missing="pairwise"`: the rows keep their NaN, and each pair is compared on its shared columns.

A pair formula gives its `undefined` value to a pair that has too little in common. That is NaN,
passed in so that its bits are the same on every device.
"""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from gpuclust.inputs.table import Table
from gpuclust.jit.arithmetic import fma, larger, magnitude, mul, smaller, sqrt, where
from gpuclust.jit.decorators import Array, Real, Record, formula
from gpuclust.jit.threads import each
from gpuclust.metrics.abundances import tanimoto_of_amounts
from gpuclust.metrics.counts import Counting
from gpuclust.metrics.prepared import Prepared, clear_rows, in_steps, scaled, stacked
from gpuclust.metrics.registry import Metric
from gpuclust.pairs.formulas import Bits, Squared, State, finish, start, step
from gpuclust.pairs.points import Points

# Each row peaks just under 2^this, so the product of two sums of squares stays finite.
_ANGLE_EXPONENT = 200
_MOST_TASKS = 16  # under spearman, each has a scratch array as long as a row


@formula
def _scale_sum(totals: State, factor: Real) -> State:
    if len(totals) == 1:  # known at compile time
        return (mul(totals[0], factor),)
    return totals[0], mul(totals[1], factor)


class NormOnShared(NamedTuple):
    """Wraps a pair formula, norm or not, and scales its sum up to all `columns`, unless 0."""

    norm: Record
    columns: float
    unit: float
    undefined: float = math.nan

    def start(self, zero: Real) -> State:
        return start(self.norm, zero), zero

    def step(self, state: State, x: Real, y: Real) -> State:
        difference = x - y
        is_shared = difference == difference
        totals = step(self.norm, state[0], where(is_shared, x, 0.0), where(is_shared, y, 0.0))
        return totals, state[1] + where(is_shared, 1.0, 0.0)

    def finish(self, state: State) -> Real:
        totals, shared = state
        distance = finish(self.norm, _scale_sum(totals, larger(self.columns / shared, 1.0)))
        return where(shared > 0.0, mul(distance, self.unit), self.undefined)


def _norm(tables: Sequence[Table], metric: Metric) -> Prepared:
    """The metric's own preparation, with zeros standing in for the missing values meanwhile."""
    rows = stacked(tables)
    masks = [np.isnan(some) for some in in_steps(rows)]
    for some, is_missing in zip(in_steps(rows), masks, strict=True):
        some[is_missing] = 0.0
    if metric.name == "squaredeuclidean":
        prepared = scaled(rows, Squared(1.0), top=0)  # which keeps the square of the unit in range
    elif metric.name == "tanimoto":
        prepared = tanimoto_of_amounts(rows)
    else:
        prepared = metric.prepare([Table(rows)])
    rows, norm = prepared.points
    for some, is_missing in zip(in_steps(rows), masks, strict=True):
        some[is_missing] = np.nan
    unit = getattr(norm, "unit", 1.0)
    if isinstance(norm, Squared) and (unit := unit * unit) == math.inf:
        raise ValueError("the squared distances of X overflow float64: scale the data down")
    norm = norm._replace(unit=1.0) if hasattr(norm, "unit") else norm
    is_sum = metric.name not in ("chebychev", "tanimoto")  # a maximum, and a ratio of sums
    return prepared.with_pair(NormOnShared(norm, float(rows.shape[1] if is_sum else 0), unit))


class BitsOnShared(NormOnShared):
    """Rows of numbers, compared by value. `norm` is the `Bits` of a single column."""

    def start(self, zero: Real) -> State:
        return zero, zero, zero

    def step(self, state: State, x: Real, y: Real) -> State:
        one = where(magnitude(x) + magnitude(y) >= 0.0, 1.0, 0.0)
        match = where(x == y, where(x == 0.0, 0.0, one), 0.0)
        return state[0] + where(x == y, 0.0, one), state[1] + match, state[2] + one

    def finish(self, state: State) -> Real:
        (per_mismatch, per_match, constant), (mismatches, matches, shared) = self.norm, state
        bits = Bits(per_mismatch, per_match, mul(constant, shared))
        return where(shared > 0.0, finish(bits, (mismatches, matches)), self.undefined)


def _bits(tables: Sequence[Table], metric: Metric) -> Prepared:
    counting, rows = metric.preparation, stacked(tables)
    assert isinstance(counting, Counting)
    counting.check(tables)
    if not counting.by_value:
        for some in in_steps(rows):
            np.sign(np.abs(some, out=some), out=some)
    return Prepared(Points(rows, BitsOnShared(counting.pair_for(1.0), 0.0, 1.0)))


@formula
def one_less_cosine(product: Real, first: Real, second: Real, undefined: float) -> Real:
    """From two vectors' dot product and their squared lengths."""
    lengths = sqrt(mul(first, second))
    return where(lengths > 0.0, smaller(larger(1.0 - product / lengths, 0.0), 2.0), undefined)


class AngleOnShared(NamedTuple):
    """1 - cosine, or with a `centring` of 1, 1 - correlation.

    Centred sums start from the first shared value. They cancel little, and to exactly 0 for a row
    that is constant on the shared columns.
    """

    centring: float
    undefined: float = math.nan

    def start(self, zero: Real) -> State:
        return zero, zero, zero, zero, zero, zero, zero, zero

    def step(self, state: State, x: Real, y: Real) -> State:
        shared, x0, y0, sum_x, sum_y, xx, yy, xy = state
        x0 = where(shared > 0.0, x0, mul(x, self.centring))
        y0 = where(shared > 0.0, y0, mul(y, self.centring))
        is_shared = x + y == x + y
        u, v = where(is_shared, x - x0, 0.0), where(is_shared, y - y0, 0.0)
        shared = shared + where(is_shared, 1.0, 0.0)
        return shared, x0, y0, sum_x + u, sum_y + v, fma(u, u, xx), fma(v, v, yy), fma(u, v, xy)

    def finish(self, state: State) -> Real:
        shared, _, _, sum_x, sum_y, xx, yy, xy = state
        sum_x, sum_y = mul(sum_x, self.centring), mul(sum_y, self.centring)
        xx, yy = mul(shared, xx) - mul(sum_x, sum_x), mul(shared, yy) - mul(sum_y, sum_y)
        return one_less_cosine(mul(shared, xy) - mul(sum_x, sum_y), xx, yy, self.undefined)


class ChordOnShared(AngleOnShared):
    """The distance of two rows whose shared columns are brought to length 1."""

    def finish(self, state: State) -> Real:
        half_square = finish(AngleOnShared(self.centring, -1.0), state)
        return where(half_square >= 0.0, sqrt(half_square + half_square), self.undefined)


def _angle(tables: Sequence[Table], metric: Metric) -> Prepared:
    rows = stacked(tables)
    undefined = clear_rows(rows, np.isinf)
    for some in in_steps(rows):
        peaks = np.fmax.reduce(np.abs(some), axis=1, initial=0, keepdims=True)
        np.ldexp(some, _ANGLE_EXPONENT - np.frexp(peaks)[1], out=some)
    kind = ChordOnShared if metric.name == "chord" else AngleOnShared
    return Prepared(Points(rows, kind(float(metric.name == "correlation"))), undefined)


def dense_ranks(rows: Array) -> Array:
    """Each value's place among its row's distinct values, from 0. NaN stays."""
    ranks = np.zeros(rows.shape)
    for some, own in zip(in_steps(rows), in_steps(ranks), strict=True):
        order = np.argsort(some, axis=1)
        ascending = np.take_along_axis(some, order, axis=1)
        rises = np.cumsum(ascending[:, 1:] != ascending[:, :-1], axis=1)
        np.put_along_axis(own, order[:, 1:], rises, axis=1)
        own[np.isnan(some)] = np.nan
    return ranks


@formula
def _rank_shared(own: Array, other: Array, ranks: Array) -> None:
    """For each dense rank of `own`, twice its centred mean rank among the shared columns."""
    shared = below = 0.0
    for k in range(len(ranks)):
        ranks[k] = 0.0
    for k in range(len(own)):
        if own[k] + other[k] >= 0:
            ranks[int(own[k])] += 1.0
            shared += 1.0
    for k in range(len(ranks)):
        tied = ranks[k]
        ranks[k] = below + below + tied - shared
        below += tied


@formula
def _compare_rows(task: int, row: Array, others: Array, scratch: Array, out: Array) -> None:
    own_ranks, other_ranks = scratch[task, 0], scratch[task, 1]
    for j in range(task, len(others), len(scratch)):
        other = others[j]
        _rank_shared(row, other, own_ranks)
        _rank_shared(other, row, other_ranks)
        xx = yy = xy = 0.0
        for k in range(len(row)):
            if row[k] + other[k] >= 0:
                x, y = own_ranks[int(row[k])], other_ranks[int(other[k])]
                xx, yy, xy = fma(x, x, xx), fma(y, y, yy), fma(x, y, xy)
        out[j] = one_less_cosine(xy, xx, yy, math.nan)


def _spearman(ZI: Array, ZJ: Array) -> Array:
    """A `distfun` for rows of `dense_ranks`, which are ranked afresh for every pair."""
    out, scratch = np.empty(len(ZJ)), np.empty((min(len(ZJ), _MOST_TASKS), 2, ZJ.shape[1]))
    each(_compare_rows, len(scratch), ZI[0], ZJ, scratch, out)
    return out


_PREPARATIONS = {
    **dict.fromkeys(("euclidean", "squaredeuclidean", "cityblock", "chebychev"), _norm),
    **dict.fromkeys(("minkowski", "canberra", "tanimoto"), _norm),
    **dict.fromkeys(("cosine", "chord", "correlation"), _angle),
    **dict.fromkeys(("hamming", "jaccard", "binary", "dice", "rogerstanimoto"), _bits),
    **dict.fromkeys(("asymmetricsokalsneath", "symmetricsokalsneath"), _bits),
}
_SKIPPING_METRICS = *_PREPARATIONS, "spearman", "gower"


def can_skip_missing(metric: Metric) -> bool:
    return metric.function is not None or metric.name in _SKIPPING_METRICS


def skipping_missing(tables: list[Table], metric: Metric) -> tuple[list[Table], Metric]:
    """The tables and the metric that stand for these. Without NaN, they stay as they are."""
    if metric.function is not None:
        return tables, metric._replace(skips_missing=True)
    if not can_skip_missing(metric):
        raise ValueError(
            f'missing="pairwise" does not work with {metric.name}. It does with '
            + ", ".join(_SKIPPING_METRICS)
        )
    if not any(len(t.shape) == 2 and not t.is_finite() and t.first_where(np.isnan) for t in tables):
        return tables, metric
    tables = [table.on_host() for table in tables]
    if metric.name == "spearman":
        tables = [replace(table, values=dense_ranks(stacked([table]))) for table in tables]
        return tables, Metric("spearman on shared columns", function=_spearman, skips_missing=True)

    def prepare(tables: Sequence[Table], parameter: Any) -> Prepared:
        return _PREPARATIONS[metric.name](tables, metric)

    return tables, Metric(metric.names, prepare, parameter=metric.parameter, skips_missing=True)
