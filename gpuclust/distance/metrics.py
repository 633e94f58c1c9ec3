"""SciPy's metric names and keyword arguments, as metrics of the engine."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np

from gpuclust.inputs.columns import require_positive
from gpuclust.inputs.table import Table
from gpuclust.metrics import whitening
from gpuclust.metrics.counts import Counting
from gpuclust.metrics.dissimilarities import Given, identify
from gpuclust.metrics.prepared import Prepared, stacked
from gpuclust.metrics.registry import Metric, read_metric
from gpuclust.metrics.weighted import weighted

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


def _as_one(tables: Sequence[Table]) -> Sequence[Table]:
    """SciPy fits a default variance or covariance to XA and XB together."""
    if len(tables) == 1:
        return tables
    return [Table(stacked(tables), "XA and XB", column_labels=tables[0].column_labels)]


def _seuclidean(tables: Sequence[Table], V: Any) -> Prepared:
    if V is None:
        return whitening.seuclidean(_as_one(tables), None)
    variances = whitening.read_parameter(V, "V", tables[0].shape[1:])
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
    return metric._replace(preparation=partial(weighted, metric), parameter=w, family="")


def identify_as_scipy(X: Any, metric: Any) -> Given:
    """`identify`, with SciPy's definition of a named metric."""
    is_as_given = metric == "precomputed" or callable(metric)
    return identify(X, metric if is_as_given else read_scipy_metric(metric))


def named_if_scipys(metric: Any, keywords: dict[str, Any]) -> Any:
    """The name for a function such as `scipy.spatial.distance.cosine`, which is far faster."""
    is_scipys = getattr(metric, "__module__", None) == "scipy.spatial.distance"
    return metric.__name__ if is_scipys and keywords.keys() <= {"p", "w", "V", "VI"} else metric
