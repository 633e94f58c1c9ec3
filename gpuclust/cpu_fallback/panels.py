"""Queries laid side by side in Lanes, so that a sweep compares a panel of them to four targets."""

from typing import NamedTuple

import numpy as np

from gpuclust.cpu_fallback.distances import four_rows, pack_panels
from gpuclust.cpu_fallback.simd import (
    WIDTH,
    add_pair_products,
    as_float32,
    fetch,
    load,
    repeated,
    widened,
    with_lane,
)
from gpuclust.formulas.arithmetic import fma
from gpuclust.formulas.centres import Centres, centre_difference, centre_value
from gpuclust.formulas.clusters import tag
from gpuclust.formulas.coarse import Coarse, coarse_key, key_terms
from gpuclust.formulas.condensed import Condensed, pair_index, row_offset
from gpuclust.formulas.hints import keep_rolled, natural, prefetch
from gpuclust.formulas.jit import Array, Real, Record, formula, generic
from gpuclust.formulas.methods import WARD
from gpuclust.formulas.points import Points, coordinate

COARSE_WIDTH = 16
# Each row of y is a page of its own. Counting it as this much keeps a block within the TLB.
_BYTES_A_ROW_OF_Y = 512
CODES_A_STEP = 2 * COARSE_WIDTH


@generic
def four_targets(panels: Record, panel: int, targets: tuple[int, ...]) -> tuple[Real, ...]:
    """The values from the panel's queries to each of four slots."""
    raise NotImplementedError


class PointPanels(NamedTuple):
    points: Record
    rows: Array

    def four_targets(self, panel: int, targets: tuple[int, ...]) -> tuple[Real, ...]:
        return four_rows(self.points, targets, self.rows, panel)


class CentrePanels(NamedTuple):
    centres: Centres
    rows: Array
    offsets: Array
    tags: Array

    def four_targets(self, panel: int, targets: tuple[int, ...]) -> tuple[Real, ...]:
        centres, width = self.centres, self.rows.shape[1]
        a = b = c = d = repeated(0.0, WIDTH)
        for k in range(width):
            keep_rolled()
            place = (panel * width + k) * WIDTH
            column = load(self.rows, place, WIDTH), load(self.offsets, place, WIDTH)
            a = _add_square(a, column, centres, targets[0], k)
            b = _add_square(b, column, centres, targets[1], k)
            c = _add_square(c, column, centres, targets[2], k)
            d = _add_square(d, column, centres, targets[3], k)
        tags = load(self.tags, panel * WIDTH, WIDTH)
        return (
            centre_value(centres.method, a, tags, tag(centres, targets[0])),
            centre_value(centres.method, b, tags, tag(centres, targets[1])),
            centre_value(centres.method, c, tags, tag(centres, targets[2])),
            centre_value(centres.method, d, tags, tag(centres, targets[3])),
        )


@formula
def _add_square(
    total: Real, column: tuple[Real, Real], centres: Centres, slot: int, k: int
) -> Real:
    row, offset = coordinate(centres.points, slot, k), centres.offset[natural(slot), k]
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
        return widened(load(y, row + lowest, WIDTH)) + 0.0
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


class CoarsePanels(NamedTuple):
    coarse: Coarse
    code_pairs: Array  # the codes, two to an int32
    codes: Array  # panels x pairs of columns x lanes x 2
    terms: Array  # panels x (scale, term, divisor) x lanes

    def four_targets(self, panel: int, targets: tuple[int, ...]) -> tuple[Real, ...]:
        pairs, width = self.code_pairs, self.code_pairs.shape[1]
        a = b = c = d = repeated(np.int32(0), COARSE_WIDTH)
        for k in range(width):
            codes = load(self.codes, (panel * width + k) * CODES_A_STEP, CODES_A_STEP)
            a = add_pair_products(a, codes, fetch(pairs, targets[0] * width + k))
            b = add_pair_products(b, codes, fetch(pairs, targets[1] * width + k))
            c = add_pair_products(c, codes, fetch(pairs, targets[2] * width + k))
            d = add_pair_products(d, codes, fetch(pairs, targets[3] * width + k))
        terms = panel_terms(self, panel)
        return (
            coarse_key(as_float32(a), terms, key_terms(self.coarse, targets[0])),
            coarse_key(as_float32(b), terms, key_terms(self.coarse, targets[1])),
            coarse_key(as_float32(c), terms, key_terms(self.coarse, targets[2])),
            coarse_key(as_float32(d), terms, key_terms(self.coarse, targets[3])),
        )


@formula
def panel_terms(panels: CoarsePanels, panel: int) -> tuple[Real, Real, Real]:
    first = panel * 3 * COARSE_WIDTH
    return (
        load(panels.terms, first, COARSE_WIDTH),
        load(panels.terms, first + COARSE_WIDTH, COARSE_WIDTH),
        load(panels.terms, first + 2 * COARSE_WIDTH, COARSE_WIDTH),
    )


class Layout(NamedTuple):
    lanes: int
    dtype: type  # of the values
    bytes_a_target: int


def _side_by_side(array: Array, slots: Array, lanes: int) -> Array:
    return np.resize(array[slots], (-(-len(slots) // lanes), lanes))


def coarse_panels(coarse: Coarse, slots: Array) -> CoarsePanels:
    pairs = coarse.codes.view(np.int32)
    codes = pack_panels(pairs, slots, COARSE_WIDTH).view(np.int16)
    columns = coarse.scale, coarse.term, coarse.divisor
    terms = np.stack([_side_by_side(column, slots, COARSE_WIDTH) for column in columns], axis=1)
    return CoarsePanels(coarse, pairs, codes, terms)


def lay_out_panels(source: Record, slots: Array) -> tuple[Record, Layout]:
    if isinstance(source, Coarse):
        layout = Layout(COARSE_WIDTH, np.float32, source.codes[0].nbytes)
        return coarse_panels(source, slots), layout
    if isinstance(source, Condensed):
        padded = np.append(slots, np.full(-len(slots) % WIDTH + WIDTH, slots[-1]))
        return CondensedPanels(source, padded), Layout(WIDTH, np.float64, _BYTES_A_ROW_OF_Y)
    points = source.points if isinstance(source, Centres) else source
    rows = pack_panels(points.rows if isinstance(points, Points) else points, slots)
    if source is points:
        return PointPanels(points, rows), Layout(WIDTH, np.float64, 8 * points.shape[1])
    offsets = pack_panels(source.offset, slots)
    tags = _side_by_side(source.size if source.method == WARD else source.spread, slots, WIDTH)
    layout = Layout(WIDTH, np.float64, 2 * source.offset[0].nbytes)
    return CentrePanels(source, rows, offsets, tags), layout
