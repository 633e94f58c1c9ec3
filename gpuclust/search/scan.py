"""Finders that look at every live cluster, for one query at a time on the host.

Clusters stand in a queue. One that has not merged looks only at those behind it, which still
sees every pair from one side. With the clusters that will merge soonest at the front, the others
never point at a hub, and so need not search again each time that it grows.
"""

import math
from typing import NamedTuple

import numpy as np

from gpuclust.cpu_fallback.backend import CPU
from gpuclust.cpu_fallback.panels import (
    COARSE_WIDTH,
    CoarsePanels,
    coarse_panels,
    panel_keys,
)
from gpuclust.cpu_fallback.simd import (
    add_pair_products,
    fetch,
    lane,
    lowest_bit,
    mask_bits,
    repeated,
)
from gpuclust.formulas.arithmetic import LARGEST, mul, smaller
from gpuclust.formulas.centres import Centres
from gpuclust.formulas.clusters import NOBODY, SLACK, Neighbours, is_nearer, join, pair_keys
from gpuclust.formulas.coarse import Coarse, encode, key_terms
from gpuclust.formulas.finders import update_values
from gpuclust.formulas.jit import Array, Record, formula
from gpuclust.formulas.points import value
from gpuclust.search.lists import blank_coarse

_LARGEST_KEY = float(np.finfo(np.float32).max)


class Scan(NamedTuple):
    """Over stored values."""

    queue: Array  # live slots, in its first `length[0]` entries
    length: Array
    rank: Array  # of each slot in the queue as it began
    has_merged: Array
    newest: Array  # the slot that merged last,
    fresh: Array  # and its values, in queue order: its column of a matrix is slow to read again

    def nearest(self, clusters: Record, query: int) -> tuple[int, float]:
        partner, best, is_fresh = NOBODY, LARGEST, query == self.newest[0]
        for i in range(0 if self.has_merged[query] else _place(self, query), self.length[0]):
            slot = fetch(self.queue, i)
            if slot != query:
                found = fetch(self.fresh, i) if is_fresh else value(clusters, query, slot)
                if found <= best and is_nearer(found, slot, best, partner, clusters.name):
                    partner, best = slot, found
        return partner, best

    def merge(self, clusters: Record, neighbours: Neighbours, kept: int, gone: int) -> None:
        behind = self.queue[_place(self, gone) : self.length[0]]
        for i in range(len(behind) - 1):
            behind[i] = behind[i + 1]
        self.length[0] -= 1
        update_values(clusters, kept, gone, self.queue[: self.length[0]], self.fresh)
        join(clusters, kept, gone, neighbours.value[gone])
        self.has_merged[kept], self.newest[0] = True, kept


@formula
def _place(scan: Scan, slot: int) -> int:
    low, high = 0, scan.length[0] - 1
    while low < high:
        middle = (low + high) >> 1
        if scan.rank[scan.queue[middle]] < scan.rank[slot]:
            low = middle + 1
        else:
            high = middle
    return low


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


def open_scan(queue: Array, slots: int) -> Scan:
    length, newest, has_merged = np.array([len(queue)]), np.array([NOBODY]), np.zeros(slots, bool)
    return Scan(
        queue.copy(), length, _ranks(queue, slots), has_merged, newest, np.empty(len(queue))
    )


class CoarseScan(NamedTuple):
    """Over centres, through a coarse copy in queue order. Dead entries have an infinite term."""

    panels: CoarsePanels
    queue: Array
    rank: Array
    has_merged: Array

    def nearest(self, clusters: Centres, query: int) -> tuple[int, float]:
        coarse, pairs, own = self.panels.coarse, self.panels.code_pairs, self.rank[query]
        width = pairs.shape[1]
        first = 0 if self.has_merged[query] else own
        partner, best, within = NOBODY, LARGEST, _LARGEST_KEY
        for panel in range(first // COARSE_WIDTH, len(self.panels.codes)):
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
                if first <= place < len(self.queue) and place != own and lane(keys, bit) <= within:
                    slot = self.queue[place]
                    found = value(clusters, query, slot)
                    if is_nearer(found, slot, best, partner, clusters.name):
                        partner, best = slot, found
                        zoomed = mul(mul(found, coarse.zoom), coarse.zoom)
                        within = smaller(mul(zoomed, SLACK), _LARGEST_KEY)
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
    return CoarseScan(panels, queue, _ranks(queue, slots), np.zeros(slots, bool))
