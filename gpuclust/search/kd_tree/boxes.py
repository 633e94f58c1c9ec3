"""Where a `KdTree` keeps its boxes and positions, how they are fitted, and what they bound.

In two or three columns a node's children are its eight descendants three levels down, and each
leaf and each family of children is stored column by column, so that one SIMD pass bounds them all.
In other tables a node has two children, and each box or position is stored in one piece.
"""

import math

from gpuclust.clusters.interface import lower_bound, position, trait
from gpuclust.jit.arithmetic import larger, magnitude, smaller, to_bits
from gpuclust.jit.atomics import atomic_min
from gpuclust.jit.decorators import Array, Record, formula
from gpuclust.jit.hints import natural
from gpuclust.pairs.formulas import rough, start, step
from gpuclust.pairs.points import coordinate

# The most clusters in a leaf. A set of them is the bits of an integer.
LEAF_ROOM = 32
WIDE_LEVELS = 3
# The least trait of an empty box: above any real one, but Ward's factor of it is not inf / inf.
_NO_TRAIT = 2.0**960


@formula
def is_unrolled(tree: Record) -> bool:
    return len(tree.unrolled) > 1


@formula
def columns_of(tree: Record) -> int:
    return len(tree.unrolled) - 1 if is_unrolled(tree) else natural(len(tree.rounded))


@formula
def levels_a_step(tree: Record) -> int:
    return WIDE_LEVELS if is_unrolled(tree) else 1


@formula
def column_step(tree: Record) -> int:
    """The stride from one coordinate of a stored position to the next."""
    return LEAF_ROOM if is_unrolled(tree) else 1


@formula
def _side_step(tree: Record) -> int:
    """The stride from one side of a stored box to the next."""
    return 1 << WIDE_LEVELS if is_unrolled(tree) else 1


@formula
def position_index(tree: Record, leaf: int, place: int) -> int:
    if is_unrolled(tree):
        return natural(leaf * LEAF_ROOM * (columns_of(tree) + 1)) + natural(place)
    return natural((leaf * tree.slot.shape[1] + place) * (columns_of(tree) + 1))


@formula
def _box_of(tree: Record, family: int, place: int) -> int:
    sides = 2 * (columns_of(tree) + 1)
    if is_unrolled(tree):
        return natural(family * sides << WIDE_LEVELS) + natural(place)
    return natural((2 * family + place) * sides)


@formula
def _box_of_node(tree: Record, node: int) -> int:
    levels = levels_a_step(tree)
    return _box_of(tree, node >> levels, node & ((1 << levels) - 1))


@formula
def box_bound(tree: Record, clusters: Record, family: int, place: int, own: Array) -> float:
    """A lower bound from the position `own` to child number `place` of the node `family`."""
    box, d, apart, across = tree.box, columns_of(tree), column_step(tree), _side_step(tree)
    low, state = _box_of(tree, family, place), start(tree.pair, 0.0)
    high = low + (d + 1) * across
    for k in range(d):
        x = own[k * apart]
        separation = larger(box[low + k * across] - x, x - box[high + k * across])
        state = step(tree.pair, state, larger(separation, 0.0), 0.0)
    traits = box[low + d * across], box[high + d * across]
    return lower_bound(clusters, rough(tree.pair, state), own[d * apart], traits[0], traits[1])


@formula
def position_bound(tree: Record, clusters: Record, leaf: int, place: int, own: Array) -> float:
    positions, d, apart = tree.positions, columns_of(tree), column_step(tree)
    first, state = position_index(tree, leaf, place), start(tree.pair, 0.0)
    for k in range(d):
        state = step(tree.pair, state, positions[first + k * apart], own[k * apart])
    its_trait = positions[first + d * apart]
    return lower_bound(clusters, rough(tree.pair, state), own[d * apart], its_trait, its_trait)


@formula
def locate(i: int, clusters: Record, slots: Array, positions: Array) -> None:
    for k in range(positions.shape[1]):
        positions[i, k] = position(clusters, slots[i], k, 0.0)


@formula
def fit_leaf(leaf: int, tree: Record, clusters: Record, owner: Array) -> None:
    """Drop the leaf's dead clusters, and fit its box to the others."""
    positions, d, apart, used = tree.positions, columns_of(tree), column_step(tree), 0
    for place in range(tree.used[leaf]):
        slot = natural(tree.slot[leaf, place])
        tree.slot[leaf, natural(used)] = slot
        used += owner[slot] == slot
    tree.used[leaf] = used
    for place in range(used):
        slot, first = natural(tree.slot[leaf, place]), position_index(tree, leaf, place)
        tree.home[slot, 0], tree.home[slot, 1] = leaf, place
        for k in range(d):
            x = positions[first + k * apart] = position(clusters, slot, k, 0.0)
            # A harmless race of reads with atomics in `fit_leaf`: a stale value is only smaller in
            # magnitude, which costs a needless atomic.
            is_larger = tree.has_centres and to_bits(magnitude(x)) > -tree.rounded[k]
            # A centre's coordinate is exact as long as it is that of the slot's own row.
            if is_larger and position(clusters, slot, k, coordinate(tree.points, slot, k)) != 0.0:
                atomic_min(tree.rounded, k, -to_bits(magnitude(x)))
        positions[first + d * apart] = trait(clusters, slot)
    box, across = tree.box[_box_of_node(tree, len(tree.used) + leaf) :], _side_step(tree)
    for k in range(d + 1):
        low, high = math.inf if k < d else _NO_TRAIT, -math.inf
        for place in range(used):
            x = positions[position_index(tree, leaf, place) + k * apart]
            low, high = smaller(x, low), larger(x, high)
        box[k * across], box[(d + 1 + k) * across] = low, high


@formula
def _fit_node(tree: Record, node: int) -> bool:
    """Fit a node's box around its children's. Gives whether it changed."""
    side, across, box = columns_of(tree) + 1, _side_step(tree), tree.box[_box_of_node(tree, node) :]
    changed = False
    for k in range(side):
        low, high = math.inf, -math.inf
        for place in range(1 << levels_a_step(tree)):
            child = _box_of(tree, node, place)
            low = smaller(tree.box[child + k * across], low)
            high = larger(tree.box[child + (side + k) * across], high)
        changed |= (low != box[k * across]) | (high != box[(side + k) * across])
        box[k * across], box[(side + k) * across] = low, high
    return changed


@formula
def fit_subtree(i: int, tree: Record, top: int, levels: int) -> None:
    """Fit node i of level `top` and the nodes less than `levels` under it, from the bottom up."""
    root = (1 << top) + i
    for level in range(levels - levels_a_step(tree), -1, -levels_a_step(tree)):
        for node in range(root << level, (root + 1) << level):
            _fit_node(tree, node)


@formula
def refit_around(tree: Record, clusters: Record, owner: Array, slot: int) -> None:
    """Refit the boxes from a slot's leaf upwards, after that slot has changed."""
    fit_leaf(tree.home[slot, 0], tree, clusters, owner)
    node = (len(tree.used) + tree.home[slot, 0]) >> levels_a_step(tree)
    while node and _fit_node(tree, node):
        node >>= levels_a_step(tree)
