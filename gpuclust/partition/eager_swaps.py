"""Swaps made as soon as they are found, as in FasterPAM (Schubert and Rousseeuw, 2021).

Candidates are priced a batch at a time, which suits tiles. The search ends when every row has been
priced since the last swap, so no single swap can improve the result.
"""

from collections.abc import Iterator
from itertools import chain

import numpy as np

from gpuclust.formulas.jit import Array
from gpuclust.partition.medoid_set import MedoidSet

# After a swap, this many of the batch's other improving candidates are priced again at once.
_RUNNERS_UP = 16
# With 12 a medoid, every start ended where the first did.
_FEWEST_PROMISING, _PROMISING_A_MEDOID = 256, 40


def _swap_among(found: MedoidSet, candidates: Array, lowest: Array, is_stale: Array) -> None:
    while len(candidates):
        prices = found.price(candidates).swapping
        lowest[candidates], is_stale[candidates] = prices.min(axis=0), False
        improving = np.flatnonzero(lowest[candidates] < 0)
        ranked = improving[np.argsort(lowest[candidates[improving]], kind="stable")]
        for rank, best in enumerate(ranked):
            if found.swap_if_better(int(prices[:, best].argmin()), int(candidates[best])):
                is_stale[:] = True
                candidates = candidates[ranked[rank + 1 :][:_RUNNERS_UP]]
                break
        else:
            return


def _sweep(found: MedoidSet, rows: Array, lowest: Array, is_stale: Array) -> None:
    """The rows that came closest go first, so that swaps come early."""
    for batch in found.batches(rows[np.argsort(lowest[rows], kind="stable")]):
        _swap_among(found, batch[is_stale[batch]], lowest, is_stale)


def _descend(found: MedoidSet, rows: Array, lowest: Array) -> MedoidSet:
    is_stale = np.ones(len(lowest), bool)
    while is_stale[rows].any():
        _sweep(found, rows, lowest, is_stale)
    return found


def swap_eagerly(starts: Iterator[MedoidSet], seed: int) -> MedoidSet:
    """The first start finds the promising rows, among which the others search cheaply."""
    first = next(starts)
    n, everyone = first.tiles.n, first.tiles.all_rows
    lowest = np.random.default_rng(seed).random(n)
    _sweep(first, everyone, lowest, np.ones(n, bool))
    size = max(_FEWEST_PROMISING, _PROMISING_A_MEDOID * len(first.medoids))
    promising = np.union1d(np.argsort(lowest, kind="stable")[:size], first.medoids)
    ends = (_descend(start, promising, lowest.copy()) for start in chain([first], starts))
    return _descend(min(ends, key=lambda found: found.cost), everyone, lowest)
