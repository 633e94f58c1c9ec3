"""A sweep's inner loop on a `Filtered` source: tiles of the screen, then one key at a time."""

from typing import Any, NamedTuple

import numpy as np

from gpuclust.clusters.interface import value_within
from gpuclust.cpu_fallback.code_panels import CodePanels, first_totals, four_dots, four_from
from gpuclust.cpu_fallback.distances import four_places
from gpuclust.cpu_fallback.offers import Places, lanes_apart, lanes_passing, offer_place
from gpuclust.jit.arithmetic import count_ones, larger
from gpuclust.jit.decorators import Array, Record, formula
from gpuclust.jit.hints import natural
from gpuclust.jit.products import PANEL_ROWS
from gpuclust.jit.simd import fetch, lowest_bit, stack_room

# Pairs that pass the screen wait until there are this many. Their keys are then computed in a loop
# without branches, where the waits for memory overlap.
_WAITING_PAIRS = 48
_ROOM = _WAITING_PAIRS + 4 * PANEL_ROWS + 4


class FilteredPanels(NamedTuple):
    screen: CodePanels
    keys: Record

    def sweep_panel(self, first: int, start: int, end: int, places: Places) -> None:
        screen, panel = self.screen, first // PANEL_ROWS
        waiting, count = stack_room(np.int32(0), _ROOM), natural(0)
        for t in range(start, end, 4):
            at, targets = four_places(t, end - 1), four_from(places.slot, t, end - 1)
            dots = four_dots(screen, panel, targets, first_totals(screen, panel))
            passed = (
                lanes_passing(screen, panel, dots[0], at[0], places),
                lanes_passing(screen, panel, dots[1], at[1], places),
                lanes_passing(screen, panel, dots[2], at[2], places),
                lanes_passing(screen, panel, dots[3], at[3], places),
            )
            if passed[0] | passed[1] | passed[2] | passed[3]:
                for target in range(t, min(t + 4, end)):
                    lanes = passed[0] & lanes_apart(places, first, target, dots[0])
                    lanes &= _lanes_meeting(first, target, places.queries)
                    count = _append(waiting, count, target - start, lanes)
                    passed = passed[1], passed[2], passed[3], 0
            if count >= _WAITING_PAIRS or t + 4 >= end:
                _offer_keys(self.keys, (first, start), waiting, count, places)
                count = 0


@formula
def _lanes_meeting(first: int, target: int, queries: int) -> int:
    """The lanes that hold a query, and one after the target if that is a query too."""
    real: Any = np.int64(np.uint64(2**64 - 1) >> np.uint64(64 - min(queries - first, 64)))
    return real & (-2 << (target - first) if first <= target < queries else -1)


@formula
def _append(waiting: Array, count: int, target: int, lanes: int) -> int:
    """Queue the pairs of these lanes. It writes four at a time, used or not, to spare branches."""
    end = count + count_ones(lanes)
    while True:
        for k in range(4):
            waiting[count + k], lanes = target * PANEL_ROWS + lowest_bit(lanes), lanes & (lanes - 1)
        count += 4
        if count >= end:
            return end


@formula
def _offer_keys(
    keys: Record, corner: tuple[int, int], waiting: Array, count: int, places: Places
) -> None:
    found, kept = stack_room(np.float32(0), _ROOM), 0
    for i in range(count):
        query, target = _pair_of(corner, waiting[i])
        limit = larger(fetch(places.limit, query), fetch(places.limit, target))
        key = value_within(keys, fetch(places.slot, query), fetch(places.slot, target), limit)
        waiting[kept], found[kept] = waiting[i], key
        kept += key < limit
    for i in range(kept):
        query, target = _pair_of(corner, waiting[i])
        if found[i] < fetch(places.limit, query):
            offer_place(places, query, target, np.float64(found[i]))
        if found[i] < fetch(places.limit, target):
            offer_place(places, target, query, np.float64(found[i]))


@formula
def _pair_of(corner: tuple[int, int], entry: int) -> tuple[int, int]:
    """The places of a waiting pair, from the first query's and the first target's."""
    return corner[0] + natural(entry) % PANEL_ROWS, corner[1] + natural(entry) // PANEL_ROWS
