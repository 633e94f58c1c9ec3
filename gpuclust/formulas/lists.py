"""Candidate lists: a few neighbours of each cluster, and a floor under all the others.

The invariant rests on reducibility: a union is no nearer than the nearer of its parts. So a
cluster's value is at least the least bound of the entries that have merged into it, or the floor.
Lists only save work. A search gives the same answer whatever they hold.
"""

import math
from typing import NamedTuple

from gpuclust.formulas.arithmetic import larger, mul, smaller
from gpuclust.formulas.clusters import (
    NOBODY,
    SLACK,
    Neighbours,
    ceiling,
    from_square,
    is_nearer,
    report,
    value_within,
)
from gpuclust.formulas.jit import Array, Record, formula
from gpuclust.formulas.methods import updated

# Floors are combined below this, where inf - inf cannot arise. Scaled squares stay under it.
_HIGHEST_FLOOR = 2.0**1000


class Lists(NamedTuple):
    slot: Array  # slots x length, int32; NOBODY in unused entries
    bound: Array  # slots x length; inf in unused entries
    floor: Array
    group: Array  # slots of one group are not each other's neighbours
    name: Array


@formula
def offer(lists: Lists, query: int, target: int, bound: float) -> float:
    """Insert a target into a sorted list, if it belongs there. Gives the list's last bound."""
    slots, bounds = lists.slot[query], lists.bound[query]
    last = place = len(slots) - 1
    if is_nearer(bound, target, bounds[last], slots[last], lists.name):
        while place and is_nearer(bound, target, bounds[place - 1], slots[place - 1], lists.name):
            slots[place], bounds[place] = slots[place - 1], bounds[place - 1]
            place -= 1
        slots[place], bounds[place] = target, bound
    return bounds[last]


@formula
def _current(owner: Array, slot: int) -> int:
    while owner[slot] != slot:
        slot = owner[slot]
    return slot


@formula
def look_up(i: int, queries: Array, lists: Lists, clusters: Record, neighbours: Neighbours) -> None:
    """Answer a query from its list; where the floor is too low for that, leave NOBODY."""
    query = queries[i]
    slots, bounds = lists.slot[query], lists.bound[query]
    limit = smaller(lists.floor[query] / SLACK, ceiling(clusters, query))
    partner, best = NOBODY, limit
    for entry in range(len(slots)):
        if slots[entry] != NOBODY and bounds[entry] <= mul(best, SLACK):
            slot = _current(neighbours.owner, slots[entry])
            if slot == partner or lists.group[slot] == lists.group[query]:
                slots[entry], bounds[entry] = NOBODY, math.inf
                continue
            found = value_within(clusters, query, slot, mul(best, SLACK))
            slots[entry], bounds[entry] = slot, found
            if is_nearer(found, slot, best, partner, clusters.name):
                partner, best = slot, found
    if best >= lists.floor[query] / SLACK:  # an unlisted cluster may tie
        partner = NOBODY
    neighbours.partner[query], neighbours.value[query] = partner, best
    if partner != NOBODY:
        report(clusters, query, best)


@formula
def mark_unanswered(
    i: int, queries: Array, flags: Array, lists: Lists, clusters: Record, neighbours: Neighbours
) -> None:
    query = queries[i]
    is_open = neighbours.partner[query] == NOBODY
    flags[i] = is_open and lists.floor[query] / SLACK <= ceiling(clusters, query)


@formula
def accept_coarse(i: int, queries: Array, lists: Lists, clusters: Record, zoom: float) -> None:
    """Turn a coarse sweep's keys into bounds on values."""
    bounds = lists.bound[queries[i]]
    for entry in range(len(bounds)):
        bounds[entry] = from_square(clusters, larger(bounds[entry], 0.0) / zoom / zoom)
    lists.floor[queries[i]] = bounds[len(bounds) - 1]


@formula
def accept_exact(
    i: int, queries: Array, lists: Lists, clusters: Record, neighbours: Neighbours
) -> None:
    query = queries[i]
    lists.floor[query] = lists.bound[query, lists.bound.shape[1] - 1]
    neighbours.partner[query], neighbours.value[query] = lists.slot[query, 0], lists.bound[query, 0]
    report(clusters, query, lists.bound[query, 0])


@formula
def combine_floors(
    i: int, kept: Array, gone: Array, lists: Lists, clusters: Record, neighbours: Neighbours
) -> None:
    """Before a join. Ward's update is least for a third cluster of size 1."""
    a, b = kept[i], gone[i]
    between = neighbours.value[b]
    floor_a = smaller(larger(lists.floor[a], between), _HIGHEST_FLOOR)
    floor_b = smaller(larger(lists.floor[b], between), _HIGHEST_FLOOR)
    sizes = clusters.size[a], clusters.size[b], 1.0
    lists.floor[a] = updated(clusters.method, floor_a, floor_b, between, sizes)


@formula
def unite_lists(
    i: int, kept: Array, gone: Array, lists: Lists, clusters: Record, neighbours: Neighbours
) -> None:
    """After a join: keep the best of both lists. Whatever is dropped lowers the floor."""
    a, length = kept[i], lists.slot.shape[1]
    slots, bounds, floor = lists.slot[a], lists.bound[a], lists.floor[a]
    used = 0
    for entry in range(2 * length):
        slot = slots[entry] if entry < length else lists.slot[gone[i], entry - length]
        slot = a if slot == NOBODY else _current(neighbours.owner, slot)
        is_new = slot != a
        for place in range(used):
            is_new &= slots[place] != slot
        if not is_new:
            continue
        found = value_within(clusters, a, slot, floor)
        if used == length:
            floor = smaller(larger(found, bounds[length - 1]), floor)
            if found >= bounds[length - 1]:
                continue
            used -= 1
        place = used
        while place and found < bounds[place - 1]:
            slots[place], bounds[place] = slots[place - 1], bounds[place - 1]
            place -= 1
        slots[place], bounds[place] = slot, found
        used += 1
    for place in range(used, length):
        slots[place], bounds[place] = NOBODY, math.inf
    lists.floor[a] = floor
