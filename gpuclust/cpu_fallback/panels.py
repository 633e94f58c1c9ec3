"""Queries laid side by side in Lanes, so that a sweep compares a panel of them to four targets."""

import math
from typing import NamedTuple

import numpy as np

from gpuclust.clusters.centres import Centres, centre_difference, centre_value, offset_of
from gpuclust.clusters.interface import SLACK, trait
from gpuclust.clusters.quantised import Filtered, Screened
from gpuclust.clusters.updates import WARD
from gpuclust.cpu_fallback.code_panels import CodePanels, code_panels, four_keys
from gpuclust.cpu_fallback.distances import four_rows_like, pack_panels
from gpuclust.cpu_fallback.filtered_sweep import FilteredPanels
from gpuclust.jit.arithmetic import fma, larger, mul, sqrt
from gpuclust.jit.decorators import Array, Real, Record, formula, generic
from gpuclust.jit.hints import keep_rolled, prefetch
from gpuclust.jit.products import HAS_AVX512, PANEL_ROWS
from gpuclust.jit.simd import (
    WIDTH,
    as_float64,
    fetch,
    load,
    mask_bits,
    repeated,
    with_lane,
)
from gpuclust.pairs.condensed import Condensed, pair_index, row_offset
from gpuclust.pairs.formulas import rough_of
from gpuclust.pairs.points import Points, coordinate, value

# The queries in a panel of exact values. A sweep's masks have room for 16.
_LANES = 2 * WIDTH if HAS_AVX512 else WIDTH
# Each row of y is a page of its own. Counting it as this much keeps a block within the TLB.
_BYTES_A_ROW_OF_Y = 512


@generic
def four_targets(panels: Record, panel: int, targets: tuple[int, ...]) -> tuple[Real, ...]:
    """The values from the panel's queries to each of four slots."""
    raise NotImplementedError


@generic
def values_after(
    panels: Record, screens: tuple[Real, ...], panel: int, targets: tuple[int, ...]
) -> tuple[Real, ...]:
    """The exact values, given the result of `four_screens`."""
    return screens


@generic
def four_screens(panels: Record, panel: int, targets: tuple[int, ...]) -> tuple[Real, ...]:
    """A first test of each pair: quantised keys if the panels have them, and else the values."""
    return four_targets(panels, panel, targets)


@generic
def screen_of(panels: Record, limit: float) -> float:
    """The limit for `four_screens`: a pair above it has a value above `limit`."""
    return limit


@generic
def ball_radius(panels: Record, slots: Array) -> float:
    """How far these targets lie from the first of them, or inf if that rules nothing out."""
    return math.inf


@generic
def is_beyond(panels: Record, first: int, ball: tuple[int, float, float], limits: Array) -> bool:
    """Whether a ball (centre, radius, highest limit) is out of reach of the panel at `first`."""
    return False


class PointPanels(NamedTuple):
    points: Record
    rows: Array

    def four_targets(self, panel: int, targets: tuple[int, ...]) -> tuple[Real, ...]:
        return four_rows_like(self.points, targets, self.rows, panel, repeated(0.0, _LANES))


class CentrePanels(NamedTuple):
    centres: Centres
    rows: Array
    offsets: Array
    traits: Array

    def four_targets(self, panel: int, targets: tuple[int, ...]) -> tuple[Real, ...]:
        centres, width = self.centres, self.rows.shape[1]
        a = b = c = d = repeated(0.0, _LANES)
        for k in range(width):
            keep_rolled()
            place = (panel * width + k) * _LANES
            column = load(self.rows, place, _LANES), load(self.offsets, place, _LANES)
            a = _add_square(a, column, centres, targets[0], k)
            b = _add_square(b, column, centres, targets[1], k)
            c = _add_square(c, column, centres, targets[2], k)
            d = _add_square(d, column, centres, targets[3], k)
        traits = load(self.traits, panel * _LANES, _LANES)
        return (
            centre_value(centres.method, a, traits, trait(centres, targets[0])),
            centre_value(centres.method, b, traits, trait(centres, targets[1])),
            centre_value(centres.method, c, traits, trait(centres, targets[2])),
            centre_value(centres.method, d, traits, trait(centres, targets[3])),
        )


@formula
def _add_square(
    total: Real, column: tuple[Real, Real], centres: Centres, slot: int, k: int
) -> Real:
    row, offset = coordinate(centres.points, slot, k), offset_of(centres, slot, k)
    difference = centre_difference(column[0], row, column[1], offset)
    return fma(difference, difference, total)


class CondensedPanels(NamedTuple):
    condensed: Condensed
    slots: Array  # ascending, and padded by a panel or more

    def four_targets(self, panel: int, targets: tuple[int, ...]) -> tuple[Real, ...]:
        return (
            _entries(self, panel * WIDTH, targets[0]),
            _entries(self, panel * WIDTH, targets[1]),
            _entries(self, panel * WIDTH, targets[2]),
            _entries(self, panel * WIDTH, targets[3]),
        )


@formula
def _entries(panels: CondensedPanels, first: int, target: int) -> Real:
    (y, n), slots = panels.condensed, panels.slots
    lowest, row = fetch(slots, first), row_offset(n, target)
    highest = fetch(slots, first + WIDTH - 1)
    if (
        target < lowest
        and highest == lowest + WIDTH - 1
        and highest != fetch(slots, first + WIDTH - 2)
    ):
        prefetch(y, row + lowest + 2 * WIDTH)
        return as_float64(load(y, row + lowest, WIDTH)) + 0.0
    found = repeated(0.0, WIDTH)
    if target < lowest:
        for place in range(WIDTH):
            prefetch(y, row + fetch(slots, first + WIDTH + place))  # for the next panel
            found = with_lane(found, place, fetch(y, row + fetch(slots, first + place)))
    else:
        for place in range(WIDTH):
            # Any entry stands in for the diagonal, which the sweep ignores.
            index = max(pair_index(n, fetch(slots, first + place), target), 0)
            found = with_lane(found, place, fetch(y, index))
    return found + 0.0


class ScreenedPanels(NamedTuple):
    exact: Record
    screen: CodePanels
    pair: Record

    def values_after(
        self, screens: tuple[Real, ...], panel: int, targets: tuple[int, ...]
    ) -> tuple[Real, ...]:
        return four_targets(self.exact, panel, targets)

    def four_screens(self, panel: int, targets: tuple[int, ...]) -> tuple[Real, ...]:
        return four_keys(self.screen, panel, targets, repeated(np.int32(0), _LANES))

    def screen_of(self, limit: float) -> float:
        """Rounding to float32 is monotonic, so it cannot put this under a key that should pass."""
        zoom = self.screen.quantised.zoom
        return mul(mul(rough_of(self.pair, limit), zoom), mul(zoom, SLACK))


class ScreenedPointPanels(ScreenedPanels):
    """Rows obey the triangle inequality, so a block that is one tight group is skipped whole."""

    def ball_radius(self, slots: Array) -> float:
        farthest = 0.0
        for i in range(1, len(slots)):
            farthest = larger(value(self.exact.points, slots[0], slots[i]), farthest)
        return sqrt(rough_of(self.pair, farthest))

    def is_beyond(self, first: int, ball: tuple[int, float, float], limits: Array) -> bool:
        centre, radius, highest = ball
        found = four_targets(self.exact, first // _LANES, (centre, centre, centre, centre))[0]
        within = sqrt(
            rough_of(self.pair, larger(load(limits, first, _LANES), larger(highest, 0.0)))
        )
        return not mask_bits(sqrt(rough_of(self.pair, found)) <= mul(within + radius, SLACK))


class Layout(NamedTuple):
    lanes: int
    dtype: type  # of the values
    bytes_a_target: int


def _side_by_side(array: Array, slots: Array, lanes: int) -> Array:
    return np.resize(array[slots], (-(-len(slots) // lanes), lanes))


def lay_out_panels(source: Record, slots: Array) -> tuple[Record, Layout]:
    if isinstance(source, Screened):
        exact, layout = lay_out_panels(source.exact, slots)
        kind = ScreenedPointPanels if isinstance(exact, PointPanels) else ScreenedPanels
        return kind(exact, code_panels(source.quantised, slots, _LANES), source.pair), layout
    if isinstance(source, Filtered):
        layout = Layout(PANEL_ROWS, np.float32, source.screen.codes[0].nbytes)
        return FilteredPanels(code_panels(source.screen, slots), source.keys), layout
    if isinstance(source, Condensed):
        padded = np.append(slots, np.full(-len(slots) % WIDTH + WIDTH, slots[-1]))
        return CondensedPanels(source, padded), Layout(WIDTH, np.float64, _BYTES_A_ROW_OF_Y)
    points = source.points if isinstance(source, Centres) else source
    rows = pack_panels(points.rows if isinstance(points, Points) else points, slots, _LANES)
    if source is points:
        return PointPanels(points, rows), Layout(_LANES, np.float64, 8 * points.shape[1])
    offsets = pack_panels(source.offset, source.offset_row[slots], _LANES)
    traits = _side_by_side(source.size if source.method == WARD else source.spread, slots, _LANES)
    layout = Layout(_LANES, np.float64, 2 * source.offset[0].nbytes)
    return CentrePanels(source, rows, offsets, traits), layout
