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
from gpuclust.metrics.prepared import NO_ROWS, Prepared, clear_rows, has_gaps, in_steps, stacked
from gpuclust.pairs.formulas import Bits, Hamming, Jaccard, RussellRao, Yule
from gpuclust.pairs.points import Points
from gpuclust.runtime.limits import require_memory
from gpuclust.runtime.slices import row_slices

JACCARD = Bits(per_mismatch=1.0, per_match=1.0, constant=0.0)


def _first_non_bit(table: Table, skips_gaps: bool) -> tuple[int, float] | None:
    if isinstance(table.values, PackedBits) or table.values.dtype == bool:
        return None
    if skips_gaps:
        return table.first_where(lambda x: (x != 0) & (x != 1) & (x == x))
    return table.first_where(lambda x: (x != 0) & (x != 1))


def is_binary(table: Table) -> bool:
    return _first_non_bit(table, skips_gaps=False) is None


def first_count(table: Table) -> tuple[int, int, float] | None:
    """The row, column and value of the first entry that is not 0, 1 or missing."""
    found = _first_non_bit(table, skips_gaps=True)
    return found and (*table.place_of(found[0]), found[1])


def packed(tables: Sequence[Table], pair: Record) -> Prepared:
    """Rows as words, with a bit set for each coordinate that is not zero."""
    n, d = sum(table.shape[0] for table in tables), tables[0].shape[1]
    width = -(-d // 64)
    require_memory(n * width * 8, f"Packing {n:,} rows of {d:,} bits")
    words, has_gap = np.zeros((n, width), np.int64), np.zeros(n, bool)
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
            if values.dtype.kind == "f":
                has_gap[place][block] = np.isnan(values).any(axis=1)
    return Prepared(Points(words, pair), clear_rows(words, has_gap))


def coded(tables: Sequence[Table], pair: Record) -> Prepared:
    """Rows as int64 codes that are equal where the values are, and zero where they are."""
    if all(isinstance(t.values, PackedBits) or t.values.dtype.kind != "f" for t in tables):
        return Prepared(Points(stacked(tables, np.int64), pair), NO_ROWS)  # float64 would round
    rows = stacked(tables)
    undefined = clear_rows(rows, has_gaps(rows))
    for some in in_steps(rows):
        some += 0.0  # -0.0 becomes 0.0
    return Prepared(Points(rows.view(np.int64), pair), undefined)


@dataclass(frozen=True)
class Matching:
    """Prepares rows of D columns: as packed bits if they are all 0 or 1, and else `by_value`."""

    pair_for: Callable[[float], Record]
    by_value: Callable[[Sequence[Table], float], Prepared]  # also given D

    def __call__(self, tables: Sequence[Table], parameter: None) -> Prepared:
        columns = float(tables[0].shape[1])
        if all(map(is_binary, tables)):
            return packed(tables, self.pair_for(columns))
        return self.by_value(tables, columns)


hamming = Matching(
    lambda D: Bits(per_mismatch=0.0, per_match=0.0, constant=D),
    lambda tables, D: coded(tables, Hamming(D)),
)
jaccard = Matching(lambda D: JACCARD, lambda tables, D: coded(tables, Jaccard(D)))
tanimoto = Matching(lambda D: JACCARD, lambda tables, D: tanimoto_of_amounts(tables, None))


@dataclass(frozen=True)
class Binary:
    """Prepares rows as packed bits. `pair_for` gives the pair formula for D columns."""

    pair_for: Callable[[float], Record]
    refuses_counts: bool = True  # or else reads any number but 0 as 1

    def check(self, tables: Sequence[Table]) -> None:
        for table in tables if self.refuses_counts else ():
            if (found := first_count(table)) is not None:
                row, column, entry = found
                raise ValueError(
                    f"this metric is defined on zeros and ones, but {table.name} has {entry} at "
                    f"{table.row(row)}, {table.column(column)}. Pass {table.name} != 0 to compare "
                    'presence and absence, or choose "braycurtis" to compare counts'
                )

    def __call__(self, tables: Sequence[Table], parameter: None) -> Prepared:
        self.check(tables)
        return packed(tables, self.pair_for(float(tables[0].shape[1])))


presence_jaccard = Binary(lambda D: JACCARD, refuses_counts=False)  # R's "binary"
dice = Binary(lambda D: Bits(1.0, 2.0, 0.0))  # m / (m + 2a)
rogers_tanimoto = Binary(lambda D: Bits(0.5, 0.0, D / 2))  # 2m / (D + m)
asymmetric_sokal_sneath = Binary(lambda D: Bits(1.0, 0.5, 0.0))  # 2m / (a + 2m)
symmetric_sokal_sneath = Binary(lambda D: Bits(-1.0, 0.0, 2 * D))  # m / (2D - m)
russell_rao = Binary(RussellRao)
yule = Binary(Yule)
