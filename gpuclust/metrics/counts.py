"""Metrics that count matching coordinates. Rows of zeros and ones are packed into words.

Of the D columns of two such rows, a are set in both rows and m in just one.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from gpuclust.inputs.packed import PackedBits
from gpuclust.inputs.table import Table
from gpuclust.jit.decorators import Record
from gpuclust.metrics.abundances import tanimoto_of_amounts
from gpuclust.metrics.prepared import Prepared, clear_rows, in_steps, stacked
from gpuclust.pairs.formulas import Bits, Hamming, Jaccard, RussellRao, Yule
from gpuclust.pairs.points import Points
from gpuclust.runtime.limits import require_memory
from gpuclust.runtime.slices import row_slices


def _kind(table: Table) -> str:
    return "b" if isinstance(table.values, PackedBits) else table.values.dtype.kind


def first_count(table: Table) -> tuple[int, int, float] | None:
    """The row, column and value of the first stored number that is not 0, 1 or missing."""
    if _kind(table) == "b":
        return None
    return table.first_where(lambda x: (x != 0) & (x != 1) & (x == x))


def is_binary(table: Table) -> bool:
    return _kind(table) == "b" or table.first_where(lambda x: (x != 0) & (x != 1)) is None


def _packed(tables: Sequence[Table], pair: Record) -> Prepared:
    """Rows as words, with a bit set for each coordinate that is not zero."""
    n, d = sum(table.shape[0] for table in tables), tables[0].shape[1]
    width = -(-d // 64)
    require_memory(n * width * 8, f"Packing {n:,} rows of {d:,} bits")
    words, has_nan = np.zeros((n, width), np.int64), np.zeros(n, bool)
    first = 0
    for table in tables:
        place = slice(first, first := first + table.shape[0])
        octets = words[place].view(np.uint8)[:, : -(-d // 8)]
        if isinstance(table.values, PackedBits):
            octets[:] = table.values.rows
            octets[:, -1] &= 0xFF << (-d % 8) & 0xFF
            continue
        for block in row_slices(*table.shape):
            values = table.dense_rows(block)
            octets[block] = np.packbits(values != 0, axis=1)
            if _kind(table) == "f":
                has_nan[place][block] = np.isnan(values).any(axis=1)
    words[has_nan] = 0
    return Prepared(Points(words, pair), np.flatnonzero(has_nan))


def coded(tables: Sequence[Table], pair: Record) -> Prepared:
    """Rows as int64 codes that are equal where the values are, and zero where they are."""
    if all(_kind(table) != "f" for table in tables):
        return Prepared(Points(stacked(tables, np.int64), pair))  # float64 would round
    rows = stacked(tables)
    for some in in_steps(rows):
        some += 0.0  # -0.0 becomes 0.0
    return Prepared(Points(rows.view(np.int64), pair), clear_rows(rows))


@dataclass(frozen=True)
class Counting:
    """The preparation of one of these metrics. It says what becomes of numbers besides 0 and 1."""

    pair_for: Callable[[float], Record]  # the pair formula for packed rows of D columns
    by_value: Callable[[Sequence[Table], float], Prepared] | None = None  # for tables with others
    reads_presence: bool = False  # whether they count as 1. With neither, they are refused

    def check(self, tables: Sequence[Table]) -> None:
        for table in () if self.by_value or self.reads_presence else tables:
            if (found := first_count(table)) is not None:
                row, column, value = found
                raise ValueError(
                    f"this metric is defined on zeros and ones, but {table.name} has {value} at "
                    f"{table.row(row)}, {table.column(column)}. Pass {table.name} != 0 to compare "
                    'presence and absence, or choose "braycurtis" to compare counts'
                )

    def of_columns(self, tables: Sequence[Table], D: float) -> Prepared:
        """Prepare checked tables, which hold some or all of D columns."""
        if self.by_value and not all(map(is_binary, tables)):
            return self.by_value(tables, D)
        return _packed(tables, self.pair_for(D))

    def __call__(self, tables: Sequence[Table], parameter: None) -> Prepared:
        self.check(tables)
        return self.of_columns(tables, float(tables[0].shape[1]))


_JACCARD = Bits(per_mismatch=1.0, per_match=1.0, constant=0.0)

hamming = Counting(lambda D: Bits(0.0, 0.0, D), lambda tables, D: coded(tables, Hamming(D)))
jaccard = Counting(lambda D: _JACCARD, lambda tables, D: coded(tables, Jaccard(D)))
tanimoto = Counting(lambda D: _JACCARD, lambda tables, D: tanimoto_of_amounts(stacked(tables)))
presence_jaccard = Counting(lambda D: _JACCARD, reads_presence=True)  # R's "binary"
dice = Counting(lambda D: Bits(1.0, 2.0, 0.0))  # m / (m + 2a)
rogers_tanimoto = Counting(lambda D: Bits(0.5, 0.0, D / 2))  # 2m / (D + m)
asymmetric_sokal_sneath = Counting(lambda D: Bits(1.0, 0.5, 0.0))  # 2m / (a + 2m)
symmetric_sokal_sneath = Counting(lambda D: Bits(-1.0, 0.0, 2 * D))  # m / (2D - m)
russell_rao = Counting(RussellRao)
yule = Counting(Yule)
