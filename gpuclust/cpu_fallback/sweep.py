"""Refills candidate lists from all pairs, on several threads.

A pair of two queries is computed once and offered to both lists. So the queries are cut into spans,
and the tasks of one wave share no span: no two threads touch one list.
"""

import math
from collections.abc import Iterator

import numpy as np

from gpuclust.backend.round_robin import round_robin
from gpuclust.clusters.lists import Lists, clear_lists, offer
from gpuclust.clusters.quantised import Filtered, Keyed
from gpuclust.cpu_fallback.code_panels import code_panels
from gpuclust.cpu_fallback.exact_sweep import (
    as_key,
    ball_radius,
    exact_panels,
    is_beyond,
    sweep_panel,
)
from gpuclust.cpu_fallback.filtered_sweep import FilteredPanels
from gpuclust.cpu_fallback.offers import Places
from gpuclust.jit.arithmetic import larger
from gpuclust.jit.decorators import Array, Record, formula
from gpuclust.jit.products import PANEL_ROWS
from gpuclust.jit.threads import each
from gpuclust.runtime import limits
from gpuclust.runtime.progress import Progress

# The queries meet the targets one way, or both ways, or one way after they have met each other.
_ONE_WAY, _BOTH_WAYS, _ALL_PAIRS = range(3)

# A task is a span of queries, and each thread needs several. Ctrl-C waits for one, so it compares
# no more than this many bytes: 0.2 s of the slowest formula.
SHORTEST_SPAN, LONGEST_SPAN = 256, 1024
_TASKS_A_THREAD = 8
_TASK_BYTES = 2**29
PAIRS_A_WAVE = 2**23

# A block of targets stays in a core's L2 cache while panels pass over it.
BLOCK_BYTES = 2**17
# A ball around a block may rule it out whole. Its radius costs as much as about 50 queries.
QUERIES_FOR_A_BALL = 200

# One target in this many gives the first limits of a `Keyed` or `Filtered` source's sweep.
SAMPLE_STEP = 32
# With a smaller sample, a filtered sweep's limits fall about as soon without one.
FEWEST_SAMPLED = 64
# For a list of 16, a filtered sweep's first limit is the sample's second key, which is about the
# 64th among all targets.
_ENTRIES_A_SAMPLED_KEY, _LOWEST_SAMPLED_ENTRY = 16, 1
_KEY_MARGIN = 2.0**-7  # four times the share by which keys are low


def _spans(first: int, end: int, length: int) -> Array:
    starts = np.arange(first, end, length)
    return np.column_stack([starts, np.minimum(starts + length, end)])


def _waves(queries: int, total: int, meeting: int, lanes: int, most_pairs: int) -> Iterator[Array]:
    """Each wave's tasks, as rows of places: first query, end, first target, end."""
    tasks = _TASKS_A_THREAD * threads if (threads := limits.thread_count()) > 1 else 1
    longest = max(min(math.isqrt(most_pairs), LONGEST_SPAN) // lanes, 1) * lanes
    share = min(-(-queries // (tasks * lanes)) * lanes, longest)
    spans = _spans(0, queries, min(max(share, SHORTEST_SPAN), longest))
    if meeting == _BOTH_WAYS:  # the targets' spans rotate past the queries'
        edges = queries + np.arange(len(spans) + 1) * (total - queries) // len(spans)
        for wave in range(len(spans)):
            yield np.hstack([spans, np.roll(np.column_stack([edges[:-1], edges[1:]]), wave, 0)])
        return
    if meeting == _ALL_PAIRS:
        yield np.hstack([spans, spans])
        for pairs in round_robin(len(spans)):
            second, first = np.sort(pairs).T  # a query meets only the queries before it
            yield np.hstack([spans[first], spans[second]])
    spans, width = _spans(0, queries, share), min(PAIRS_A_WAVE // queries, most_pairs // share)
    for targets in _spans(queries, total, max(longest, width)):
        yield np.hstack([spans, np.broadcast_to(targets, spans.shape)])


@formula
def _sweep_task(task: int, tasks: Array, block: int, panels: Record, places: Places) -> None:
    for start in range(tasks[task, 2], tasks[task, 3], block):
        end, centre, highest = min(start + block, tasks[task, 3]), places.slot[start], -math.inf
        is_worth_it = tasks[task, 1] - tasks[task, 0] >= QUERIES_FOR_A_BALL
        radius = ball_radius(panels, places.slot[start:end]) if is_worth_it else math.inf
        for place in range(start, end if radius < math.inf else start):
            highest = larger(places.limit[place], highest)
        ball = centre, radius, highest
        for first in range(tasks[task, 0], tasks[task, 1], places.lanes):
            if radius < math.inf and is_beyond(panels, first, ball, places.limit):
                continue
            # A query is the target of later queries only.
            last = min(end, first + places.lanes) if start < places.queries else end
            sweep_panel(panels, first, start, last, places)


@formula
def _set_key_limit(place: int, panels: Record, places: Places) -> None:
    places.key_limit[place] = as_key(panels, places.limit[place])


def _run(
    source: Record,
    queries: Array,
    targets: Array,
    meeting: int,
    lists: Lists,
    progress: Progress,
    entry: int = -1,
) -> None:
    if isinstance(source, Filtered):
        panels: Record = FilteredPanels(code_panels(source.screen, queries), source.keys)
        lanes, target_bytes = PANEL_ROWS, source.screen.codes[0].nbytes
    else:
        panels, lanes, target_bytes = exact_panels(source, queries)
    slots = np.concatenate([queries, targets, np.zeros(lanes, np.int64)])
    total = len(queries) + len(targets)
    listed = total if meeting == _BOTH_WAYS else len(queries)  # the places that take offers
    limit = np.full(len(slots), -math.inf, np.float32 if isinstance(source, Filtered) else float)
    limit[:listed] = lists.bound[slots[:listed], entry]
    key_limit = np.full(len(slots), -math.inf, np.float32) if isinstance(source, Keyed) else limit
    group, entry = lists.group[slots].astype(np.int32), entry % lists.bound.shape[1]
    places = Places(lists, slots, group, limit, key_limit, len(queries), lanes, entry)
    if key_limit is not limit:
        each(_set_key_limit, listed, panels, places)
    block = max(BLOCK_BYTES // target_bytes // 4, 1) * 4
    for tasks in _waves(len(queries), total, meeting, lanes, _TASK_BYTES // target_bytes):
        each(_sweep_task, len(tasks), tasks, block, panels, places)
        top, bottom, first, end = tasks.T
        serves_both = first[0] != top[0] and first[0] < listed
        progress.advance(int((bottom - top) @ (end - first)) * (2 if serves_both else 1))


def _start_from_sample(source: Record, queries: Array, targets: Array, lists: Lists) -> None:
    """Give empty lists their first limits, which spares them most of the offers.

    For a `Keyed` source the limit is safe, and skips all but the nearest tight groups. For a
    `Filtered` one it is a guess, which now and then leaves a list short.
    """
    sample, last = targets[::SAMPLE_STEP], lists.bound.shape[1] - 1
    if isinstance(source, Keyed) and len(queries) >= QUERIES_FOR_A_BALL:
        entry = last
    elif isinstance(source, Filtered) and len(sample) >= FEWEST_SAMPLED and len(queries):
        entry = min(max((last + 1) // _ENTRIES_A_SAMPLED_KEY, _LOWEST_SAMPLED_ENTRY), last)
    else:
        return
    _run(source, queries, sample, _ONE_WAY, lists, Progress(False), entry)
    bounds = lists.bound[queries, entry, None]
    if isinstance(source, Filtered):  # so that a list can always answer with the sample's nearest
        bounds = np.minimum(bounds + np.abs(bounds) * _KEY_MARGIN, source.limit)
    clear_lists(lists, queries, bounds)


def sweep(source: Record, queries: Array, others: Array, lists: Lists, progress: Progress) -> None:
    clear_lists(lists, queries, source.limit if isinstance(source, Filtered) else math.inf)
    _start_from_sample(source, queries, np.concatenate([queries, others]), lists)
    _run(source, queries, others, _ALL_PAIRS, lists, progress)


def sweep_across(
    source: Record,
    queries: Array,
    targets: Array,
    both_ways: bool,
    lists: Lists,
    progress: Progress,
) -> None:
    if isinstance(source, Filtered):
        _start_from_sample(source, queries[lists.bound[queries, 0] == math.inf], targets, lists)
    _run(source, queries, targets, _BOTH_WAYS if both_ways else _ONE_WAY, lists, progress)


@formula
def _select_row(i: int, values: Array, queries: Array, targets: Array, lists: Lists) -> None:
    query, row, limit = queries[i], values[i], math.inf
    for j in range(len(row)):
        if row[j] <= limit and lists.group[targets[j]] != lists.group[query]:
            limit = offer(lists, query, targets[j], row[j])


def select(values: Array, queries: Array, targets: Array, lists: Lists) -> None:
    clear_lists(lists, queries)
    each(_select_row, len(queries), values, queries, targets, lists)
