"""Finders, which search for one cluster at a time on the host, and the threads that share a scan.

A scan lasts only microseconds. Waking a thread takes longer, and one core cannot keep enough reads
in flight, so helpers wait inside compiled code. The asking thread takes parts too, so it never
waits for a helper that has not begun one.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from typing import NamedTuple, Protocol

import numpy as np

from gpuclust.clusters.interface import NOBODY, Neighbours, is_nearer
from gpuclust.jit.arithmetic import LARGEST, to_bits
from gpuclust.jit.atomics import acquire, atomic_add, pause, release
from gpuclust.jit.compiler import compiled
from gpuclust.jit.decorators import Array, Record, formula, generic
from gpuclust.jit.threads import in_background
from gpuclust.runtime import limits

# Places in `Relay.state`. Those that different threads write lie on different cache lines.
_UNCLAIMED, _FINISHED, BEST = 0, 16, 32
_QUERY, _GONE, _FIRST, _END, _PARTS, _THREADS, _STALLS = range(48, 55)
_IS_OVER = 64

# A part reads this much, or else there are this many parts for each thread.
PART_BYTES, _PARTS_A_THREAD = 2**15, 4
_BYTES_A_THREAD, _MOST_THREADS = 2**17, 16
# With fewer clusters, helpers would never repay compiling them.
FEWEST_CLUSTERS = 3072
# A wait of about a millisecond means that a helper has lost its core.
_SPINS_OF_A_STALL, _MOST_STALLS = 2**15, 3


class Finder(Protocol):
    """A record with the two methods that `nearest` and `merge` below call."""

    def nearest(self, clusters: Record, query: int) -> tuple[int, float]: ...

    def merge(self, clusters: Record, neighbours: Neighbours, kept: int, gone: int) -> None: ...


@generic
def nearest(finder: Record, clusters: Record, query: int) -> tuple[int, float]:
    """The nearest neighbour and its value, or NOBODY and LARGEST.

    A search may skip clusters, so long as one side of each pair considers the other. If either
    has merged, that is the side that merged last.
    """
    raise NotImplementedError


@generic
def merge(finder: Record, clusters: Record, neighbours: Record, kept: int, gone: int) -> None:
    """Join two clusters, and keep the finder up to date. `neighbours` holds the merge already."""
    raise NotImplementedError


@generic
def is_ready(clusters: Record, slot: int) -> bool:
    """Whether the cluster can be searched from and merged without the host's help."""
    return True


@generic
def member_count(clusters: Record, slot: int) -> int:
    """How many rows each of the cluster's values has to go through."""
    return 1


class Relay(NamedTuple):
    """Where a finder that scans posts a request, and the threads leave their answers."""

    state: Array
    partner: Array  # of each part
    value: Array
    bytes_a_place: int


@generic
def search_part(
    finder: Record, clusters: Record, query: int, gone: int, first: int, end: int
) -> tuple[int, float]:
    """The query's nearest neighbour in one part. Unless NOBODY, `gone` is merging into it."""
    raise NotImplementedError


def open_relay(bytes_a_place: int) -> Relay:
    parts = _MOST_THREADS * _PARTS_A_THREAD
    state = np.zeros(_IS_OVER + 1, np.int64)
    return Relay(state, np.empty(parts, np.int64), np.empty(parts), bytes_a_place)


@formula
def _take_parts(finder: Record, clusters: Record) -> None:
    """Claim and search parts until none is left. The request is not changed meanwhile."""
    state, partner, value, _ = finder.relay
    while acquire(state, _UNCLAIMED) > 0:
        ticket = atomic_add(state, _UNCLAIMED, -1)
        if ticket <= 0:
            return
        parts, first, count = state[_PARTS], state[_FIRST], state[_END] - state[_FIRST]
        part = parts - ticket
        low, high = first + count * part // parts, first + count * (part + 1) // parts
        partner[part], value[part] = search_part(
            finder, clusters, state[_QUERY], state[_GONE], low, high
        )
        atomic_add(state, _FINISHED, 1)


@formula
def search_in_parts(
    finder: Record, clusters: Record, query: int, gone: int, first: int, end: int
) -> tuple[int, float]:
    """`search_part` of all those places, by whichever threads are there."""
    state, partners, values, bytes_a_place = finder.relay
    parts = max(
        min((end - first) * bytes_a_place // PART_BYTES, state[_THREADS] * _PARTS_A_THREAD), 1
    )
    state[_QUERY], state[_GONE], state[_FIRST], state[_END] = query, gone, first, end
    state[_PARTS], state[_FINISHED], state[BEST] = parts, 0, to_bits(LARGEST)
    release(state, _UNCLAIMED, parts)
    _take_parts(finder, clusters)
    spins = 0
    while acquire(state, _FINISHED) < parts:
        pause()
        spins += 1
    state[_STALLS] += spins > _SPINS_OF_A_STALL
    partner, best = NOBODY, LARGEST
    for part in range(parts):
        slot = partners[part]
        if slot != NOBODY and is_nearer(values[part], slot, best, partner, clusters.name):
            partner, best = slot, values[part]
    return partner, best


@formula
def _help(finder: Record, clusters: Record) -> None:
    while not acquire(finder.relay.state, _IS_OVER):
        _take_parts(finder, clusters)
        pause()


class Helpers:
    """The threads that share one finder's scans. They grow fewer if the cores are busy."""

    def __init__(self, finder: Record, clusters: Record, live: int) -> None:
        self._arguments, self._relay = (finder, clusters), getattr(finder, "relay", None)
        self._threads = 1
        if self._relay is not None and live >= FEWEST_CLUSTERS:
            useful = max(live * self._relay.bytes_a_place // _BYTES_A_THREAD, 2)
            self._threads = min(limits.thread_count(), useful, _MOST_THREADS)

    @contextmanager
    def standing_by(self) -> Iterator[None]:
        """Keep the threads ready for the length of the block, which must be short: they spin."""
        if self._relay is None or self._threads == 1:
            yield
            return
        state, body = self._relay.state, compiled(_help, *self._arguments)
        state[_IS_OVER], state[_STALLS], state[_THREADS] = False, 0, self._threads
        with in_background(body, self._threads - 1, partial(state.put, _IS_OVER, True)):
            yield
        state[_THREADS] = 0
        if state[_STALLS] > _MOST_STALLS:
            self._threads = (self._threads + 1) // 2
