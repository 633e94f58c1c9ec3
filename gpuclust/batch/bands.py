"""Filling a condensed matrix in bands of whole rows, which ranks share and checkpoints keep."""

from collections.abc import Callable, Iterator
from time import monotonic
from typing import TypeAlias

import numpy as np

from gpuclust.batch.batch import Batch
from gpuclust.formulas.condensed import row_offset
from gpuclust.formulas.jit import Array
from gpuclust.runtime.backend import Backend
from gpuclust.runtime.progress import Progress

# `fill(top, bottom, part)` writes the rows from `top` up to `bottom`, as they stand in pdist order.
Fill: TypeAlias = Callable[[int, int, Array], None]

# Ranks pass bands to each other whole, so a band is at most this many entries, or else one row.
MOST_SHARED_ENTRIES = 2**24


def _turns(batch: Batch, work: Array, top: int, most_work: int) -> Iterator[list[tuple[int, int]]]:
    """A band for each rank, of about equal work. `work` is that of all the rows before each."""
    n, size = len(work), batch.ranks.size
    while top < n - 1:
        tallest = max(MOST_SHARED_ENTRIES // (n - top), 1) if size > 1 else n
        left = work[min(top + size * tallest, n - 1)] - work[top]
        marks = work[top] + np.arange(1, size + 1) * max(min(most_work, -(-left // size)), 1)
        ends = np.clip(np.searchsorted(work, marks), top + 1, n - 1).tolist()
        yield list(zip([top, *ends], ends, strict=False))
        top = ends[-1]


def fill_in_bands(
    batch: Batch,
    backend: Backend,
    fill: Fill,
    pairs_of_rows: Array,
    columns: int,
    out: Array,
    progress: Progress,
    to_all: bool = True,
) -> None:
    """Unless `to_all`, only rank 0 has an `out`. A row's work is its pairs times `columns`."""
    (ranks, journal), n = batch, len(pairs_of_rows)
    if not batch.cuts_steps:
        fill(0, n - 1, out)
        return
    place = backend.get if out is None or isinstance(out, np.ndarray) else backend.put
    rows, done = np.arange(n), 0
    starts = row_offset(n, rows) + rows + 1  # type: ignore[arg-type]
    for part, values in journal.saved_distances():
        out[part], done = place(values), part.stop
    top = int(np.searchsorted(starts, done, "right")) - 1
    work, most_work = np.cumsum(pairs_of_rows) - pairs_of_rows, batch.task_work(backend) // columns
    progress.advance(int(work[top]))
    started, pace = monotonic(), 0.0
    for bands in _turns(batch, work, top, most_work):
        parts, (first, end) = [slice(starts[a], starts[b]) for a, b in bands], bands[ranks.rank]
        own = np.empty(starts[end] - starts[first]) if out is None else out[parts[ranks.rank]]
        if first < end:
            fill(first, end, own)
        if ranks.size > 1:
            passed = (ranks.exchange if to_all else ranks.to_first)(backend.get(own))
            for rank, band in enumerate(passed):
                if rank != ranks.rank:
                    out[parts[rank]] = place(band)
            others = work[bands[-1][1]] - work[bands[0][0]] - (work[end] - work[first])
            progress.advance(int(others))
        if to_all:
            pace = (monotonic() - started) / (parts[-1].stop - starts[top])
            journal.may_save_distances(out[: parts[-1].stop], pace)
    journal.keep_distances(out, pace)
