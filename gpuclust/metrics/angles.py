"""Cosine, correlation and Spearman: half the squared distance between rows of unit length.

That equals 1 - u.v, and keeps its precision near 0, where 1 - u.v cancels. The chord is the
distance itself.
"""

from collections.abc import Sequence

import numpy as np

from gpuclust.inputs.table import Table
from gpuclust.jit.decorators import Array, formula
from gpuclust.jit.threads import each
from gpuclust.metrics.prepared import TOP_EXPONENT, Prepared, clear_rows, has_gaps, stacked
from gpuclust.pairs.formulas import Euclidean, Squared
from gpuclust.pairs.points import Floats, Points, by_recipe, write_unit_recipe
from gpuclust.runtime.slices import row_slices

LENGTH = 2.0**TOP_EXPONENT


def unit_rows(rows: Array, undefined: Array, centre: bool) -> Prepared:
    """Rows that have been given LENGTH."""
    why = "is constant" if centre else "is all zeros"
    return Prepared(Points(rows, Squared(0.5, 1 / LENGTH)), undefined, why)


@formula
def _normalise_row(
    i: int, stored: Floats, centre: bool, recipe: Array, is_undefined: Array
) -> None:
    is_undefined[i] |= not write_unit_recipe(stored, i, centre, LENGTH, recipe[i])
    row, own = stored.array[i], recipe[i]
    for k in range(len(row)):
        row[k] = by_recipe(row[k], own)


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
    each(_normalise_row, len(rows), Floats(rows), centre, np.empty((len(rows), 4)), is_undefined)
    return unit_rows(rows, clear_rows(rows, is_undefined), centre)


def cosine(tables: Sequence[Table], parameter: None) -> Prepared:
    return _normalised(stacked(tables), centre=False)


def as_chords(unit: Prepared) -> Prepared:
    """Rows of `unit_rows`, compared by their distance and not by half its square."""
    return unit._replace(points=unit.points._replace(pair=Euclidean(1 / LENGTH)))


def chord(tables: Sequence[Table], parameter: None) -> Prepared:
    return as_chords(cosine(tables, None))


def correlation(tables: Sequence[Table], parameter: None) -> Prepared:
    return _normalised(stacked(tables), centre=True)


def spearman(tables: Sequence[Table], parameter: None) -> Prepared:
    rows = stacked(tables)
    has_gap = has_gaps(rows)
    for part in row_slices(*rows.shape):
        each(_rank_row, part.stop - part.start, rows[part], np.argsort(rows[part], axis=1))
    return _normalised(rows, centre=True, is_undefined=has_gap)
