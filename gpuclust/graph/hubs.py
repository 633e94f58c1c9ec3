"""Hubs: clusters whose long lists would otherwise be read again for every small change.

A hub keeps the edges that it owns in a pairing heap (Fredman, Sedgewick, Sleator and Tarjan, 1986),
and a hash table finds them by their ends. When it absorbs a cluster with a short list, only that
cluster's edges are touched. The others age, all by one rule that keeps their order in the heap:
when the hub's clock has gone from t to T, a value v has become v t / T + limit (1 - t / T).
"""

from typing import NamedTuple

import numpy as np

from gpuclust.clusters.interface import NOBODY, tie_order
from gpuclust.graph.tournament import comes_first
from gpuclust.jit.decorators import Array, formula

_MIXER = -0x61C8864680B583EB  # 2^64 over the golden ratio, as an int64
# `previous` is the parent of a first child. The clocks are the ends' when the value was set.
_LINK = np.dtype(
    [(field, "i4") for field in ("child", "sibling", "previous", "next_in_bucket")]
    + [("owner_clock", "f8"), ("other_clock", "f8")]
)


class Heaps(NamedTuple):
    edges: Array
    links: Array  # of each edge. Pages that no hub touches take no memory
    buckets: Array  # a power of two of them; each holds its first edge
    top: Array  # of each slot's heap
    clock: Array  # of each slot
    name: Array
    limit: float


def empty_heaps(edges: Array, clock: Array, name: Array, limit: float) -> Heaps:
    buckets = np.full(1 << (len(edges) // 2).bit_length(), NOBODY, np.int32)
    top = np.full(len(name), NOBODY)
    return Heaps(edges, np.empty(len(edges), _LINK), buckets, top, clock, name, limit)


@formula
def _aged(value: float, then: float, now: float, limit: float) -> float:
    """As a sum of two terms of one sign, so a small value survives a large limit."""
    return value if then == now else value * (then / now) + limit * ((now - then) / now)


@formula
def heap_value(heaps: Heaps, e: int) -> float:
    """The edge's value, aged by its owner's clock."""
    edge = heaps.edges[e]
    return _aged(edge.value, heaps.links[e].owner_clock, heaps.clock[edge.owner], heaps.limit)


@formula
def _meld(heaps: Heaps, a: int, b: int) -> int:
    if a == NOBODY or b == NOBODY:
        return max(a, b)
    edges, links, name = heaps.edges, heaps.links, heaps.name
    at_a, at_b = heap_value(heaps, a), heap_value(heaps, b)
    if comes_first(at_b, name[edges[b].other], at_a, name[edges[a].other]):
        a, b = b, a
    links[b].previous, links[b].sibling = a, links[a].child
    if links[a].child != NOBODY:
        links[links[a].child].previous = b
    links[a].child = b
    return a


@formula
def _meld_siblings(heaps: Heaps, first: int) -> int:
    """In pairs from the left, and then those into one from the right."""
    links, stack, top = heaps.links, NOBODY, NOBODY
    while first != NOBODY:
        second = links[first].sibling
        following = NOBODY if second == NOBODY else links[second].sibling
        pair = _meld(heaps, first, second)
        links[pair].sibling, stack, first = stack, pair, following
    while stack != NOBODY:
        following = links[stack].sibling
        top, stack = _meld(heaps, top, stack), following
    return top


@formula
def _bucket(heaps: Heaps, a: int, b: int) -> int:
    return (tie_order(a, b) * _MIXER >> 32) & (len(heaps.buckets) - 1)


@formula
def edge_between(heaps: Heaps, hub: int, slot: int) -> int:
    """NOBODY if there is none."""
    e, edges = heaps.buckets[_bucket(heaps, hub, slot)], heaps.edges
    while e != NOBODY and tie_order(edges[e].owner, edges[e].other) != tie_order(hub, slot):
        e = heaps.links[e].next_in_bucket
    return e


@formula
def hold(heaps: Heaps, e: int) -> None:
    """Put an edge, whose value is up to date, in its owner's heap."""
    edge, link = heaps.edges[e], heaps.links[e]
    bucket = _bucket(heaps, edge.owner, edge.other)
    link.child, link.next_in_bucket, heaps.buckets[bucket] = NOBODY, heaps.buckets[bucket], e
    link.owner_clock, link.other_clock = heaps.clock[edge.owner], heaps.clock[edge.other]
    heaps.top[edge.owner] = _meld(heaps, heaps.top[edge.owner], e)


@formula
def release(heaps: Heaps, e: int) -> None:
    """Take an edge out of its owner's heap, and age its value by the clocks of both ends."""
    edge, link, links = heaps.edges[e], heaps.links[e], heaps.links
    bucket = _bucket(heaps, edge.owner, edge.other)
    before = heaps.buckets[bucket]
    if before == e:
        heaps.buckets[bucket] = link.next_in_bucket
    else:
        while links[before].next_in_bucket != e:
            before = links[before].next_in_bucket
        links[before].next_in_bucket = link.next_in_bucket
    top = heaps.top[edge.owner]
    if top == e:
        top = NOBODY
    else:
        if links[link.previous].child == e:
            links[link.previous].child = link.sibling
        else:
            links[link.previous].sibling = link.sibling
        if link.sibling != NOBODY:
            links[link.sibling].previous = link.previous
    heaps.top[edge.owner] = _meld(heaps, top, _meld_siblings(heaps, link.child))
    edge.value = _aged(heap_value(heaps, e), link.other_clock, heaps.clock[edge.other], heaps.limit)
