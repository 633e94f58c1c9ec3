"""The public `variable_dissimilarity`."""

import numpy as np

from gpuclust.aliases import Data, Floats
from gpuclust.inputs.columns import (
    Columns,
    codes_of,
    labelled,
    numbers_of,
    plain_numbers,
    read_columns,
)
from gpuclust.inputs.frames import as_pandas, is_frame
from gpuclust.jit.decorators import Array
from gpuclust.metrics.missing import dense_ranks
from gpuclust.mixed.association import chi_squared_p, one_less_kendall, one_less_pearson
from gpuclust.pairs.condensed import pair_count
from gpuclust.pairwise.pdist import pdist
from gpuclust.runtime.limits import require_memory
from gpuclust.runtime.option_names import choose_by_name

_BYTES_A_PAIR = {"pearson": 16, "spearman": 16, "kendall": 16, "chi2": 24}  # y and its temporaries
_KINDS = {name: name for name in _BYTES_A_PAIR}


def _variable(read: Columns, k: int, kind: str) -> Array:
    column = read.columns[k]
    if kind != "chi2" and column.type == "nominal":
        raise TypeError(f'{read.name(k)} is nominal, so it has no {kind} correlation: use "chi2"')
    values = codes_of(column) if kind == "chi2" or column.is_listed else numbers_of(read, k)
    if not np.fmin.reduce(values) < np.fmax.reduce(values):
        raise ValueError(f"{read.name(k)} is constant or empty, so it is related to nothing")
    return values


def _on_shared_rows(read: Columns, kind: str) -> Array:
    """1 - r or the p-value, for columns of any type, with or without missing values."""
    variables = np.stack([_variable(read, k, kind) for k in range(len(read.columns))])
    if kind == "chi2":
        y = chi_squared_p(variables)
    elif kind == "kendall":
        y = one_less_kendall(dense_ranks(variables))
    else:
        y = np.minimum(pdist(variables, kind, missing="pairwise"), 2)
    if np.isnan(y).any():
        i, j = (int(side[np.isnan(y).argmax()]) for side in np.triu_indices(len(variables), 1))
        raise ValueError(
            f"{read.tables[0].column(i)} and {read.name(j)} cannot be compared: on the rows that "
            "both have, one of them is constant or empty"
        )
    return y


def variable_dissimilarity(table: Data, kind: str = "pearson", *, signed: bool = True) -> Floats:
    """The dissimilarities of a table's columns, for clustering its variables.

    Parameters
    ----------
    table : DataFrame, or n x d array of numbers
        Each pair of columns is compared on the rows that both have.
    kind : "pearson", "spearman", "kendall" or "chi2"
        A correlation r, of which Kendall's is tau-b. "chi2" takes each column's values as
        categories, and gives the p-value of the test of independence, with no continuity
        correction.
    signed : bool
        True gives (1 - r) / 2, so opposite variables are far apart. False gives 1 - |r|.

    Returns
    -------
    y : d (d - 1) / 2 dissimilarities from 0 to 1, in pdist order

    Raises
    ------
    ValueError
        If a correlation is undefined, as that of a constant column is.

    See Also
    --------
    daisy
    linkage

    Examples
    --------
    >>> table = [[1, 4, 1], [2, 3, 3], [3, 2, 2], [4, 1, 4]]
    >>> variable_dissimilarity(table).round(2)
    array([1. , 0.1, 0.9])
    >>> variable_dissimilarity(table, signed=False).round(2)
    array([0. , 0.2, 0.2])
    """
    kind = choose_by_name(kind, _KINDS, "kind")
    if not isinstance(signed, bool | np.bool_):
        raise TypeError(f"signed must be True or False, not {signed!r}")
    table = as_pandas(table) if is_frame(table) else labelled(table, "table")
    d, y = table.shape[1], None
    require_memory(_BYTES_A_PAIR[kind] * pair_count(d), f"Comparing each two of {d:,} columns")
    if kind == "pearson" and (numbers := plain_numbers(table, "table")) is not None:
        y = one_less_pearson(numbers)
    if y is None:
        y = _on_shared_rows(read_columns({"table": table}, nominal=kind == "chi2"), kind)
    if kind == "chi2":
        return y
    return y / 2 if signed else np.minimum(y, 2 - y, out=y)
