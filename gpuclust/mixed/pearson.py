"""Pearson's correlations of columns without gaps, from products of the centred columns."""

import math
from typing import NamedTuple

import numpy as np

from gpuclust.cpu_fallback.distances import four_rows
from gpuclust.cpu_fallback.launch import each
from gpuclust.cpu_fallback.simd import WIDTH, fetch, load, repeated, store
from gpuclust.formulas.arithmetic import fma, where
from gpuclust.formulas.condensed import pair_count, row_offset
from gpuclust.formulas.gaps import one_less_cosine
from gpuclust.formulas.jit import Array, Real, formula
from gpuclust.formulas.pairs import State
from gpuclust.mixed.column_lanes import panel_count, read_lanes
from gpuclust.runtime.limits import require_memory

# Two panels' blocks of this many rows fill a core's L1 cache.
_BLOCK_ROWS = 256
# A task has this many panels each way, so that a block is fetched once for several uses.
_TILE_PANELS = 4
# The product of two sums of squares between these neither overflows nor underflows.
_LEAST_SQUARES, _MOST_SQUARES = 2.0**-500, 2.0**500


class _Product(NamedTuple):
    def step(self, state: State, x: Real, y: Real) -> State:
        return (fma(x, y, state[0]),)

    def finish(self, state: State) -> Real:
        return state[0]


class _Centred(NamedTuple):
    """As points, each is one column's block, named by the place of its first entry."""

    blocks: Array  # panels x blocks x rows x lanes, padded with rows of zeros
    squares: Array  # each column's sum of them, or NaN if that is out of range
    pair: _Product

    def column_count(self) -> int:
        return self.blocks.shape[2]

    def coordinate(self, row: int, k: int) -> float:
        return fetch(self.blocks, row + k * WIDTH)


@formula
def _centre_panel(panel: int, rows: Array, centred: _Centred) -> None:
    """The first value is taken off before the mean, so an offset costs no digits."""
    blocks, n, zeros = centred.blocks[panel], len(rows), repeated(0.0, WIDTH)
    first, total, squares = read_lanes(rows, 0, panel), zeros, zeros
    for i in range(n):
        shifted = read_lanes(rows, i, panel) - first
        store(blocks, i * WIDTH, shifted)
        total = total + shifted
    mean, height = total / n, blocks.shape[1]
    for top in range(0, len(blocks) * height, height):
        part = zeros  # summed as products are, so that equal columns are at exactly 0
        for i in range(top, top + height):
            x = load(blocks, i * WIDTH, WIDTH) - mean if i < n else zeros
            store(blocks, i * WIDTH, x)
            part = fma(x, x, part)
        squares = squares + part
    squares = where(squares > _LEAST_SQUARES, squares, math.nan)
    store(centred.squares, panel * WIDTH, where(squares < _MOST_SQUARES, squares, math.nan))


@formula
def _add_products(centred: _Centred, block: int, i: int, panel: int, products: Array) -> None:
    """Of columns i to i + 3 with a panel's, over one block."""
    _, count, height, _ = centred.blocks.shape
    first = (i // WIDTH * count + block) * height * WIDTH + i % WIDTH
    chosen = first, first + 1, first + 2, first + 3
    found = four_rows(centred, chosen, centred.blocks, panel * count + block)
    for r in range(4):
        place = (i + r) * len(products) + panel * WIDTH
        store(products, place, load(products, place, WIDTH) + found[r])


@formula
def _fill_tile(tile: int, centred: _Centred, d: int, products: Array, y: Array) -> None:
    side, squares = _TILE_PANELS * WIDTH, centred.squares
    top, left = tile // -(-d // side) * side, tile % -(-d // side) * side
    bottom, right = min(top + side, d - 1), min(left + side, d)
    for block in range(centred.blocks.shape[1]):
        for i in range(top, bottom, 4):
            for panel in range(max(left, i) // WIDTH, -(-right // WIDTH)):
                _add_products(centred, block, i, panel, products)
    for i in range(top, bottom):
        first = max(left, i + 1)
        found, later, out = products[i, first:right], squares[first:], y[row_offset(d, i) + first :]
        for j in range(len(found)):
            out[j] = one_less_cosine(found[j], squares[i], later[j], math.nan)


def one_less_pearson(rows: Array) -> Array | None:
    """In pdist order. None if a column is constant, not finite, or of an extreme scale."""
    n, d = rows.shape
    panels, count = panel_count(d), -(-n // _BLOCK_ROWS)
    width = panels * WIDTH
    require_memory(8 * width * (n + 1.5 * width), f"Correlating {d:,} columns of {n:,} rows")
    blocks = np.empty((panels, count, -(-n // count), WIDTH))
    centred, y = _Centred(blocks, np.empty(width), _Product()), np.empty(pair_count(d))
    each(_centre_panel, panels, np.asarray(rows, np.float64), centred)
    if math.isnan(centred.squares.max()):
        return None
    each(_fill_tile, (-(-panels // _TILE_PANELS)) ** 2, centred, d, np.zeros((width, width)), y)
    return y
