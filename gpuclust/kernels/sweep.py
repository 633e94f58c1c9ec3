"""Refills candidate lists from all pairs: by keys, or by tiles of exact values."""

import math
from collections.abc import Iterator

import cupy

from gpuclust.clusters.bounds import FarthestKeys
from gpuclust.clusters.centres import Centres, centre_value, offset_of
from gpuclust.clusters.interface import trait, value_within
from gpuclust.clusters.lists import Lists
from gpuclust.clusters.quantised import Filtered, Quantised, Screened, key_limit
from gpuclust.jit.decorators import Array, Record, formula
from gpuclust.kernels import memory
from gpuclust.kernels.code_products import marks_under, packed
from gpuclust.kernels.farthest_sweep import sweep_farthest
from gpuclust.kernels.launch import each, each_pair, paced
from gpuclust.kernels.quantised_sweep import sweep_quantised
from gpuclust.kernels.selection import clear_lists, merge_into_lists
from gpuclust.kernels.tiles import Patch, fill_patch, fill_tuned, is_dense, whole_tiles
from gpuclust.pairs.formulas import rough_of
from gpuclust.pairs.points import coordinate
from gpuclust.runtime.progress import Progress

# A tile has at least this many targets, so that a row repays reading and writing its list.
STRIP = 8192
# One target in this many gives a screened sweep its limits.
SAMPLE_STEP = 32
# The queries that share their choice of targets. Fewer would skip more, but wait for launches.
SCREENED_BAND = 512


def _tiles(shape: tuple[int, int], most: int, longest: int) -> Iterator[tuple[slice, slice, Array]]:
    """Some queries, some targets, and room for their values: at most `most`, `longest` a side."""
    queries, targets = shape
    width = max(1, min(max(STRIP, most // queries), most, longest, targets))
    height = max(1, min(whole_tiles(min(most // width, longest)), queries))
    scratch = cupy.empty(height * width)
    across = -(-targets // width)
    for tile in paced(range(-(-queries // height) * across)):
        top, first = tile // across * height, tile % across * width
        down, along = min(height, queries - top), min(width, targets - first)
        values = scratch[: down * along].reshape(down, along)
        yield slice(top, top + down), slice(first, first + along), values


@formula
def _fill_value(
    i: int, j: int, source: Record, queries: Array, targets: Array, bounds: Array, out: Array
) -> None:
    """For a source without coordinates. A value above the list's last need not be exact."""
    a, b = queries[i], targets[j]
    last = bounds[a, bounds.shape[1] - 1]
    out[i, j] = math.inf if a == b else value_within(source, a, b, last)  # a matrix lacks (a, a)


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


def _fill_centres(centres: Centres, sides: tuple[Array, Array], values: Array) -> None:
    left, right = (cupy.empty((len(slots), centres.offset.shape[1], 2)) for slots in sides)
    for slots, out in zip(sides, (left, right), strict=True):
        each_pair(_gather_centre, *out.shape[:2], centres, slots, out)
    fill_tuned("centres_tile", left, right, Patch(0, len(left), 0, len(right)), values)
    each_pair(_finish_centres, *values.shape, centres, *sides, values)


def _sweep_exact(
    source: Record, queries: Array, targets: Array, lists: Lists, progress: Progress
) -> None:
    most = longest = memory.scratch_items(8)
    if isinstance(source, Centres):  # a tile's rows are copied, and so are their offsets
        longest //= 2 * source.offset.shape[1]
    elif is_dense(source):
        longest //= source.shape[1]
    for down, along, values in _tiles((len(queries), len(targets)), most, longest):
        sides = queries[down], targets[along]
        if isinstance(source, Centres):
            _fill_centres(source, sides, values)
        elif is_dense(source):
            left, right = map(source.take, sides)
            fill_patch(left, right, Patch(0, len(values), 0, values.shape[1]), values.reshape(-1))
        else:
            each_pair(_fill_value, *values.shape, source, *sides, lists.bound, values)
        merge_into_lists(values, *sides, lists)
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


def _sweep_screened(
    source: Screened, queries: Array, targets: Array, lists: Lists, progress: Progress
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
    for top in range(0, len(queries), SCREENED_BAND):
        some = queries[top : top + SCREENED_BAND]
        marks = marks_under(limits, packed(quantised, some, as_rows=True), columns)
        each(_find_marked, len(rest), marks[: len(some)], is_marked)
        _sweep_exact(exact, some, rest[is_marked], lists, Progress(False))
        progress.advance(len(some) * len(rest))


def _offer(
    source: Record, queries: Array, targets: Array, lists: Lists, progress: Progress
) -> None:
    if isinstance(source, Filtered):
        by_keys = sweep_farthest if isinstance(source.keys, FarthestKeys) else sweep_quantised
        by_keys(source.screen, source.keys, queries, targets, lists, progress)
    else:
        by_values = _sweep_screened if isinstance(source, Screened) else _sweep_exact
        by_values(source, queries, targets, lists, progress)


def sweep_across(
    source: Record,
    queries: Array,
    targets: Array,
    both_ways: bool,
    lists: Lists,
    progress: Progress,
) -> None:
    """Offer the targets to the queries' lists as they stand, and with `both_ways` the reverse."""
    if len(queries) and len(targets):
        queries, targets = map(cupy.ascontiguousarray, (queries, targets))
        _offer(source, queries, targets, lists, progress)
        if both_ways:
            _offer(source, targets, queries, lists, progress)


def sweep(source: Record, queries: Array, others: Array, lists: Lists, progress: Progress) -> None:
    if len(queries):
        clear_lists(lists, queries, source.limit if isinstance(source, Filtered) else math.inf)
        sweep_across(source, queries, cupy.concatenate([queries, others]), False, lists, progress)
