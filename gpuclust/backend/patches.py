"""Where the entries of a table of distances lie in a flat array."""

from typing import NamedTuple

from gpuclust.jit.decorators import Array, formula
from gpuclust.pairs.condensed import rows_holding


class Patch(NamedTuple):
    """Rows from `top` up to `bottom`, against columns from `first` up to `end`."""

    out: Array  # flat; it holds them row after row
    top: int
    bottom: int
    first: int
    end: int
    condensed: bool = False  # only pairs i < j, with `first` at `top` + 1


def whole_patch(out: Array, rows: int, columns: int | None) -> Patch:
    """Without columns, the rows' own pairs in pdist order, for as many rows as `out` holds."""
    if columns is None:
        return Patch(out, 0, rows_holding(rows, len(out)), 1, rows, True)
    return Patch(out, 0, rows, 0, columns)


@formula
def row_start(patch: Patch, i: int) -> int:
    """Pair (i, j) is at `row_start(patch, i) + j` of `patch.out`."""
    above = i - patch.top
    skipped = above * (above + 1) >> 1 if patch.condensed else 0
    return above * (patch.end - patch.first) - skipped - patch.first


@formula
def first_column(patch: Patch, i: int) -> int:
    return i + 1 if patch.condensed else patch.first
