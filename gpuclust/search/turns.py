"""Cutting a sweep into tasks on blocks of queries, for ranks to share and checkpoints to save.

The tasks of a wave touch different lists. A turn is the part of a wave that the ranks do side by
side before they pool their results.
"""

import math
from collections.abc import Callable, Iterator
from itertools import starmap
from typing import NamedTuple

import numpy as np

from gpuclust.backend.protocol import Backend
from gpuclust.backend.round_robin import round_robin
from gpuclust.batch.batch import Batch, even_part
from gpuclust.clusters.lists import Lists
from gpuclust.jit.decorators import Array, Record
from gpuclust.pairs.sparse import SparsePoints
from gpuclust.runtime.progress import Progress
from gpuclust.tiles import row_sets

_ALL_AT_ONCE = -1  # one task compares a block with all targets, the other queries included
# With this many other targets to a query, computing the queries' own pairs twice costs under 3%.
_FEW_QUERIES = 16


class Sweep(NamedTuple):
    """A sweep, how it is cut, and how far it has come. Any number of ranks can resume from this."""

    queries: Array
    others: Array  # the targets besides the queries
    by_keys: bool  # or else by exact values
    blocks: int = 0  # of the queries, once they are cut: 1 or even, if blocks meet in pairs
    chunks: int = _ALL_AT_ONCE  # of the others
    tasks_done: int = 0


class Turns(NamedTuple):
    batch: Batch
    backend: Backend
    lists: Lists
    most_pairs: int  # in one task
    reuses_pairs: bool  # as in `TaskSize`
    reached: Callable[[Sweep], None]  # called after each turn, so that a checkpoint may save
    progress: Progress


def _rounded_up(blocks: float, multiple: int, ranks: int) -> int:
    return 1 if blocks <= 1 and ranks == 1 else math.ceil(blocks / multiple) * multiple


def _waves(blocks: int, chunks: int) -> Iterator[list[tuple[int, int]]]:
    """Each block meets itself, then the other blocks, then each chunk of the other targets."""
    yield [(block, block) for block in range(blocks)]
    if chunks != _ALL_AT_ONCE:
        yield from round_robin(blocks)
    for chunk in range(chunks):
        yield [(block, blocks + chunk) for block in range(blocks)]


def without(backend: Backend, slots: Array, some: Array, lists: Lists) -> Array:
    is_left = backend.xp.ones(len(lists.floor), bool)
    is_left[some] = False
    return slots[is_left[slots]]


def _run_turns(
    turns: Turns, sweep: Sweep, run: Callable[[int, int], Array], pairs: Callable[[int, int], int]
) -> None:
    """Run the tasks that are left. `run` returns the queries whose lists it has changed."""
    batch, backend, lists, *_, progress = turns
    ranks, passed = batch.ranks, 0
    for wave in _waves(sweep.blocks, sweep.chunks):
        skipped = min(max(sweep.tasks_done - passed, 0), len(wave))
        progress.advance(sum(starmap(pairs, wave[:skipped])))
        tasks = ranks.size * max(turns.most_pairs // max(pairs(*wave[-1]), 1), 1)
        for first in range(skipped, len(wave), tasks):
            turn = wave[first : first + tasks]
            own = [task for task in turn[ranks.rank :: ranks.size] if pairs(*task)]
            changed = backend.xp.concatenate([backend.xp.empty(0, np.int64), *starmap(run, own)])
            batch.pool(backend, changed, (lists.slot, lists.bound))
            progress.advance(sum(starmap(pairs, turn)) - sum(starmap(pairs, own)))
            turns.reached(sweep._replace(tasks_done=passed + first + len(turn)))
        passed += len(wave)


def refill_in_turns(
    turns: Turns, sweep: Sweep, refill: Callable[[Array], None], pairs: int
) -> None:
    """Call `refill` on blocks of the queries. All of them together take `pairs` pairs."""
    queries, size = sweep.queries, turns.batch.ranks.size
    if not turns.batch.cuts_steps:
        return refill(queries)
    blocks = sweep.blocks or min(_rounded_up(pairs / turns.most_pairs, size, size), len(queries))

    def run(block: int, _: int) -> Array:
        some = even_part(queries, block, blocks)
        refill(some)
        return some

    _run_turns(turns, sweep._replace(blocks=blocks), run, lambda *_: pairs // blocks)


def sweep_in_turns(turns: Turns, sweep: Sweep, source: Record) -> None:
    """As `Backend.sweep`."""
    batch, backend, lists, most, *_, progress = turns
    queries, others, _, blocks, chunks, _ = sweep
    if not batch.cuts_steps:
        return row_sets.sweep(backend, source, queries, others, lists, progress)
    size, all_pairs = batch.ranks.size, len(queries) * (len(queries) + len(others))
    # If one turn holds the whole sweep, waiting at each wave costs more than some pairs done twice.
    has_many_queries = len(queries) * (_FEW_QUERIES if all_pairs > size * most else 1) > len(others)
    blocks_meet = turns.reuses_pairs and has_many_queries and not isinstance(source, SparsePoints)
    if blocks_meet and not blocks:  # a sweep that is resumed stays as it was cut
        blocks = _rounded_up(len(queries) / math.sqrt(most), 2 * size, size)
        chunks = min(math.ceil(len(queries) / blocks * len(others) / most), len(others))

    def refill(some: Array) -> None:
        rest = backend.xp.concatenate([without(backend, queries, some, lists), others])
        row_sets.sweep(backend, source, some, rest, lists, progress)

    if chunks == _ALL_AT_ONCE:
        return refill_in_turns(turns, sweep, refill, all_pairs)
    parts = [even_part(queries, block, blocks) for block in range(blocks)]
    parts += [even_part(others, chunk, chunks) for chunk in range(chunks)]

    def run(a: int, b: int) -> Array:
        if a == b:
            backend.sweep(source, parts[a], queries[:0], lists, progress)
            return parts[a]
        backend.sweep_across(source, parts[a], parts[b], b < blocks, lists, progress)
        return backend.xp.concatenate([parts[a], parts[b]]) if b < blocks else parts[a]

    def pairs(a: int, b: int) -> int:
        return len(parts[a]) * len(parts[b]) * (2 if a != b < blocks else 1)

    _run_turns(turns, sweep._replace(blocks=blocks, chunks=chunks), run, pairs)
