"""A finder that looks at every live centre, for one query at a time on the host.

Clusters stand in a queue. One that has not merged looks only at those behind it, which still
sees every pair from one side. With the clusters that will merge soonest at the front, the others
never point at a hub, and so need not search again each time that it grows.
"""

import math
from typing import NamedTuple

import numpy as np

from gpuclust.clusters.centres import Centres, centre_difference, centre_value
from gpuclust.clusters.interface import (
    NOBODY,
    SLACK,
    Neighbours,
    centre_of,
    is_nearer,
    join,
    position,
    tie_orders,
    trait,
)
from gpuclust.clusters.quantised import Quantised, encode, key_limit, square_under
from gpuclust.clusters.updates import weighs_equally
from gpuclust.cpu_fallback.backend import CPU
from gpuclust.cpu_fallback.code_panels import (
    CodePanels,
    code_panels,
    keys_within,
    one_dot,
    put_in_panel,
)
from gpuclust.jit.arithmetic import LARGEST, from_bits, loose_add, mul, smaller, to_bits
from gpuclust.jit.atomics import acquire, atomic_min
from gpuclust.jit.decorators import Array, Record, formula
from gpuclust.jit.hints import natural
from gpuclust.jit.products import PANEL_ROWS
from gpuclust.jit.simd import load, lowest_bit, mask_bits, repeated
from gpuclust.pairs.points import value
from gpuclust.search.filter import Filter, blank_quantised
from gpuclust.search.finders import BEST, Relay, open_relay, search_in_parts
from gpuclust.search.screen import room_for, screen_one
from gpuclust.search.screen_choice import Demand

# A smaller cluster moves so far in a merge that its screen rules out more than its old values do.
SMALLEST_HUB = 512
_SIZE_SCALE = 2.0**-41  # brings any cluster's size under 1, so that no product overflows
# A scan seeks one neighbour, and waits for memory: it reads 16 bytes a cycle.
_SCAN = Demand(neighbour=4, slowdown=8)


def in_order_of_pairs(neighbours: Neighbours, name: Array, live: Array) -> Array:
    """Live slots as the sequential driver ranks them now.

    A scan gives each pair to the earlier of its two slots. In this order, that slot's value is
    already a lower bound on the pair's.
    """
    own, partner = name[live], neighbours.partner[live]
    ties = np.where(partner == NOBODY, NOBODY, tie_orders(own, name[partner]))
    return live[np.lexsort((own, ties, neighbours.value[live]))]


@formula
def _loose_value(centres: Centres, a: int, b: int) -> float:
    """The value to within SLACK, by a sum in any order, which can use SIMD."""
    sides, square = (centre_of(centres, a), centre_of(centres, b)), 0.0
    for k in range(centres.offset.shape[1]):
        rows = position(sides[0].row, a, k, 0.0), position(sides[1].row, b, k, 0.0)
        difference = centre_difference(rows[0], rows[1], sides[0].offset[k], sides[1].offset[k])
        square = loose_add(square, mul(difference, difference))
    return centre_value(centres.method, square, trait(centres, a), trait(centres, b))


class QuantisedScan(NamedTuple):
    """Over centres, through a quantised copy in queue order. Dead entries have an infinite term.

    The largest cluster, the hub, may swallow most others one by one, and hardly moves. When it
    grows from size s to t, by the nearest of all pairs, none of its values falls below s / t of
    what it was. So each value times the hub's size is kept, and few need a second look.
    """

    quantised: Quantised
    screen: Record  # a `Screen`, or else `quantised` again
    panels: CodePanels  # of the screen
    scratch: Array
    queue: Array
    rank: Array  # each slot's place in the queue
    has_merged: Array
    hub: Array  # its slot or NOBODY, in one entry
    smallest_hub: int
    hub_bounds: Array  # by place, in whole panels
    relay: Relay

    def nearest(self, clusters: Centres, query: int) -> tuple[int, float]:
        hub, size = self.hub[0], clusters.size
        is_larger = size[query] >= self.smallest_hub if hub == NOBODY else size[query] > size[hub]
        if is_larger and self.has_merged[query] and not weighs_equally(clusters.method):
            self.hub[0] = query
            for place in range(len(self.queue)):
                self.hub_bounds[place] = 0.0 if self.hub_bounds[place] < math.inf else math.inf
        first = 0 if self.has_merged[query] else self.rank[query]
        return search_in_parts(self, clusters, query, NOBODY, first, len(self.queue))

    def search_part(
        self, clusters: Centres, query: int, gone: int, first: int, end: int
    ) -> tuple[int, float]:
        # Other parts lower the best value meanwhile. Any value read is a real one, and so a limit.
        own, radius = self.rank[query], from_bits(acquire(self.relay.state, BEST))
        is_hub, weight = query == self.hub[0], mul(clusters.size[query], _SIZE_SCALE)
        # The exact value of the best candidate is put off until another comes close to it.
        partner, best, put_off, put_off_least = NOBODY, LARGEST, NOBODY, LARGEST
        within = key_limit(self.quantised, radius)
        for panel in range(first // PANEL_ROWS, -(-end // PANEL_ROWS)):
            top = panel * PANEL_ROWS
            if is_hub:
                hits = mask_bits(load(self.hub_bounds, top, PANEL_ROWS) <= mul(radius, weight))
            else:
                dots, limits = one_dot(self.panels, panel, own), np.float32(within)
                hits = keys_within(self.panels, panel, dots, own, repeated(limits, PANEL_ROWS))
            while hits:
                place, hits = natural(top + lowest_bit(hits)), hits & (hits - 1)
                if not first <= place < end or place == own:
                    continue
                slot, key = self.queue[place], value(self.quantised, own, place)
                least = square_under(self.quantised, key)
                least = _loose_value(clusters, query, slot) if key <= within else least
                least = mul(least, 1 / SLACK)
                if is_hub:
                    self.hub_bounds[place] = mul(least, weight)
                if key <= within and least <= radius:
                    radius = smaller(mul(least, SLACK**2), radius)
                    within = key_limit(self.quantised, radius)
                    if put_off_least <= radius:
                        partner, best = _nearer(clusters, query, put_off, partner, best)
                    put_off, put_off_least = slot, least
        atomic_min(self.relay.state, BEST, to_bits(radius))
        if put_off_least <= from_bits(acquire(self.relay.state, BEST)):
            partner, best = _nearer(clusters, query, put_off, partner, best)
        return partner, best

    def merge(self, clusters: Centres, neighbours: Neighbours, kept: int, gone: int) -> None:
        join(clusters, kept, gone, neighbours.value[gone])
        self.has_merged[kept] = True
        self.hub[0] = kept if self.hub[0] == gone else self.hub[0]
        own, dead = self.rank[kept], self.rank[gone]
        self.panels.terms[dead // PANEL_ROWS, 1, dead % PANEL_ROWS] = math.inf
        self.hub_bounds[own], self.hub_bounds[dead] = 0.0, math.inf
        encode(self.quantised, own, clusters, kept)
        screen_one(self.screen, self.quantised, self.rank[kept : kept + 1], self.scratch)
        put_in_panel(self.panels, own, own)


@formula
def _nearer(
    clusters: Centres, query: int, slot: int, partner: int, best: float
) -> tuple[int, float]:
    if slot != NOBODY:
        found = value(clusters, query, slot)
        if is_nearer(found, slot, best, partner, clusters.name):
            return slot, found
    return partner, best


@formula
def _encode_queue(place: int, queue: Array, quantised: Quantised, clusters: Centres) -> None:
    encode(quantised, place, clusters, queue[place])


def open_quantised_scan(clusters: Centres, queue: Array) -> QuantisedScan:
    slots, places = len(clusters.name), np.arange(len(queue))
    rank = np.empty(slots, np.int64)
    rank[queue] = places
    quantised = blank_quantised(CPU, clusters.points, len(queue))
    CPU.each(_encode_queue, len(queue), queue, quantised, clusters)
    screen = Filter(CPU, quantised, demand=_SCAN).screen(places, len(queue))
    first = quantised if screen is None else screen.copy
    panels = code_panels(first, places)
    return QuantisedScan(
        quantised,
        screen or quantised,
        panels,
        scratch=room_for(np, first, 1),
        queue=queue,
        rank=rank,
        has_merged=np.zeros(slots, bool),
        hub=np.array([NOBODY]),
        smallest_hub=SMALLEST_HUB,
        hub_bounds=np.zeros(panels.first_totals.size),
        relay=open_relay(first.codes[0].nbytes + 16),  # and its terms
    )
