"""The CPU's search among a few centres: lower bounds on all distances, from the quantised copy.

Where the bounds leave the nearest centre in doubt the exact costs decide, so the result is exact.
"""

import math
from typing import NamedTuple

import numpy as np

from gpuclust.clusters.bounds import most_square
from gpuclust.cpu_fallback.code_panels import CodePanels, four_dots, key_excesses, panel_squares
from gpuclust.cpu_fallback.distances import four_places, on_cache_lines
from gpuclust.jit.arithmetic import smaller, where
from gpuclust.jit.decorators import Array, Real, formula
from gpuclust.jit.hints import natural
from gpuclust.jit.products import PANEL_ROWS
from gpuclust.jit.simd import lane, load, lowest_bit, mask_bits, repeated, store
from gpuclust.jit.threads import each
from gpuclust.pairs.points import Points
from gpuclust.partition.coded_rows import against, coded_panels
from gpuclust.partition.costs import is_nearer
from gpuclust.runtime import limits
from gpuclust.runtime.slices import PRODUCTS_AN_ENTRY, row_slices

# Keys to this many centres take about as long as the dozen distances that `bounds.py` needs at
# worst. So do this many tries a row, at two distances each.
MOST_CENTRES, _MOST_TRIES = 8 * PANEL_ROWS, 6
# Below this many rows x columns x centres, keys save less than they take to set up.
LEAST_WORK = 2**21
_TASKS_A_THREAD = 4


class _Coded(NamedTuple):
    panels: CodePanels  # of the rows, `against` the centres
    row_excess: Array  # each row's `key_excess` as float32, padded to whole panels
    centre_excess: Array
    keys: Array  # tasks x centres x PANEL_ROWS, as scratch
    tries: Array  # of each task: how often two costs had to be compared


@formula
def _store_keys(coded: _Coded, panel: int, dots: Real, c: int, keys: Array) -> Real:
    """Gives the most that the rows' squares to centre c can be, but for their own excess."""
    key = panel_squares(coded.panels, panel, dots, c)
    store(keys, c * PANEL_ROWS, key)
    return most_square(coded.panels.quantised, key, coded.centre_excess[natural(c)])


@formula
def _search_panel(
    panel: int, points: Points, centres: Points, coded: _Coded, keys: Array, cluster: Array
) -> int:
    """Try each centre whose key is under the least upper bound. Returns how many tries."""
    top, last = panel * PANEL_ROWS, len(centres.rows) - 1
    latest = earlier = zeros = repeated(np.int32(0), PANEL_ROWS)
    most = repeated(np.float32(math.inf), PANEL_ROWS)
    for first in range(0, last + 1, 4):
        at = four_places(first, last)
        dots = four_dots(coded.panels, panel, at, zeros)
        most = smaller(_store_keys(coded, panel, dots[0], at[0], keys), most)
        most = smaller(_store_keys(coded, panel, dots[1], at[1], keys), most)
        most = smaller(_store_keys(coded, panel, dots[2], at[2], keys), most)
        most = smaller(_store_keys(coded, panel, dots[3], at[3], keys), most)
    most = most + load(coded.row_excess, top, PANEL_ROWS)
    has_one = has_two = has_three = tries = 0  # a bit for each row with so many centres in reach
    for c in range(last + 1):
        is_in_reach = load(keys, c * PANEL_ROWS, PANEL_ROWS) <= most
        latest, earlier = where(is_in_reach, c, latest), where(is_in_reach, latest, earlier)
        rows = mask_bits(is_in_reach)
        has_three |= has_two & rows
        has_two |= has_one & rows
        has_one |= rows
    store(cluster, top, latest)
    while has_two and top + lowest_bit(has_two) < len(points.rows):
        place, has_two = natural(lowest_bit(has_two)), has_two & (has_two - 1)
        i, rival = top + place, lane(earlier, place)
        for c in range(0 if has_three >> place & 1 else rival, rival + 1):
            if keys[c, place] <= lane(most, place):
                cluster[i] = c if is_nearer(points, i, centres, c, cluster[i]) else cluster[i]
                tries += 1
    return tries


@formula
def _search_task(
    task: int, span: tuple[int, int], points: Points, centres: Points, coded: _Coded, cluster: Array
) -> None:
    first, end = span
    share, tries = -(-(end - first) // len(coded.keys)), 0
    for panel in range(first + task * share, min(first + (task + 1) * share, end)):
        tries += _search_panel(panel, points, centres, coded, coded.keys[task], cluster)
    coded.tries[task] += tries  # once, since the tasks' entries share a cache line


class KeySearch:
    """A search for k centres. It gives up once the quantised rows prove too imprecise."""

    def __init__(self, points: Points, k: int) -> None:
        self._points, rows = points, np.arange(len(points.rows))
        suits = k <= MOST_CENTRES and points.rows.size * k >= LEAST_WORK
        self._panels = coded_panels(points, rows) if suits else None
        if self._panels is not None:
            excess = key_excesses(self._panels.quantised, rows)
            self._excess = np.pad(excess, (0, PANEL_ROWS)).astype(np.float32)

    def nearest(self, centres: Array) -> Array | None:
        """Each row's nearest centre, or None if the codes cannot tell."""
        if self._panels is None:
            return None
        n, k, exact = len(self._points.rows), len(centres), Points(centres, self._points.pair)
        panels, tasks = against(self._panels, exact), _TASKS_A_THREAD * limits.thread_count()
        excess = key_excesses(panels.quantised, np.arange(k)).astype(np.float32)
        keys, tries = on_cache_lines((tasks, k, PANEL_ROWS), np.float32), np.zeros(tasks)
        coded = _Coded(panels, self._excess, excess, keys, tries)
        cluster = np.empty(n + PANEL_ROWS, np.int32)
        for part in row_slices(len(panels.words), PANEL_ROWS * centres.size // PRODUCTS_AN_ENTRY):
            each(_search_task, tasks, (part.start, part.stop), self._points, exact, coded, cluster)
        self._panels = panels if tries.sum() <= n * _MOST_TRIES else None
        return cluster[:n]
