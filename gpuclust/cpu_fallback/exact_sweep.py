"""A sweep's inner loop on exact values, which are selected while they are still in registers.

The queries lie side by side in panels, and a panel is compared with four targets at a time.
"""

import math
from typing import NamedTuple

import numpy as np

from gpuclust.clusters.centres import Centres, centre_difference, centre_value, offset_of
from gpuclust.clusters.interface import SLACK, trait
from gpuclust.clusters.quantised import Keyed, key_limit
from gpuclust.clusters.updates import WARD
from gpuclust.cpu_fallback.code_panels import CodePanels, code_panels, four_dots, four_from
from gpuclust.cpu_fallback.distances import four_rows, pack_panels
from gpuclust.cpu_fallback.offers import Places, lanes_apart, lanes_passing, offer_place
from gpuclust.jit.arithmetic import fma, larger, mul, sqrt
from gpuclust.jit.decorators import Array, Real, Record, formula, generic
from gpuclust.jit.hints import keep_rolled, natural, prefetch
from gpuclust.jit.products import HAS_AVX512
from gpuclust.jit.simd import (
    WIDTH,
    as_float64,
    fetch,
    load,
    lowest_bit,
    mask_bits,
    repeated,
    stack_room,
    store,
    with_lane,
)
from gpuclust.pairs.condensed import Condensed, pair_index, row_offset
from gpuclust.pairs.formulas import rough_of
from gpuclust.pairs.points import Points, coordinate, value

# The queries in a panel. The masks of `sweep_panel` have room for 16.
_LANES = 2 * WIDTH if HAS_AVX512 else WIDTH
# Each row of y is a page of its own. Counting it as this much keeps a block within the TLB.
_BYTES_A_ROW_OF_Y = 512


@generic
def four_targets(panels: Record, panel: int, targets: tuple[int, ...]) -> tuple[Real, ...]:
    """The values from the panel's queries to each of four slots."""
    raise NotImplementedError


@generic
def is_ruled_out(panels: Record, panel: int, target: int, last: int, places: Places) -> bool:
    """Whether keys rule out all the panel's pairs with the four places from `target` on."""
    return False


@generic
def as_key(panels: Record, limit: float) -> float:
    """A pair whose key is above this has a value above `limit`."""
    return limit


@generic
def ball_radius(panels: Record, slots: Array) -> float:
    """How far these targets lie from the first of them, or inf if that rules nothing out."""
    return math.inf


@generic
def is_beyond(panels: Record, first: int, ball: tuple[int, float, float], limits: Array) -> bool:
    """Whether a ball (centre, radius, highest limit) is out of reach of the panel at `first`."""
    return False


@generic
def sweep_panel(panels: Record, first: int, start: int, end: int, places: Places) -> None:
    """The panel at place `first` against the targets from `start` up to `end`."""
    limit, panel, last = places.limit, first // places.lanes, end - 1
    values = stack_room(0.0, 64)  # to index a tuple of Lanes would be a branch
    for t in range(start, end, 4):
        if is_ruled_out(panels, panel, t, last, places):
            continue
        found = four_targets(panels, panel, four_from(places.slot, t, last))
        ours, hits = load(limit, first, found[0]), 0  # bit 16 r + i is for query i and target r
        for r in range(4):
            within = mask_bits(found[r] <= larger(ours, fetch(limit, min(t + r, last))))
            hits |= (within & lanes_apart(places, first, min(t + r, last), ours)) << 16 * r
        if not hits:
            continue
        to_queries = to_targets = 0
        for r in range(4):
            store(values, 16 * r, found[r])
            to_queries |= mask_bits(found[r] <= ours) << 16 * r
            to_targets |= mask_bits(found[r] <= fetch(limit, min(t + r, last))) << 16 * r
        for side in range(2):
            taken = hits & (to_targets if side else to_queries)
            while taken:
                bit = lowest_bit(taken)
                taken &= taken - 1
                query, target = first + (bit & 15), t + (bit >> 4)
                if query < places.queries and target < end and not query <= target < places.queries:
                    own, other = (target, query) if side else (query, target)
                    own = natural(own)
                    offer_place(places, own, other, values[bit])
                    places.key_limit[own] = as_key(panels, limit[own])


class PointPanels(NamedTuple):
    points: Record
    rows: Array

    def four_targets(self, panel: int, targets: tuple[int, ...]) -> tuple[Real, ...]:
        return four_rows(self.points, targets, self.rows, panel, repeated(0.0, _LANES))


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
    next_highest, highest = fetch(slots, first + WIDTH - 2), fetch(slots, first + WIDTH - 1)
    if target < lowest and highest == lowest + WIDTH - 1 and highest != next_highest:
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


class KeyedPanels(NamedTuple):
    exact: Record
    coded: CodePanels
    pair: Record

    def four_targets(self, panel: int, targets: tuple[int, ...]) -> tuple[Real, ...]:
        return four_targets(self.exact, panel, targets)

    def is_ruled_out(self, panel: int, target: int, last: int, places: Places) -> bool:
        zeros, passed = repeated(np.int32(0), _LANES), 0
        dots = four_dots(self.coded, panel, four_from(places.slot, target, last), zeros)
        for r in range(4):
            place = min(target + r, last)
            apart = lanes_apart(places, panel * _LANES, place, zeros)
            passed |= lanes_passing(self.coded, panel, dots[r], place, places) & apart
        return not passed

    def as_key(self, limit: float) -> float:
        return key_limit(self.coded.quantised, rough_of(self.pair, limit))


class KeyedPointPanels(KeyedPanels):
    """Rows obey the triangle inequality, so a block that is one tight group is skipped whole."""

    def ball_radius(self, slots: Array) -> float:
        farthest = 0.0
        for i in range(1, len(slots)):
            farthest = larger(value(self.exact.points, slots[0], slots[i]), farthest)
        return sqrt(rough_of(self.pair, farthest))

    def is_beyond(self, first: int, ball: tuple[int, float, float], limits: Array) -> bool:
        centre, radius, highest = ball
        found = four_targets(self.exact, first // _LANES, (centre, centre, centre, centre))[0]
        farthest = larger(load(limits, first, _LANES), larger(highest, 0.0))
        within = sqrt(rough_of(self.pair, farthest))
        return not mask_bits(sqrt(rough_of(self.pair, found)) <= mul(within + radius, SLACK))


def exact_panels(source: Record, slots: Array) -> tuple[Record, int, int]:
    """The panels of these queries, the lanes of each, and the bytes that a target takes."""
    if isinstance(source, Keyed):
        exact, lanes, target_bytes = exact_panels(source.exact, slots)
        kind = KeyedPointPanels if isinstance(exact, PointPanels) else KeyedPanels
        coded = code_panels(source.quantised, slots, lanes)
        return kind(exact, coded, source.pair), lanes, target_bytes
    if isinstance(source, Condensed):
        padded = np.append(slots, np.full(-len(slots) % WIDTH + WIDTH, slots[-1]))
        return CondensedPanels(source, padded), WIDTH, _BYTES_A_ROW_OF_Y
    points = source.points if isinstance(source, Centres) else source
    rows = pack_panels(points.rows if isinstance(points, Points) else points, slots, _LANES)
    if source is points:
        return PointPanels(points, rows), _LANES, 8 * points.shape[1]
    offsets = pack_panels(source.offset, source.offset_row[slots], _LANES)
    traits = source.size if source.method == WARD else source.spread
    panels = CentrePanels(source, rows, offsets, np.resize(traits[slots], (len(rows), _LANES)))
    return panels, _LANES, 16 * points.shape[1]
