"""What searches and drivers ask of a set of clusters.

Clusters sit in slots, one for each row at the start. Each has a `name`, the least of its rows'
names, and a merge keeps the slot of the lower name. Pairs are ordered by `value`, then by their
lower name, then by their higher one; so among one cluster's neighbours, the lower name wins a tie.
"""

from typing import NamedTuple, Protocol

import numpy as np

from gpuclust.jit.arithmetic import LARGEST
from gpuclust.jit.decorators import Array, Record, formula, generic
from gpuclust.pairs.points import value

# Bounds hold for real numbers, and values are rounded. Searches widen every comparison of the two
# by this factor, which is 2^27 roundings: more than a million merges can add up to.
SLACK = 1 + 2.0**-26
NOBODY = -1
# The value of a cluster that has no neighbour under the height at which merging stops.
OUT_OF_REACH = LARGEST
MOST_ROWS = 2**31 - 1  # so that a slot fits int32, and two names fit one int64


class ClusterSet(Protocol):
    """A record of clusters. Its methods override the `@generic` functions of this module."""

    @property
    def name(self) -> Array: ...


class Neighbours(NamedTuple):
    """Each slot's nearest neighbour. A merged-away slot keeps its merge here."""

    partner: Array  # NOBODY where it is not known
    value: Array  # where the partner is not known, a lower bound or OUT_OF_REACH
    owner: Array  # the slot that it merged into, or itself


@formula
def tie_order(name_a: int, name_b: int) -> int:
    """Sorts tied pairs in pdist order."""
    return min(name_a, name_b) << 32 | max(name_a, name_b)


def tie_orders(names_a: Array, names_b: Array) -> Array:
    """`tie_order` of whole arrays, on either device."""
    return np.minimum(names_a, names_b) << 32 | np.maximum(names_a, names_b)


@formula
def is_nearer(found: float, slot: int, best: float, partner: int, name: Array) -> bool:
    return found < best or (found == best and (partner == NOBODY or name[slot] < name[partner]))


@generic
def join(clusters: Record, kept: int, gone: int, between: float) -> None:
    """Merge two clusters at that value. Merges of distinct clusters may run at the same time."""
    raise NotImplementedError


@generic
def value_within(clusters: Record, a: int, b: int, cap: float) -> float:
    """`value` if that is at most `cap`; else anything above `cap` and no more than `value`."""
    return value(clusters, a, b)


@generic
def ceiling(clusters: Record, slot: int) -> float:
    """A neighbour farther than this is of no use to the driver."""
    return LARGEST


@generic
def report(clusters: Record, slot: int, found: float) -> None:
    """Note that the slot has a neighbour at this value, which may lower a `ceiling`."""


@generic
def clearance(clusters: Record, slot: int) -> float:
    """A lower bound on the rough values of the slot's neighbours, from an earlier search."""
    return 0.0


@generic
def keep_clearance(clusters: Record, slot: int, least: float) -> None:
    """Store the slot's `clearance` for later searches."""


@generic
def position(clusters: Record, slot: int, k: int, origin: float) -> float:
    """Coordinate k of the cluster's centre, from `origin`, to rounding."""
    raise NotImplementedError


@generic
def centre_of(clusters: Record, slot: int) -> Record:
    """A record for one slot's `position`, with its indices resolved so that loops can use SIMD."""
    return clusters


@generic
def trait(clusters: Record, slot: int) -> float:
    """What `lower_bound` needs besides a position: a size, a spread or a component's number."""
    return 0.0


@generic
def lower_bound(
    clusters: Record, separation: float, own_trait: float, low: float, high: float
) -> float:
    """A bound on rough values to clusters this far off, with traits from `low` to `high`."""
    return separation


@generic
def bound_is_value(clusters: Record) -> bool:
    """Whether `lower_bound`, for a single cluster, is its value up to rounded positions."""
    return False


@generic
def search_radius(clusters: Record, slot: int, found: float, error: float) -> float:
    """No `lower_bound` above this can tie `found`, if positions are off by `error` at most."""
    raise NotImplementedError


@generic
def radius_of_bound(clusters: Record, slot: int, bound: float, error: float) -> float:
    """The `search_radius` of a cluster whose bound this is, where `bound_is_value`."""
    return search_radius(clusters, slot, bound, error)


@generic
def square_terms(clusters: Record, slot: int) -> tuple[float, float]:
    """(v, h) such that a rough value is (centres' squared distance + v_a + v_b) / (h_a + h_b)."""
    return 0.0, 0.5
