"""Distances between groups of rows, through the keys of the quantised copy."""

from typing import NamedTuple

import cupy
import numpy as np

from gpuclust.backend.patches import Patch, first_column, row_start, whole_patch
from gpuclust.clusters.bounds import CodedRows, may_reach
from gpuclust.clusters.quantised import Quantised, key_excess
from gpuclust.cpu_fallback.code_panels import write_excess
from gpuclust.jit.arithmetic import larger, to_bits
from gpuclust.jit.atomics import atomic_min
from gpuclust.jit.decorators import Array, Record, formula
from gpuclust.kernels.code_products import RUN
from gpuclust.kernels.folded_keys import Band, Cut, FoldedKeys, cut
from gpuclust.kernels.launch import each, each_pair
from gpuclust.pairs.groups import Groups
from gpuclust.pairs.points import value
from gpuclust.runtime.progress import Progress

# A run that may hold a farthest pair costs about as much as this many exact distances in a tile.
# Ties may make every run one, so it gives up when it has fallen this many behind the tiles.
PAIRS_A_CANDIDATE, SPARE_CANDIDATES = 256, 2**23


@formula
def _greatest_excess(run: int, quantised: Quantised, left: Cut, excess: Array) -> None:
    excess[run] = 0.0
    for row in range(left.start[run], left.start[run + 1]):
        excess[run] = larger(key_excess(quantised, left.slot[row]), excess[run])


class _Search(NamedTuple):
    """For the pairs of rows that may be their groups' farthest."""

    quantised: Quantised
    left: Cut
    right: Cut
    run_excess: Array  # the greatest `key_excess` of each left run
    row_excess: Array  # that of each right row
    greatest: Patch  # the greatest key so far of each pair of groups


@formula
def _reached_entry(search: _Search, run: int, row: int, key: float) -> int:
    """The entry of a left run's and a right row's groups. -1 if the key is too low to matter."""
    right, greatest = search.right, search.greatest
    a, b = search.left.group[run], right.group[right.part[row]]
    if b < first_column(greatest, a):
        return -1
    entry, excess = row_start(greatest, a) + b, search.run_excess[run] + search.row_excess[row]
    return entry if may_reach(search.quantised, key, excess, greatest.out[entry]) else -1


@formula
def _mark_candidate(i: int, j: int, search: _Search, band: Band, is_candidate: Array) -> None:
    key = np.float64(band.folded[i, j])
    is_candidate[i, j] = _reached_entry(search, band.first_run + i, band.first + j, key) >= 0


@formula
def _measure(
    k: int, lane: int, search: _Search, band: Band, marked: Array, points: Record, negated: Array
) -> None:
    """A lane takes each row of the run. `negated` has the distances' bits, with a minus sign."""
    i, j = divmod(marked[k], len(search.right.slot) - band.first)
    run, left, row = band.first_run + i, search.left, band.first + j
    if left.start[run] + lane < left.start[run + 1]:
        a, b = left.slot[left.start[run] + lane], search.right.slot[row]
        entry = _reached_entry(search, run, row, value(search.quantised, a, b))
        if entry >= 0:
            atomic_min(negated, entry, -to_bits(value(points, a, b)))


def _fill_farthest(
    rows: CodedRows, left: Cut, right: Cut, patch: Patch, progress: Progress
) -> bool:
    quantised, excesses = rows.quantised, (cupy.empty(len(left.group)), cupy.empty(len(right.slot)))
    each(_greatest_excess, len(left.group), quantised, left, excesses[0])
    each(write_excess, len(right.slot), quantised, right.slot, excesses[1])
    search = _Search(
        quantised, left, right, *excesses, patch._replace(out=cupy.empty_like(patch.out))
    )
    negated, allowed = patch.out.view(np.int64), SPARE_CANDIDATES
    negated.fill(0)
    for band, pairs in FoldedKeys(quantised, right, True).fill(left, search.greatest):
        is_candidate = cupy.empty((len(band.folded), len(right.slot) - band.first), bool)
        each_pair(_mark_candidate, *is_candidate.shape, search, band, is_candidate)
        candidates = cupy.flatnonzero(is_candidate)
        if (allowed := allowed + pairs // PAIRS_A_CANDIDATE - len(candidates)) < 0:
            return False
        each_pair(_measure, len(candidates), RUN, search, band, candidates, rows.points, negated)
        progress.advance(pairs)
    cupy.negative(negated, out=negated)
    return True


def _cut(groups: Groups, count: int, *, is_left: bool) -> Cut:
    """The first `count` groups."""
    start = groups.start[: count + 1]
    return cut(groups.points.chosen[: int(start[-1])], start, groups.weight, groups.mass, is_left)


def coded_group_distances(
    left: Groups, right: Groups | None, out: Array, progress: Progress
) -> bool:
    if not len(out):
        return True
    patch = whole_patch(out, len(left.mass), right and len(right.mass))
    runs = _cut(left, patch.bottom, is_left=True)
    pieces = _cut(right or left, patch.end, is_left=False)
    if left.farthest:
        return _fill_farthest(left.points, runs, pieces, patch, progress)
    for _, pairs in FoldedKeys(left.points.quantised, pieces, False).fill(runs, patch):
        progress.advance(pairs)
    return True
