"""The table of metrics. docs/design.md has the steps for adding one."""

import math
from collections.abc import Callable, Sequence
from numbers import Real
from typing import Any, NamedTuple

import numpy as np

from gpuclust.inputs.table import Table
from gpuclust.metrics import abundances, angles, counts, gower, whitening
from gpuclust.metrics.prepared import TOP_EXPONENT, Preparation, Prepared, by_scaling
from gpuclust.pairs import formulas
from gpuclust.runtime.option_names import choose_by_name


class Metric(NamedTuple):
    """A row of the table with the user's parameter, or else the user's function."""

    names: str  # separated by spaces: ours first, then other libraries'
    preparation: Preparation | None = None
    # "norm", "cosine", "correlation" or "counts" lets compact.py prepare sparse or narrow rows in
    # its own way. "norm" also promises a `unit`, and that boxes in a k-d tree bound the distance.
    family: str = ""
    is_euclidean: bool = False  # whether it is the Euclidean distance of the prepared rows
    is_squared: bool = False  # whether it is a multiple of the square of that
    takes_parameter: bool = False
    parameter: Any = None
    function: Callable[..., Any] | None = None
    skips_missing: bool = False  # set once tables have been read for it, if they may hold NaN

    @property
    def name(self) -> str:
        return self.names if self.function is not None else self.names.split()[0]

    def prepare(self, tables: Sequence[Table]) -> Prepared:
        assert self.preparation is not None  # callers have dealt with a user's function
        return self.preparation(tables, self.parameter)

    @property
    def euclidean_advice(self) -> str:
        """A sentence to append where a method needs a Euclidean metric, if one is akin to this."""
        advice = '. The "chord" metric orders pairs as cosine does, and is Euclidean'
        return advice if self.name == "cosine" else ""


METRICS = (
    Metric(
        "euclidean fasteuclidean l2", by_scaling(formulas.Euclidean()), "norm", is_euclidean=True
    ),
    Metric(
        "squaredeuclidean fastsquaredeuclidean sqeuclidean",
        by_scaling(formulas.Squared(1.0)),
        "norm",
        is_squared=True,
    ),
    Metric(
        "seuclidean fastseuclidean", whitening.seuclidean, is_euclidean=True, takes_parameter=True
    ),
    Metric("mahalanobis", whitening.mahalanobis, is_euclidean=True, takes_parameter=True),
    Metric("cityblock manhattan l1", by_scaling(formulas.Cityblock()), "norm"),
    Metric("chebychev chebyshev maximum infinity", by_scaling(formulas.Chebychev()), "norm"),
    Metric("minkowski", None, "norm", takes_parameter=True),  # its exponent picks the preparation
    Metric("cosine", angles.cosine, "cosine", is_squared=True),
    Metric("chord", angles.chord, "cosine", is_euclidean=True),
    Metric("correlation pearson", angles.correlation, "correlation", is_squared=True),
    Metric("spearman", angles.spearman, is_squared=True),
    Metric("hamming matching", counts.hamming, "counts"),
    Metric("jaccard", counts.jaccard, "counts"),
    Metric("tanimoto", counts.tanimoto, "counts"),
    Metric("binary", counts.presence_jaccard, "counts"),
    Metric("dice sorensen", counts.dice, "counts"),
    Metric("rogerstanimoto", counts.rogers_tanimoto, "counts"),
    Metric("asymmetricsokalsneath sokalsneath", counts.asymmetric_sokal_sneath, "counts"),
    Metric("symmetricsokalsneath", counts.symmetric_sokal_sneath, "counts"),
    Metric("russellrao", counts.russell_rao, "counts"),
    Metric("yule", counts.yule, "counts"),
    Metric("canberra", abundances.canberra),
    Metric("braycurtis", abundances.braycurtis),
    Metric("jensenshannon", abundances.jensenshannon),
    Metric("gower", gower.gower, takes_parameter=True),
)
_BY_NAME = {name: metric for metric in METRICS for name in metric.names.split()}
_NAMED_EXPONENTS = {1.0: "cityblock", 2.0: "euclidean", math.inf: "chebychev"}
# Up to this exponent, powers of differences down to 1e-70 of the largest value do not underflow.
_LARGEST_WHOLE_EXPONENT = 8


def _minkowski(parameter: Any) -> Metric:
    if isinstance(parameter, np.ndarray) and parameter.size == 1:
        parameter = parameter.item()
    if not isinstance(parameter, Real) or isinstance(parameter, bool):
        raise TypeError(f"minkowski's exponent must be a number, not {parameter!r}")
    if not (p := float(parameter)) > 0:
        raise ValueError(f"minkowski's exponent must be positive, not {parameter}")
    if p in _NAMED_EXPONENTS:
        return _BY_NAME[_NAMED_EXPONENTS[p]]
    if p.is_integer() and p <= _LARGEST_WHOLE_EXPONENT:
        preparation = by_scaling(formulas.WholeMinkowski(int(p)), top=2 * TOP_EXPONENT // int(p))
    else:
        preparation = by_scaling(formulas.Minkowski(p), top=0)  # its root may be huge
    return _BY_NAME["minkowski"]._replace(preparation=preparation, parameter=p)


def read_metric(metric: Any, parameter: Any = None) -> Metric:
    """From a name, a (name, parameter) pair or a callable `distfun(ZI, ZJ)`."""
    if isinstance(metric, Metric):
        return metric
    if isinstance(metric, tuple | list) and len(metric) == 2:
        if parameter is not None:
            raise ValueError("the metric's parameter was given twice: in the pair and by itself")
        metric, parameter = metric
    if callable(metric):
        if parameter is not None:
            raise ValueError("a callable metric takes no parameter")
        return Metric("a callable metric", function=metric)
    if not isinstance(metric, str):
        raise TypeError(
            f"metric must be a name, a (name, parameter) pair or a callable, not {metric!r}"
        )
    chosen = choose_by_name(metric, _BY_NAME, "metric")
    if parameter is not None and not chosen.takes_parameter:
        raise ValueError(f"the {metric} metric takes no parameter, but got {parameter!r}")
    if chosen.name == "minkowski":
        return _minkowski(2.0 if parameter is None else parameter)
    return chosen._replace(parameter=parameter)
