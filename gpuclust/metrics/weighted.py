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
from gpuclust.metrics import angles, counts
from gpuclust.metrics.counts import Counting
from gpuclust.metrics.prepared import Prepared, in_steps, stacked
from gpuclust.metrics.registry import Metric
from gpuclust.metrics.whitening import read_parameter, shifted
from gpuclust.pairs.formulas import Hamming, State, finish, start, step
from gpuclust.pairs.power import power

# The power that each takes of a difference. Minkowski's is its parameter.
_EXPONENTS = {"euclidean": 2.0, "squaredeuclidean": 2.0, "cityblock": 1.0, "chebychev": np.inf}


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
    """Wraps a pair formula whose totals are plain sums.

    Its state is the next column, the inner formula's empty state, and its totals.
    """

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


@formula
def _take_power(k: int, values: Array, exponent: float) -> None:
    values[k] = power(values[k], exponent)


def _roots(weights: Array, degree: float) -> Array:
    roots = np.sqrt(weights) if degree == 2 else weights.copy()
    if degree not in (1, 2):
        each(_take_power, len(roots), roots, 1 / degree)
    return roots


def _total(weights: Array) -> float:
    """Added in column order, as a pair's totals are, so that none of those exceeds it."""
    return float(np.cumsum(weights)[-1])


def _term_by_term(tables: Sequence[Table], metric: Metric, weights: Array) -> Prepared:
    """For metrics whose weights cannot be folded into the rows: the pair formula applies them."""
    if isinstance(counting := metric.preparation, Counting) and not counting.by_value:
        counting.check(tables)
        prepared = counts.coded(tables, counting.pair_for(_total(weights)))
        for some in in_steps(prepared.points.rows):
            some[:] = some != 0  # one bit a word
    elif metric.name == "hamming":
        prepared = counts.coded(tables, Hamming(_total(weights)))
    elif metric.name == "canberra":
        prepared = metric.prepare(tables)
    else:
        raise ValueError(f"the {metric.name} metric takes no weights w")
    return prepared.with_pair(Weighted(prepared.points.pair, weights))


@np.errstate(invalid="ignore", over="ignore")
def weighted(metric: Metric, tables: Sequence[Table], w: Any) -> Prepared:
    weights = read_parameter(w, "w", tables[0].shape[1:])
    require_positive(weights, tables[0], "w", or_zero=True)
    if metric.family == "norm":
        degree = _EXPONENTS.get(metric.name, metric.parameter)
        rows, factors = shifted(tables), _roots(weights, degree)
    elif metric.family in ("cosine", "correlation"):
        rows, factors = stacked(tables), np.sqrt(weights)
    elif metric.name in ("braycurtis", "tanimoto"):
        rows, factors = stacked(tables), weights
    else:
        return _term_by_term(tables, metric, weights)
    for some in in_steps(rows):
        if metric.name == "correlation":
            some -= some[:, [weights.argmax()]]  # first, so that a constant row becomes exactly 0
            some -= (some * (weights / _total(weights))).sum(axis=1, keepdims=True)
        some *= factors
    if metric.name == "correlation":
        return angles.cosine([Table(rows)], None)
    return metric.prepare([Table(rows)])
