"""The public `representatives`.

Euclidean rows on the host first get lower bounds on their sums of distances, from the quantised
copy. The row with the least bound is measured, and no row whose bound is above that sum can be the
medoid.
"""

from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np

from gpuclust.aliases import Data, Integers, MetricLike, Noise, Values
from gpuclust.cpu_fallback.code_panels import CodePanels, four_dots, four_from, panel_squares
from gpuclust.inputs.labels import Partition, in_order_of, read_labels
from gpuclust.jit.arithmetic import larger, loose_add, mul, smaller, sqrt, where
from gpuclust.jit.atomics import atomic_add
from gpuclust.jit.decorators import Array, Real, Record, formula
from gpuclust.jit.products import PANEL_ROWS
from gpuclust.jit.simd import as_float64, lane, load, repeated, store
from gpuclust.jit.threads import each
from gpuclust.metrics.dissimilarities import Given, identify
from gpuclust.pairs.formulas import Euclidean
from gpuclust.pairs.points import Points
from gpuclust.partition.coded_rows import coded_panels
from gpuclust.partition.costs import require_finite_cost, rough_cost
from gpuclust.partition.tiles import Tiles, open_tiles
from gpuclust.runtime.progress import Progress

_PANELS_A_BLOCK = 8  # they stay in L2 cache, and share each atomic addition
# Atomic sums are in fixed point. Rounding down and the cap keep them lower bounds, within int64.
_PARTS_A_UNIT, _MOST_PARTS = 2.0**20, 2.0**38
_ROUNDINGS = 1 + 2.0**-16  # covers a block's sums in float32, and a cluster's in float64
_LEAST_UNIT = 2.0**-900  # in a smaller unit than this, exact sums could tie by underflow


@formula
def _lengths(panels: CodePanels, panel: int, dots: Real, slot: int, spans: Array, j: int) -> Real:
    """Bounds from member j to a panel's rows, and 0 for rows whose span does not hold j."""
    lengths, top = sqrt(larger(panel_squares(panels, panel, dots, slot), 0.0)), panel * PANEL_ROWS
    first, end = load(spans, top, PANEL_ROWS), load(spans, spans.shape[1] + top, PANEL_ROWS)
    return where(first <= j, where(end > j, lengths, 0.0), 0.0)


@formula
def _add_lanes(later: Array, j: int, lengths: Real) -> None:
    total = 0.0
    for place in range(PANEL_ROWS):
        total = loose_add(total, np.float64(lane(lengths, place)))
    atomic_add(later, j, int(smaller(mul(total, _PARTS_A_UNIT), _MOST_PARTS)))


@formula
def _sum_block(
    block: int, panels: CodePanels, members: Array, spans: Array, earlier: Array, later: Array
) -> None:
    """Add up a block of panels' bounds. A row's span is the rows before it in its cluster."""
    low, last, zeros = block * _PANELS_A_BLOCK, len(members) - 1, repeated(np.int32(0), PANEL_ROWS)
    high = min(low + _PANELS_A_BLOCK, len(panels.words))
    for j in range(spans[0, low * PANEL_ROWS] // 4 * 4, min(high * PANEL_ROWS, last), 4):
        slots = four_from(members, j, last)
        a = b = c = d = repeated(np.float32(0), PANEL_ROWS)
        for panel in range(max(low, j // PANEL_ROWS), high):
            top = panel * PANEL_ROWS
            if spans[0, top] > j + 3:
                break
            dots = four_dots(panels, panel, slots, zeros)
            p = _lengths(panels, panel, dots[0], slots[0], spans, j)
            q = _lengths(panels, panel, dots[1], slots[1], spans, j + 1)
            r = _lengths(panels, panel, dots[2], slots[2], spans, j + 2)
            s = _lengths(panels, panel, dots[3], slots[3], spans, j + 3)
            store(earlier, top, load(earlier, top, PANEL_ROWS) + as_float64((p + q) + (r + s)))
            a, b, c, d = a + p, b + q, c + r, d + s
        _add_lanes(later, j, a)
        _add_lanes(later, j + 1, b)
        _add_lanes(later, j + 2, c)
        _add_lanes(later, j + 3, d)


def _least_sums(panels: CodePanels, partition: Partition, progress: Progress) -> Array:
    """A lower bound on each member's sum of distances, at the prepared rows' scale."""
    (_, members, start), n = partition, len(partition.members)
    padded, blocks = panels.first_totals.size, -(-len(panels.words) // _PANELS_A_BLOCK)
    spans = np.zeros((2, padded), np.int32)
    spans[:, :n] = start[:-1].repeat(np.diff(start)), np.arange(n)
    earlier, later = np.zeros(padded), np.zeros(padded, np.int64)
    with progress.part("shortlist", blocks, "blocks") as part:
        each(_sum_block, blocks, panels, members, spans, earlier, later, tick=part.advance)
    return (earlier[:n] + later[:n] / _PARTS_A_UNIT) / panels.quantised.zoom


@formula
def _measure_length(i: int, points: Points, members: Array, others: Array, lengths: Array) -> None:
    lengths[i] = rough_cost(points, members[i], points, others[i])


def may_be_medoids(data: Record, partition: Partition, progress: Progress) -> Array:
    """Which of `partition.members` may be medoids: all, unless they are Euclidean on the host."""
    (_, members, start), n = partition, len(partition.members)
    is_euclidean = isinstance(getattr(data, "pair", None), Euclidean)
    panels = coded_panels(data, members) if is_euclidean else None
    if panels is None or data.pair.unit / panels.quantised.zoom < _LEAST_UNIT:
        return np.ones(n, bool)
    bounds, sizes, firsts = _least_sums(panels, partition, progress), np.diff(start), start[:-1]
    least = np.flatnonzero(bounds == np.minimum.reduceat(bounds, firsts).repeat(sizes))
    likeliest, lengths = members[least[least.searchsorted(firsts)]].repeat(sizes), np.empty(n)
    each(_measure_length, n, Points(data.rows, Euclidean()), members, likeliest, lengths)
    return bounds <= np.add.reduceat(lengths * _ROUNDINGS, firsts).repeat(sizes)


@formula
def _sum_row(i: int, tile: Array, totals: Array) -> None:
    total = 0.0
    for j in range(tile.shape[1]):
        total += tile[i, j]
    totals[i] = total


def _medoid(tiles: Tiles, members: Array, candidates: Array, progress: Progress) -> int:
    if len(members) <= 2 or len(candidates) == 1:
        progress.advance(len(members) ** 2)
        return candidates[0]
    progress.advance((len(members) - len(candidates)) * len(members))
    totals = tiles.backend.xp.empty(len(candidates))
    for top, tile in tiles.bands(candidates, members):
        tiles.backend.each(_sum_row, len(tile), tile, totals[top:])
        progress.advance(tile.size)
    totals = tiles.backend.get(totals)
    require_finite_cost(totals.min())
    return candidates[totals.argmin()]


@contextmanager
def tiles_for_medoids(
    given: Given, partition: Partition, device: str | None, progress: bool | None
) -> Iterator[tuple[Tiles, Progress]]:
    pairs = int((np.diff(partition.start) ** 2).sum())
    with (
        Progress(progress, "representatives", pairs, "pairs") as bar,
        open_tiles(given, "representatives", pairs, device, bar) as tiles,
    ):
        yield tiles, bar


def medoids_of(tiles: Tiles, partition: Partition, progress: Progress) -> Array:
    _, members, start = partition
    may_be = may_be_medoids(tiles.source, partition, progress)
    spans = map(slice, start[:-1], start[1:])
    return np.array([_medoid(tiles, members[s], members[s][may_be[s]], progress) for s in spans])


def representatives(
    X_or_y: Data,
    labels: Values,
    metric: MetricLike | None = None,
    *,
    noise: Noise = None,
    missing: str | None = None,
    device: str | None = None,
    progress: bool | None = None,
) -> Integers:
    """Each cluster's medoid: the member whose distances to the others have the least sum.

    Parameters
    ----------
    X_or_y, metric, missing, device, progress
        As for `linkage`.
    labels : n numbers or strings
        The cluster of each row. A Series that has X's row names is matched by them.
    noise : label or list of labels, optional
        Rows with these labels, such as the 0 of a cut by size, are in no cluster.

    Returns
    -------
    rows : a row for each cluster, from 0, in the order of the sorted labels
        Of members with equal sums, the first.

    Raises
    ------
    ValueError, MemoryError
        As for `linkage`, and if there are not n labels.

    See Also
    --------
    kmedoids

    Examples
    --------
    >>> representatives([[0], [1], [3], [10], [14], [15]], ["b", "b", "b", "a", "a", "a"])
    array([4, 1])
    """
    given = identify(X_or_y, metric, resident=True, missing=missing)
    partition = read_labels(in_order_of(labels, given.table), given.n, noise)[0]
    with tiles_for_medoids(given, partition, device, progress) as (tiles, bar):
        return medoids_of(tiles, partition, bar)
