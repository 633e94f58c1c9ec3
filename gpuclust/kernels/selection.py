"""Merges candidates into the queries' sorted lists: rows of values, or marked targets."""

from typing import Any

import cupy

from gpuclust.clusters.bounds import FarthestKeys
from gpuclust.clusters.lists import Lists, clear_lists
from gpuclust.jit.decorators import Array, Record
from gpuclust.kernels.compiler import raw_kernel
from gpuclust.kernels.launch import ITEMS_A_LAUNCH, WARP, run_blocks

# An H100 holds about this many warps. Fewer queries share their rows among several warps each, up
# to the block size of selection.cu, so long as every warp has enough values to repay the merge.
_WARPS_WANTED, MOST_WARPS = 8192, 16
FEWEST_VALUES_A_WARP = 1024
_ENTRY_BYTES = 16  # as in selection.cu


def _merge(
    name: str, warps: int, rows: Array, queries: Array, targets: Array, lists: Lists, *last: Any
) -> None:
    if (length := lists.slot.shape[1]) > WARP:
        raise ValueError(f"a list holds at most {WARP} entries on the GPU, one for each lane")
    entries = lists.slot, lists.bound, lists.group, lists.name, length
    parameters = rows, len(targets), queries, targets, *entries, *last
    kernel, threads = raw_kernel("selection.cu", name), WARP * min(max(warps, 1), MOST_WARPS)
    run_blocks(kernel, len(queries), threads, ITEMS_A_LAUNCH, parameters, threads * _ENTRY_BYTES)


def merge_into_lists(values: Array, queries: Array, targets: Array, lists: Lists) -> None:
    """`values` is queries x targets."""
    warps = min(_WARPS_WANTED // len(queries), len(targets) // FEWEST_VALUES_A_WARP)
    _merge("merge_rows", warps, values, queries, targets, lists)


def merge_marked(
    marks: Array, queries: Array, targets: Array, lists: Lists, keys: Record, fewest_warps: int
) -> None:
    """Offer the keys of the pairs that `marks_under` has marked. Each warp takes whole tiles."""
    warps = max(min(_WARPS_WANTED // len(queries), marks.shape[1] // 4), fewest_warps)
    has_members = isinstance(keys, FarthestKeys)
    copy, following = keys if has_members else (keys, queries)  # any array stands in for none
    last = copy.codes, copy.codes.shape[1] // 2, copy.scale, copy.term, copy.divisor, following
    _merge("merge_marked", warps, marks, queries, targets, lists, *last, int(has_members))


def select(values: Array, queries: Array, targets: Array, lists: Lists) -> None:
    if len(queries):
        clear_lists(lists, queries)
        values, queries, targets = map(cupy.ascontiguousarray, (values, queries, targets))
        merge_into_lists(values, queries, targets, lists)
