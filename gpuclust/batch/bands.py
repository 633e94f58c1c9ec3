"""Filling a condensed matrix in bands of whole rows, which ranks share and checkpoints keep."""

from collections.abc import Callable
from time import monotonic

import numpy as np

from gpuclust.backend.protocol import Backend
from gpuclust.batch.batch import Batch
from gpuclust.batch.checkpoint_files import BETWEEN_ROWS
from gpuclust.jit.decorators import Array
from gpuclust.pairs.condensed import row_offset
from gpuclust.runtime.progress import Progress

# `fill(top, part)` writes as many rows from `top` on as fit, as they stand in pdist order.
type Fill = Callable[[int, Array], None]

# Ranks pass bands to each other whole, so a band is at most this many entries, or else one row.
MOST_SHARED_ENTRIES = 2**24
# A user's function may be of any speed, so its bands grow from one row until they take this long.
_SECONDS_A_BAND, _GROWTH = 1.0, 8


def _bands(pairs_before: Array, top: int, most_pairs: int, ranks: int) -> list[tuple[int, int]]:
    """The next range of rows for each rank, with about equally many pairs. Some may be empty."""
    n = len(pairs_before)
    tallest = max(MOST_SHARED_ENTRIES // (n - top), 1) if ranks > 1 else n
    left = pairs_before[min(top + ranks * tallest, n - 1)] - pairs_before[top]
    marks = pairs_before[top] + np.arange(1, ranks + 1) * max(min(most_pairs, -(-left // ranks)), 1)
    ends = np.minimum(np.searchsorted(pairs_before, marks), n - 1).tolist()
    return list(zip([top, *ends], ends, strict=False))


def fill_in_bands(
    batch: Batch,
    backend: Backend,
    fill: Fill,
    pairs_of_rows: Array,
    columns: int | None,
    out: Array,
    progress: Progress,
    to_all: bool = True,
    between: str = BETWEEN_ROWS,
) -> None:
    """Fill `out`, which only rank 0 has unless `to_all`.

    `columns` is the work of one pair, or None for a user's function. `between` tells a checkpoint
    which matrix this is.
    """
    (ranks, journal), n = batch, len(pairs_of_rows)
    if not batch.cuts_steps:
        fill(0, out)
        return
    place = backend.get if out is None or isinstance(out, np.ndarray) else backend.put
    rows, done = np.arange(n), 0
    starts = row_offset(n, rows) + rows + 1  # type: ignore[arg-type]
    for part, values in journal.saved_distances(between):
        out[part], done = place(values), part.stop
    top = int(np.searchsorted(starts, done, "right")) - 1
    work, most_work = np.cumsum(pairs_of_rows) - pairs_of_rows, batch.task_size(backend).work
    most_pairs = most_work // columns if columns else n
    progress.advance(int(work[top]))
    while top < n - 1:
        bands, started = _bands(work, top, most_pairs, ranks.size), monotonic()
        parts, (first, end) = [slice(starts[a], starts[b]) for a, b in bands], bands[ranks.rank]
        own = np.empty(starts[end] - starts[first]) if out is None else out[parts[ranks.rank]]
        if first < end:
            fill(first, own)
        bottom = bands[-1][1]
        if ranks.size > 1:
            passed = (ranks.exchange if to_all else ranks.to_first)(backend.get(own))
            for rank, band in enumerate(passed):
                if rank != ranks.rank:
                    out[parts[rank]] = place(band)
            progress.advance(int(work[bottom] - work[top] - (work[end] - work[first])))
        seconds = monotonic() - started
        pace, top = seconds / (starts[bottom] - starts[top]), bottom
        if to_all and journal.is_worth_saving(pace):  # merging will overwrite the whole matrix
            journal.may_save(distances=out[: starts[bottom]], is_last_chance=bottom == n - 1)
        elif to_all:
            journal.may_save()
        if not columns:
            growth = _SECONDS_A_BAND / max(seconds, _SECONDS_A_BAND / _GROWTH)
            most_pairs = ranks.of_first(min(int(most_pairs * growth) + 1, most_work))
