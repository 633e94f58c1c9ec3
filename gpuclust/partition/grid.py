"""Rows rounded to one 16-bit grid, where squared distances are exact integers. For the CPU.

A true length, in steps of the grid, is within the two points' `errors` of that on the grid.
"""

import math
from typing import NamedTuple

import numpy as np

from gpuclust.cpu_fallback.distances import pack_panels
from gpuclust.cpu_fallback.launch import each
from gpuclust.cpu_fallback.simd import add_pair_products, fetch, repeated
from gpuclust.formulas.arithmetic import loose_add, mul, sqrt
from gpuclust.formulas.jit import Array, Real, formula
from gpuclust.formulas.pairs import Squared
from gpuclust.formulas.points import Points
from gpuclust.partition.rough_cost import rough_cost
from gpuclust.runtime.limits import require_memory

LANES = 16
# Rounding this many columns adds at most 512 to a length, so every squared distance fits int32.
MOST_COLUMNS, _LONGEST = 2**20, 22000.0
LEAST_SQUARE = 2.0**-800  # in a smaller table, exact costs could tie by underflow
_OTHER_ROUNDINGS = 0.125  # a point's share of float32's and float64's, in steps
_ROUNDER = 1.5 * 2.0**52
_ORIGIN_SAMPLE = 64
# A row this many times as far out as nine in ten are, such as one with a fill value, is left off
# the grid. It would leave the others under a hundred steps.
_OUTLYING = 256.0


class Coded(NamedTuple):
    pairs: Array  # a row's int16 codes, two to an int32
    squares: Array  # int32. These two are padded to whole panels
    errors: Array  # float32

    def panels(self) -> Array:
        return pack_panels(self.pairs, np.arange(len(self.pairs)), LANES).view(np.int16)


class Grid(NamedTuple):
    origin: Array
    zoom: float  # steps to a unit of length

    def code(self, rows: Array, order: Array) -> Coded:
        """A point outside the grid, as an outlier or a centre may be, gets an infinite error."""
        require_memory(4 * len(order) * rows.shape[1], "The rows' 16-bit copy and its panels")
        padded = -(-len(order) // LANES) * LANES
        pairs = np.zeros((len(order), -(-rows.shape[1] // 2)), np.int32)
        coded = Coded(pairs, np.zeros(padded, np.int32), np.zeros(padded, np.float32))
        each(_encode, len(order), rows, order, self, pairs.view(np.int16), coded)
        return coded

    def is_remote(self, points: Array) -> Array:
        """Whether each is farther from every point on the grid than those are from each other."""
        return np.sqrt(np.square(points - self.origin).sum(axis=1)) > 3.2 * _LONGEST / self.zoom


@formula
def _encode(i: int, rows: Array, order: Array, grid: Grid, codes: Array, coded: Coded) -> None:
    row, own, square, error = rows[order[i]], codes[i], 0.0, 0.0
    for j in range(len(row)):
        x = mul(row[j] - grid.origin[j], grid.zoom)
        code = (x + _ROUNDER) - _ROUNDER
        own[j] = np.int32(code if abs(code) < 2**15 else 0.0)
        square = loose_add(square, mul(code, code))
        error = loose_add(error, mul(x - code, x - code))
    is_inside = sqrt(square) <= _LONGEST + 513
    coded.squares[i] = square if is_inside else 0.0
    coded.errors[i] = sqrt(error) + _OTHER_ROUNDINGS if is_inside else math.inf
    for j in range(0 if is_inside else len(row)):
        own[j] = 0


@formula
def _measure_square(i: int, points: Points, origin: Points, squares: Array) -> None:
    squares[i] = rough_cost(points, i, origin, 0)


def _is_ordinary(squares: Array) -> Array:
    sample = np.sort(squares[:: 1 + len(squares) // _ORIGIN_SAMPLE])
    usual = sample[9 * len(sample) // 10]
    return squares <= (usual * _OUTLYING**2 if usual > LEAST_SQUARE else math.inf)


def grid_around(rows: Array) -> Grid | None:
    """None if the rows are on a GPU, too wide or too close together."""
    if not isinstance(rows, np.ndarray) or rows.shape[1] > MOST_COLUMNS:
        return None
    n, plain = len(rows), Squared(1.0)
    sample, squares = rows[:: 1 + n // _ORIGIN_SAMPLE], np.empty(n)
    middle = np.sort(sample, axis=0)[len(sample) // 2]
    origin = sample[_is_ordinary(np.square(sample - middle).sum(axis=1))].mean(axis=0)
    each(_measure_square, n, Points(rows, plain), Points(origin[None], plain), squares)
    longest = float(squares.max(where=_is_ordinary(squares), initial=0))
    return Grid(origin, _LONGEST / math.sqrt(longest)) if longest > LEAST_SQUARE else None


@formula
def four_dots(panels: Array, panel: int, pairs: Array, first: int) -> tuple[Real, ...]:
    """A panel's dot products with four coded rows from `first` on. Past the last, it repeats."""
    last, width = len(pairs) - 1, pairs.shape[1]
    at = first, min(first + 1, last), min(first + 2, last), min(first + 3, last)
    a = b = c = d = repeated(np.int32(0), LANES)
    for j in range(width):
        place = (panel * width + j) * 2 * LANES
        a = add_pair_products(panels, place, fetch(pairs, at[0] * width + j), a)
        b = add_pair_products(panels, place, fetch(pairs, at[1] * width + j), b)
        c = add_pair_products(panels, place, fetch(pairs, at[2] * width + j), c)
        d = add_pair_products(panels, place, fetch(pairs, at[3] * width + j), d)
    return a, b, c, d
