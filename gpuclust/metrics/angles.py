"""Cosine, correlation and Spearman: half the squared distance between rows of unit length.

That equals 1 - u.v, and keeps its precision near 0, where 1 - u.v cancels.
"""

from collections.abc import Sequence

import numpy as np

from gpuclust.cpu_fallback.launch import each
from gpuclust.formulas.arithmetic import LARGEST, fma, from_bits, larger, mul, sqrt, to_bits
from gpuclust.formulas.jit import Array, formula
from gpuclust.formulas.pairs import Squared
from gpuclust.formulas.points import Points
from gpuclust.inputs.table import Table
from gpuclust.metrics.prepared import TOP_EXPONENT, Prepared, clear_rows, stacked

_LENGTH = 2.0**TOP_EXPONENT
_PAIR = Squared(0.5, 1 / _LENGTH)


@formula
def _normalise_row(i: int, rows: Array, centre: bool, is_undefined: Array) -> None:
    row = rows[i]
    peak = 0
    for k in range(len(row)):
        peak = max(peak, to_bits(abs(row[k])))  # as bits, NaN is largest of all
    # A power of two that brings the row near 1, so that its squares neither overflow nor vanish.
    scale = larger(from_bits(max(2046 - (peak >> 52), 0) << 52), 2.0**-1022)
    # The first value is taken off before the mean, so a constant row becomes exactly zero.
    first = mul(row[0], scale) if centre else 0.0
    mean = squares = 0.0
    if centre:
        for k in range(len(row)):
            mean += mul(row[k], scale) - first
        mean /= len(row)
    for k in range(len(row)):
        row[k] = (mul(row[k], scale) - first) - mean
        squares = fma(row[k], row[k], squares)
    is_undefined[i] |= not 0.0 < squares <= LARGEST
    length = sqrt(squares) / _LENGTH
    for k in range(len(row)):
        row[k] /= length


@formula
def _rank_row(i: int, rows: Array, order: Array) -> None:
    row, ascending = rows[i], order[i]
    first = 0
    while first < len(row):
        last = first + 1
        while last < len(row) and row[ascending[last]] == row[ascending[first]]:
            last += 1
        for k in range(first, last):
            row[ascending[k]] = first + last  # twice the mean rank of the tie
        first = last


def _normalised(rows: Array, centre: bool, is_undefined: Array | None = None) -> Prepared:
    if is_undefined is None:
        is_undefined = np.zeros(len(rows), bool)
    each(_normalise_row, len(rows), rows, centre, is_undefined)
    why = "is constant" if centre else "is all zeros"
    return Prepared(Points(rows, _PAIR), clear_rows(rows, is_undefined), why)


def cosine(tables: Sequence[Table], parameter: None) -> Prepared:
    return _normalised(stacked(tables), centre=False)


def correlation(tables: Sequence[Table], parameter: None) -> Prepared:
    return _normalised(stacked(tables), centre=True)


def spearman(tables: Sequence[Table], parameter: None) -> Prepared:
    rows = stacked(tables)
    has_gap = np.isnan(rows).any(axis=1)
    each(_rank_row, len(rows), rows, np.argsort(rows, axis=1))
    return _normalised(rows, centre=True, is_undefined=has_gap)
