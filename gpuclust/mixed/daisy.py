"""The public `daisy`."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from gpuclust.aliases import Data, FloatsOfDtype, Values
from gpuclust.inputs.columns import Columns, numbers_of, read_column_weights, read_columns
from gpuclust.jit.decorators import Array
from gpuclust.metrics.gower import scored
from gpuclust.metrics.registry import read_metric
from gpuclust.pairs.power import scale_under
from gpuclust.pairwise.pdist import pdist
from gpuclust.runtime.option_names import choose_by_name

_METRICS = {name: name for name in ("gower", "euclidean", "manhattan")} | {"cityblock": "manhattan"}


def _standardised(values: Array) -> Array:
    """Centred, and divided by the mean absolute deviation. A constant column becomes zeros."""
    known = values[~np.isnan(values)]
    if not len(known) or known.min() == known.max():
        return values - values
    scale = scale_under(np.abs(known).max())
    mean = (known * scale).mean()
    return (values * scale - mean) / np.abs(known * scale - mean).mean()


def _measurements(read: Columns, metric: str, weights: Any, standardize: bool) -> Array:
    """The columns as one array, scaled so that plain distances on it are the weighted ones."""
    weights, columns = read_column_weights(weights, read.tables[0]), []
    for k in np.flatnonzero(weights).tolist():
        if (kind := read.columns[k].type) != "interval":
            raise TypeError(
                f'{read.name(k)} is {kind}, and {metric} takes only interval columns: use "gower"'
            )
        values = _standardised(numbers_of(read, k)) if standardize else numbers_of(read, k)
        if weights[k] != 1:  # a shift first, or the product would round an offset's digits away
            factor = np.sqrt(weights[k]) if metric == "euclidean" else weights[k]
            values = (values - values[np.isnan(values).argmin()]) * factor
        columns.append(values)
    return np.column_stack(columns)


def daisy(
    table: Data,
    metric: str | None = None,
    *,
    types: Mapping[Any, str] | None = None,
    weights: Values | Mapping[Any, float] | None = None,
    standardize: bool = False,
    device: str | None = None,
    progress: bool | None = None,
) -> FloatsOfDtype:
    """The dissimilarities of a table's rows, whatever its columns hold, as R's `daisy` has them.

    To cluster without holding them all, pass the table and `metric="gower"` to `linkage`.

    Parameters
    ----------
    table : DataFrame, or n x d array of numbers
        Numbers and dates are interval, bool is asymmetric, an ordered Categorical is ordinal, and
        text or any other Categorical is nominal. Missing values are skipped pair by pair.
    metric : "gower", "euclidean" or "manhattan", optional
        By default Euclidean if every column is interval, and otherwise Gower.
    types : dict, optional
        From a column's label to "interval", "nominal", "ordinal", "symmetric", "asymmetric",
        "logratio" or "ordratio".
    weights : d numbers, or a dict of those that are not 1, optional
    standardize : bool
        Divide each column by its mean absolute deviation. Gower has no need of it.
    device, progress
        As for `pdist`.

    Returns
    -------
    y : n (n - 1) / 2 dissimilarities, in pdist order
        NaN for two rows with no column to compare.

    Raises
    ------
    ValueError
        If a column does not suit its type or the metric. The message names the column.

    See Also
    --------
    pdist
    variable_dissimilarity

    Examples
    --------
    >>> daisy([[0, 1], [5, 2], [10, 1]], types={1: "nominal"})
    array([0.75, 0.5 , 0.75])
    """
    if not isinstance(standardize, bool | np.bool_):
        raise TypeError(f"standardize must be True or False, not {standardize!r}")
    read = read_columns({"table": table}, types)
    usual = "euclidean" if all(column.type == "interval" for column in read.columns) else "gower"
    name = choose_by_name(usual if metric is None else metric, _METRICS, "metric for daisy")
    if name == "gower":
        (scores,), pair = scored(read, weights)
        chosen = read_metric(name)._replace(parameter=pair, skips_missing=True)
        return pdist(scores.values, chosen, device=device, progress=progress)
    rows = _measurements(read, name, weights, standardize)
    return pdist(rows, name, missing="pairwise", device=device, progress=progress)
