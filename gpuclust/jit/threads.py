"""Runs a formula over a range of items on a thread pool.

A pool, unlike Numba's `prange`, is safe from several threads at once and after `fork`. Work is
handed out in short chunks, which balances the load and lets Ctrl-C through.
"""

import os
import threading
from collections.abc import Callable, Iterator
from concurrent import futures
from contextlib import contextmanager
from functools import cache
from time import perf_counter
from typing import Any

import numpy as np

from gpuclust.jit.compiler import kernel_for
from gpuclust.jit.hints import natural
from gpuclust.runtime import limits
from gpuclust.runtime.progress import Progress

# Waking a thread takes about 60 us, and handing out a chunk about 5 us.
_WORTH_THREADS_SECONDS = 200e-6
_SHORTEST_CHUNK_SECONDS = 60e-6
_LONGEST_CHUNK_SECONDS = 20e-3
# The last call's pace may be far off, so a call starts with a chunk of at most this many items.
_FIRST_CHUNK_ITEMS = 2048
_CHUNK_GROWTH = 16
# A grid is handed out in pieces of a row.
_BLOCK_INNER = 4096

# Each kernel's last call: the seconds an item, and the entries in its arguments.
_last_pace: dict[Callable[..., Any], tuple[float, int]] = {}


@cache
def _pool() -> futures.Executor:
    return futures.ThreadPoolExecutor(4096, thread_name_prefix="gpuclust")  # started on demand


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_pool.cache_clear)


def _entries(arguments: tuple[Any, ...]) -> int:
    total = 0
    for argument in arguments:
        if isinstance(argument, np.ndarray):
            total += argument.size
        elif isinstance(argument, tuple):
            total += _entries(argument)
    return total


@contextmanager
def in_background(work: Callable[[], None], count: int, stop: Callable[[], None]) -> Iterator[None]:
    """Up to `count` threads run `work` during the block. `stop` must make it return."""
    helpers = []
    try:
        try:
            for _ in range(count):
                helpers.append(_pool().submit(work))
        except RuntimeError as error:  # once the main thread has ended, Python's pools refuse work
            if "shutdown" not in str(error):
                raise
        yield
    finally:
        stop()
        for helper in helpers:
            if not helper.cancel():
                helper.result()


class _Job:
    def __init__(self, wrap: Callable[..., Any], body: Any, count: int, arguments: Any) -> None:
        self.kernel = kernel_for(wrap, body, 0, 0, arguments)
        self.count, self.arguments = count, arguments
        self.entries = _entries(arguments) + 1
        pace, entries = _last_pace.get(self.kernel, (1.0, self.entries))
        self.pace = pace * max(self.entries / entries, 1.0)  # larger arrays may mean longer items
        self.largest_chunk = _FIRST_CHUNK_ITEMS
        self.taken = self.reported = 0
        self.threads = 1
        self.spent: list[float] = []  # in the kernel alone, or threads once used would seem needed
        self.lock = threading.Lock()

    def seconds_left(self) -> float:
        return (self.count - self.taken) * self.pace

    def run_chunk(self) -> bool:
        with self.lock:
            share = self.seconds_left() / (2 * self.threads - 1)
            seconds = min(max(share, _SHORTEST_CHUNK_SECONDS), _LONGEST_CHUNK_SECONDS)
            first = self.taken
            size = min(int(seconds / self.pace) + 1, self.largest_chunk, self.count - first)
            self.taken += size
        if size == 0:
            return False
        started = perf_counter()
        self.kernel(first, first + size, self.arguments)
        self.spent.append(seconds := perf_counter() - started + 1e-9)
        self.pace = seconds / size
        self.largest_chunk = max(self.largest_chunk, size * _CHUNK_GROWTH)
        return True

    def help(self) -> None:
        while self.run_chunk():
            pass

    def stop(self) -> None:
        with self.lock:
            self.taken = self.count

    def report(self, tick: Callable[[int], None] | None) -> None:
        if tick is not None:
            before, self.reported = self.reported, self.taken
            tick(self.reported - before)

    def run(self, tick: Callable[[int], None] | None = None) -> None:
        while 0 < self.seconds_left() <= _WORTH_THREADS_SECONDS:
            self.run_chunk()
            self.report(tick)
        if self.taken < self.count:
            self.threads = min(limits.thread_count(), self.count - self.taken)
            with in_background(self.help, self.threads - 1, self.stop):
                while self.run_chunk():
                    self.report(tick)
            self.report(tick)
        if self.count:
            _last_pace[self.kernel] = sum(self.spent) / self.count, self.entries


def _over_range(body: Callable[..., None]) -> Callable[..., None]:
    def kernel(first: int, last: int, arguments: tuple[Any, ...]) -> None:
        for item in range(natural(first), last):
            body(item, *arguments)

    return kernel


def _over_grid(body: Callable[..., None]) -> Callable[..., None]:
    def kernel(first: int, last: int, grid: tuple[Any, ...]) -> None:
        inner, arguments = grid
        across = -(-inner // _BLOCK_INNER)
        for block in range(first, last):
            i, left = natural(block // across), natural(block % across * _BLOCK_INNER)
            for j in range(left, min(left + _BLOCK_INNER, inner)):
                body(i, j, *arguments)

    return kernel


def each(
    body: Callable[..., None],
    count: int,
    *arguments: Any,
    tick: Callable[[int], None] | None = None,
) -> None:
    """Run `body(item, *arguments)` for every item in `range(count)`, in any order.

    `tick` hears, on this thread, how many more items have been taken up.
    """
    _Job(_over_range, body, count, arguments).run(tick)


def each_pair(body: Callable[..., None], outer: int, inner: int, *arguments: Any) -> None:
    """Run `body(i, j, *arguments)` over a grid, in any order."""
    _Job(_over_grid, body, outer * -(-inner // _BLOCK_INNER), (inner, arguments)).run()


def ticker(
    progress: Progress, count: int, total: int, triangular: bool = False
) -> Callable[[int], None]:
    """A `tick` that spreads `total` over `count` items; those of a triangle get ever lighter."""
    done = reported = 0

    def tick(more: int) -> None:
        nonlocal done, reported
        done += more
        share = done / max(count, 1)
        reached = round(total * (share * (2 - share) if triangular else share))
        progress.advance(reached - reported)
        reported = reached

    return tick
