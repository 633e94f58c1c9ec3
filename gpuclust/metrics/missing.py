"""Preparations for `missing="pairwise"`, which leave NaN in the rows."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from gpuclust.inputs.table import Table
from gpuclust.jit.arithmetic import fma, larger, magnitude, mul, smaller, sqrt, where
from gpuclust.jit.decorators import Array, Real, Record, formula
from gpuclust.jit.threads import each
from gpuclust.metrics.counts import Binary, Matching
from gpuclust.metrics.prepared import Preparation, Prepared, clear_rows, in_steps, scaled, stacked
from gpuclust.pairs import formulas
from gpuclust.pairs.formulas import Bits, State, finish, start, step
from gpuclust.pairs.points import Points
from gpuclust.runtime.slices import row_slices


@formula
def _scale_sum(totals: State, factor: Real) -> State:
    if len(totals) == 1:  # known at compile time
        return (mul(totals[0], factor),)
    return totals[0], mul(totals[1], factor)


class GappedNorm(NamedTuple):
    """A norm whose sum is scaled up from the shared columns to all `columns`, unless that is 0."""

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


class GappedBits(GappedNorm):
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


@formula
def one_less_cosine(product: Real, first: Real, second: Real, undefined: float) -> Real:
    """From two vectors' dot product and their squared lengths."""
    lengths = sqrt(mul(first, second))
    return where(lengths > 0.0, smaller(larger(1.0 - product / lengths, 0.0), 2.0), undefined)


class GappedAngle(NamedTuple):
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
        return _angle_of_sums(state, self.centring, self.undefined)


class GappedChord(GappedAngle):
    """The distance of two rows whose shared columns are brought to length 1."""

    def finish(self, state: State) -> Real:
        half_square = _angle_of_sums(state, self.centring, -1.0)
        return where(half_square >= 0.0, sqrt(half_square + half_square), self.undefined)


@formula
def _angle_of_sums(state: State, centring: float, undefined: float) -> Real:
    shared, _, _, sum_x, sum_y, xx, yy, xy = state
    sum_x, sum_y = mul(sum_x, centring), mul(sum_y, centring)
    return one_less_cosine(
        mul(shared, xy) - mul(sum_x, sum_y),
        mul(shared, xx) - mul(sum_x, sum_x),
        mul(shared, yy) - mul(sum_y, sum_y),
        undefined,
    )


_MOST_TASKS = 16  # each has a scratch array as long as a row


def dense_ranks(rows: Array) -> Array:
    """Each value's place among its row's distinct values, from 0. NaN stays."""
    ranks = np.zeros(rows.shape)
    for part in row_slices(*rows.shape):
        order = np.argsort(rows[part], axis=1)
        ascending = np.take_along_axis(rows[part], order, axis=1)
        rises = np.cumsum(ascending[:, 1:] != ascending[:, :-1], axis=1)
        np.put_along_axis(ranks[part], order[:, 1:], rises, axis=1)
        ranks[part][np.isnan(rows[part])] = np.nan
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


def gapped_spearman(ZI: Array, ZJ: Array) -> Array:
    """A `distfun` for rows of `dense_ranks`."""
    out, scratch = np.empty(len(ZJ)), np.empty((min(len(ZJ), _MOST_TASKS), 2, ZJ.shape[1]))
    each(_compare_rows, len(scratch), ZI[0], ZJ, scratch, out)
    return out


# Each row peaks just under 2^this, so the product of two sums of squares stays finite.
_ANGLE_EXPONENT = 200


def _fill_gaps(rows: Array, gaps: list[Array], value: float) -> None:
    for some, is_gap in zip(in_steps(rows), gaps, strict=True):
        some[is_gap] = value


def _with_gaps(plain: Preparation, rows: Array, parameter: Any) -> Prepared:
    gaps = [np.isnan(some) for some in in_steps(rows)]
    _fill_gaps(rows, gaps, 0.0)
    prepared = plain([Table(rows)], parameter)
    if isinstance(prepared.points.pair, formulas.Squared):
        # The unit is squared later, so rows are scaled to about 1 to keep it in range.
        prepared = scaled(rows, prepared.points.pair, top=0)
    _fill_gaps(prepared.points.rows, gaps, np.nan)
    return prepared


def gapped_norm(plain: Preparation, tables: Sequence[Table], parameter: Any) -> Prepared:
    prepared = _with_gaps(plain, stacked(tables), parameter)
    rows, norm = prepared.points
    unit = norm.unit * norm.unit if isinstance(norm, formulas.Squared) else norm.unit
    if unit == math.inf:
        raise ValueError("the squared distances of X overflow float64: scale the data down")
    columns = 0.0 if isinstance(norm, formulas.Chebychev) else float(rows.shape[1])
    pair = GappedNorm(norm._replace(unit=1.0), columns, unit)
    return prepared._replace(points=Points(rows, pair))


def gapped_ratios(
    plain: Preparation, is_sum: bool, tables: Sequence[Table], parameter: None
) -> Prepared:
    """A sum of ratios is scaled up to all the columns. A ratio of sums needs no scaling."""
    prepared = _with_gaps(plain, stacked(tables), parameter)
    rows, pair = prepared.points
    columns = float(rows.shape[1]) if is_sum else 0.0
    return prepared._replace(points=Points(rows, GappedNorm(pair, columns, 1.0)))


def gapped_counts(plain: Binary | Matching, tables: Sequence[Table], parameter: None) -> Prepared:
    rows = stacked(tables)
    if isinstance(plain, Binary):
        plain.check(tables)
        for some in in_steps(rows):
            np.sign(np.abs(some, out=some), out=some)
    return Prepared(Points(rows, GappedBits(plain.pair_for(1.0), 0.0, 1.0)))


def gapped_angle(centre: bool, tables: Sequence[Table], parameter: None) -> Prepared:
    rows = stacked(tables)
    has_infinity = np.concatenate([np.isinf(some).any(axis=1) for some in in_steps(rows)])
    undefined = clear_rows(rows, has_infinity)
    for some in in_steps(rows):
        peaks = np.fmax.reduce(np.abs(some), axis=1, initial=0, keepdims=True)
        np.ldexp(some, _ANGLE_EXPONENT - np.frexp(peaks)[1], out=some)
    return Prepared(Points(rows, GappedAngle(float(centre))), undefined)


def gapped_chord(tables: Sequence[Table], parameter: None) -> Prepared:
    prepared = gapped_angle(False, tables, None)
    return prepared._replace(points=Points(prepared.points.rows, GappedChord(centring=0.0)))
