"""Refills candidate lists from all pairs, selecting while the values are still in registers.

A pair of two queries is computed once and offered to both lists.
"""

import math
from collections.abc import Callable, Iterable
from functools import partial
from itertools import chain
from typing import NamedTuple

import numpy as np

from gpuclust.cpu_fallback.launch import each
from gpuclust.cpu_fallback.panels import (
    Layout,
    ball_radius,
    four_screens,
    is_beyond,
    lay_out_panels,
    screen_of,
    values_after,
)
from gpuclust.cpu_fallback.simd import (
    fetch,
    lane,
    load,
    load_like,
    lowest_bit,
    mask_bits,
    on_stack,
    shifted,
    store,
    with_lane,
)
from gpuclust.cpu_fallback.waves import Wave, waves_among, waves_between, waves_towards
from gpuclust.formulas.arithmetic import larger, smaller, where
from gpuclust.formulas.clusters import NOBODY
from gpuclust.formulas.coarse import Screened
from gpuclust.formulas.hints import natural
from gpuclust.formulas.jit import Array, Real, Record, formula
from gpuclust.formulas.lists import Lists, offer
from gpuclust.runtime.progress import Progress

# A block of targets stays in a core's L2 cache while panels pass over it.
BLOCK_BYTES = 2**17
# Measuring a block's radius costs as much as sweeping it with about 50 queries.
_QUERIES_FOR_A_BALL = 200

# Lists of this length, which is that of linkage, take offers in Lanes.
_LIST_LANES = 16
# One target in this many gives the first limits of a screened sweep.
SAMPLE_STEP = 64


class Places(NamedTuple):
    """The queries, then the other targets, then padding."""

    slot: Array
    group: Array
    limit: Array  # the last bound of each list that takes offers; -inf elsewhere
    screen: Array  # `screen_of` each limit
    queries: int
    lanes: int


@formula
def _hits(found: Real, limits: Array, group: Array, first: int, target: int) -> int:
    """The lanes whose value may enter the query's list or the target's."""
    limit = larger(load_like(limits, first, found), fetch(limits, target))
    apart = load_like(group, first, found) != fetch(group, target)
    return mask_bits(found <= limit) & mask_bits(apart)


@formula
def _four_hits(
    found: tuple[Real, ...], limits: Array, group: Array, first: int, at: tuple[int, ...]
) -> int:
    return (
        _hits(found[0], limits, group, first, at[0])
        | _hits(found[1], limits, group, first, at[1]) << 16
        | _hits(found[2], limits, group, first, at[2]) << 32
        | _hits(found[3], limits, group, first, at[3]) << 48
    )


@formula
def _four_within(found: tuple[Real, ...], limits: tuple[Real, ...]) -> int:
    return (
        mask_bits(found[0] <= limits[0])
        | mask_bits(found[1] <= limits[1]) << 16
        | mask_bits(found[2] <= limits[2]) << 32
        | mask_bits(found[3] <= limits[3]) << 48
    )


@formula
def _offer_in_lanes(lists: Lists, query: int, target: int, bound: float) -> float:
    """`offer` without a branch on the place, which no processor can foresee."""
    if lists.slot.shape[1] != _LIST_LANES:
        return offer(lists, query, target, bound)
    first = query * _LIST_LANES
    bounds, slots = load(lists.bound, first, _LIST_LANES), load(lists.slot, first, _LIST_LANES)
    if mask_bits(bounds == bound):  # names decide
        return offer(lists, query, target, bound)
    before = with_lane(shifted(bounds), 0, -math.inf)
    # In the other order LLVM makes a masked store of this, which takes 20 cycles on AMD's cores.
    earlier = where(bounds < bound, slots, target)
    store(lists.slot, first, where(before < bound, earlier, shifted(slots)))
    bounds = larger(before, smaller(bounds, bound))
    store(lists.bound, first, bounds)
    return lane(bounds, _LIST_LANES - 1)


@formula
def _sweep_panel(
    first: int, start: int, end: int, panels: Record, places: Places, lists: Lists
) -> None:
    """The panel at place `first` against the targets from `start` up to `end`."""
    slot, limit, panel, last = places.slot, places.limit, first // places.lanes, end - 1
    for t in range(start, end, 4):
        at = t, min(t + 1, last), min(t + 2, last), min(t + 3, last)
        targets = fetch(slot, at[0]), fetch(slot, at[1]), fetch(slot, at[2]), fetch(slot, at[3])
        screens = four_screens(panels, panel, targets)
        hits = _four_hits(screens, places.screen, places.group, first, at)
        if not hits:
            continue
        found = values_after(panels, screens, panel, targets)
        ours = load_like(limit, first, found[0])
        theirs = fetch(limit, at[0]), fetch(limit, at[1]), fetch(limit, at[2]), fetch(limit, at[3])
        sides = _four_within(found, (ours, ours, ours, ours)), _four_within(found, theirs)
        values = on_stack(found, 16)
        for side in range(2):
            taken = hits & sides[side]
            while taken:
                bit = lowest_bit(taken)
                taken &= taken - 1
                query, target = first + (bit & 15), t + (bit >> 4)
                if query < places.queries and target < end and not query <= target < places.queries:
                    own, other = (target, query) if side else (query, target)
                    own, other, bound = natural(own), fetch(slot, other), np.float64(values[bit])
                    limit[own] = _offer_in_lanes(lists, fetch(slot, own), other, bound)
                    places.screen[own] = screen_of(panels, limit[own])


@formula
def _sweep_task(
    task: int, tasks: Array, block: int, panels: Record, places: Places, lists: Lists
) -> None:
    for start in range(tasks[task, 2], tasks[task, 3], block):
        end, centre, highest = min(start + block, tasks[task, 3]), places.slot[start], -math.inf
        is_worth_it = tasks[task, 1] - tasks[task, 0] >= _QUERIES_FOR_A_BALL
        radius = ball_radius(panels, places.slot[start:end]) if is_worth_it else math.inf
        for place in range(start, end if radius < math.inf else start):
            highest = larger(places.limit[place], highest)
        for first in range(tasks[task, 0], tasks[task, 1], places.lanes):
            if radius < math.inf and is_beyond(
                panels, first, (centre, radius, highest), places.limit
            ):
                continue
            # A query is the target of later queries only.
            last = min(end, first + places.lanes) if start < places.queries else end
            _sweep_panel(first, start, last, panels, places, lists)


def _clear(lists: Lists, queries: Array) -> None:
    lists.slot[queries], lists.bound[queries] = NOBODY, math.inf


@formula
def _set_screen(place: int, panels: Record, places: Places) -> None:
    places.screen[place] = screen_of(panels, places.limit[place])


def _run_waves(
    source: Record,
    sides: tuple[Array, Array],
    listed: int,
    waves: Callable[[Layout], Iterable[Wave]],
    lists: Lists,
    progress: Progress,
) -> None:
    """The first `listed` of the queries and then the targets have lists that take offers."""
    panels, layout = lay_out_panels(source, sides[0])
    lanes, dtype, bytes_a_target = layout
    slots = np.concatenate([*sides, np.zeros(lanes, np.int64)])
    limit: Array = np.full(len(slots), -math.inf, dtype)
    limit[:listed] = lists.bound[slots[:listed], -1]
    screen = np.full(len(slots), -math.inf, np.float32) if isinstance(source, Screened) else limit
    places = Places(slots, lists.group[slots].astype(np.int32), limit, screen, len(sides[0]), lanes)
    if screen is not limit:
        each(_set_screen, listed, panels, places)
    block = max(BLOCK_BYTES // bytes_a_target // 4, 1) * 4
    for tasks, pairs in waves(layout):
        each(_sweep_task, len(tasks), tasks, block, panels, places, lists)
        progress.advance(pairs)


def _start_from_sample(source: Record, queries: Array, sample: Array, lists: Lists) -> None:
    """Empty lists whose limits are low enough at once to skip all but the nearest tight groups."""
    sweep_across(source, queries, sample, False, lists, Progress(False))
    lists.slot[queries], lists.bound[queries] = NOBODY, lists.bound[queries, -1:]


def sweep(source: Record, queries: Array, others: Array, lists: Lists, progress: Progress) -> None:
    count, total = len(queries), len(queries) + len(others)

    def waves(layout: Layout) -> Iterable[Wave]:
        return chain(waves_among(count, layout), waves_towards(count, total, layout))

    _clear(lists, queries)
    if isinstance(source, Screened) and count >= _QUERIES_FOR_A_BALL:
        _start_from_sample(source, queries, np.concatenate([queries, others])[::SAMPLE_STEP], lists)
    _run_waves(source, (queries, others), count, waves, lists, progress)


def sweep_across(
    source: Record,
    queries: Array,
    targets: Array,
    both_ways: bool,
    lists: Lists,
    progress: Progress,
) -> None:
    count, total = len(queries), len(queries) + len(targets)
    waves = partial(waves_between if both_ways else waves_towards, count, total)
    _run_waves(source, (queries, targets), total if both_ways else count, waves, lists, progress)


@formula
def _select_row(i: int, values: Array, queries: Array, targets: Array, lists: Lists) -> None:
    query, row, limit = queries[i], values[i], math.inf
    for j in range(len(row)):
        if row[j] <= limit and lists.group[targets[j]] != lists.group[query]:
            limit = offer(lists, query, targets[j], row[j])


def select(values: Array, queries: Array, targets: Array, lists: Lists) -> None:
    _clear(lists, queries)
    each(_select_row, len(queries), values, queries, targets, lists)
