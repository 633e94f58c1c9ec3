"""Refills candidate lists from all pairs: each tile of values is merged into the queries' lists."""

import math
from collections.abc import Iterator
from typing import Any

import cupy
import numpy as np

from gpuclust.formulas.clusters import NOBODY
from gpuclust.formulas.coarse import Coarse, Screened
from gpuclust.formulas.jit import Array, Record, formula
from gpuclust.formulas.lists import Lists
from gpuclust.formulas.points import value
from gpuclust.kernels import memory
from gpuclust.kernels.launch import ITEMS_A_LAUNCH, WARP, each_pair, paced, run_blocks
from gpuclust.kernels.loader import raw_kernel
from gpuclust.kernels.products import ALIGNMENT, aligned, dot_products
from gpuclust.kernels.tiles import Patch, fill_patch, is_dense
from gpuclust.runtime.progress import Progress

# The terms of this many coarse targets stay in a multiprocessor's L1 cache for all its queries.
STRIP = 8192
# Multiplications in one product: 0.1 s at half of a T4's rated tensor speed.
_PRODUCT_WORK = 2**41
# An H100 holds about this many warps. Fewer queries share their rows among several warps each, up
# to the block size of select.cu, so long as every warp has enough values to repay the merge.
_WARPS_WANTED, _MOST_WARPS = 8192, 16
FEWEST_VALUES_A_WARP = 1024


def _clear(lists: Lists, queries: Array) -> None:
    if lists.slot.shape[1] > WARP:
        raise ValueError(f"a list holds at most {WARP} entries on the GPU, one for each lane")
    lists.slot[queries], lists.bound[queries] = NOBODY, math.inf


def _merge(
    kernel: str, values: Array, queries: Array, targets: Array, lists: Lists, *more: Any
) -> None:
    """`values` has a row for each query, which may be longer than the targets."""
    warps = min(_WARPS_WANTED // len(queries), len(targets) // FEWEST_VALUES_A_WARP, _MOST_WARPS)
    tile = values, values.shape[1], queries, targets, len(targets)
    entries = lists.slot, lists.bound, lists.group, lists.name, lists.slot.shape[1]
    threads, parameters = WARP * max(warps, 1), (*tile, *entries, *more)
    run_blocks(raw_kernel("select.cu", kernel), len(queries), threads, ITEMS_A_LAUNCH, parameters)


def _tiles(
    shape: tuple[int, int], dtype: Any, most: int, longest: int
) -> Iterator[tuple[slice, slice, Array]]:
    """Some queries, some targets, and scratch for them: `most` values, and `longest` a side."""
    queries, targets = shape
    width = min(max(STRIP, most // queries), most, longest)
    width = min(max(width - width % ALIGNMENT, ALIGNMENT), targets)
    height = max(1, min(most // width, longest, queries))
    scratch = cupy.empty(height * width, dtype)
    across = -(-targets // width)
    for tile in paced(range(-(-queries // height) * across)):
        top, first = tile // across * height, tile % across * width
        down, along = min(height, queries - top), min(width, targets - first)
        values = scratch[: down * along].reshape(down, along)
        yield slice(top, top + down), slice(first, first + along), values


def _sweep_coarse(
    coarse: Coarse, queries: Array, targets: Array, lists: Lists, progress: Progress
) -> None:
    """The targets start with the queries, so one copy of the codes serves both sides."""
    count, width = len(targets), coarse.codes.shape[1]
    codes = cupy.zeros((aligned(count), aligned(width)), np.float16)
    codes[:count, :width] = coarse.codes[targets]
    terms = cupy.stack([coarse.scale[targets], coarse.term[targets], coarse.divisor[targets]])
    most = min(memory.scratch_items(4), _PRODUCT_WORK // width)
    for down, along, dots in _tiles((len(queries), len(codes)), np.float32, most, most):
        dot_products(codes[down], codes[along], dots)
        sides = terms[0, down], terms[0, along], count
        _merge("select_coarse", dots, queries[down], targets[along], lists, *sides)
        progress.advance(len(dots) * len(targets[along]))


@formula
def _fill_value(i: int, j: int, source: Record, queries: Array, targets: Array, out: Array) -> None:
    """A matrix has no diagonal, and selection skips it."""
    out[i, j] = math.inf if queries[i] == targets[j] else value(source, queries[i], targets[j])


def _sweep_exact(
    source: Record, queries: Array, targets: Array, lists: Lists, progress: Progress
) -> None:
    most = memory.scratch_items(8)
    longest = most // source.shape[1] if is_dense(source) else most  # the rows are copied
    for down, along, values in _tiles((len(queries), len(targets)), np.float64, most, longest):
        sides = queries[down], targets[along]
        if is_dense(source):
            left, right = map(source.take, sides)
            fill_patch(left, right, Patch(0, len(values), 0, values.shape[1]), values.reshape(-1))
        else:
            each_pair(_fill_value, *values.shape, source, *sides, values)
        _merge("select_exact", values, *sides, lists)
        progress.advance(values.size)


def sweep(source: Record, queries: Array, others: Array, lists: Lists, progress: Progress) -> None:
    if len(queries):
        _clear(lists, queries)
        source = source.exact if isinstance(source, Screened) else source
        refill = _sweep_coarse if isinstance(source, Coarse) else _sweep_exact
        targets = cupy.concatenate([queries, others])
        refill(source, targets[: len(queries)], targets, lists, progress)


def select(values: Array, queries: Array, targets: Array, lists: Lists) -> None:
    if len(queries):
        _clear(lists, queries)
        values, queries, targets = map(cupy.ascontiguousarray, (values, queries, targets))
        _merge("select_exact", values, queries, targets, lists)
