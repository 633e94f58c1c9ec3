"""The CPU's way to each row's nearest of a few centres: all squared distances, in 16 bits.

Rows and centres are rounded to one grid, where distances are exact integers. A true length is
within the two points' measured rounding errors of that on the grid. Where this leaves the nearest
centre in doubt the exact costs decide, so the result is that of exact costs alone.
"""

import math
from typing import NamedTuple

import numpy as np

from gpuclust.cpu_fallback.launch import each
from gpuclust.cpu_fallback.simd import (
    add_pair_products,
    as_float32,
    fetch,
    lane,
    load,
    lowest_bit,
    mask_bits,
    repeated,
    store,
)
from gpuclust.formulas.arithmetic import fma, larger, mul, sqrt, where
from gpuclust.formulas.jit import Array, Real, formula
from gpuclust.formulas.pairs import Squared
from gpuclust.formulas.points import Points
from gpuclust.partition.nearest_two import is_nearer
from gpuclust.partition.rough_cost import rough_cost

_LANES = 16
# A key is a squared distance less the row's own square, with the centre in its lowest bits.
# All these centres take as long as a dozen exact distances, which is what bounds leave at worst.
MOST_CENTRES = 128
# Rounding this many columns adds at most 512 to a length, so every squared distance fits int32.
_MOST_COLUMNS, _LONGEST, _NO_KEY = 2**20, 22000.0, 1_600_000_000
_LEAST_SQUARE = 2.0**-800  # in a smaller table, exact costs could tie by underflow
_OTHER_ROUNDINGS = 0.25  # float32's and float64's, in steps of the grid
_ROUGHNESS = _MOST_COLUMNS * 2.0**-50  # of a sum in another order
_ROUNDER = 1.5 * 2.0**52
_ORIGIN_SAMPLE = 64
# A row with three centres in doubt tries them all. Past this many tries a row, bounds are faster.
_MOST_TRIES = 12


class _Coded(NamedTuple):
    codes: Array  # panels x pairs of columns x lanes x 2, int16. Centres have one lane
    squares: Array  # int32
    errors: Array  # float32


def _room_for(count: int, d: int, lanes: int) -> _Coded:
    panels = -(-count // lanes)
    codes = np.zeros((panels, -(-d // 2), lanes, 2), np.int16)
    return _Coded(codes, np.zeros(panels * lanes, np.int32), np.zeros(panels * lanes, np.float32))


@formula
def _measure_square(i: int, points: Points, origin: Points, squares: Array) -> None:
    squares[i] = rough_cost(points, i, origin, 0)


@formula
def _encode(panel: int, rows: Array, origin: Array, zoom: float, coded: _Coded) -> None:
    """A point outside the grid, as a given centre may be, gets an infinite error."""
    lanes, codes = coded.codes.shape[2], coded.codes[panel]
    for place in range(min(lanes, len(rows) - panel * lanes)):
        i = panel * lanes + place
        row, square, error = rows[i], 0.0, 0.0
        for j in range(len(row)):
            x = mul(row[j] - origin[j], zoom)
            code = (x + _ROUNDER) - _ROUNDER
            codes[j >> 1, place, j & 1] = code if abs(code) < 2**15 else 0.0
            square, error = fma(code, code, square), fma(x - code, x - code, error)
        is_inside = sqrt(square) <= _LONGEST + 513
        coded.squares[i] = square if is_inside else 0.0
        coded.errors[i] = sqrt(error) if is_inside else math.inf


@formula
def _ranked(least: tuple[Real, ...], dots: Real, centres: _Coded, c: int) -> tuple[Real, ...]:
    """The three least keys, with that of centre c among them."""
    key = ((fetch(centres.squares, c) - (dots + dots)) & -MOST_CENTRES) | c
    first, second, third = least
    first, key = where(key < first, key, first), where(key < first, first, key)
    second, key = where(key < second, key, second), where(key < second, second, key)
    return first, second, where(key < third, key, third)


@formula
def _least_keys(panel: int, rows: _Coded, centres: _Coded, pairs: Array) -> tuple[Real, ...]:
    none, (k, width) = repeated(np.int32(_NO_KEY), _LANES), pairs.shape
    least = none, none, none
    for c in range(0, k, 4):
        at = c * width, min(c + 1, k - 1) * width, min(c + 2, k - 1) * width
        last = min(c + 3, k - 1) * width
        p = q = r = s = repeated(np.int32(0), _LANES)
        for j in range(width):
            place = (panel * width + j) * 2 * _LANES
            p = add_pair_products(rows.codes, place, fetch(pairs, at[0] + j), p)
            q = add_pair_products(rows.codes, place, fetch(pairs, at[1] + j), q)
            r = add_pair_products(rows.codes, place, fetch(pairs, at[2] + j), r)
            s = add_pair_products(rows.codes, place, fetch(pairs, last + j), s)
        least = _ranked(least, p, centres, c)
        least = _ranked(least, q, centres, c + 1) if c + 1 < k else least
        least = _ranked(least, r, centres, c + 2) if c + 2 < k else least
        least = _ranked(least, s, centres, c + 3) if c + 3 < k else least
    return least


@formula
def _length(keys: Real, squares: Real, blur: int) -> Real:
    return sqrt(larger(as_float32(keys + squares) + blur, 0.0))


@formula
def _settle(points: Points, i: int, centres: Points, best: int, rivals: tuple[int, int]) -> int:
    """The nearest of `best` and a span of rivals. Only near ties need the exact order of sums."""
    least = rough_cost(points, i, centres, best)
    for c in range(rivals[0], rivals[1]):
        cost = rough_cost(points, i, centres, c)
        is_close = abs(cost - least) <= fma(least, _ROUGHNESS, _LEAST_SQUARE)
        if c != best and (is_nearer(points, i, centres, c, best) if is_close else cost < least):
            best, least = c, cost
    return best


@formula
def _assign_panel(
    panel: int,
    exact: tuple[Points, Points],
    coded: tuple[_Coded, _Coded, Array],
    centre_error: float,
    cluster: Array,
    unscreened: Array,
) -> None:
    (points, centres), rows, top = exact, coded[0], panel * _LANES
    first, second, third = _least_keys(panel, rows, coded[1], coded[2])
    store(cluster, top, first & (MOST_CENTRES - 1))
    squares, error = load(rows.squares, top, _LANES), load(rows.errors, top, _LANES) + centre_error
    reach = _length(first, squares, MOST_CENTRES) + (error + error)
    real = (1 << min(len(points.rows) - top, _LANES)) - 1
    in_doubt = mask_bits(_length(second, squares, -MOST_CENTRES) <= reach) & real
    crowded = mask_bits(_length(third, squares, -MOST_CENTRES) <= reach)
    unscreened[panel] = 0
    while in_doubt:
        place, in_doubt = lowest_bit(in_doubt), in_doubt & (in_doubt - 1)
        i, rival = top + place, lane(second, place) & (MOST_CENTRES - 1)
        is_crowded = crowded >> place & 1
        unscreened[panel] += is_crowded
        rivals = (0, len(centres.rows)) if is_crowded else (rival, rival + 1)
        cluster[i] = _settle(points, i, centres, cluster[i], rivals)


class Screen:
    """`is_useful` turns false once the grid has proved too coarse for these rows."""

    def __init__(self, points: Points, k: int) -> None:
        (n, d), self._points = points.shape, points
        self.is_useful = (
            isinstance(points.rows, np.ndarray)
            and isinstance(points.pair, Squared)
            and k <= MOST_CENTRES
            and d <= _MOST_COLUMNS
        )
        if not self.is_useful:
            return
        origin, squares = points.rows[:: 1 + n // _ORIGIN_SAMPLE].mean(axis=0), np.empty(n)
        plain = Squared(1.0)
        each(_measure_square, n, Points(points.rows, plain), Points(origin[None], plain), squares)
        longest = float(squares.max())
        self.is_useful = longest > _LEAST_SQUARE
        if self.is_useful:
            self._grid = origin, _LONGEST / math.sqrt(longest)
            self._rows = self._coded(points.rows, _LANES)

    def _coded(self, rows: Array, lanes: int) -> _Coded:
        coded = _room_for(len(rows), rows.shape[1], lanes)
        each(_encode, len(coded.codes), rows, *self._grid, coded)
        return coded

    def nearest(self, centres: Array) -> Array | None:
        """Each row's nearest centre, or None if the grid cannot tell."""
        if not self.is_useful:
            return None
        coded, (n, _), panels = self._coded(centres, 1), self._points.shape, len(self._rows.codes)
        if (error := float(coded.errors.max()) + _OTHER_ROUNDINGS) == math.inf:
            return None
        pairs = coded.codes.view(np.int32).reshape(len(centres), -1)
        cluster, unscreened = np.empty(panels * _LANES, np.int32), np.empty(panels, np.int32)
        exact = self._points, Points(centres, self._points.pair)
        each(_assign_panel, panels, exact, (self._rows, coded, pairs), error, cluster, unscreened)
        self.is_useful = unscreened.sum() * len(centres) <= n * _MOST_TRIES
        return cluster[:n]
