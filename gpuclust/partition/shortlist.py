"""The rows that may be their cluster's medoid, from sums of Euclidean distances on the grid."""

import numpy as np

from gpuclust.cpu_fallback.atomics import fetch_add
from gpuclust.cpu_fallback.launch import each
from gpuclust.cpu_fallback.simd import as_float32, fetch, lane, load, repeated, store, widened
from gpuclust.formulas.arithmetic import loose_add, mul, sqrt, where
from gpuclust.formulas.jit import Array, Real, Record, formula
from gpuclust.formulas.pairs import Euclidean
from gpuclust.formulas.points import Points
from gpuclust.partition.grid import LANES, Coded, four_dots, grid_around
from gpuclust.partition.labels import Partition
from gpuclust.runtime.progress import Progress

_PANELS_A_BLOCK = 8  # they stay in L2 cache, and share each atomic addition
_PARTS_A_STEP = 256.0
# With a step of the grid in this range, no exact sum overflows, and none ties by underflow.
_LEAST_STEP, _MOST_STEP = 2.0**-900, 2.0**900


@formula
def _lengths(dots: Real, coded: Coded, spans: Array, top: int, j: int) -> Real:
    """From row j to a panel, and 0 in the lanes whose span does not hold j."""
    squares = load(coded.squares, top, LANES) + fetch(coded.squares, j) - (dots + dots)
    first, end = load(spans, top, LANES), load(spans, spans.shape[1] + top, LANES)
    return where(first <= j, where(end > j, sqrt(as_float32(squares)), 0.0), 0.0)


@formula
def _add_lanes(later: Array, j: int, lengths: Real) -> None:
    total = 0.0
    for place in range(LANES):
        total = loose_add(total, np.float64(lane(lengths, place)))
    fetch_add(later, j, int(mul(total, _PARTS_A_STEP)))


@formula
def _sum_block(
    block: int, coded: Coded, panels: Array, spans: Array, earlier: Array, later: Array
) -> None:
    """A pair is met once, from its later row. A row's span is those before it in its cluster."""
    low = block * _PANELS_A_BLOCK
    high = min(low + _PANELS_A_BLOCK, len(panels))
    for j in range(spans[0, low * LANES] // 4 * 4, min(high * LANES, len(coded.pairs)), 4):
        a = b = c = d = repeated(np.float32(0), LANES)
        for panel in range(max(low, j // LANES), high):
            top = panel * LANES
            if spans[0, top] > j + 3:
                break
            dots = four_dots(panels, panel, coded.pairs, j)
            p = _lengths(dots[0], coded, spans, top, j)
            q = _lengths(dots[1], coded, spans, top, j + 1)
            r = _lengths(dots[2], coded, spans, top, j + 2)
            s = _lengths(dots[3], coded, spans, top, j + 3)
            store(earlier, top, load(earlier, top, LANES) + widened((p + q) + (r + s)))
            a, b, c, d = a + p, b + q, c + r, d + s
        _add_lanes(later, j, a)
        _add_lanes(later, j + 1, b)
        _add_lanes(later, j + 2, c)
        _add_lanes(later, j + 3, d)


def may_be_medoids(data: Record, partition: Partition, progress: Progress) -> Array:
    """For each of `partition.members`. All may, unless they are Euclidean points on the host."""
    (_, members, start), n = partition, len(partition.members)
    is_euclidean = isinstance(data, Points) and isinstance(data.pair, Euclidean)
    grid = grid_around(data.rows) if is_euclidean else None
    if grid is None or not _LEAST_STEP < data.pair.unit / grid.zoom < _MOST_STEP:
        return np.ones(n, bool)
    coded, sizes, firsts = grid.code(data.rows, members), np.diff(start), start[:-1]
    spans = np.zeros((2, len(coded.errors)), np.int32)
    spans[:, :n] = firsts.repeat(sizes), np.arange(n)
    earlier, later = np.zeros(len(coded.errors)), np.zeros(len(coded.errors), np.int64)
    blocks = -(-n // (_PANELS_A_BLOCK * LANES))
    with progress.part("shortlist", blocks, "blocks") as part:
        each(_sum_block, blocks, coded, coded.panels(), spans, earlier, later, tick=part.advance)
    sums, errors = earlier[:n] + later[:n] / _PARTS_A_STEP, coded.errors[:n].astype(np.float64)
    doubt = errors * sizes.repeat(sizes) + np.add.reduceat(errors, firsts).repeat(sizes)
    return sums - doubt <= np.minimum.reduceat(sums + doubt, firsts).repeat(sizes)
