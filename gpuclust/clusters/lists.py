"""Candidate lists: a few neighbours of each cluster, and a floor under all the others.

A list stays valid as its entries merge, since a union is no nearer than the nearer of its parts: no
cluster is nearer than both the floor and the bounds of its listed parts.
Lists only save work. A search gives the same answer whatever they hold.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from gpuclust.clusters.bounds import Bounds, bound_of
from gpuclust.clusters.interface import (
    NOBODY,
    OUT_OF_REACH,
    SLACK,
    Neighbours,
    ceiling,
    is_nearer,
    report,
    value_within,
)
from gpuclust.clusters.updates import updated
from gpuclust.jit.arithmetic import larger, mul, smaller
from gpuclust.jit.decorators import Array, Record, formula

# Floors are combined below this, where inf - inf cannot arise. Scaled squares stay under it.
_HIGHEST_FLOOR = 2.0**1000


class Lists(NamedTuple):
    slot: Array  # slots x length, int32; NOBODY in unused entries
    bound: Array  # slots x length; inf in unused entries
    floor: Array  # for each slot, a lower bound on the values of the clusters not in its list
    group: Array  # slots of one group, such as a component, are not each other's neighbours
    name: Array

    @property
    def contents(self) -> tuple[Array, Array, Array]:
        """The arrays that searches change."""
        return self.slot, self.bound, self.floor


def blank_lists(xp: Any, length: int, group: Array, name: Array) -> Lists:
    """Empty lists, whose floors of 0 rule nothing out."""
    shape = len(name), length
    entries = xp.full(shape, NOBODY, np.int32), xp.full(shape, math.inf)
    return Lists(*entries, xp.zeros(len(name)), group, name)


def clear_lists(lists: Lists, queries: Array, limit: Array = math.inf) -> None:
    """Empty the queries' lists, so that they take any target up to the limit."""
    lists.slot[queries], lists.bound[queries] = NOBODY, limit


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
def current_slot(owner: Array, slot: int) -> int:
    while owner[slot] != slot:
        slot = owner[slot]
    return slot


@formula
def _answer(
    neighbours: Neighbours, clusters: Record, query: int, found: tuple[int, float], is_far: bool
) -> None:
    partner, best = (NOBODY, OUT_OF_REACH) if is_far else found
    neighbours.partner[query], neighbours.value[query] = partner, best
    if partner != NOBODY:
        report(clusters, query, best)


@formula
def look_up(
    i: int,
    queries: Array,
    is_open: Array,
    stop: float,
    lists: Lists,
    clusters: Record,
    neighbours: Neighbours,
) -> None:
    """Find a query's neighbour in its list. It `is_open` if an unlisted one may be nearer.

    The nearest goes to the front, so that the next pass needs fewer values. An entry may be dropped
    only if another holds a fresh bound for the same cluster. If the values of `clusters` are lower
    bounds, the list is left valid, but the answer is not.
    """
    query = queries[i]
    slots, bounds, floor = lists.slot[query], lists.bound[query], lists.floor[query] / SLACK
    limit = smaller(floor, smaller(ceiling(clusters, query), stop))
    partner, best = NOBODY, limit
    for entry in range(len(slots)):
        if slots[entry] != NOBODY and bounds[entry] <= mul(best, SLACK):
            slot = current_slot(neighbours.owner, slots[entry])
            if slot == partner or lists.group[slot] == lists.group[query]:
                slots[entry], bounds[entry] = NOBODY, math.inf
                continue
            found = value_within(clusters, query, slot, mul(best, SLACK))
            slots[entry], bounds[entry] = slot, found
            if is_nearer(found, slot, best, partner, lists.name):
                partner, best = slot, found
                slots[entry], bounds[entry] = slots[0], bounds[0]
                slots[0], bounds[0] = slot, found
    is_open[i] = best >= floor  # an unlisted cluster may tie
    answer = NOBODY if is_open[i] else partner, best
    _answer(neighbours, clusters, query, answer, partner == NOBODY and floor > stop)


@formula
def accept_keys(i: int, queries: Array, lists: Lists, bounds: Bounds) -> None:
    """Turn a filtered sweep's keys into bounds on values."""
    held = lists.bound[queries[i]]
    for entry in range(len(held)):
        held[entry] = bound_of(bounds, held[entry])
    lists.floor[queries[i]] = held[len(held) - 1]


@formula
def accept_exact(
    i: int, queries: Array, stop: float, lists: Lists, clusters: Record, neighbours: Neighbours
) -> None:
    query = queries[i]
    lists.floor[query] = lists.bound[query, lists.bound.shape[1] - 1]
    first = np.int64(lists.slot[query, 0]), lists.bound[query, 0]
    _answer(neighbours, clusters, query, first, first[1] > stop)  # type: ignore[arg-type]


@formula
def combine_floors(
    i: int, kept: Array, gone: Array, lists: Lists, clusters: Record, neighbours: Neighbours
) -> None:
    """Set a union's floor before its merge. Ward's is lowest for a third cluster of size 1."""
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
    """After a join: keep the best of both lists. Whatever is dropped lowers the floor.

    The values of `clusters` may be lower bounds.
    """
    a, length = kept[i], lists.slot.shape[1]
    slots, bounds, floor = lists.slot[a], lists.bound[a], lists.floor[a]
    used = 0
    for entry in range(2 * length):
        slot = slots[entry] if entry < length else lists.slot[gone[i], entry - length]
        slot = a if slot == NOBODY else current_slot(neighbours.owner, slot)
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
