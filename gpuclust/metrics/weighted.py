"""Metrics with a weight for each column, as SciPy defines them.

Where a weight can be folded into the rows, the plain metric's formula does the rest.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from gpuclust.inputs.columns import require_positive
from gpuclust.inputs.table import Table
from gpuclust.jit.arithmetic import fma
from gpuclust.jit.decorators import Array, Real, Record, formula
from gpuclust.jit.threads import each
from gpuclust.metrics import abundances, angles, counts
from gpuclust.metrics.counts import Binary
from gpuclust.metrics.prepared import Prepared, clear_rows, has_gaps, in_steps, stacked
from gpuclust.metrics.registry import Metric
from gpuclust.metrics.whitening import read_parameter, shifted
from gpuclust.pairs.formulas import Hamming, State, finish, start, step
from gpuclust.pairs.points import Points
from gpuclust.pairs.power import power


@formula
def _add_weighted(totals: State, terms: State, weight: float) -> State:
    first = fma(terms[0], weight, totals[0])
    if len(totals) == 1:  # known at compile time
        return (first,)
    second = fma(terms[1], weight, totals[1])
    if len(totals) == 2:
        return first, second
    return first, second, fma(terms[2], weight, totals[2])


class Weighted(NamedTuple):
    """Its state is the next column, the inner formula's empty state, and its totals."""

    pair: Record
    weights: Array

    def start(self, zero: Real) -> State:
        empty = start(self.pair, zero)
        return np.int64(0), empty, empty

    def step(self, state: State, x: Real, y: Real) -> State:
        column, empty, totals = state
        terms = step(self.pair, empty, x, y)
        return column + 1, empty, _add_weighted(totals, terms, self.weights[column])

    def finish(self, state: State) -> Real:
        return finish(self.pair, state[2])


# The power that each takes of a difference. Minkowski's is its parameter.
_EXPONENTS = {"euclidean": 2.0, "squaredeuclidean": 2.0, "cityblock": 1.0, "chebychev": np.inf}


@formula
def _take_power(k: int, values: Array, exponent: float) -> None:
    values[k] = power(values[k], exponent)


def _roots(weights: Array, degree: float) -> Array:
    if degree == 2:
        return np.sqrt(weights)
    roots = weights.copy()
    if degree != 1:
        each(_take_power, len(roots), roots, 1 / degree)
    return roots


def _total(weights: Array) -> float:
    """Added in column order, as a pair's totals are, so that none of those exceeds it."""
    return float(np.cumsum(weights)[-1])


def _centred(rows: Array, weights: Array) -> Array:
    for some in in_steps(rows):
        some -= some[:, [weights.argmax()]]  # first, so that a constant row becomes exactly zero
        some -= (some * (weights / _total(weights))).sum(axis=1, keepdims=True)
    return rows


def _times(rows: Array, factors: Array) -> Array:
    for some in in_steps(rows):
        some *= factors
    return rows


def _one_bit_a_word(tables: Sequence[Table], pair: Record) -> Prepared:
    rows = stacked(tables)
    undefined = clear_rows(rows, has_gaps(rows))
    for some in in_steps(rows):
        some.view(np.int64)[:] = some != 0
    return Prepared(Points(rows.view(np.int64), pair), undefined)


def _term_by_term(tables: Sequence[Table], metric: Metric, weights: Array) -> Prepared:
    """For metrics whose weights cannot be folded into the rows: the pair formula applies them."""
    if isinstance(binary := metric.built_in.prepare, Binary):
        binary.check(tables)
        prepared = _one_bit_a_word(tables, binary.pair_for(_total(weights)))
    elif metric.name == "hamming":
        prepared = counts.coded(tables, Hamming(_total(weights)))
    elif metric.name == "canberra":
        prepared = abundances.canberra(tables, None)
    else:
        raise ValueError(f"the {metric.name} metric takes no weights w")
    rows, pair = prepared.points
    return prepared._replace(points=Points(rows, Weighted(pair, weights)))


def weighted(tables: Sequence[Table], parameter: tuple[Metric, Any]) -> Prepared:
    """The preparation of (a metric, its weights)."""
    metric, weights = parameter[0], read_parameter(parameter[1], "w", tables[0].shape[1:])
    require_positive(weights, tables[0], "w", or_zero=True)
    with np.errstate(invalid="ignore", over="ignore"):
        if metric.name in _EXPONENTS or metric.name == "minkowski":
            degree = _EXPONENTS.get(metric.name, metric.parameter)
            rows = _times(shifted(tables), _roots(weights, degree))
        elif metric.name in ("braycurtis", "tanimoto"):
            rows = _times(stacked(tables), weights)
        elif metric.name in ("cosine", "chord"):
            rows = _times(stacked(tables), np.sqrt(weights))
        elif metric.name == "correlation":
            rows = _times(_centred(stacked(tables), weights), np.sqrt(weights))
            return angles.cosine([Table(rows)], None)
        else:
            return _term_by_term(tables, metric, weights)
    return metric.prepare([Table(rows)])
