"""A balanced tree of boxes over the clusters' centres, and one query's walk through it.

Nodes are numbered as in a heap: the root is 1, and node i has children 2i and 2i + 1. A cluster's
tag is stored as one more coordinate, so boxes bound it too.
"""

import math
from typing import NamedTuple

from gpuclust.formulas.arithmetic import LARGEST, larger, magnitude, mul, smaller
from gpuclust.formulas.clusters import (
    NOBODY,
    SLACK,
    Neighbours,
    ceiling,
    is_nearer,
    join,
    lower_bound,
    position,
    reach,
    report,
    tag,
    value_within,
)
from gpuclust.formulas.finders import nearest
from gpuclust.formulas.hints import keep_rolled
from gpuclust.formulas.jit import Array, Record, formula
from gpuclust.formulas.pairs import rough, start, step

# Two positions are each rounded once; this much of a query's largest coordinate covers both.
POSITION_ROUNDING = 2.0**-51


class SpatialTree(NamedTuple):
    box: Array  # nodes x (low, high) x (columns + 1); empty boxes run from inf to -inf
    spot: Array  # places x (columns + 1), leaf after leaf
    slot: Array  # at each place
    span: Array  # leaves x (first place, end of the places in use)
    home: Array  # slots x (leaf, place)
    pair: Record
    rounding: float  # POSITION_ROUNDING, or 0 where positions are rows

    def nearest(self, clusters: Record, query: int) -> tuple[int, float]:
        """From the query's own leaf outwards. Bit l of `pending` marks a sibling l levels up."""
        leaves, d = len(self.span), self.spot.shape[1] - 1
        own = self.spot[self.home[query, 1]]
        blur = 0.0
        for k in range(d):
            blur = larger(mul(magnitude(own[k]), self.rounding), blur)
        partner, best = NOBODY, ceiling(clusters, query)
        within = _widened(clusters, best)
        node, pending = leaves + self.home[query, 0], leaves - 1
        while True:
            if node < leaves:
                left = _box_bound(self, clusters, 2 * node, own, blur)
                right = _box_bound(self, clusters, 2 * node + 1, own, blur)
                if smaller(left, right) <= within:
                    node = 2 * node + (right < left)
                    pending = 2 * pending + (larger(left, right) <= within)
                    continue
            else:
                for place in range(self.span[node - leaves, 0], self.span[node - leaves, 1]):
                    if _spot_bound(self, clusters, place, own, blur) <= within:
                        slot = self.slot[place]
                        if slot != query:
                            found = value_within(clusters, query, slot, best)
                            if is_nearer(found, slot, best, partner, clusters.name):
                                partner, best, within = slot, found, _widened(clusters, found)
            while True:
                if pending == 0:
                    return partner, best
                if pending & 1:
                    node, pending = node ^ 1, pending ^ 1
                    if _box_bound(self, clusters, node, own, blur) <= within:
                        break
                node, pending = node >> 1, pending >> 1

    def merge(self, clusters: Record, owner: Array, kept: int, gone: int) -> None:
        join(clusters, kept, gone)
        for slot in kept, gone:
            fit_leaf(self.home[slot, 0], self, clusters, owner)
            node = (len(self.span) + self.home[slot, 0]) >> 1
            while node and _fit_node(self, node):
                node >>= 1


@formula
def _widened(clusters: Record, found: float) -> float:
    """Finite, so that an infinite bound always prunes."""
    return smaller(mul(reach(clusters, found), SLACK), LARGEST)


@formula
def _box_bound(tree: SpatialTree, clusters: Record, node: int, own: Array, blur: float) -> float:
    box, d = tree.box[node], len(own) - 1
    state = start(tree.pair, 0.0)
    for k in range(d):
        keep_rolled()
        gap = larger(box[0, k] - own[k], own[k] - box[1, k])
        state = step(tree.pair, state, larger(gap - blur, 0.0), 0.0)
    return lower_bound(clusters, rough(tree.pair, state), own[d], box[0, d], box[1, d])


@formula
def _spot_bound(tree: SpatialTree, clusters: Record, place: int, own: Array, blur: float) -> float:
    spot, d = tree.spot[place], len(own) - 1
    state = start(tree.pair, 0.0)
    for k in range(d):
        keep_rolled()
        state = step(tree.pair, state, larger(magnitude(spot[k] - own[k]) - blur, 0.0), 0.0)
    return lower_bound(clusters, rough(tree.pair, state), own[d], spot[d], spot[d])


@formula
def locate(i: int, clusters: Record, slots: Array, positions: Array) -> None:
    for k in range(positions.shape[1]):
        positions[i, k] = position(clusters, slots[i], k, 0.0)


@formula
def fit_leaf(leaf: int, tree: SpatialTree, clusters: Record, owner: Array) -> None:
    """Drop the leaf's dead clusters, and fit its box to the others."""
    box, d = tree.box[len(tree.span) + leaf], tree.spot.shape[1] - 1
    first = end = tree.span[leaf, 0]
    for place in range(first, tree.span[leaf, 1]):
        slot = tree.slot[place]
        if owner[slot] == slot:
            tree.slot[end], tree.home[slot, 0], tree.home[slot, 1] = slot, leaf, end
            for k in range(d):
                tree.spot[end, k] = position(clusters, slot, k, 0.0)
            tree.spot[end, d] = tag(clusters, slot)
            end += 1
    tree.span[leaf, 1] = end
    for k in range(d + 1):
        low, high = math.inf, -math.inf
        for place in range(first, end):
            low, high = smaller(tree.spot[place, k], low), larger(tree.spot[place, k], high)
        box[0, k] = smaller(low, 2.0**60) if k == d and end == first else low  # inf / inf is NaN
        box[1, k] = high


@formula
def _fit_node(tree: SpatialTree, node: int) -> bool:
    """Whether the box changed."""
    box, left, right = tree.box[node], tree.box[2 * node], tree.box[2 * node + 1]
    changed = False
    for k in range(box.shape[1]):
        low, high = smaller(left[0, k], right[0, k]), larger(left[1, k], right[1, k])
        changed |= (low != box[0, k]) | (high != box[1, k])
        box[0, k], box[1, k] = low, high
    return changed


@formula
def fit_subtree(i: int, tree: SpatialTree, top: int, levels: int) -> None:
    """Fit node i of level `top` and the `levels` - 1 levels under it, from the bottom up."""
    root = (1 << top) + i
    for level in range(levels - 1, -1, -1):
        for node in range(root << level, (root + 1) << level):
            _fit_node(tree, node)


@formula
def find_in_tree(
    i: int, queries: Array, tree: SpatialTree, clusters: Record, neighbours: Neighbours
) -> None:
    query = queries[i]
    if neighbours.value[query] <= ceiling(clusters, query):
        partner, found = nearest(tree, clusters, query)
        neighbours.partner[query], neighbours.value[query] = partner, found
        if partner != NOBODY:
            report(clusters, query, found)
