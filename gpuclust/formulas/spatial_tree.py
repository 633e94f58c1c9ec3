"""A balanced tree of boxes over the clusters' centres, and one query's walk through it.

Nodes are numbered as in a heap: the root is 1, and node i has children 2i and 2i + 1. A cluster's
tag is stored as one more coordinate, so boxes bound it too.
"""

import math
from typing import NamedTuple

from gpuclust.formulas.arithmetic import LARGEST, fma, larger, magnitude, mul, smaller
from gpuclust.formulas.clusters import (
    NOBODY,
    SLACK,
    Neighbours,
    bound_is_value,
    ceiling,
    clearance,
    is_nearer,
    join,
    keep_clearance,
    lower_bound,
    position,
    reach,
    reach_of_bound,
    report,
    tag,
    value_within,
)
from gpuclust.formulas.hints import natural, prefetch
from gpuclust.formulas.jit import Array, Record, formula
from gpuclust.formulas.pairs import rough, start, step

# Two positions are each rounded once; this much of the query's coordinate covers both.
POSITION_ROUNDING = 2.0**-51
# The least tag of an empty box: above any real one, but Ward's factor of it is not inf / inf.
_NO_TAG = 2.0**960


class SpatialTree(NamedTuple):
    box: Array  # flat: nodes x (low, high) x (columns + 1); empty boxes run from inf to -inf
    spot: Array  # flat: places x (columns + 1), leaf after leaf
    slot: Array  # at each place
    span: Array  # leaves x (first place, end of the places in use)
    home: Array  # slots x (leaf, place)
    pair: Record
    rounding: float  # POSITION_ROUNDING, or 0 where positions are rows
    columns: int
    # One entry longer than a few columns, which makes their number a compile-time constant.
    unrolled: tuple[int, ...]

    def nearest(self, clusters: Record, query: int) -> tuple[int, float]:
        partner, best, _ = _walk(self, clusters, query)
        return partner, best

    def merge(self, clusters: Record, neighbours: Neighbours, kept: int, gone: int) -> None:
        join(clusters, kept, gone, neighbours.value[gone])
        for slot in kept, gone:
            fit_leaf(self.home[slot, 0], self, clusters, neighbours.owner)
            node = (len(self.span) + self.home[slot, 0]) >> 1
            while node and _fit_node(self, node):
                node >>= 1


@formula
def _walk(tree: SpatialTree, clusters: Record, query: int) -> tuple[int, float, float]:
    """The neighbour, its value, and the least rough bound that was met.

    It goes outwards from the query's own leaf. Bit l of `pending` marks a sibling l levels up.
    Where a bound is as good as the value, the value is put off until a rival or the end needs it,
    since it reads three more arrays.
    """
    leaves, d = len(tree.span), _columns(tree)
    own = tree.spot[natural(tree.home[query, 1] * (d + 1)) :]
    blur, least = 0.0, math.inf
    for k in range(d):
        blur = fma(magnitude(own[k]), tree.rounding, blur)
    partner, best = NOBODY, ceiling(clusters, query)
    within = _widened(clusters, query, best, blur)
    put_off, put_off_bound = NOBODY, math.inf
    node, pending = leaves + tree.home[query, 0], leaves - 1
    while True:
        if node < leaves:
            left = _box_bound(tree, clusters, 2 * node, own)
            right = _box_bound(tree, clusters, 2 * node + 1, own)
            if smaller(left, right) <= within:
                node = 2 * node + (right < left)
                pending = 2 * pending + 1
                continue
            least = smaller(smaller(left, right), least)
        else:
            for place in range(tree.span[node - leaves, 0], tree.span[node - leaves, 1]):
                bound = _spot_bound(tree, clusters, place, own)
                least = smaller(bound, least)
                if bound <= within and tree.slot[place] != query:
                    slot = tree.slot[place]
                    if bound_is_value(clusters) and bound < put_off_bound:
                        farthest = reach_of_bound(clusters, query, bound, blur + blur)
                        within = smaller(mul(farthest, SLACK), within)
                        slot, put_off, bound, put_off_bound = put_off, slot, put_off_bound, bound
                        if bound > within:
                            continue
                    found = value_within(clusters, query, natural(slot), best)
                    if is_nearer(found, slot, best, partner, clusters.name):
                        partner, best = slot, found
                        within = smaller(_widened(clusters, query, found, blur), within)
        while True:
            if pending == 0:
                if bound_is_value(clusters) and put_off != NOBODY:
                    found = value_within(clusters, query, natural(put_off), best)
                    if is_nearer(found, put_off, best, partner, clusters.name):
                        partner, best = put_off, found
                return partner, best, least
            if pending & 1:
                node, pending = node ^ 1, pending ^ 1
                bound = _box_bound(tree, clusters, node, own)
                if bound <= within:
                    break
                least = smaller(bound, least)
            node, pending = node >> 1, pending >> 1


@formula
def _widened(clusters: Record, slot: int, found: float, blur: float) -> float:
    """Finite, so that an infinite bound always prunes."""
    return smaller(mul(reach(clusters, slot, found, blur), SLACK), LARGEST)


@formula
def _columns(tree: SpatialTree) -> int:
    return len(tree.unrolled) - 1 if len(tree.unrolled) > 1 else natural(tree.columns)


@formula
def _box_bound(tree: SpatialTree, clusters: Record, node: int, own: Array) -> float:
    box, d = tree.box, _columns(tree)
    low = natural(node * 2 * (d + 1))
    high, state = natural(low + d + 1), start(tree.pair, 0.0)
    for k in range(d):
        gap = larger(box[low + k] - own[k], own[k] - box[high + k])
        state = step(tree.pair, state, larger(gap, 0.0), 0.0)
    return lower_bound(clusters, rough(tree.pair, state), own[d], box[low + d], box[high + d])


@formula
def _spot_bound(tree: SpatialTree, clusters: Record, place: int, own: Array) -> float:
    spot, d = tree.spot, _columns(tree)
    first, state = natural(place * (d + 1)), start(tree.pair, 0.0)
    for k in range(d):
        state = step(tree.pair, state, spot[first + k], own[k])
    return lower_bound(clusters, rough(tree.pair, state), own[d], spot[first + d], spot[first + d])


@formula
def locate(i: int, clusters: Record, slots: Array, positions: Array) -> None:
    for k in range(positions.shape[1]):
        positions[i, k] = position(clusters, slots[i], k, 0.0)


@formula
def fit_leaf(leaf: int, tree: SpatialTree, clusters: Record, owner: Array) -> None:
    """Drop the leaf's dead clusters, and fit its box to the others."""
    spot, d = tree.spot, _columns(tree)
    first = end = natural(tree.span[leaf, 0])
    for place in range(first, tree.span[leaf, 1]):
        slot = natural(tree.slot[place])
        if owner[slot] == slot:
            tree.slot[end], tree.home[slot, 0], tree.home[slot, 1] = slot, leaf, end
            for k in range(d):
                spot[natural(end * (d + 1) + k)] = position(clusters, slot, k, 0.0)
            spot[natural(end * (d + 1) + d)] = tag(clusters, slot)
            end += 1
    tree.span[leaf, 1] = end
    box = tree.box[(len(tree.span) + leaf) * 2 * (d + 1) :]
    for k in range(d + 1):
        low, high = math.inf if k < d else _NO_TAG, -math.inf
        for place in range(first, end):
            x = spot[natural(place * (d + 1) + k)]
            low, high = smaller(x, low), larger(x, high)
        box[k], box[d + 1 + k] = low, high


@formula
def _fit_node(tree: SpatialTree, node: int) -> bool:
    """Whether the box changed."""
    side = _columns(tree) + 1
    box, left, right = (
        tree.box[node * 2 * side :],
        tree.box[node * 4 * side :],
        tree.box[(node * 4 + 2) * side :],
    )
    changed = False
    for k in range(side):
        low, high = smaller(left[k], right[k]), larger(left[side + k], right[side + k])
        changed |= (low != box[k]) | (high != box[side + k])
        box[k], box[side + k] = low, high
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
    query, ahead = natural(queries[i]), queries[min(i + 4, len(queries) - 1)]
    prefetch(tree.home, 2 * ahead)
    if clearance(clusters, query) <= _widened(clusters, query, ceiling(clusters, query), 0.0):
        partner, found, least = _walk(tree, clusters, query)
        neighbours.partner[query], neighbours.value[query] = partner, found
        keep_clearance(clusters, query, least)
        if partner != NOBODY:
            report(clusters, query, found)
