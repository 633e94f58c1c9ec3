"""The sweep of a `Filtered` source, a strip of targets at a time.

The tensor cores mark each pair that the screen cannot rule out under the query's present limit.
Then warps take the keys of the marked pairs into the lists, which lowers the limits for the next
strip. The first strip is one tile, and each later one is no wider than all before it. Since the
targets come shuffled, a strip brings a list about as many entries as it holds.
"""

import math
from collections.abc import Iterator

import cupy
import numpy as np

from gpuclust.backend.patches import whole_patch
from gpuclust.clusters.bounds import FarthestKeys
from gpuclust.clusters.interface import NOBODY
from gpuclust.clusters.lists import Lists
from gpuclust.clusters.members import list_rows
from gpuclust.clusters.quantised import Filtered
from gpuclust.jit.decorators import Array, formula
from gpuclust.kernels import memory
from gpuclust.kernels.code_products import COLUMNS, ROWS, marks_under, packed, rounded_up
from gpuclust.kernels.folded_keys import Cut, FoldedKeys, cut
from gpuclust.kernels.launch import each, paced
from gpuclust.kernels.selection import MOST_WARPS, merge_into_lists, merge_marked
from gpuclust.runtime.progress import Progress

# A strip's marks then take 256 MB. It keeps an H100 busy for long enough to hide its launches.
PAIRS_A_STRIP = 2**31
# A strip for this many queries has 8,192 targets, whose 16-bit codes stay in the L2 cache.
QUERIES_A_BAND = 2**18
# So few queries cost more in launches than in keys, so their strips grow faster.
FEW_QUERIES, _FAST_GROWTH = 1024, 7
# A key takes a thread about one instruction for every 4 codes, and as many as 512 codes besides.
# A warp gets so few targets that it stays under a million instructions even if all are marked.
_CODES_A_WARP, _CODES_A_KEY = 3 * 2**20, 512
# Between clusters of up to this many rows, one pair of rows rules most out. Between larger ones it
# rules out few, and the tensor cores take all the pairs sooner than warps would find a far one.
MOST_SCREENED_ROWS = 3


def _shuffled(slots: Array) -> Array:
    """Steps of the golden ratio spread every run of the result evenly over the slots."""
    step = int(len(slots) * 0.618)
    while math.gcd(step, len(slots)) != 1:
        step += 1
    return slots[cupy.arange(len(slots)) * step % len(slots)]


def _strips(queries: int, targets: int, widest: int) -> Iterator[tuple[int, int]]:
    """Whole tiles. The last may end past the targets."""
    growth = _FAST_GROWTH if queries < FEW_QUERIES else 1
    first, total = 0, rounded_up(targets, COLUMNS)
    while first < total:
        end = min(first + max(min(first * growth, widest) // COLUMNS, 1) * COLUMNS, total)
        yield first, end
        first = end


def _sweep_marked(
    source: Filtered, queries: Array, targets: Array, lists: Lists, progress: Progress
) -> None:
    screen, keys, _ = source
    targets, most_bytes = _shuffled(targets), memory.scratch_items(1)
    columns, pairs = packed(screen, targets, as_rows=False), min(PAIRS_A_STRIP, 8 * most_bytes)
    height = min(rounded_up(1 + most_bytes // columns.codes.strides[0], ROWS), QUERIES_A_BAND)
    copy = keys.quantised if isinstance(keys, FarthestKeys) else keys
    targets_a_warp = 1 + _CODES_A_WARP // (copy.codes.shape[1] + _CODES_A_KEY)
    for top in range(0, len(queries), height):
        some = queries[top : top + height]
        rows = packed(screen, some, as_rows=True)
        widest = min(pairs // len(rows.codes), targets_a_warp * MOST_WARPS)
        for first, end in paced(_strips(len(some), len(targets), widest)):
            marks = marks_under(lists.bound, rows, columns.part(first, end))
            strip = targets[first:end]
            merge_marked(marks, some, strip, lists, keys, -(-len(strip) // targets_a_warp))
            progress.advance(len(some) * len(strip))


@formula
def _count_rows(i: int, slots: Array, following: Array, counts: Array) -> None:
    row, count = slots[i], 0
    while row != NOBODY:
        row, count = following[row], count + 1
    counts[i] = count


def _counts(slots: Array, following: Array) -> Array:
    each(_count_rows, len(slots), slots, following, counts := cupy.empty_like(slots))
    return counts


def _rows_of(slots: Array, following: Array, *, is_left: bool) -> Cut:
    start = cupy.zeros(len(slots) + 1, np.int64)
    cupy.cumsum(_counts(slots, following), out=start[1:])
    rows = cupy.empty(int(start[-1]), np.int64)
    each(list_rows, len(slots), slots, following, start, (0, len(rows)), rows)
    return cut(rows, start, ones := cupy.ones(len(rows)), ones, is_left)


def _sweep_all_rows(
    keys: FarthestKeys, queries: Array, targets: Array, lists: Lists, progress: Progress
) -> None:
    """Complete linkage's sweep, by folding the keys of all the clusters' rows."""
    if not len(queries) or not len(targets):
        return
    folded = FoldedKeys(keys.quantised, _rows_of(targets, keys.following, is_left=False), True)
    height = max(memory.scratch_items(8) // len(targets), 1)
    for top in range(0, len(queries), height):
        some = queries[top : top + height]
        values = cupy.empty((len(some), len(targets)))
        patch = whole_patch(values.reshape(-1), *values.shape)
        for _ in folded.fill(_rows_of(some, keys.following, is_left=True), patch):
            pass
        merge_into_lists(values, some, targets, lists)
        progress.advance(values.size)


def sweep_filtered(
    source: Filtered, queries: Array, targets: Array, lists: Lists, progress: Progress
) -> None:
    """Offer every target to every query's list. The screen has each slot's own row."""
    keys = source.keys
    if not isinstance(keys, FarthestKeys):
        return _sweep_marked(source, queries, targets, lists, progress)
    is_small = [_counts(side, keys.following) <= MOST_SCREENED_ROWS for side in (queries, targets)]
    small_queries, small_targets = queries[is_small[0]], targets[is_small[1]]
    _sweep_all_rows(keys, queries[~is_small[0]], targets, lists, progress)
    _sweep_all_rows(keys, small_queries, targets[~is_small[1]], lists, progress)
    if len(small_queries) and len(small_targets):
        _sweep_marked(source, small_queries, small_targets, lists, progress)
