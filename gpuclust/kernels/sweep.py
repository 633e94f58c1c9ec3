"""Refills candidate lists from all pairs: by keys, or by tiles of exact values."""

import math
from itertools import product

import cupy

from gpuclust.backend.patches import whole_patch
from gpuclust.clusters.centres import Centres, centre_value, offset_of
from gpuclust.clusters.interface import trait
from gpuclust.clusters.lists import Lists, clear_lists
from gpuclust.clusters.quantised import Filtered, Keyed, Quantised, key_limit
from gpuclust.jit.decorators import Array, Record, formula
from gpuclust.kernels import memory
from gpuclust.kernels.code_products import marks_under, packed
from gpuclust.kernels.distances import fill_patch, fill_tuned, whole_tiles
from gpuclust.kernels.filtered_sweep import sweep_filtered
from gpuclust.kernels.launch import each, each_pair, paced
from gpuclust.kernels.selection import merge_into_lists
from gpuclust.pairs.formulas import rough_of
from gpuclust.pairs.points import coordinate, value
from gpuclust.runtime.progress import Progress

# A tile has at least this many targets, so that a row repays reading and writing its list.
STRIP = 8192
# One target in this many gives a keyed sweep its limits.
SAMPLE_STEP = 32
# The queries that share their choice of targets. Fewer would skip more, but wait for launches.
KEYED_BAND = 512


@formula
def _fill_value(i: int, j: int, matrix: Record, queries: Array, targets: Array, out: Array) -> None:
    a, b = queries[i], targets[j]
    out[i, j] = math.inf if a == b else value(matrix, a, b)  # a matrix lacks (a, a)


@formula
def _gather_centre(i: int, k: int, centres: Centres, slots: Array, out: Array) -> None:
    out[i, k, 0] = coordinate(centres.points, slots[i], k)
    out[i, k, 1] = offset_of(centres, slots[i], k)


@formula
def _finish_centres(
    i: int, j: int, centres: Centres, queries: Array, targets: Array, squares: Array
) -> None:
    traits = trait(centres, queries[i]), trait(centres, targets[j])
    squares[i, j] = centre_value(centres.method, squares[i, j], traits[0], traits[1])


def _fill_values(source: Record, sides: tuple[Array, Array], values: Array) -> None:
    patch = whole_patch(values.reshape(-1), *values.shape)
    if isinstance(source, Centres):
        left, right = (cupy.empty((len(slots), source.offset.shape[1], 2)) for slots in sides)
        for slots, out in zip(sides, (left, right), strict=True):
            each_pair(_gather_centre, *out.shape[:2], source, slots, out)
        fill_tuned("centres_tile", left, right, patch)
        each_pair(_finish_centres, *values.shape, source, *sides, values)
    elif hasattr(source, "coordinate"):
        fill_patch(source.take(sides[0]), source.take(sides[1]), patch)
    else:
        each_pair(_fill_value, *values.shape, source, *sides, values)


def _sweep_exact(
    source: Record, queries: Array, targets: Array, lists: Lists, progress: Progress
) -> None:
    most = longest = memory.scratch_items(8)
    if isinstance(source, Centres):  # a tile's rows are copied, and so are their offsets
        longest //= 2 * source.offset.shape[1]
    elif hasattr(source, "coordinate"):
        longest //= source.shape[1]
    width = max(1, min(max(STRIP, most // len(queries)), most, longest, len(targets)))
    height = max(1, min(whole_tiles(min(most // width, longest)), len(queries)))
    scratch = cupy.empty(height * width)
    for top, first in paced(product(range(0, len(queries), height), range(0, len(targets), width))):
        down, along = queries[top : top + height], targets[first : first + width]
        values = scratch[: len(down) * len(along)].reshape(len(down), -1)
        _fill_values(source, (down, along), values)
        merge_into_lists(values, down, along, lists)
        progress.advance(values.size)


@formula
def _set_key_limit(
    i: int, queries: Array, quantised: Quantised, pair: Record, bounds: Array, limits: Array
) -> None:
    last = bounds[queries[i], bounds.shape[1] - 1]
    limits[queries[i], 0] = key_limit(quantised, rough_of(pair, last))


@formula
def _find_marked(j: int, marks: Array, is_marked: Array) -> None:
    word = 0
    for i in range(len(marks)):
        word |= marks[i, j >> 5]
    is_marked[j] = word >> (j & 31) & 1


def _sweep_keyed(
    source: Keyed, queries: Array, targets: Array, lists: Lists, progress: Progress
) -> None:
    """A sample gives the lists limits. Then a band of queries skips the targets that none wants.

    That pays where tight groups are far apart, and the queries of one group come together.
    """
    exact, quantised, pair = source
    is_sampled = cupy.arange(len(targets)) % SAMPLE_STEP == 0
    _sweep_exact(exact, queries, targets[is_sampled], lists, progress)
    if not len(rest := targets[~is_sampled]):
        return
    limits, is_marked = cupy.empty((len(lists.bound), 1)), cupy.empty(len(rest), bool)
    each(_set_key_limit, len(queries), queries, quantised, pair, lists.bound, limits)
    columns = packed(quantised, rest, as_rows=False)
    for top in range(0, len(queries), KEYED_BAND):
        some = queries[top : top + KEYED_BAND]
        marks = marks_under(limits, packed(quantised, some, as_rows=True), columns)
        each(_find_marked, len(rest), marks[: len(some)], is_marked)
        _sweep_exact(exact, some, rest[is_marked], lists, Progress(False))
        progress.advance(len(some) * len(rest))


def _offer(
    source: Record, queries: Array, targets: Array, lists: Lists, progress: Progress
) -> None:
    if isinstance(source, Filtered):
        sweep_filtered(source, queries, targets, lists, progress)
    elif isinstance(source, Keyed):
        _sweep_keyed(source, queries, targets, lists, progress)
    else:
        _sweep_exact(source, queries, targets, lists, progress)


def sweep_across(
    source: Record,
    queries: Array,
    targets: Array,
    both_ways: bool,
    lists: Lists,
    progress: Progress,
) -> None:
    if len(queries) and len(targets):
        queries, targets = map(cupy.ascontiguousarray, (queries, targets))
        _offer(source, queries, targets, lists, progress)
        if both_ways:
            _offer(source, targets, queries, lists, progress)


def sweep(source: Record, queries: Array, others: Array, lists: Lists, progress: Progress) -> None:
    if len(queries):
        clear_lists(lists, queries, source.limit if isinstance(source, Filtered) else math.inf)
        sweep_across(source, queries, cupy.concatenate([queries, others]), False, lists, progress)
