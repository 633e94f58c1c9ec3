"""Distances between groups of rows, from tiles of the quantised copy's keys.

A strip of the left rows is laid out in panels. Each task compares it with whole right groups, a
piece of their rows at a time, so no two tasks add to one entry.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from gpuclust.backend.patches import Patch, first_column, row_start, whole_patch
from gpuclust.clusters.bounds import may_reach
from gpuclust.clusters.interface import SLACK, centre_of, position
from gpuclust.clusters.quantised import key_excess
from gpuclust.cpu_fallback.code_panels import (
    CodePanels,
    code_panels,
    first_totals,
    four_dots,
    four_from,
    key_excesses,
    panel_squares,
)
from gpuclust.cpu_fallback.distances import on_cache_lines
from gpuclust.jit.arithmetic import fma, larger, mul, sqrt
from gpuclust.jit.decorators import Array, Record, formula
from gpuclust.jit.hints import natural
from gpuclust.jit.products import PANEL_ROWS
from gpuclust.jit.simd import fetch, load, repeated, store
from gpuclust.jit.threads import each
from gpuclust.pairs.formulas import rough_of
from gpuclust.pairs.groups import Groups
from gpuclust.pairs.points import Points, four_values
from gpuclust.runtime import limits
from gpuclust.runtime.progress import Progress

# A strip's panels and a piece's keys stay in a core's L2 cache.
STRIP_BYTES, _LONGEST_STRIP, PIECE_ROWS = 2**18 + 2**17, 512, 128
_TASKS_A_THREAD = 8
# This factor keeps a sum a lower bound in spite of its rounding in float32.
_ROUNDED_DOWN = 1 - 2.0**-16
# One exact distance by itself takes as long as this many in a tile.
PAIRS_A_DISTANCE = 32
_QUEUED = 4  # pairs that wait for their exact distances, which are then computed together


class _Strip(NamedTuple):
    panels: CodePanels
    slot: Array  # of each of its rows
    group: Array
    entry: Array  # the `row_start` of its group
    share: Array  # of the row in its group's mean
    excess: Array  # its `key_excess`


class _Tasks(NamedTuple):
    """What the tasks share, and then arrays with a part for each."""

    right: Groups
    patch: Patch
    keys: Array  # a piece's rows x the strip's, and a last row for their totals
    differences: Array  # of the queued pairs of rows, and a last row of zeros
    entry: Array  # of `patch.out`, which each queued pair may raise
    taken: Array  # how many pairs it has queued


@formula
def _enqueue(tasks: _Tasks, task: int, a: int, b: int, entry: int) -> None:
    place, points = tasks.taken[task] % _QUEUED, tasks.right.points.points
    differences = tasks.differences[task, place]
    left, right = centre_of(points, a), centre_of(points, b)
    for k in range(len(differences)):
        differences[k] = position(left, a, k, 0.0) - position(right, b, k, 0.0)
    tasks.entry[task, place] = entry
    tasks.taken[task] += 1
    if place == _QUEUED - 1:
        _settle(tasks, task)


@formula
def _settle(tasks: _Tasks, task: int) -> None:
    """Compute the queued distances. Stale places only raise an entry again, which does no harm."""
    differences = Points(tasks.differences[task], tasks.right.points.points.pair)
    found, out = four_values(differences, _QUEUED, differences, (0, 1, 2, 3)), tasks.patch.out
    for place in range(min(tasks.taken[task], _QUEUED)):
        entry = tasks.entry[task, place]
        out[entry] = larger(found[place], out[entry])


@formula
def _fill_keys(strip: _Strip, slots: Array, keys: Array) -> None:
    panels, last, width = strip.panels, len(slots) - 1, keys.shape[1]
    for panel in range(len(panels.codes)):
        for i in range(0, len(slots), 4):
            four = four_from(slots, i, last)
            dots = four_dots(panels, panel, four, first_totals(panels, panel))
            for r in range(4):
                squares = panel_squares(panels, panel, dots[r], four[r])
                store(keys, (i + r) * width + panel * PANEL_ROWS, squares)


@formula
def _add_means(tasks: _Tasks, task: int, strip: _Strip, b: int, top: int, keys: Array) -> None:
    """Add to the Euclidean means. `keys` are those of right group b's rows from `top` on."""
    right, out, column = tasks.right, tasks.patch.out, tasks.keys[task, -1]
    scale = _ROUNDED_DOWN / right.points.quantised.zoom
    for first in range(0, len(strip.slot), PANEL_ROWS):
        total = repeated(np.float32(0), PANEL_ROWS)
        for i in range(len(keys)):
            root = sqrt(larger(load(keys, i * keys.shape[1] + first, PANEL_ROWS), 0.0))
            total = fma(root, fetch(right.weight, top + i) / right.mass[b], total)
        store(column, first, total)
    for j in range(len(strip.slot)):
        if first_column(tasks.patch, strip.group[j]) <= b:
            place = natural(strip.entry[j] + b)
            out[place] = fma(mul(strip.share[j], scale), np.float64(column[j]), out[place])


@formula
def _add_maxima(tasks: _Tasks, task: int, strip: _Strip, b: int, top: int, keys: Array) -> None:
    """As `_add_means`. Only pairs that may be the farthest get an exact distance."""
    (points, quantised, chosen), column = tasks.right.points, tasks.keys[task, -1]
    for first in range(0, len(strip.slot), PANEL_ROWS):
        highest = repeated(np.float32(0), PANEL_ROWS)
        for i in range(len(keys)):
            highest = larger(load(keys, i * keys.shape[1] + first, PANEL_ROWS), highest)
        store(column, first, highest)
    excess, first = 0.0, natural(0)
    for i in range(len(keys)):
        excess = larger(key_excess(quantised, chosen[top + i]), excess)
    while first < len(strip.slot) and first_column(tasks.patch, strip.group[first]) <= b:
        place, end = strip.entry[first] + b, first
        square = rough_of(points.pair, tasks.patch.out[place])
        least = mul(mul(square, quantised.zoom), quantised.zoom / SLACK)
        while end < len(strip.slot) and strip.group[end] == strip.group[first]:
            least, end = larger(np.float64(column[end]), least), end + 1
        for j in range(first, end):
            both = excess + strip.excess[j]
            for i in range(len(keys) if may_reach(quantised, column[j], both, least) else 0):
                if may_reach(quantised, keys[i, j], both, least):
                    _enqueue(tasks, task, strip.slot[j], chosen[top + i], place)
        first = end


@formula
def _pass_groups(task: int, tasks: _Tasks, strip: _Strip, cuts: Array, most: int) -> None:
    """Compare the strip with one task's groups. It gives up after `most` exact distances."""
    right, keys, b = tasks.right, tasks.keys[task], cuts[task]
    end = right.start[cuts[task + 1]]
    for top in range(right.start[b], end, len(keys) - 1):
        bottom = min(top + len(keys) - 1, end)
        _fill_keys(strip, right.points.chosen[top:bottom], keys)
        while right.start[b] < bottom and tasks.taken[task] <= most:
            first, last = max(right.start[b], top), min(right.start[b + 1], bottom)
            if right.farthest:
                _add_maxima(tasks, task, strip, b, first, keys[first - top : last - top])
            else:
                _add_means(tasks, task, strip, b, first, keys[first - top : last - top])
            if last < right.start[b + 1]:
                break
            b += 1
    _settle(tasks, task)


def _strips(left: Groups, patch: Patch, width: int) -> Iterator[_Strip]:
    _, quantised, chosen = left.points
    group: Array = np.repeat(np.arange(patch.bottom), np.diff(left.start[: patch.bottom + 1]))
    slot, share = chosen[: len(group)], left.weight[: len(group)] / left.mass[group]
    by_row: Record = slot, group, row_start(patch, group), share, key_excesses(quantised, slot)
    for top in range(0, len(slot), width):
        rows = slice(top, top + width)
        yield _Strip(code_panels(quantised, slot[rows]), *(array[rows] for array in by_row))


def coded_group_distances(
    left: Groups, right: Groups | None, out: Array, progress: Progress
) -> bool:
    other, patch = right or left, whole_patch(out, len(left.mass), right and len(right.mass))
    count = _TASKS_A_THREAD * limits.thread_count()
    width = min(STRIP_BYTES // left.points.quantised.codes[0].nbytes, _LONGEST_STRIP)
    width = max(width // PANEL_ROWS, 1) * PANEL_ROWS
    # A row of keys is an odd number of cache lines, which spreads a column over the cache.
    keys = on_cache_lines((count, PIECE_ROWS + 1, width + 16), np.float32)
    differences = np.zeros((count, _QUEUED + 1, left.points.points.shape[1]))
    entry, taken = np.zeros((count, _QUEUED), np.int64), np.zeros(count, np.int64)
    tasks = _Tasks(other, patch, keys, differences, entry, taken)
    # Ties may make every pair a candidate. It gives up when it has fallen behind exact tiles by an
    # eighth of their whole time.
    head_start = max(int(left.start[patch.bottom]) // 8, width) * len(other.weight)
    out[:], allowed = 0.0, head_start // PAIRS_A_DISTANCE + count
    for strip in _strips(left, patch, width):
        first, end = other.start[first_column(patch, strip.group[0])], other.start[-1]
        cuts = np.searchsorted(other.start, np.linspace(first, end, count + 1))
        taken[:] = 0
        each(_pass_groups, count, tasks, strip, cuts, allowed // count)
        if taken.max() > allowed // count:
            return False
        progress.advance(pairs := len(strip.slot) * int(end - first))
        allowed += pairs // PAIRS_A_DISTANCE - int(taken.sum())
    return True
