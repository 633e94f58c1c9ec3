"""Bands of distances between rows, folded down each left group and then across each right one."""

from collections.abc import Callable, Iterable
from typing import NamedTuple

import numpy as np

from gpuclust.backend.patches import Patch, first_column, row_start, whole_patch
from gpuclust.backend.protocol import Backend
from gpuclust.jit.decorators import Array, Record, formula
from gpuclust.jit.hints import natural
from gpuclust.pairs.groups import Groups, fold, mean_of
from gpuclust.pairs.points import value
from gpuclust.runtime.progress import Progress

# A larger group is folded in parts, which keeps a GPU's thread under a million instructions.
ROWS_A_FOLD = 2**15


class _Band(NamedTuple):
    values: Array  # some left rows x the right rows from `first` on
    top: int
    first: int
    first_group: int  # that of its top row

    def value(self, i: int, j: int) -> float:
        return self.values[natural(i - self.top), natural(j - self.first)]


@formula
def _fold_down(
    down: int, along: int, left: Groups, band: _Band, source: Record, carries: tuple[Array, Array]
) -> None:
    """A group's column replaces its last row's distance, or is carried on to the next band."""
    (values, top, first, first_group), bottom = band, band.top + len(band.values)
    (carried, carrying), a, j = carries, first_group + down, first + along
    low, high = left.start[a], left.start[a + 1]
    column = carried[j] if low < top else 0.0
    for i in range(max(low, top), min(high, bottom)):
        column = fold(left.farthest, column, left.weight[natural(i)], value(source, i, j))
    if high > bottom:
        carrying[j] = column
    else:
        values[high - 1 - top, along] = column


@formula
def _fold_across(
    down: int, b: int, left: Groups, right: Groups, band: _Band, part: tuple[int, int], patch: Patch
) -> None:
    """Fold in that part of group b's rows. Until the last part, the patch holds the total."""
    a, first, end = band.first_group + down, right.start[b] + part[0], right.start[b + 1]
    if first_column(patch, a) <= b and first < end:
        place = row_start(patch, a) + b
        columns, last = band.values[left.start[a + 1] - 1 - band.top], right.start[b] + part[1]
        total = patch.out[place] if part[0] else 0.0
        for j in range(first, min(last, end)):
            total = fold(left.farthest, total, right.weight[j], columns[j - band.first])
        patch.out[place] = total if last < end else mean_of(total, left.mass[a], right.mass[b])


def fold_bands(
    backend: Backend,
    left: Groups,
    right: Groups | None,
    out: Array,
    fill: Callable[[int, int, Array], Record | None],
    progress: Progress,
    paced: Callable[[range], Iterable[int]] = iter,
) -> None:
    """`Backend.group_distances`, given `fill(top, first, values)` for the rows' own distances.

    In place of filling the band, that may give a source whose `value` takes a left and a right row.
    """
    patch = whole_patch(out, len(left.mass), right and len(right.mass))
    # Without their rows, so that one kernel folds for every metric.
    left, right = left._replace(points=0), (right or left)._replace(points=0)
    xp, start, columns = backend.xp, backend.get(left.start), len(right.weight)
    rows = int(start[patch.bottom])
    height = max(1, min(backend.band_rows(columns), rows))
    scratch, carries = xp.empty(height * columns), (xp.empty(columns), xp.empty(columns))
    longest = int((right.start[1:] - right.start[:-1]).max())
    for top in paced(range(0, rows, height)):
        bottom = min(top + height, rows)
        edges = np.searchsorted(start, [top, bottom - 1, bottom], "right") - 1
        first_group, last_group, first_unfinished = map(int, edges)
        first = int(start[first_column(patch, first_group)])
        span = columns - first
        band = _Band(scratch[: (bottom - top) * span].reshape(-1, span), top, first, first_group)
        source, groups = fill(top, first, band.values) or band, last_group + 1 - first_group
        backend.each_pair(_fold_down, groups, span, left, band, source, carries)
        finished = first_unfinished - first_group
        for done in range(0, longest, ROWS_A_FOLD):
            part = done, done + ROWS_A_FOLD
            backend.each_pair(_fold_across, finished, patch.end, left, right, band, part, patch)
        carries = carries[1], carries[0]
        unwanted = patch.condensed * (bottom - top) * min(bottom - top, span) // 2
        progress.advance(band.values.size - unwanted)
