"""Which slot comes first: a binary tree in which a node holds its better child's entry.

The least value wins, and then the least `tie`, which is a pair's place in the order of ties.
The graph's driver keeps an edge with each entry. `agglomerate/sequential.py` needs none.
"""

import math

import numpy as np

from gpuclust.jit.decorators import Array, formula
from gpuclust.jit.hints import natural

_ENTRY = np.dtype([("value", "f8"), ("tie", "i8"), ("slot", "i4"), ("edge", "i4")])
WINNER = 1  # the root. The slots' own entries fill the second half


def empty_tournament(n: int) -> Array:
    nodes = np.zeros(2 * n, _ENTRY)
    nodes["value"] = math.inf
    return nodes


@formula
def comes_first(value: float, tie: int, other_value: float, other_tie: int) -> bool:
    return (value < other_value) | ((value == other_value) & (tie < other_tie))


@formula
def enter(nodes: Array, slot: int, value: float, tie: int, edge: int) -> None:
    """Replace the slot's entry. A value of inf withdraws it."""
    place, changed = natural(len(nodes) // 2 + slot), slot
    while True:
        node = nodes[place]
        if node.slot == slot != changed and node.value == value:
            return  # another slot wins here as it did before, so nothing above changes
        node.value, node.tie, node.slot, node.edge = value, tie, slot, edge
        if place == WINNER:
            return
        rival = nodes[place ^ 1]
        if comes_first(rival.value, rival.tie, value, tie):
            value, tie, slot, edge = rival.value, rival.tie, rival.slot, rival.edge
        place >>= 1


@formula
def offer(nodes: Array, slot: int, value: float, tie: int, edge: int) -> None:
    """Replace the slot's entry if this one is better."""
    own = nodes[len(nodes) // 2 + slot]
    if comes_first(value, tie, own.value, own.tie):
        enter(nodes, slot, value, tie, edge)
