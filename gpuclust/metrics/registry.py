"""The table of metrics. docs/design.md has the steps for adding one."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, NamedTuple

from gpuclust.inputs.table import Table
from gpuclust.metrics import abundances, angles, counts, gower, missing, norms, whitening
from gpuclust.metrics.prepared import Preparation, Prepared
from gpuclust.pairs.formulas import Bits
from gpuclust.runtime.option_names import choose_by_name


class Definition(NamedTuple):
    names: str  # separated by spaces: ours first, then other libraries'
    prepare: Preparation
    parameter: str | None = None  # what its parameter is, if it takes one
    is_euclidean: bool = False  # whether it is the Euclidean distance of the prepared rows
    is_squared: bool = False  # whether it is a multiple of the square of that
    # "norm", "cosine", "correlation" or "counts" lets compact.py prepare sparse or narrow rows in
    # its own way. "norm" also promises a `unit`, and that boxes in a k-d tree bound the distance.
    family: str = ""

    @property
    def gapped(self) -> Preparation | None:
        """The preparation that skips missing values, if there is one."""
        if self.prepare is angles.chord:
            return missing.gapped_chord
        if self.family in ("cosine", "correlation"):
            return partial(missing.gapped_angle, self.family == "correlation")
        if self.family == "norm":
            return partial(missing.gapped_norm, self.prepare)
        if self.prepare is abundances.canberra:
            return partial(missing.gapped_ratios, self.prepare, True)
        if self.prepare is counts.tanimoto:
            return partial(missing.gapped_ratios, abundances.tanimoto_of_amounts, False)
        plain = self.prepare
        if isinstance(plain, counts.Binary | counts.Matching) and type(plain.pair_for(1)) is Bits:
            return partial(missing.gapped_counts, plain)
        return None


DEFINITIONS = (
    Definition("euclidean fasteuclidean l2", norms.euclidean, is_euclidean=True, family="norm"),
    Definition(
        "squaredeuclidean fastsquaredeuclidean sqeuclidean",
        norms.squared,
        is_squared=True,
        family="norm",
    ),
    Definition("seuclidean fastseuclidean", whitening.seuclidean, "scale", is_euclidean=True),
    Definition("mahalanobis", whitening.mahalanobis, "covariance", is_euclidean=True),
    Definition("cityblock manhattan l1", norms.cityblock, family="norm"),
    Definition("chebychev chebyshev maximum infinity", norms.chebychev, family="norm"),
    Definition("minkowski", norms.minkowski, "exponent", family="norm"),
    Definition("cosine", angles.cosine, is_squared=True, family="cosine"),
    Definition("chord", angles.chord, is_euclidean=True, family="cosine"),
    Definition("correlation pearson", angles.correlation, is_squared=True, family="correlation"),
    Definition("spearman", angles.spearman, is_squared=True),
    Definition("hamming matching", counts.hamming, family="counts"),
    Definition("jaccard", counts.jaccard, family="counts"),
    Definition("tanimoto", counts.tanimoto, family="counts"),
    Definition("binary", counts.presence_jaccard, family="counts"),
    Definition("dice sorensen", counts.dice, family="counts"),
    Definition("rogerstanimoto", counts.rogers_tanimoto, family="counts"),
    Definition(
        "asymmetricsokalsneath sokalsneath", counts.asymmetric_sokal_sneath, family="counts"
    ),
    Definition("symmetricsokalsneath", counts.symmetric_sokal_sneath, family="counts"),
    Definition("russellrao", counts.russell_rao, family="counts"),
    Definition("yule", counts.yule, family="counts"),
    Definition("canberra", abundances.canberra),
    Definition("braycurtis", abundances.braycurtis),
    Definition("jensenshannon", abundances.jensenshannon),
    Definition("gower", gower.gower, "options"),
)
_BY_NAME = {name: definition for definition in DEFINITIONS for name in definition.names.split()}
_SPECIAL_EXPONENTS = {1.0: "cityblock", 2.0: "euclidean", float("inf"): "chebychev"}


class Metric(NamedTuple):
    """A metric as the user chose it: a row of the table with its parameter, or a function."""

    definition: Definition | None
    parameter: Any = None
    function: Callable[..., Any] | None = None
    skips_gaps: bool = False  # set once tables have been read for it, if they may hold NaN
    function_name: str = "a callable metric"

    @property
    def can_skip_gaps(self) -> bool:
        """Whether `missing="pairwise"` works with it."""
        return self.definition is None or self.name == "spearman" or bool(self.definition.gapped)

    @property
    def name(self) -> str:
        return self.function_name if self.definition is None else self.definition.names.split()[0]

    @property
    def built_in(self) -> Definition:
        """The definition, for callers that have already dealt with a user's function."""
        assert self.definition is not None
        return self.definition

    def prepare(self, tables: Sequence[Table]) -> Prepared:
        return self.built_in.prepare(tables, self.parameter)

    @property
    def family(self) -> str:
        return "" if self.definition is None else self.definition.family

    @property
    def euclidean_advice(self) -> str:
        """A sentence to append where a method needs a Euclidean metric, if one is akin to this."""
        advice = '. The "chord" metric orders pairs as cosine does, and is Euclidean'
        return advice if self.name == "cosine" else ""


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
        return Metric(None, function=metric)
    if not isinstance(metric, str):
        raise TypeError(
            f"metric must be a name, a (name, parameter) pair or a callable, not {metric!r}"
        )
    definition = choose_by_name(metric, _BY_NAME, "metric")
    if parameter is not None and definition.parameter is None:
        raise ValueError(f"the {metric} metric takes no parameter, but got {parameter!r}")
    if definition.parameter == "exponent":
        parameter = norms.read_exponent(parameter)
        if parameter in _SPECIAL_EXPONENTS:
            return Metric(_BY_NAME[_SPECIAL_EXPONENTS[parameter]])
    return Metric(definition, parameter)
