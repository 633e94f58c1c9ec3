"""Offering candidates to lists during a sweep, and the limit that a candidate must be under."""

import math
from typing import NamedTuple

from gpuclust.clusters.lists import Lists, offer
from gpuclust.cpu_fallback.code_panels import CodePanels, keys_within
from gpuclust.jit.arithmetic import larger, smaller, where
from gpuclust.jit.decorators import Array, Real, formula
from gpuclust.jit.simd import fetch, load, mask_bits, shifted, store, with_lane

# Lists of this length, which is that of linkage, and of twice it are updated in SIMD.
_LIST_LANES = 16


class Places(NamedTuple):
    """A sweep's arrays by place: the queries, then the other targets, then padding."""

    lists: Lists  # these are by slot
    slot: Array
    group: Array
    limit: Array  # each list's limit, or -inf if the list takes no offers
    key_limit: Array  # the same limits, turned into keys by `as_key`
    queries: int
    lanes: int
    entry: int  # which entry of a list gives its limit: the last, except in a sample sweep


@formula
def lanes_apart(places: Places, first: int, target: int, like: Real) -> int:
    """A bit for each query from place `first` on that is in another group than the target."""
    return mask_bits(load(places.group, first, like) != fetch(places.group, target))


@formula
def lanes_passing(panels: CodePanels, panel: int, dots: Real, target: int, places: Places) -> int:
    """A bit for each query of the panel whose key with the target is within either's limit."""
    ours = load(places.key_limit, panel * places.lanes, dots)
    limits = larger(ours, fetch(places.key_limit, target))
    return keys_within(panels, panel, dots, fetch(places.slot, target), limits)


@formula
def _insert(lists: Lists, first: int, target: int, bound: float) -> None:
    """Into the sorted entries from `first` on, before any tie. The last of them drops out."""
    bounds, slots = load(lists.bound, first, _LIST_LANES), load(lists.slot, first, _LIST_LANES)
    before = with_lane(shifted(bounds), 0, -math.inf)
    # In the other order LLVM makes a masked store of this, which takes 20 cycles on AMD's cores.
    earlier = where(bounds < bound, slots, target)
    store(lists.slot, first, where(before < bound, earlier, shifted(slots)))
    store(lists.bound, first, larger(before, smaller(bounds, bound)))


@formula
def _has_tie(lists: Lists, first: int, bound: float) -> bool:
    return mask_bits(load(lists.bound, first, _LIST_LANES) == bound) != 0


@formula
def _offer_in_lanes(lists: Lists, query: int, target: int, bound: float) -> None:
    """`offer` without a branch on where the entry goes, which no processor can predict."""
    length = lists.slot.shape[1]
    first, second = query * length, query * length + _LIST_LANES
    if length == _LIST_LANES and not _has_tie(lists, first, bound):
        _insert(lists, first, target, bound)
    elif length == 2 * _LIST_LANES and not (
        _has_tie(lists, first, bound) | _has_tie(lists, second, bound)
    ):
        # The second half takes the new entry, or the one that it pushes out of the first.
        last_slot, last_bound = fetch(lists.slot, second - 1), fetch(lists.bound, second - 1)
        passed_on = last_slot if bound < last_bound else target
        _insert(lists, second, passed_on, larger(bound, last_bound))
        _insert(lists, first, target, bound)
    else:  # on a tie, names decide
        offer(lists, query, target, bound)


@formula
def offer_place(places: Places, own: int, other: int, bound: float) -> None:
    """Offer the slot at place `other` to the list at place `own`."""
    lists, query = places.lists, fetch(places.slot, own)
    _offer_in_lanes(lists, query, fetch(places.slot, other), bound)
    places.limit[own] = fetch(lists.bound, query * lists.bound.shape[1] + places.entry)
