"""A finder that looks at every live centre, for one query at a time on the host.

Clusters stand in a queue. One that has not merged looks only at those behind it, which still
sees every pair from one side. With the clusters that will merge soonest at the front, the others
never point at a hub, and so need not search again each time that it grows.
"""

import math
from typing import NamedTuple

import numpy as np

from gpuclust.cpu_fallback.atomics import acquire
from gpuclust.cpu_fallback.backend import CPU
from gpuclust.cpu_fallback.panels import (
    COARSE_WIDTH,
    CoarsePanels,
    coarse_panels,
    panel_keys,
)
from gpuclust.cpu_fallback.relay import BEST, Relay, open_relay, search_in_parts
from gpuclust.cpu_fallback.simd import (
    WIDTH,
    add_pair_products,
    fetch,
    lane,
    load,
    lowest_bit,
    mask_bits,
    repeated,
    with_lane,
)
from gpuclust.formulas.arithmetic import LARGEST, atomic_min, fma, from_bits, mul, smaller, to_bits
from gpuclust.formulas.centres import Centres, centre_difference, centre_value, difference_along
from gpuclust.formulas.clusters import NOBODY, SLACK, Neighbours, is_nearer, join, pair_keys, tag
from gpuclust.formulas.coarse import Coarse, encode, key_terms
from gpuclust.formulas.hints import natural
from gpuclust.formulas.jit import Array, Real, Record, formula
from gpuclust.formulas.points import coordinate, value
from gpuclust.search.lists import blank_coarse

_LARGEST_KEY = float(np.finfo(np.float32).max)


def in_order_of_pairs(neighbours: Neighbours, name: Array) -> Array:
    """The live slots as the sequential driver ranks them now.

    In this order, a pair that passes to the slot ahead is still covered by that slot's entry.
    """
    live = np.flatnonzero(neighbours.owner == np.arange(len(name)))
    own, partner = name[live], neighbours.partner[live]
    keys = np.where(partner == NOBODY, NOBODY, pair_keys(own, name[partner]))
    return live[np.lexsort((own, keys, neighbours.value[live]))]


def _ranks(queue: Array, slots: int) -> Array:
    rank = np.empty(slots, np.int64)
    rank[queue] = np.arange(len(queue))
    return rank


@formula
def _coordinates(points: Record, row: int, first: int) -> Real:
    """LLVM makes one load of this where the rows are plain."""
    lanes = repeated(0.0, WIDTH)
    for place in range(WIDTH):
        lanes = with_lane(lanes, place, coordinate(points, row, natural(first) + place))
    return lanes


@formula
def _is_past(centres: Centres, a: int, b: int, best: float) -> bool:
    """By a sum in Lanes, which rounds otherwise than the value but is quicker."""
    d, totals = centres.offset.shape[1], repeated(0.0, WIDTH)
    # Fetching b's numbers is most of the time, and a lone row's offset is known to be zero.
    moved, share = (b, 1.0) if centres.size[b] > 1.0 else (a, 0.0)
    for k in range(0, d - WIDTH + 1, WIDTH):
        rows = _coordinates(centres.points, a, k), _coordinates(centres.points, b, k)
        offsets = load(centres.offset, a * d + k, WIDTH), load(centres.offset, moved * d + k, WIDTH)
        difference = centre_difference(rows[0], rows[1], offsets[0], mul(offsets[1], share))
        totals = fma(difference, difference, totals)
    square = 0.0
    for place in range(WIDTH):
        square += lane(totals, place)
    for k in range(d - d % WIDTH, d):
        difference = difference_along(centres, a, b, k)
        square = fma(difference, difference, square)
    return centre_value(centres.method, square, tag(centres, a), tag(centres, b)) / SLACK > best


@formula
def _key_limit(coarse: Coarse, best: float) -> float:
    zoomed = mul(mul(mul(best, coarse.zoom), coarse.zoom), SLACK)
    return smaller(zoomed, _LARGEST_KEY) if best < LARGEST else _LARGEST_KEY


class CoarseScan(NamedTuple):
    """Over centres, through a coarse copy in queue order. Dead entries have an infinite term."""

    panels: CoarsePanels
    queue: Array
    rank: Array
    has_merged: Array
    relay: Relay

    def nearest(self, clusters: Centres, query: int) -> tuple[int, float]:
        first = 0 if self.has_merged[query] else self.rank[query]
        return search_in_parts(self, clusters, query, NOBODY, first, len(self.queue))

    def search_part(
        self, clusters: Centres, query: int, gone: int, first: int, end: int
    ) -> tuple[int, float]:
        coarse, pairs, own = self.panels.coarse, self.panels.code_pairs, self.rank[query]
        # Other parts lower the best value meanwhile. Any value read is a real one, and so a limit.
        width, partner, best = pairs.shape[1], NOBODY, from_bits(acquire(self.relay.state, BEST))
        within = _key_limit(coarse, best)
        for panel in range(first // COARSE_WIDTH, -(-end // COARSE_WIDTH)):
            dots = repeated(np.int32(0), COARSE_WIDTH)
            for k in range(width):
                place = (panel * width + k) * 2 * COARSE_WIDTH
                dots = add_pair_products(
                    self.panels.codes, place, fetch(pairs, own * width + k), dots
                )
            keys = panel_keys(self.panels, panel, dots, own)
            hits = mask_bits(keys <= within)
            while hits:
                bit = lowest_bit(hits)
                hits &= hits - 1
                place = panel * COARSE_WIDTH + bit
                if first <= place < end and place != own and lane(keys, bit) <= within:
                    slot = self.queue[place]
                    if _is_past(clusters, query, slot, best):
                        continue
                    found = value(clusters, query, slot)
                    if is_nearer(found, slot, best, partner, clusters.name):
                        partner, best, within = slot, found, _key_limit(coarse, found)
        atomic_min(self.relay.state, BEST, to_bits(best))
        return partner, best

    def merge(self, clusters: Centres, neighbours: Neighbours, kept: int, gone: int) -> None:
        join(clusters, kept, gone, neighbours.value[gone])
        self.has_merged[kept] = True
        coarse, codes, terms = self.panels.coarse, self.panels.codes, self.panels.terms
        terms[self.rank[gone] // COARSE_WIDTH, 1, self.rank[gone] % COARSE_WIDTH] = math.inf
        own = self.rank[kept]
        encode(coarse, own, clusters, kept)
        panel, place = own // COARSE_WIDTH, own % COARSE_WIDTH
        for k in range(coarse.codes.shape[1]):
            codes[panel, k >> 1, 2 * place + (k & 1)] = coarse.codes[own, k]
        for k in range(3):
            terms[panel, k, place] = key_terms(coarse, own)[k]


@formula
def _encode_queue(place: int, queue: Array, coarse: Coarse, clusters: Centres) -> None:
    encode(coarse, place, clusters, queue[place])


def open_coarse_scan(clusters: Centres, queue: Array) -> CoarseScan:
    slots = len(clusters.name)
    coarse = blank_coarse(CPU, clusters.points, len(queue))
    CPU.each(_encode_queue, len(queue), queue, coarse, clusters)
    panels = coarse_panels(coarse, np.arange(len(queue)))
    relay = open_relay(coarse.codes[0].nbytes + 12)  # and three terms
    return CoarseScan(panels, queue, _ranks(queue, slots), np.zeros(slots, bool), relay)
