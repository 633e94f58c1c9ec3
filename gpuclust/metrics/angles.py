"""Cosine, correlation and Spearman: half the squared distance between rows of unit length.

That equals 1 - u.v, and keeps its precision near 0, where 1 - u.v cancels. The chord is the
distance itself.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from gpuclust.inputs.table import Table
from gpuclust.jit.arithmetic import LARGEST, fma, from_bits, larger, mul, sqrt, to_bits
from gpuclust.jit.decorators import Array, Record, formula
from gpuclust.jit.threads import each
from gpuclust.metrics.prepared import TOP_EXPONENT, Prepared, clear_rows, in_steps, stacked
from gpuclust.pairs.formulas import Euclidean, Squared
from gpuclust.pairs.points import Points, by_recipe, entry

LENGTH = 2.0**TOP_EXPONENT  # of a prepared "unit" row. The pair formula's `unit` divides it out


@formula
def write_unit_recipe(i: int, stored: Record, centre: bool, recipes: Array) -> None:
    """Write the recipe that gives row i LENGTH. Its factor is 0 if no recipe can."""
    d, peak = stored.array.shape[-1], 0
    for k in range(d):
        peak = max(peak, to_bits(abs(entry(stored, i, k))))  # as bits, NaN is largest of all
    # A power of two that brings the row near 1, so that its squares neither overflow nor vanish.
    scale = larger(from_bits(max(2046 - (peak >> 52), 0) << 52), 2.0**-1022)
    # The first value is taken off before the mean, so a constant row becomes exactly zero.
    first = mul(entry(stored, i, 0), scale) if centre else 0.0
    mean = squares = 0.0
    if centre:
        for k in range(d):
            mean += mul(entry(stored, i, k), scale) - first
        mean /= d
    for k in range(d):
        x = (mul(entry(stored, i, k), scale) - first) - mean
        squares = fma(x, x, squares)
    recipes[i, 0], recipes[i, 1], recipes[i, 2] = scale, first, mean
    recipes[i, 3] = LENGTH / sqrt(squares) if 0.0 < squares <= LARGEST else 0.0


class _OneRow(NamedTuple):
    array: Array

    def entry(self, i: int, k: int) -> float:
        return self.array[k]


@formula
def _normalise_row(i: int, entries: Array, start: Array, centre: bool, recipes: Array) -> None:
    row, recipe = entries[start[i] : start[i + 1]], recipes[i]
    write_unit_recipe(i, _OneRow(row), centre, recipes)
    own = recipe[0], recipe[1], recipe[2], recipe[3]
    for k in range(len(row)):
        row[k] = by_recipe(row[k], own) if own[3] else 0.0


def normalise(entries: Array, start: Array, centre: bool) -> Array:
    """Give LENGTH to rows that lie end to end, in place. Returns those that cannot have it.

    Zeros add nothing to a length, so a sparse row's entries get the bits of the dense row's.
    """
    recipes = np.empty((len(start) - 1, 4))
    each(_normalise_row, len(recipes), entries, start, centre, recipes)
    return np.flatnonzero(recipes[:, 3] == 0)


def _unit_rows(rows: Array, centre: bool) -> Prepared:
    undefined = normalise(rows.reshape(-1), np.arange(0, rows.size + 1, rows.shape[1]), centre)
    why = "is constant" if centre else "is all zeros"
    return Prepared(Points(rows, Squared(0.5, 1 / LENGTH)), undefined, why)


def cosine(tables: Sequence[Table], parameter: None) -> Prepared:
    return _unit_rows(stacked(tables), centre=False)


def chord(tables: Sequence[Table], parameter: None) -> Prepared:
    return cosine(tables, None).with_pair(Euclidean(1 / LENGTH))


def correlation(tables: Sequence[Table], parameter: None) -> Prepared:
    return _unit_rows(stacked(tables), centre=True)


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


def spearman(tables: Sequence[Table], parameter: None) -> Prepared:
    rows = stacked(tables)
    clear_rows(rows)  # a row with NaN becomes constant, and so undefined
    for some in in_steps(rows):
        each(_rank_row, len(some), some, np.argsort(some, axis=1))
    return _unit_rows(rows, centre=True)
