"""The cheapest leaf order of each subtree, for each choice of its two end leaves.

This is the dynamic programme of Bar-Joseph, Gifford and Jaakkola, "Fast optimal leaf ordering for
hierarchical clustering" (2001), as min-plus products on one n x n matrix whose rows and columns
follow the drawn tree. A row of Z owns the two blocks left x right and right x left:

1. left x right holds the cost of making two leaves neighbours.
2. right x left gets the cheapest path from u through the whole left child, and one step on to k.
3. left x right gets the cheapest path from u through both children to w.
4. right x left gets its transpose.

Steps 2 and 3 are the same product, `out[r, c] = min over j of costs[j, r] + costs[j, c]`, where c
and j lie in opposite halves of one child. It runs on the host.
"""

import math
from typing import NamedTuple

import numpy as np

from gpuclust.jit.arithmetic import smaller
from gpuclust.jit.compiler import call
from gpuclust.jit.decorators import Array, Real, formula
from gpuclust.jit.hints import keep_rolled, natural, prefetch
from gpuclust.jit.simd import WIDTH, fetch, lane, load, repeated, store
from gpuclust.jit.threads import each, ticker
from gpuclust.runtime.limits import thread_count
from gpuclust.runtime.progress import Progress
from gpuclust.tree.layout import first_places
from gpuclust.tree.record import Tree

# The rows and columns of a product that one task takes, and how many j fit in L1 cache.
_TASK_ROWS, _TASK_COLUMNS, _DEPTH = 32, 128, 64
_STEPS = _THROUGH_LEFT, _THROUGH_BOTH, _TRANSPOSE = 0, 1, 2
# A row of Z with more additions than this is split among threads. Smaller rows are batched.
THREADED_WORK = 2**22
# Ctrl-C gets through only between calls, and a core does about 2^33 additions a second.
WORK_A_CALL, WORK_A_LAUNCH = 2**28, 2**31
# What moving one entry costs, in additions.
_WORK_AN_ENTRY = 32
# A row of Z is thin if its left child has at most this many leaves, and its right one more.
_THIN = 32
_ROWS_AHEAD = 16

Span = tuple[int, int]


class Paths(NamedTuple):
    children: Array
    # For each node: the places where it starts, where its right child starts, and its end.
    spans: Array
    costs: Array  # padded, so that SIMD loads may read past the end of a block
    scratch: Array  # the result of step 2 for a thin row, transposed


def plan_paths(tree: Tree) -> Paths:
    """The matrix starts as zeros. The caller fills it above the diagonal."""
    n, first = tree.n, first_places(tree)
    middle = np.concatenate([first[:n], first[tree.children[:, 1]]])
    # An odd number of cache lines a row spreads a column over all the sets of the cache.
    costs = np.zeros((n + 4, (n + WIDTH - 1) // WIDTH * WIDTH | WIDTH))
    spans = np.column_stack([first, middle, first + tree.size])
    return Paths(tree.children, spans, costs, np.empty((_THIN, n)))


@formula
def far_half(spans: Array, node: int, place: int) -> Span:
    """Where a path through the node may end, if it starts at this place."""
    first, middle, end = spans[node, 0], spans[node, 1], spans[node, 2]
    return (middle, end) if place < middle or first == middle else (first, middle)


@formula
def _write(costs: Array, r: int, c: int, end: int, found: Real) -> None:
    if c + WIDTH <= end:
        store(costs, r * costs.shape[1] + c, found)
    else:
        for column in range(c, end):
            costs[r, column] = lane(found, column - c)


@formula
def _min_plus_product(costs: Array, rows: Span, columns: Span, through: Span) -> None:
    stride = costs.shape[1]
    for first in range(through[0], through[1], _DEPTH):
        for c in range(columns[0], columns[1], WIDTH):
            for r in range(rows[0], rows[1], 4):
                p = q = s = t = repeated(math.inf, WIDTH)
                if first > through[0]:
                    at = r * stride + c
                    p, q = load(costs, at, WIDTH), load(costs, at + stride, WIDTH)
                    s, t = load(costs, at + 2 * stride, WIDTH), load(costs, at + 3 * stride, WIDTH)
                for j in range(first, min(first + _DEPTH, through[1])):
                    keep_rolled()
                    onward = load(costs, j * stride + c, WIDTH)
                    p = smaller(onward + fetch(costs, j * stride + r), p)
                    q = smaller(onward + fetch(costs, j * stride + r + 1), q)
                    s = smaller(onward + fetch(costs, j * stride + r + 2), s)
                    t = smaller(onward + fetch(costs, j * stride + r + 3), t)
                found = p, q, s, t
                for k in range(min(4, rows[1] - r)):
                    _write(costs, r + k, c, columns[1], found[k])


@formula
def _sides(paths: Paths, row: int, step: int) -> tuple[int, int]:
    """The children that give a step's rows and its columns."""
    left, right = paths.children[row, 0], paths.children[row, 1]
    return (left, right) if step == _THROUGH_BOTH else (right, left)


@formula
def _count_tasks(paths: Paths, row: int, step: int) -> tuple[int, int]:
    """How many tasks a step has, down its rows and across its columns."""
    down, across = _sides(paths, row, step)
    spans = paths.spans
    rows, columns = spans[down, 2] - spans[down, 0], spans[across, 2] - spans[across, 0]
    return -(-rows // _TASK_ROWS), -(-columns // _TASK_COLUMNS)


@formula
def _run_task(item: int, skipped: int, paths: Paths, row: int, step: int) -> None:
    _, spans, costs, _ = paths
    task = skipped + item
    down, across = _sides(paths, row, step)
    tasks_across = _count_tasks(paths, row, step)[1]
    top = spans[down, 0] + task // tasks_across * _TASK_ROWS
    first = spans[across, 0] + task % tasks_across * _TASK_COLUMNS
    rows = top, min(top + _TASK_ROWS, spans[down, 2])
    end = min(first + _TASK_COLUMNS, spans[across, 2])
    if step == _TRANSPOSE:
        for r in range(rows[0], rows[1]):
            for c in range(first, end):
                costs[r, c] = costs[c, r]
        return
    while first < end:  # once for each half of the child that the columns touch
        stop = min(end, spans[across, 1]) if first < spans[across, 1] else end
        _min_plus_product(costs, rows, (first, stop), far_half(spans, across, first))
        first = stop


@formula
def _keep_smaller_sums(least: Array, added: float, costs: Array) -> None:
    for k in range(len(least)):
        least[k] = smaller(costs[k] + added, least[k])


@formula
def _least_sum(a: Array, b: Array) -> float:
    whole, lanes, least = len(a) // WIDTH * WIDTH, repeated(math.inf, WIDTH), math.inf
    for k in range(0, whole, WIDTH):
        lanes = smaller(load(a, k, WIDTH) + load(b, k, WIDTH), lanes)
    for k in range(WIDTH):
        least = smaller(lane(lanes, k), least)
    for k in range(whole, len(a)):
        least = smaller(a[k] + b[k], least)
    return least


@formula
def _run_thin_row(paths: Paths, left: int, right: int) -> None:
    """The same steps, reading the matrix by rows. `_run_task` would read down columns."""
    _, spans, costs, scratch = paths
    top, bottom = spans[left, 0], spans[left, 2]
    first, middle, end = spans[right, 0], spans[right, 1], spans[right, 2]
    for u in range(top, bottom):
        scratch[u - top][first:end].fill(math.inf)
        for j in range(*far_half(spans, left, u)):
            _keep_smaller_sums(scratch[u - top][first:end], costs[j, u], costs[j][first:end])
    low, high = (first, middle) if middle - first > end - middle else (middle, end)
    for u in range(top, bottom):
        reached, out = scratch[u - top], costs[u]
        out[low:high].fill(math.inf)
        for w in range(*far_half(spans, right, low)):
            _keep_smaller_sums(out[low:high], reached[w], costs[w][low:high])
            out[w] = _least_sum(reached[low:high], costs[w][low:high])
    for w in range(natural(first), end):
        prefetch(costs, (w + _ROWS_AHEAD) * costs.shape[1] + top)
        for u in range(natural(top), bottom):
            costs[w, u] = costs[u, w]


@formula
def _run_rows(paths: Paths, first: int, end: int) -> None:
    for row in range(first, end):
        left, right, spans = paths.children[row, 0], paths.children[row, 1], paths.spans
        if spans[left, 2] - spans[left, 0] <= _THIN < spans[right, 2] - spans[right, 0]:
            _run_thin_row(paths, left, right)
            continue
        for step in range(_TRANSPOSE + 1):
            down, across = _count_tasks(paths, row, step)
            for task in range(down * across):
                _run_task(task, 0, paths, row, step)


def row_work(paths: Paths) -> Array:
    """About how many additions each row of Z takes."""
    first, middle, end = paths.spans.T
    size, products = end - first, 2 * (middle - first) * (end - middle)
    left, right = paths.children.T
    entries = size[left] * size[right]
    return products[left] * size[right] + products[right] * size[left] + _WORK_AN_ENTRY * entries


def _run_on_threads(paths: Paths, row: int, work: int, progress: Progress) -> None:
    """Run one large row of Z, in launches that are short enough for Ctrl-C."""
    counts = [int(math.prod(_count_tasks(paths, row, step))) for step in _STEPS]
    tick = ticker(progress, sum(counts), work)
    most = max(WORK_A_LAUNCH * min(counts) // work, thread_count())
    for step, count in zip(_STEPS, counts, strict=True):
        for skipped in range(0, count, most):
            each(_run_task, min(most, count - skipped), skipped, paths, row, step, tick=tick)


def solve_paths(paths: Paths, progress: Progress) -> None:
    """Turn the costs of neighbours into the costs of paths. `progress` advances by `row_work`."""
    work = row_work(paths)
    is_large = work > THREADED_WORK
    starts_call = is_large | (np.diff(np.cumsum(work) // WORK_A_CALL, prepend=-1) > 0)
    starts_call[1:] |= is_large[:-1]
    starts = np.flatnonzero(starts_call).tolist()
    for first, end in zip(starts, [*starts[1:], len(work)], strict=True):
        if is_large[first]:
            _run_on_threads(paths, first, int(work[first]), progress)
        else:
            call(_run_rows, paths, first, end)
            progress.advance(int(work[first:end].sum()))
