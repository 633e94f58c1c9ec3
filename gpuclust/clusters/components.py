"""Rows grouped into the components of a growing spanning tree, for single linkage."""

import math
from typing import NamedTuple

from gpuclust.clusters.interface import NOBODY, Neighbours, ceiling, centre_of, report, tie_order
from gpuclust.jit.arithmetic import from_bits, to_bits
from gpuclust.jit.atomics import atomic_min
from gpuclust.jit.decorators import Array, Record, formula
from gpuclust.pairs.formulas import rough_of
from gpuclust.pairs.points import coordinate, value


class Components(NamedTuple):
    """Slots stay rows. A row's neighbour is the nearest row of another component."""

    points: Record  # prepared rows, or Condensed distances
    group: Array  # each row's component
    shortest: Array  # the bits of the shortest edge yet seen to leave each component
    clear: Array  # each row's clearance, which growing components can only widen
    name: Array

    def value(self, a: int, b: int) -> float:
        return value(self.points, a, b)

    def ceiling(self, slot: int) -> float:
        # A harmless race of reads with atomics in `find_in_tree`, `look_up`, `accept_exact` and
        # `keep_or_forget`: other threads lower it meanwhile, but any value read is a real edge.
        return from_bits(self.shortest[self.group[slot]])

    def report(self, slot: int, found: float) -> None:
        if found < ceiling(self, slot):
            atomic_min(self.shortest, self.group[slot], to_bits(found))

    def clearance(self, slot: int) -> float:
        return self.clear[slot]

    def keep_clearance(self, slot: int, least: float) -> None:
        self.clear[slot] = least

    def position(self, slot: int, k: int, origin: float) -> float:
        return coordinate(self.points, slot, k) - origin

    def centre_of(self, slot: int) -> Record:
        return centre_of(self.points, slot)

    def trait(self, slot: int) -> float:
        return float(self.group[slot])

    def lower_bound(self, separation: float, own_trait: float, low: float, high: float) -> float:
        return math.inf if (low == own_trait) & (high == own_trait) else separation

    def bound_is_value(self) -> bool:
        return True

    def radius_of_bound(self, slot: int, bound: float, error: float) -> float:
        return bound

    def search_radius(self, slot: int, found: float, error: float) -> float:
        return rough_of(self.points.pair, found)


@formula
def keep_or_forget(row: int, components: Components, neighbours: Neighbours) -> None:
    """A neighbour that is still in another component is still the nearest."""
    partner = neighbours.partner[row]
    if partner != NOBODY:
        if components.group[partner] == components.group[row]:
            neighbours.partner[row] = NOBODY
        else:
            report(components, row, neighbours.value[row])


@formula
def choose_edge(
    row: int, components: Components, neighbours: Neighbours, keys: Array, chosen: Array, last: bool
) -> None:
    """Two passes: find each component's first edge among its shortest, then whose edge it is."""
    partner, group = neighbours.partner[row], components.group[row]
    if partner != NOBODY and neighbours.value[row] == ceiling(components, row):
        key = tie_order(components.name[row], components.name[partner])
        if not last:
            atomic_min(keys, group, key)
        elif key == keys[group]:
            chosen[group] = row
