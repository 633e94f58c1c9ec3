"""The state of an agglomeration along edges, and the steps that keep it consistent."""

import math
from typing import NamedTuple

import numpy as np

from gpuclust.clusters.centres import Centres
from gpuclust.clusters.interface import NOBODY, tie_order
from gpuclust.clusters.updates import WEIGHTED
from gpuclust.graph.adjacency import Adjacency, adjacency_of
from gpuclust.graph.hubs import Heaps, empty_heaps, hold, release
from gpuclust.graph.tournament import empty_tournament, enter, offer
from gpuclust.jit.decorators import Array, formula
from gpuclust.jit.hints import prefetch

# The rules for the value from a union to a neighbour that only one of its parents had an edge to.
FILLED = 0  # the other parent's value is `absent`
EDGES_ONLY = 1  # it is the one value that there is, as in scikit-learn
FROM_CENTRES = 2  # it follows from the centres, as does every other value
FROM_MEMBERS = 3  # the other parent's value is worked out from the members

# A cluster becomes a hub once a list this long has been read so many times, with no merge of like
# with like between. Holding an edge in a heap costs about as much as 16 reads of it.
HUB_LENGTH, HUB_READS = 64, 16
# The top of the tournament is used so often that it stays in the processor's cache.
_CACHED_NODES = 1024

_SLOT = np.dtype([("reads", "i4"), ("place_in_roster", "i4"), ("largest_neighbour", "f8")])
# One for each neighbour of the merge in hand. NaN stands for no edge.
_NEIGHBOUR = np.dtype([("slot", "i4"), ("edge", "i4"), ("to_kept", "f8"), ("to_gone", "f8")])
MERGE = np.dtype([("kept", "i8"), ("gone", "i8"), ("value", "f8")])
_COUNTS = (
    "started",  # slots that have had their first search
    "searched",  # the slot of the latest search
    "merged",
    "is_open",  # whether the next merge has been begun
    "neighbours",  # of that merge
    "held",  # if it is a hub's, how many of those the hub had an edge to; else NOBODY
    "enrolled",  # in the roster
    "work",  # edges read
)


class Graph(NamedTuple):
    lists: Adjacency
    heaps: Heaps
    centres: Centres  # with no columns unless values follow from them; it has the sizes and names
    tournament: Array
    is_hub: Array
    roster: Array  # the clusters that are hubs, or have been
    slots: Array
    neighbours: Array
    place: Array  # of each slot among `neighbours`, or NOBODY
    found: Array  # two rows of room for a list
    merges: Array
    counts: Array  # one record
    rule: int
    absent: float
    ceiling: float  # an edge that reaches this is as good as absent
    hub_length: int
    hub_reads: int


def start_graph(edges: Array, centres: Centres, rule: int, absent: float) -> Graph:
    n, limit = len(centres.name), absent if rule == FILLED else 0.0
    # Halving the way to `absent` can stall one rounding short of it.
    is_halving = centres.method == WEIGHTED and absent < math.inf
    return Graph(
        adjacency_of(edges, n),
        empty_heaps(edges, centres.size.copy(), centres.name, limit),
        centres,
        empty_tournament(n),
        is_hub=np.zeros(n, bool),
        roster=np.empty(n, np.int32),
        slots=np.full(n, np.array((0, NOBODY, 0), _SLOT)),
        neighbours=np.empty(n, _NEIGHBOUR),
        place=np.full(n, NOBODY, np.int32),
        found=np.empty((2, 2 * n), np.int32),
        merges=np.empty(n, MERGE),
        counts=np.zeros(1, [(field, "i8") for field in _COUNTS]),
        rule=rule,
        absent=absent,
        ceiling=math.nextafter(absent, 0) if is_halving else absent,
        hub_length=HUB_LENGTH,
        hub_reads=HUB_READS,
    )


@formula
def key_of(graph: Graph, e: int) -> int:
    edge, name = graph.lists.edges[e], graph.centres.name
    return tie_order(name[edge.owner], name[edge.other])


@formula
def take(graph: Graph, e: int, slot: int) -> int:
    """Make an edge of this slot free to change, with its value up to date. Gives its other end."""
    edge = graph.lists.edges[e]
    if graph.is_hub[edge.owner]:
        release(graph.heaps, e)
    return edge.owner + edge.other - slot


@formula
def give(graph: Graph, e: int, changed: int, other: int) -> None:
    """The end that changed last owns an edge, unless only the other end is a hub.

    So no edge that a plain cluster owns is ever out of date.
    """
    edge = graph.lists.edges[e]
    if graph.is_hub[other] and not graph.is_hub[changed]:
        changed, other = other, changed
    edge.owner, edge.other = changed, other
    if graph.is_hub[changed]:
        hold(graph.heaps, e)
        hub = graph.slots[changed]
        if graph.slots[other].place_in_roster == NOBODY:  # the roster's edges never age
            hub.largest_neighbour = max(hub.largest_neighbour, graph.centres.size[other])
        offer(graph.tournament, changed, edge.value, key_of(graph, e), e)


@formula
def make_hub(graph: Graph, slot: int) -> None:
    """Its edges must then be given to it."""
    counts, hub = graph.counts[0], graph.slots[slot]
    graph.is_hub[slot], hub.largest_neighbour = True, 0.0
    if hub.place_in_roster == NOBODY:
        hub.place_in_roster, graph.roster[counts.enrolled] = counts.enrolled, slot
        counts.enrolled += 1


@formula
def retire(graph: Graph, slot: int) -> None:
    """Forget a cluster that has been absorbed."""
    counts, place = graph.counts[0], graph.slots[slot].place_in_roster
    enter(graph.tournament, slot, math.inf, 0, NOBODY)
    if place != NOBODY:
        counts.enrolled -= 1
        graph.roster[place] = last = graph.roster[counts.enrolled]
        graph.slots[last].place_in_roster = place


@formula
def prefetch_centre(graph: Graph, slot: int) -> None:
    centres = graph.centres
    prefetch(centres.size, slot)
    prefetch(centres.offset_row, slot)
    prefetch(centres.points.rows, slot * centres.offset.shape[1])


@formula
def prefetch_slot(graph: Graph, slot: int) -> None:
    """Merges come in no order of memory, so most of their time is spent waiting for it."""
    prefetch(graph.lists.segments, slot)
    prefetch(graph.slots, slot)
    prefetch(graph.heaps.clock, slot)
    prefetch(graph.centres.spread, slot)
    prefetch(graph.centres.name, slot)
    prefetch_centre(graph, slot)
    place = len(graph.slots) + slot
    while place > _CACHED_NODES:
        prefetch(graph.tournament, place ^ 1)
        prefetch(graph.tournament, place)
        place >>= 1
