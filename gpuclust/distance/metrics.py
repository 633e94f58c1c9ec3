"""SciPy's metric names and keyword arguments, as metrics of the engine."""

from collections.abc import Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from gpuclust.inputs.columns import require_positive
from gpuclust.inputs.table import Table
from gpuclust.jit.arithmetic import fma
from gpuclust.jit.decorators import Array, Real, Record, formula
from gpuclust.jit.threads import each
from gpuclust.metrics import angles, counts, whitening
from gpuclust.metrics.counts import Counting
from gpuclust.metrics.dissimilarities import Given, identify
from gpuclust.metrics.prepared import Prepared, in_steps, stacked
from gpuclust.metrics.registry import Metric, read_metric
from gpuclust.metrics.whitening import read_parameter, shifted
from gpuclust.pairs.formulas import Hamming, State, finish, start, step
from gpuclust.pairs.power import power

_ABBREVIATIONS = {
    "chebychev": "ch cheb cheby",
    "cityblock": "c cb cblock",
    "correlation": "co",
    "cosine": "cos",
    "euclidean": "e eu euclid",
    "hamming": "h ha hamm",
    "jaccard": "j ja jacc",
    "jensenshannon": "js",
    "mahalanobis": "mah mahal",
    "minkowski": "m mi pnorm",
    "seuclidean": "s se",
    "squaredeuclidean": "sqe sqeuclid",
}
_FULL_NAME = {short: name for name, shorts in _ABBREVIATIONS.items() for short in shorts.split()}
# SciPy's other counting metrics read any number but 0 as 1. Its Dice gives nonsense on them.
_AS_OURS = "hamming", "tanimoto", "dice"
_KEYWORDS = {
    "minkowski": ("p", "w"),
    "seuclidean": ("V",),
    "mahalanobis": ("VI",),
    **dict.fromkeys(("jensenshannon", "spearman", "gower"), ()),
}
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
def _weighted(metric: Metric, tables: Sequence[Table], w: Any) -> Prepared:
    """Where the columns' weights can be folded into the rows, the plain metric does the rest."""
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


def _as_one(tables: Sequence[Table]) -> Sequence[Table]:
    """SciPy fits a default variance or covariance to XA and XB together."""
    if len(tables) == 1:
        return tables
    return [Table(stacked(tables), "XA and XB", column_labels=tables[0].column_labels)]


def _seuclidean(tables: Sequence[Table], V: Any) -> Prepared:
    if V is None:
        return whitening.seuclidean(_as_one(tables), None)
    variances = read_parameter(V, "V", tables[0].shape[1:])
    require_positive(variances, tables[0], "V")
    return whitening.seuclidean(tables, np.sqrt(variances))


def _mahalanobis(tables: Sequence[Table], VI: Any) -> Prepared:
    if VI is None:
        return whitening.mahalanobis(_as_one(tables), None)
    return whitening.quadratic_form(tables, VI)


def read_scipy_metric(name: Any, **keywords: Any) -> Metric:
    """Any name in metrics/registry.py works, with SciPy's definition where SciPy has one."""
    if not isinstance(name, str):
        raise TypeError(f"metric must be a name or a function f(u, v), not {name!r}")
    name = _FULL_NAME.get(name.lower(), name)
    metric = read_metric(name)
    is_minkowski = name.strip().lower() == "minkowski"  # with no exponent it reads as euclidean
    allowed = _KEYWORDS.get("minkowski" if is_minkowski else metric.name, ("w",))
    for keyword, value in keywords.items():
        if keyword not in allowed and not (value is None and keyword in ("w", "V", "VI")):
            raise TypeError(
                f"the {name} metric takes {' and '.join(allowed) or 'no keyword'}, not {keyword}"
            )
    if is_minkowski:
        metric = read_metric(name, keywords.get("p"))
    elif metric.name == "seuclidean":
        metric = metric._replace(preparation=_seuclidean, parameter=keywords.get("V"))
    elif metric.name == "mahalanobis":
        metric = metric._replace(preparation=_mahalanobis, parameter=keywords.get("VI"))
    elif isinstance(own := metric.preparation, Counting) and metric.name not in _AS_OURS:
        metric = metric._replace(preparation=Counting(own.pair_for, reads_presence=True))
    if (w := keywords.get("w")) is None:
        return metric
    # Without a family, the rows skip metrics/compact.py, which would ignore the weights.
    return metric._replace(preparation=partial(_weighted, metric), parameter=w, family="")


def identify_as_scipy(X: Any, metric: Any) -> Given:
    """`identify`, with SciPy's definition of a named metric."""
    is_as_given = metric == "precomputed" or callable(metric)
    return identify(X, metric if is_as_given else read_scipy_metric(metric))


def named_if_scipys(metric: Any, keywords: dict[str, Any]) -> Any:
    """The name for a function such as `scipy.spatial.distance.cosine`, which is far faster."""
    is_scipys = getattr(metric, "__module__", None) == "scipy.spatial.distance"
    return metric.__name__ if is_scipys and keywords.keys() <= {"p", "w", "V", "VI"} else metric
