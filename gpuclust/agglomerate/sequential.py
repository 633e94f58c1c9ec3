"""The nearest pair, again and again, in one compiled loop on the host.

Each cluster holds the nearest of the neighbours that its search considers, or a lower bound if that
neighbour has merged since. Only the least of these is ever searched again. Nothing here needs
reducibility, so it serves centroid and median, besides the stretches where rounds are thin.
After Muellner, "Modern hierarchical, agglomerative clustering algorithms" (2011).
"""

import math
from collections.abc import Callable
from time import perf_counter
from typing import Any, NamedTuple

import numpy as np

from gpuclust.agglomerate.forest import Forest, announce_merges, repeat_merges
from gpuclust.agglomerate.job import Job
from gpuclust.agglomerate.merges import MergeList
from gpuclust.clusters.interface import MOST_ROWS, NOBODY, Neighbours, tie_order
from gpuclust.graph.tournament import WINNER, empty_tournament, enter
from gpuclust.jit.arithmetic import LARGEST
from gpuclust.jit.compiler import call, compiled
from gpuclust.jit.decorators import Array, formula
from gpuclust.search.finders import Finder, Helpers, is_ready, member_count, merge, nearest

_PAIRS_A_SECOND = 2e7  # a guess that sizes the first compiled call. Later ones are timed


class _Queue(NamedTuple):
    """Which cluster's turn it is, and whose neighbours are current."""

    tournament: Array
    searched_at: Array  # how many merges had been made when each slot last searched
    changed_at: Array  # the same, when it last merged


@formula
def _enqueue(queue: _Queue, forest: Forest, slot: int) -> None:
    """Of tied slots, those with no known partner come first. Then names decide, never slots."""
    name, partner = forest.clusters.name, forest.neighbours.partner[slot]
    own, other = name[slot], name[partner]
    # Adding the higher name again doubles it, which frees a bit to tell the pair's two ends apart.
    tie = tie_order(own, other) + max(own, other) + (own > other)
    tie = own - MOST_ROWS if partner == NOBODY else tie
    enter(queue.tournament, slot, forest.neighbours.value[slot], tie, NOBODY)


@formula
def _enqueue_all(queue: _Queue, forest: Forest) -> None:
    for slot in forest.live:
        if forest.neighbours.owner[slot] == slot:
            _enqueue(queue, forest, slot)


@formula
def _advance(
    forest: Forest, finder: Finder, queue: _Queue, merged: int, limits: tuple[int, int, int]
) -> tuple[int, bool]:
    """Gives the merges so far, and whether it stopped at a cluster that is not ready."""
    clusters, (partner, value, owner) = forest.clusters, forest.neighbours
    name, (goal, steps, most_members) = clusters.name, limits
    tournament, searched_at, changed_at = queue
    for _ in range(steps):
        if merged == goal or tournament[WINNER].value > min(forest.stop, LARGEST):
            break
        slot: Any = np.int64(tournament[WINNER].slot)
        other = partner[slot]
        is_current = other != NOBODY and changed_at[other] <= searched_at[slot]
        if not is_ready(clusters, slot) or (is_current and not is_ready(clusters, other)):
            return merged, True
        # A neighbour that has withdrawn is in the tournament at inf, and not at its value.
        is_blocked = is_current and tournament[len(name) + other].value != value[other]
        if is_blocked or member_count(clusters, slot) > most_members:
            enter(tournament, slot, math.inf, 0, NOBODY)  # which withdraws it
            continue
        if is_current:
            kept, gone = (slot, other) if name[slot] < name[other] else (other, slot)
            forest.gone[merged], merged = gone, merged + 1
            enter(tournament, gone, math.inf, 0, NOBODY)
            owner[gone], value[gone] = kept, value[slot]
            changed_at[kept] = changed_at[gone] = merged
            merge(finder, clusters, forest.neighbours, kept, gone)
            slot = kept
        other, found = nearest(finder, clusters, slot)
        partner[slot], value[slot] = other, math.inf if other == NOBODY else found
        searched_at[slot] = merged
        _enqueue(queue, forest, slot)
    return merged, False


def _forget_stale(queue: _Queue, neighbours: Neighbours, merged: int) -> None:
    """Afterwards, every partner is current or NOBODY."""
    neighbours.partner[queue.changed_at[neighbours.partner] > queue.searched_at] = NOBODY
    queue.searched_at[:] = merged


def _outcome(forest: Forest, merged: int) -> tuple[Array, ...]:
    """The merges since the forest was handed over, and the neighbours of the clusters left."""
    (partner, value, owner), gone = forest.neighbours, forest.gone[forest.merged : merged]
    live = forest.live[owner[forest.live] == forest.live]
    slots = gone, owner[gone], live, partner[live]
    return *(array.astype(np.int32) for array in slots), value[gone], value[live]


def _restore(job: Job, forest: Forest, finder: Finder, outcome: tuple[Array, ...]) -> int:
    """Gives the merges so far."""
    gone, kept, live, partners, merged_at, values = outcome
    job.batch.journal.require(np.array_equal(np.sort(np.append(gone, live)), forest.live))
    repeat_merges(job, forest, finder, MergeList(kept, gone, merged_at))
    forest.neighbours.partner[live], forest.neighbours.value[live] = partners, values
    return forest.merged + len(gone)


def _merge_until(
    job: Job, forest: Forest, finder: Finder, goal: int, slide: Callable | None, most_members: int
) -> int:
    """Gives the merges so far."""
    slots, neighbours, journal = len(forest.clusters.name), forest.neighbours, job.batch.journal
    queue = _Queue(empty_tournament(slots), *np.zeros((2, slots), np.int64))
    call(_enqueue_all, queue, forest)
    merged, seconds = forest.merged, job.thresholds.seconds_a_call
    steps = 1 + int(seconds * _PAIRS_A_SECOND / slots)
    helpers = Helpers(finder, forest.clusters, len(forest.live))
    working = (*queue, *getattr(forest.clusters, "state", ()))  # a window has some too
    if (saved := journal.unfinished("sequence")) is not None:
        merged = _restore(job, forest, finder, saved[len(working) :])
        for own, array in zip(working, saved, strict=False):
            own[...] = array
    while merged < goal and queue.tournament[WINNER]["value"] <= min(forest.stop, LARGEST):
        journal.may_save("sequence", lambda: (*working, *_outcome(forest, merged)))  # noqa: B023
        before, limits = merged, (goal, steps, most_members)
        advance = compiled(_advance, forest, finder, queue, merged, limits)
        with helpers.standing_by():
            started, (merged, is_waiting) = perf_counter(), advance()
        if is_waiting:
            assert slide is not None
            _forget_stale(queue, neighbours, merged)
            slide()
            call(_enqueue_all, queue, forest)
        else:
            steps = 1 + int(steps * min(seconds / (perf_counter() - started + 1e-9), 4))
        announce_merges(job, forest, before, merged - before)
    _forget_stale(queue, neighbours, merged)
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
