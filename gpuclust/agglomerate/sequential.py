"""The nearest pair, again and again, in one compiled loop on the host.

Each cluster holds the nearest of the neighbours that its search considers, or a lower bound if that
neighbour has merged since. Only the least of these is ever searched again. Nothing here needs
reducibility, so it serves centroid and median, besides the stretches where rounds are thin.
After Muellner, "Modern hierarchical, agglomerative clustering algorithms" (2011).
"""

import math
from collections.abc import Callable
from time import perf_counter
from typing import NamedTuple

import numpy as np

from gpuclust.agglomerate.forest import Forest, announce_merges, repeat_merges
from gpuclust.agglomerate.job import Job
from gpuclust.agglomerate.merges import MergeList
from gpuclust.clusters.interface import MOST_ROWS, NOBODY, Neighbours, tie_order
from gpuclust.jit.compiler import call, compiled
from gpuclust.jit.decorators import Array, formula
from gpuclust.jit.simd import fetch
from gpuclust.search.finders import Finder, Helpers, is_ready, member_count, merge, nearest

_PAIRS_A_SECOND = 2e7  # a guess that sizes the first compiled call. Later ones are timed


class Tournament(NamedTuple):
    """A binary tree over the slots, in which each node holds the winner of its two children."""

    winner: Array
    key: Array  # breaks ties between slots. It is negative, and wins, if the partner is unknown
    searched_at: Array  # how many merges had been made when each slot last searched
    changed_at: Array  # the same, when it last merged


@formula
def _entry_key(own: int, other: int) -> int:
    """Breaks ties by the pair's names and then by the slot's own, never by slot number."""
    return tie_order(own, other) + max(own, other) + (own > other)


@formula
def _play(tournament: Tournament, value: Array, node: int) -> int:
    a, b = fetch(tournament.winner, 2 * node), fetch(tournament.winner, 2 * node + 1)
    at_a, at_b = fetch(value, max(a, 0)), fetch(value, max(b, 0))
    wins_tie = fetch(tournament.key, max(a, 0)) <= fetch(tournament.key, max(b, 0))
    # Without branches, since each would go either way.
    is_first = (at_a < at_b) | ((at_a == at_b) & wins_tie)
    return b + (a - b) * ((b == NOBODY) | ((a != NOBODY) & is_first))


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
            own - MOST_ROWS if partner == NOBODY else _entry_key(own, name[partner])
        )
    for node in range(slots - 1, 0, -1):
        tournament.winner[node] = _play(tournament, neighbours.value, node)


@formula
def _withdraw(tournament: Tournament, value: Array, slot: int) -> None:
    tournament.winner[len(value) + slot] = NOBODY
    _replay(tournament, value, slot)


@formula
def _advance(
    forest: Forest,
    finder: Finder,
    tournament: Tournament,
    merged: int,
    limits: tuple[int, int, int],
) -> tuple[int, bool]:
    """Gives the merges so far, and whether it stopped at a cluster that is not ready."""
    clusters, (partner, value, owner) = forest.clusters, forest.neighbours
    name, (goal, steps, most_members) = clusters.name, limits
    for _ in range(steps):
        slot = tournament.winner[1]
        if merged == goal or slot == NOBODY or value[slot] > forest.stop:
            break
        other, searched_at = partner[slot], tournament.searched_at[slot]
        is_current = other != NOBODY and tournament.changed_at[other] <= searched_at
        if not is_ready(clusters, slot) or (is_current and not is_ready(clusters, other)):
            return merged, True
        is_blocked = is_current and tournament.winner[len(name) + other] == NOBODY
        if is_blocked or member_count(clusters, slot) > most_members:
            _withdraw(tournament, value, slot)
            continue
        if is_current:
            kept, gone = (slot, other) if name[slot] < name[other] else (other, slot)
            forest.gone[merged], merged = gone, merged + 1
            _withdraw(tournament, value, gone)
            owner[gone], value[gone] = kept, value[slot]
            tournament.changed_at[kept] = tournament.changed_at[gone] = merged
            merge(finder, clusters, forest.neighbours, kept, gone)
            slot = kept
        other, found = nearest(finder, clusters, slot)
        partner[slot], value[slot] = other, math.inf if other == NOBODY else found
        tournament.key[slot] = _entry_key(name[slot], name[other])
        tournament.searched_at[slot] = merged
        _replay(tournament, value, slot)
    return merged, False


def _forget_stale(tournament: Tournament, neighbours: Neighbours, merged: int) -> None:
    """Afterwards, every partner is current or NOBODY."""
    neighbours.partner[tournament.changed_at[neighbours.partner] > tournament.searched_at] = NOBODY
    tournament.searched_at[:] = merged


def _outcome(forest: Forest, merged: int) -> tuple[Array, ...]:
    """The merges since the forest was handed over, and the neighbours of the clusters left."""
    (partner, value, owner), gone = forest.neighbours, forest.gone[forest.merged : merged]
    live = forest.live[owner[forest.live] == forest.live]
    slots = gone, owner[gone], live, partner[live]
    return *(array.astype(np.int32) for array in slots), value[gone], value[live]


def _restore(job: Job, forest: Forest, finder: Finder, outcome: tuple[Array, ...]) -> int:
    """Gives the merges so far."""
    gone, kept, live, partners, heights, values = outcome
    job.batch.journal.require(np.array_equal(np.sort(np.append(gone, live)), forest.live))
    repeat_merges(job, forest, finder, MergeList(kept, gone, heights))
    forest.neighbours.partner[live], forest.neighbours.value[live] = partners, values
    return forest.merged + len(gone)


def _merge_until(
    job: Job, forest: Forest, finder: Finder, goal: int, slide: Callable | None, most_members: int
) -> int:
    """Gives the merges so far."""
    slots, neighbours, journal = len(forest.clusters.name), forest.neighbours, job.batch.journal
    times = np.zeros((2, slots), np.int64)
    tournament = Tournament(np.empty(2 * slots, np.int64), np.empty(slots, np.int64), *times)
    call(_start, tournament, neighbours, forest.clusters.name)
    merged, seconds = forest.merged, job.thresholds.seconds_a_call
    steps = 1 + int(seconds * _PAIRS_A_SECOND / slots)
    helpers = Helpers(finder, forest.clusters, len(forest.live))
    working = (*tournament, *getattr(forest.clusters, "state", ()))  # a window has some too
    if (saved := journal.unfinished("sequence")) is not None:
        merged = _restore(job, forest, finder, saved[len(working) :])
        for own, array in zip(working, saved, strict=False):
            own[...] = array
    while merged < goal and (first := tournament.winner[1]) != NOBODY:
        if neighbours.value[first] > forest.stop:
            break
        journal.may_save("sequence", lambda: (*working, *_outcome(forest, merged)))  # noqa: B023
        before, limits = merged, (goal, steps, most_members)
        advance = compiled(_advance, forest, finder, tournament, merged, limits)
        with helpers.standing_by():
            started, (merged, is_waiting) = perf_counter(), advance()
        if is_waiting:
            assert slide is not None
            _forget_stale(tournament, neighbours, merged)
            slide()
            call(_start, tournament, neighbours, forest.clusters.name)
        else:
            steps = 1 + int(steps * min(seconds / (perf_counter() - started + 1e-9), 4))
        announce_merges(job, forest, before, merged - before)
    _forget_stale(tournament, neighbours, merged)
    return merged


def merge_in_sequence(
    job: Job,
    forest: Forest,
    finder: Finder,
    until: int,
    slide: Callable[[], None] | None = None,
    most_members: int = MOST_ROWS,
) -> Forest:
    """Until `until` clusters are left. Neighbours must be current, or NOBODY with a lower bound.

    A cluster of more than `most_members` withdraws, as does one whose neighbour has; it may then
    end early. What is left to come first is still a mutual pair, if the method is reducible and
    the finder sees every cluster. A window (`search/window.py`) passes `slide`, which fetches the
    next pair's rows, and may change neighbours.
    """
    journal, goal = job.batch.journal, len(forest.clusters.name) - until
    if (known := journal.recall("sequence")) is None:
        merged = _merge_until(job, forest, finder, goal, slide, most_members)
        journal.record("sequence", lambda: _outcome(forest, merged))
    else:
        _restore(job, forest, finder, known)
    return forest._replace(live=forest.live[forest.neighbours.owner[forest.live] == forest.live])
