"""One query's walk through a `KdTree`. Sets of places or of nodes are bits of an integer."""

import math

from gpuclust.clusters.interface import (
    MOST_ROWS,
    NOBODY,
    Neighbours,
    bound_is_value,
    ceiling,
    clearance,
    is_nearer,
    keep_clearance,
    radius_of_bound,
    report,
    search_radius,
    value_within,
)
from gpuclust.jit.arithmetic import (
    LARGEST,
    count_ones,
    fma,
    from_bits,
    magnitude,
    mul,
    smaller,
    to_bits,
)
from gpuclust.jit.decorators import Array, Record, formula, generic
from gpuclust.jit.hints import natural, prefetch
from gpuclust.search.kd_tree.boxes import (
    LEAF_ROOM,
    box_bound,
    column_step,
    columns_of,
    is_unrolled,
    levels_a_step,
    position_bound,
    position_index,
)

# Two positions are each rounded once; this much of the query's coordinate covers both.
_POSITION_ROUNDING = 2.0**-51
# A bound loses its lowest bits to its place. Slack covers that, unless the bound is subnormal.
_TINY = 2.0**-1000
_INFINITY_BITS = 0x7FF << 52


@formula
def lowest_member(members: int) -> int:
    return natural(count_ones(~members & (members - 1)))


@generic
def first_by_name(ties: Record, first_node: int, nodes: int) -> int:
    """Which to try first of a set of nodes that are about as near, counting from `first_node`."""
    return lowest_member(nodes)


@generic
def is_outranked(ties: Record, node: int, bound: float, best: float, best_name: int) -> bool:
    """Whether all of a node that may tie with the best so far would lose that tie."""
    return False


@formula
def walk(tree: Record, clusters: Record, query: int) -> tuple[int, float, float]:
    """The neighbour, its value, and the least rough bound that was met.

    It climbs from the query's own leaf, and at each ancestor `top` goes down into its siblings,
    nearest first. `nodes` are the children of node `family` that are still to be tried.

    Where a bound is as good as the value, the value is put off until a rival or the end needs it,
    since it reads three more arrays.
    """
    leaves, home, own_place = len(tree.used), tree.home[query, 0], tree.home[query, 1]
    own, levels = tree.positions[position_index(tree, home, own_place) :], levels_a_step(tree)
    error, least, width = _position_error(tree, own), math.inf, 1 << levels
    partner, best, best_name = NOBODY, ceiling(clusters, query), MOST_ROWS
    within = _radius_with_slack(tree, clusters, query, best, error)
    put_off, put_off_bound = NOBODY, math.inf
    top = node = natural(leaves + home)
    family, nodes, others = top >> levels, _siblings(top, width), ~(1 << own_place)
    beside_top = stack = 0  # the sets that wait: of `top`'s siblings, and of families below
    while True:
        leaf = natural(node - leaves)
        places, others = ((1 << tree.used[leaf]) - 1) & others, -1
        while places:
            place, bound, places, _ = _take_place(tree, clusters, leaf, own, places, within)
            least = smaller(bound, least)
            if bound <= within:
                slot = tree.slot[leaf, place]
                if bound_is_value(clusters) and bound < put_off_bound:
                    farthest = radius_of_bound(clusters, query, bound + _TINY, error + error)
                    within = smaller(mul(farthest, tree.slack), within)
                    slot, put_off, bound, put_off_bound = put_off, slot, put_off_bound, bound
                    if bound > within:
                        continue
                found = value_within(clusters, query, natural(slot), best)
                if is_nearer(found, slot, best, partner, clusters.name):
                    partner, best, best_name = slot, found, clusters.name[slot]
                    within = smaller(
                        _radius_with_slack(tree, clusters, query, found, error), within
                    )
        while True:
            if nodes:
                place, bound, rest, beyond = _take_node(tree, clusters, family, own, nodes, within)
                least, node = smaller(beyond, least), family << levels | place
                if bound > within:
                    nodes = 0
                    continue
                if mul(bound, mul(tree.slack, tree.slack)) >= within:  # at best about a tie
                    rest |= 1 << place
                    place = first_by_name(tree.ties, family << levels, rest)
                    node, rest = family << levels | place, rest & ~(1 << place)
                    bound = box_bound(tree, clusters, family, place, own)
                    if is_outranked(tree.ties, node, bound, best, best_name):
                        least, nodes = smaller(bound, least), rest
                        continue
                if node >= leaves:
                    nodes = rest
                    break
                if family == top >> levels:
                    beside_top = rest
                else:
                    stack = stack << width | rest
                family, nodes = node, (1 << width) - 1
            elif family != top >> levels:
                family >>= levels
                if family == top >> levels:
                    nodes = beside_top
                else:
                    nodes, stack = stack & ((1 << width) - 1), stack >> width
            elif family > 1:
                top, family, nodes = family, family >> levels, _siblings(family, width)
            else:
                if bound_is_value(clusters) and put_off != NOBODY:
                    found = value_within(clusters, query, natural(put_off), best)
                    if is_nearer(found, put_off, best, partner, clusters.name):
                        partner, best = put_off, found
                return partner, best, least


@formula
def _siblings(node: int, width: int) -> int:
    """The node's siblings, as a set. Near the root they are just its own level of the heap."""
    level = 0b10 if node < 2 else 0b1100 if node < 4 else 0b11110000
    return ((1 << width) - 1 if node >= width else level) & ~(1 << (node & (width - 1)))


@formula
def _no_tally() -> tuple[int, int, int]:
    return natural(0) + _INFINITY_BITS, natural(0), natural(0) + _INFINITY_BITS


@formula
def _tallied(
    tally: tuple[int, int, int], place: int, bound: float, places: int, within: float
) -> tuple[int, int, int]:
    """Add a bound to a tally of (the least and its place, the set `within`, the least beyond).

    A bound's bits sort as it does, and a place replaces the lowest of them. With only integers to
    reduce and no branch, LLVM turns a loop of this into SIMD.
    """
    first, near, beyond = tally
    bits = to_bits(bound) & -LEAF_ROOM | place if places & (1 << place) else _INFINITY_BITS
    is_near = bound <= within
    near |= (1 << place) if is_near else 0
    return min(first, bits), near, min(beyond, _INFINITY_BITS if is_near else bits)


@formula
def _taken(tally: tuple[int, int, int], places: int) -> tuple[int, float, int, float]:
    """The nearest place, its bound, the others that are near, and a bound on those that are not."""
    first, near, beyond = tally
    place = first & (LEAF_ROOM - 1)
    rest = places & near & ~(1 << place)
    return place, from_bits(first - place), rest, from_bits(beyond & -LEAF_ROOM)


@formula
def _take_place(
    tree: Record, clusters: Record, leaf: int, own: Array, places: int, within: float
) -> tuple[int, float, int, float]:
    """As `_taken`, of a set of the leaf's places. In many columns it just takes them in turn."""
    if not is_unrolled(tree):
        bound = position_bound(tree, clusters, leaf, lowest_member(places), own)
        return lowest_member(places), bound, places & (places - 1), math.inf
    tally = _no_tally()
    for place in range(LEAF_ROOM):
        tally = _tallied(
            tally, place, position_bound(tree, clusters, leaf, place, own), places, within
        )
    return _taken(tally, places)


@formula
def _take_node(
    tree: Record, clusters: Record, family: int, own: Array, nodes: int, within: float
) -> tuple[int, float, int, float]:
    """As `_taken`, of a set of the family's nodes."""
    tally = _no_tally()
    for place in range(1 << levels_a_step(tree)):
        if is_unrolled(tree) or nodes & (1 << place):
            bound = box_bound(tree, clusters, family, place, own)
            tally = _tallied(tally, place, bound, nodes, within)
    return _taken(tally, nodes)


@formula
def _position_error(tree: Record, own: Array) -> float:
    """How much too long a separation may be, since positions are rounded.

    A column's vast values, such as dates in nanoseconds, add nothing while no cluster mixes them.
    """
    error = 0.0
    for k in range(columns_of(tree) if tree.has_centres else 0):
        size = smaller(magnitude(own[k * column_step(tree)]), from_bits(-tree.rounded[k]))
        error = fma(size, _POSITION_ROUNDING, error)
    return error


@formula
def _radius_with_slack(
    tree: Record, clusters: Record, slot: int, found: float, error: float
) -> float:
    """The search radius with slack. It is finite, so that an infinite bound always prunes."""
    return smaller(mul(search_radius(clusters, slot, found, error), tree.slack), LARGEST)


@formula
def find_in_tree(
    i: int, queries: Array, tree: Record, clusters: Record, neighbours: Neighbours
) -> None:
    query, ahead = natural(queries[i]), queries[min(i + 4, len(queries) - 1)]
    prefetch(tree.home, 2 * ahead)
    if clearance(clusters, query) <= _radius_with_slack(
        tree, clusters, query, ceiling(clusters, query), 0.0
    ):
        partner, found, least = walk(tree, clusters, query)
        neighbours.partner[query], neighbours.value[query] = partner, found
        keep_clearance(clusters, query, least)
        if partner != NOBODY:
            report(clusters, query, found)
