"""The CPU's way to each row's nearest of a few centres: all squared distances, in 16 bits.

Where the grid leaves the nearest centre in doubt the exact costs decide, so the result is that of
exact costs alone.
"""

import math

import numpy as np

from gpuclust.cpu_fallback.launch import each
from gpuclust.cpu_fallback.simd import (
    as_float32,
    fetch,
    lane,
    load,
    lowest_bit,
    mask_bits,
    repeated,
    store,
)
from gpuclust.formulas.arithmetic import fma, larger, sqrt, where
from gpuclust.formulas.jit import Array, Real, formula
from gpuclust.formulas.pairs import Squared
from gpuclust.formulas.points import Points
from gpuclust.partition.grid import LANES, LEAST_SQUARE, MOST_COLUMNS, Coded, four_dots, grid_around
from gpuclust.partition.nearest_two import is_nearer
from gpuclust.partition.rough_cost import rough_cost

# A key is a squared distance less the row's own square, with the centre in its lowest bits.
# All these centres take as long as a dozen exact distances, which is what bounds leave at worst.
MOST_CENTRES = 128
_NO_KEY = 1_600_000_000
_ROUGHNESS = MOST_COLUMNS * 2.0**-50  # of a sum in another order
# A row with three centres in doubt tries them all. Past this many tries a row, bounds are faster.
_MOST_TRIES = 12


@formula
def _ranked(least: tuple[Real, ...], dots: Real, centres: Coded, c: int) -> tuple[Real, ...]:
    """The three least keys, with that of centre c among them."""
    key = ((fetch(centres.squares, c) - (dots + dots)) & -MOST_CENTRES) | c
    first, second, third = least
    first, key = where(key < first, key, first), where(key < first, first, key)
    second, key = where(key < second, key, second), where(key < second, second, key)
    return first, second, where(key < third, key, third)


@formula
def _least_keys(panel: int, panels: Array, centres: Coded) -> tuple[Real, ...]:
    none, k = repeated(np.int32(_NO_KEY), LANES), len(centres.pairs)
    least = none, none, none
    for c in range(0, k, 4):
        p, q, r, s = four_dots(panels, panel, centres.pairs, c)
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
        is_close = abs(cost - least) <= fma(least, _ROUGHNESS, LEAST_SQUARE)
        if c != best and (is_nearer(points, i, centres, c, best) if is_close else cost < least):
            best, least = c, cost
    return best


@formula
def _screen_panel(
    panel: int,
    exact: tuple[Points, Points],
    coded: tuple[Coded, Array, Coded],
    centre_error: float,
    cluster: Array,
    unscreened: Array,
) -> None:
    (points, centres), rows, top = exact, coded[0], panel * LANES
    first, second, third = _least_keys(panel, coded[1], coded[2])
    store(cluster, top, first & (MOST_CENTRES - 1))
    squares, error = load(rows.squares, top, LANES), load(rows.errors, top, LANES) + centre_error
    reach = _length(first, squares, MOST_CENTRES) + (error + error)
    real = (1 << min(len(points.rows) - top, LANES)) - 1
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
    """It gives up once the grid has proved too coarse for these rows."""

    def __init__(self, points: Points, k: int) -> None:
        suits = isinstance(points.pair, Squared) and k <= MOST_CENTRES
        self._points, self._grid = points, grid_around(points.rows) if suits else None
        if self._grid is not None:
            coded = self._grid.code(points.rows, np.arange(len(points.rows)))
            # The panels take the place of the pairs, whose memory is let go.
            self._rows = coded._replace(pairs=coded.pairs[:0].copy()), coded.panels()

    def nearest(self, centres: Array) -> Array | None:
        """Each row's nearest centre, or None if the grid cannot tell."""
        if self._grid is None:
            return None
        (n, _), k, panels = self._points.shape, len(centres), len(self._rows[1])
        coded = self._grid.code(centres, np.arange(k))
        if coded.errors.max() == math.inf:
            # An outlier's centre is not the nearest of any row on the grid, if another is on it.
            remote = np.flatnonzero(self._grid.is_remote(centres))
            if len(remote) < k:
                coded.squares[remote], coded.errors[remote] = _NO_KEY, 0.0
        if (error := float(coded.errors.max())) == math.inf:
            return None
        cluster, unscreened = np.empty(panels * LANES, np.int32), np.empty(panels, np.int32)
        exact = self._points, Points(centres, self._points.pair)
        each(_screen_panel, panels, exact, (*self._rows, coded), error, cluster, unscreened)
        if unscreened.sum() * k > n * _MOST_TRIES:
            self._grid = None
        return cluster[:n]
