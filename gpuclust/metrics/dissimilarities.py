"""The argument "X or y": rows under a metric, a condensed vector, or a square matrix."""

import math
from collections.abc import Mapping
from typing import Any, Literal, NamedTuple

import numpy as np

from gpuclust.inputs.columns import read_columns
from gpuclust.inputs.packed import PackedBits
from gpuclust.inputs.square import as_floats, condense, require_square, why_not_points
from gpuclust.inputs.table import Table, read_array, require_finite, require_rows
from gpuclust.jit.arithmetic import to_bits
from gpuclust.jit.decorators import Array, formula
from gpuclust.jit.threads import each
from gpuclust.metrics import gower
from gpuclust.metrics.missing import can_skip_missing, skipping_missing
from gpuclust.metrics.registry import Metric, read_metric
from gpuclust.pairs.condensed import Condensed, pair_count, row_offset, rows_holding
from gpuclust.runtime.option_names import choose_by_name

_CHECK_BLOCK = 2**14
_NOT_OFFERED = object()  # the `missing` of a caller that has no such argument


class Rows(NamedTuple):
    """Rows, and the metric that compares them. They are finite, except for NaN that it skips."""

    table: Table
    metric: Metric

    @property
    def n(self) -> int:
        return self.table.shape[0]


class Distances(NamedTuple):
    """Distances that are finite and not negative."""

    condensed: Condensed  # read-only
    largest: float
    own: Array | None  # a writable view of `condensed`, if that is our own float64 copy

    @property
    def n(self) -> int:
        return self.condensed.n


class Given(NamedTuple):
    """The input before its values are checked, so that a job too large is refused at once."""

    form: Literal["rows", "vector", "square"]
    n: int
    table: Table
    metric: Metric
    is_metric_named: bool
    could_skip_missing: bool = False  # whether `missing="pairwise"` is worth suggesting

    def checked(self) -> Rows | Distances:
        """Read every value, and refuse those that cannot be clustered."""
        table, n = self.table, self.n
        if self.form == "vector":
            return checked_distances(table.values.reshape(-1), n, table, "distances")
        if self.form == "square":
            return checked_distances(condense(table), n, table, "precomputed distances")
        is_packed = isinstance(table.values, PackedBits)
        may_mislead = not self.is_metric_named and not is_packed and table.shape[1] == n
        if may_mislead and (look := why_not_points(table.values)) is not None:
            raise ValueError(
                f"X {look}, so it may hold distances or similarities. "
                'Pass metric="precomputed" for distances, or metric="euclidean" to treat its rows '
                "as points"
            )
        require_finite(table, self.metric.skips_missing, self.could_skip_missing)
        return Rows(table, self.metric)


def rows_of_length(length: int, advice: str = "") -> int:
    """The n whose pairs number `length`."""
    n = (math.isqrt(8 * length + 1) + 1) // 2
    if pair_count(n) != length:
        raise ValueError(
            f"a vector of {length:,} distances is not the pairs of any number of rows: {n:,} rows "
            f"have {pair_count(n):,} and {n + 1:,} have {pair_count(n + 1):,}{advice}"
        )
    return n


@formula
def _find_peak(block: int, y: Array, peaks: Array) -> None:
    """As unsigned bits, negative numbers, inf and NaN all lie above the finite ones."""
    part = y[block * _CHECK_BLOCK : (block + 1) * _CHECK_BLOCK]
    peak = np.uint64(0)
    for k in range(len(part)):
        peak = max(peak, np.uint64(to_bits(np.float64(part[k]) + 0.0)))
    peaks[block] = peak


def _largest(y: Array) -> float:
    """The largest distance. It is negative, NaN or inf if any distance is one of those."""
    if isinstance(y, np.ndarray):
        peaks = np.empty(-(-len(y) // _CHECK_BLOCK), np.uint64)
        each(_find_peak, len(peaks), y, peaks)
        return float(peaks.max(initial=0).view(np.float64))
    # A GPU reads bits too, because CuPy takes float32 subnormals for zero.
    minus_zero = 1 << (8 * y.itemsize - 1)  # as unsigned bits, negative numbers lie above it
    if int(y.view(f"u{y.itemsize}").max()) > minus_zero:
        return math.nan
    peak = max(int(y.view(f"i{y.itemsize}").max()), 0)
    return float(np.array(peak, f"i{y.itemsize}").view(y.dtype))


def checked_distances(values: Array, n: int, table: Table, origin: str) -> Distances:
    """`table` is the user's input, which names the rows; `origin` names the values."""
    y = as_floats(values if len(values) else np.empty(0))
    largest = _largest(y)
    if not 0 <= largest < math.inf:
        found = Table(y[:, None]).first_where(lambda x: ~np.isfinite(x) | (x < 0))
        assert found is not None
        index, _, entry = found
        i = rows_holding(n, index + 1) - 1
        fault = "NaN" if np.isnan(entry) else "negative" if entry < 0 else "infinite"
        raise ValueError(
            f"{origin} must be finite and not negative, but the one between {table.row(i)} and "
            f"{table.row(int(index - row_offset(n, i)))} is {fault} ({entry}, entry {index:,} of y)"
        )
    is_own = isinstance(y, np.ndarray) and y.dtype == np.float64
    if is_own and isinstance(table.values, np.ndarray):
        is_own = not np.may_share_memory(y, table.values)
    return Distances(Condensed(y, n), largest, y.base.reshape(-1) if is_own else None)


def _rows_of_vector(table: Table) -> int:
    if not table.values.size:
        raise ValueError("there are no rows to cluster: the input is empty")
    advice = (
        ". If it holds points, pass them as rows x columns, such as by reshape(-1, 1)"
        if len(table.shape) == 1
        else ". If it is one row of data, name a metric"
    )
    return rows_of_length(table.values.size, advice)


def is_precomputed(metric: Any) -> bool:
    return isinstance(metric, str) and metric.strip().lower() == "precomputed"


def read_compared(
    inputs: Mapping[str, Any], metric: Metric, missing: Any, resident: bool
) -> tuple[list[Table], Metric]:
    """Read the named tables. Gower and `missing` recode them, and change the metric to match."""
    if missing is not None:
        choose_by_name(missing, {"pairwise": True}, "value of missing")
    is_outline = any(isinstance(data, Table) and data.is_outline for data in inputs.values())
    if metric.name == "gower" and not metric.skips_missing and not is_outline:
        types, weights = gower.read_options(metric.parameter)
        tables, pair = gower.scored(read_columns(inputs, types), weights)
        return tables, metric._replace(parameter=pair, skips_missing=True)
    tables = [read_array(data, name, resident) for name, data in inputs.items()]
    if missing is None or metric.skips_missing:
        return tables, metric
    return skipping_missing(tables, metric)


def identify(
    data: Any,
    metric: Any,
    default: str = "euclidean",
    resident: bool = False,
    missing: Any = _NOT_OFFERED,
) -> Given:
    """Tell rows from distances. Rows take `default` if no metric is named.

    With `resident`, an array that is on a GPU stays there.
    """
    precomputed = is_precomputed(metric)
    chosen = read_metric(default if metric is None or precomputed else metric)
    is_offered = missing is not _NOT_OFFERED
    (table,), chosen = read_compared({"X": data}, chosen, missing if is_offered else None, resident)
    shape, is_dense = table.shape, table.is_dense
    if precomputed and not is_dense:
        raise TypeError(
            'metric="precomputed" needs a dense matrix here, which holds every distance. Only '
            "linkage and clusterdata take sparse distances"
        )
    is_flat = len(shape) == 1 or (len(shape) == 2 and shape[0] == 1 and table.row_labels is None)
    if is_dense and is_flat and (metric is None or (precomputed and shape != (1, 1))):
        return Given("vector", _rows_of_vector(table), table, chosen, False)
    if len(shape) == 1:
        raise ValueError(
            "a 1-D input is a vector of distances, which takes no metric: leave the metric out, "
            "or pass points as rows x columns, such as by reshape(-1, 1)"
        )
    n = require_rows(table).shape[0]
    if precomputed:
        require_square(table)
        return Given("square", n, table, chosen, True)
    could_skip = is_offered and can_skip_missing(chosen)
    return Given("rows", n, table, chosen, metric is not None, could_skip)
