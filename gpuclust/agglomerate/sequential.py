"""The nearest pair, again and again, in one compiled loop on the host.

Each cluster holds the first of the pairs that it answers for, or a lower bound on it if that
neighbour has merged since. Only the least of these is ever searched again. Nothing here needs
reducibility, so it serves centroid and median, besides the stretches where rounds are thin.
After Muellner, "Modern hierarchical, agglomerative clustering algorithms" (2011).
"""

import math
from collections.abc import Callable
from time import perf_counter
from typing import NamedTuple

import numpy as np

from gpuclust.agglomerate.forest import Forest
from gpuclust.cpu_fallback.compiler import call
from gpuclust.formulas.clusters import MOST_ROWS, NOBODY, Neighbours, pair_key
from gpuclust.formulas.finders import is_ready, merge, nearest
from gpuclust.formulas.jit import Array, Record, formula
from gpuclust.runtime.progress import Progress

_SECONDS_A_CALL = 0.05  # between chances for Ctrl-C
_FIRST_CALL_PAIRS = 2**20


class Tournament(NamedTuple):
    """A binary tree over the slots, in which each node holds the winner of its two children."""

    winner: Array
    key: Array  # of each slot's pair. A bound has a negative key, and so wins its ties
    searched_at: Array  # in merges so far
    changed_at: Array


@formula
def _play(tournament: Tournament, value: Array, node: int) -> int:
    a, b = tournament.winner[2 * node], tournament.winner[2 * node + 1]
    if a == NOBODY or b == NOBODY:
        return max(a, b)
    if value[a] == value[b]:
        return a if tournament.key[a] <= tournament.key[b] else b
    return a if value[a] < value[b] else b


@formula
def _replay(tournament: Tournament, value: Array, slot: int) -> None:
    node = (len(value) + slot) >> 1
    while node:
        before, tournament.winner[node] = tournament.winner[node], _play(tournament, value, node)
        if before == tournament.winner[node] != slot:
            break
        node >>= 1


@formula
def _start(tournament: Tournament, neighbours: Neighbours, name: Array) -> None:
    slots = len(name)
    for slot in range(slots):
        partner = neighbours.partner[slot]
        tournament.winner[slots + slot] = slot if neighbours.owner[slot] == slot else NOBODY
        own = name[slot]
        tournament.key[slot] = (
            own - MOST_ROWS if partner == NOBODY else pair_key(own, name[partner])
        )
    for node in range(slots - 1, 0, -1):
        tournament.winner[node] = _play(tournament, neighbours.value, node)


@formula
def _advance(
    forest: Forest, finder: Record, tournament: Tournament, merged: int, goal: int, steps: int
) -> tuple[int, bool]:
    """Gives the merges so far, and whether it stopped at a cluster that is not ready."""
    clusters, name, (partner, value, owner) = (
        forest.clusters,
        forest.clusters.name,
        forest.neighbours,
    )
    for _ in range(steps):
        if merged == goal:
            break
        slot = tournament.winner[1]
        other = partner[slot]
        is_current = (
            other != NOBODY and tournament.changed_at[other] <= tournament.searched_at[slot]
        )
        if not is_ready(clusters, slot) or (is_current and not is_ready(clusters, other)):
            return merged, True
        if is_current:
            kept, gone = (slot, other) if name[slot] < name[other] else (other, slot)
            forest.gone[merged] = gone
            merged += 1
            height, tournament.winner[len(name) + gone] = value[slot], NOBODY
            _replay(tournament, value, gone)
            owner[gone], value[gone] = kept, height
            tournament.changed_at[kept] = tournament.changed_at[gone] = merged
            merge(finder, clusters, forest.neighbours, kept, gone)
            slot = kept
        other, found = nearest(finder, clusters, slot)
        partner[slot], value[slot] = other, math.inf if other == NOBODY else found
        tournament.key[slot] = pair_key(name[slot], name[other])
        tournament.searched_at[slot] = merged
        _replay(tournament, value, slot)
    return merged, False


def merge_in_sequence(
    forest: Forest,
    finder: Record,
    until: int,
    progress: Progress,
    make_ready: Callable[[], None] | None = None,
) -> Forest:
    """Until `until` clusters are left. Neighbours must be current, or NOBODY with a lower bound.

    `make_ready` must ready the clusters of the first pair.
    """
    slots, neighbours = len(forest.clusters.name), forest.neighbours
    times = np.zeros((2, slots), np.int64)
    tournament = Tournament(np.empty(2 * slots, np.int64), np.empty(slots, np.int64), *times)
    call(_start, tournament, neighbours, forest.clusters.name)
    merged, steps = forest.merged, 1 + _FIRST_CALL_PAIRS // slots
    while merged < slots - until:
        started, before = perf_counter(), merged
        merged, is_waiting = call(
            _advance, forest, finder, tournament, merged, slots - until, steps
        )
        if is_waiting:
            assert make_ready is not None
            make_ready()
        else:
            steps = 1 + int(steps * min(_SECONDS_A_CALL / (perf_counter() - started + 1e-9), 4))
        progress.advance(merged - before)
        if neighbours.value[tournament.winner[1]] > forest.stop:
            break
    live = forest.live[neighbours.owner[forest.live] == forest.live]
    partner = neighbours.partner[live]
    is_stale = tournament.changed_at[partner] > tournament.searched_at[live]
    neighbours.partner[live[is_stale]] = NOBODY
    return forest._replace(live=live)
