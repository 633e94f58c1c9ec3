"""What preparing rows for a metric gives, and the steps that most preparations share.

Preparation runs on the host, in a fixed order and without BLAS, so it has the same bits anywhere.
`compact.py` gives the commonest metrics those bits on a GPU.
"""

import math
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from gpuclust.inputs.table import Table
from gpuclust.jit.decorators import Array, Record
from gpuclust.pairs.formulas import Euclidean, Squared, WholeMinkowski
from gpuclust.pairs.points import Points
from gpuclust.pairs.power import scale_under
from gpuclust.runtime.limits import require_memory
from gpuclust.runtime.slices import row_slices

# Rows are scaled to just under 2^this. Squares summed over 2^40 columns and weighted by 2^40 rows
# stay finite, and differences down to 1e-290 of the largest value keep their precision.
TOP_EXPONENT = 468

# A typical value must stay this far above the differences whose powers underflow.
_HEADROOM = 2.0**26
_RANGE_SAMPLE = 255


class Prepared(NamedTuple):
    points: Record  # `Points`, or from compact.py `NarrowPoints` or `SparsePoints`
    undefined: Array = np.empty(0, np.int64)  # rows whose every distance is NaN; they hold zeros
    why_undefined: str = "overflows"  # for error messages, which put it after the row's name
    has_infinity: bool = False  # whether some prepared entry is infinite

    def with_pair(self, pair: Record) -> "Prepared":
        return self._replace(points=self.points._replace(pair=pair))

    def part(self, first: int, end: int) -> "Prepared":
        inside = self.undefined[(self.undefined >= first) & (self.undefined < end)]
        return self._replace(points=self.points.take(slice(first, end)), undefined=inside - first)


# Takes X, or X and Y, and the metric's parameter. Gives their rows, one table after the other.
type Preparation = Callable[[Sequence[Table], Any], Prepared]


def stacked(tables: Sequence[Table], dtype: Any = np.float64) -> Array:
    """A new C-ordered array of all the rows."""
    n, d = sum(table.shape[0] for table in tables), tables[0].shape[1]
    require_memory(n * d * np.dtype(dtype).itemsize, f"Preparing {n:,} rows of {d:,} columns")
    rows = rest = np.empty((n, d), dtype)
    for table in tables:
        for part in row_slices(*table.shape):
            rest[part] = table.dense_rows(part)
        rest = rest[table.shape[0] :]
    return rows


def in_steps(rows: Array) -> Iterator[Array]:
    """Views of a few rows at a time, so that Ctrl-C is heard during a pass over them all."""
    return (rows[part] for part in row_slices(*rows.shape))


def clear_rows(rows: Array, is_faulty: Callable[[Array], Array] = np.isnan) -> Array:
    """Set the rows that hold a faulty entry to zero, and return their numbers."""
    has_fault = np.concatenate([is_faulty(some).any(axis=1) for some in in_steps(rows)])
    rows[has_fault] = 0
    return np.flatnonzero(has_fault)


def scales_under(peaks: Array) -> Array:
    """For each peak, the power of two that brings it just under 1, as `scale_under` gives."""
    return np.ldexp(1.0, np.minimum(np.maximum(-np.frexp(peaks)[1], -1000), 1000))


def require_range(table: Table, pair: Record, largest: float, factor: float) -> None:
    """Raise if scaling by this factor, to fit the largest value, would make usual distances 0."""
    if factor >= 1:
        return
    degree = 2 if isinstance(pair, Euclidean | Squared) else 1
    degree = pair.exponent if isinstance(pair, WholeMinkowski) else degree
    sample = table.dense_rows(slice(None, None, 1 + table.shape[0] // _RANGE_SAMPLE))
    peaks = np.sort(np.abs(sample, dtype=np.float64).max(axis=1))
    peaks = peaks[peaks > 0]
    if len(peaks) and peaks[len(peaks) // 4] * factor < _HEADROOM * 2.0 ** (-1022 / degree):
        raise ValueError(
            f"the value of greatest magnitude, {largest:g}, is so far beyond values like "
            f"{peaks[len(peaks) // 4]:g} that float64 cannot hold the distances of both. If it "
            "marks a missing value, fill it in or drop its row"
        )


def scaled(rows: Array, pair: Record, top: int = TOP_EXPONENT) -> Prepared:
    """Scale rows in place by one power of two, to just under 2^top. Those with NaN are undefined.

    The pair formula's `unit` undoes the scaling. A ratio, which does not change, has no `unit`.
    """
    prepared, largest = Prepared(Points(rows, pair)), Table(rows).largest()
    if not math.isfinite(largest):
        prepared = prepared._replace(undefined=clear_rows(rows))
        prepared = prepared._replace(has_infinity=not Table(rows).is_finite())
        largest = max(abs(some).max(where=np.isfinite(some), initial=0) for some in in_steps(rows))
    factor = scale_under(largest, top)
    require_range(Table(rows), pair, largest, factor)
    for some in in_steps(rows):
        some *= factor
    return prepared.with_pair(pair._replace(unit=1 / factor)) if hasattr(pair, "unit") else prepared


def by_scaling(pair: Record, top: int = TOP_EXPONENT) -> Preparation:
    """The preparation that only scales the rows. Entries far below the largest may underflow."""
    return lambda tables, parameter: scaled(stacked(tables), pair, top)
