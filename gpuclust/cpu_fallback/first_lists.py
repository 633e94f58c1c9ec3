"""Starts candidate lists from the first targets of a coarse sweep.

A sweep's empty list takes most of its entries early, only to drop them again. Here the keys are
held instead. Each of 64 groups of them has a least one, and the m-th of those is a limit that at
least m keys meet, and few more.
"""

import math

import numpy as np

from gpuclust.cpu_fallback.launch import each
from gpuclust.cpu_fallback.panels import COARSE_WIDTH, CoarsePanels, coarse_panels, four_targets
from gpuclust.cpu_fallback.simd import load, lowest_bit, mask_bits, store
from gpuclust.formulas.arithmetic import count_ones, smaller
from gpuclust.formulas.coarse import Coarse
from gpuclust.formulas.jit import Array, formula
from gpuclust.formulas.lists import Lists, offer
from gpuclust.runtime import limits

_GROUPS = 4 * COARSE_WIDTH
# Four queries' keys stay in L2 cache, and the codes, which pass once for each four, in L3.
_MOST_TARGETS, _MOST_BYTES = 2**13, 2**23
# Each task has scratch of its own.
_TASKS_A_THREAD = 4


@formula
def _at_most(keys: Array, first: int, limit: float) -> int:
    """A bit for each of _GROUPS keys."""
    bits = 0
    for part in range(0, _GROUPS, COARSE_WIDTH):
        bits |= mask_bits(load(keys, first + part, COARSE_WIDTH) <= limit) << part
    return bits


@formula
def _limit(keys: Array, least: Array, wanted: int) -> float:
    for part in range(0, _GROUPS, COARSE_WIDTH):
        lowest = load(keys, part, COARSE_WIDTH)
        for first in range(part, len(keys), _GROUPS):
            lowest = smaller(load(keys, first, COARSE_WIDTH), lowest)
        store(least, part, lowest)
    limit = math.inf
    for group in range(_GROUPS):
        if least[group] < limit and count_ones(_at_most(least, 0, least[group])) >= wanted:
            limit = least[group]
    return limit


@formula
def _offer_least(query: int, keys: Array, least: Array, targets: Array, lists: Lists) -> None:
    for place in range(len(targets), len(keys)):
        keys[place] = math.inf
    limit = _limit(keys, least, lists.slot.shape[1])
    for first in range(0, len(keys), _GROUPS):
        hits = _at_most(keys, first, limit)
        while hits:
            place = first + lowest_bit(hits)
            hits &= hits - 1
            if place < len(targets):
                offer(lists, query, targets[place], np.float64(keys[place]))


@formula
def _start_task(
    task: int, panels: CoarsePanels, queries: Array, targets: Array, scratch: Array, lists: Lists
) -> None:
    own = queries[task * len(queries) // len(scratch) : (task + 1) * len(queries) // len(scratch)]
    keys, last = scratch[task], len(own) - 1
    for i in range(0, len(own), 4):
        four = own[i], own[min(i + 1, last)], own[min(i + 2, last)], own[min(i + 3, last)]
        for panel in range(len(panels.codes)):
            found = four_targets(panels, panel, four)
            for r in range(4):
                store(keys[r], panel * COARSE_WIDTH, found[r])
        for r in range(min(4, len(own) - i)):
            _offer_least(four[r], keys[r], keys[4], targets, lists)


def start_lists(coarse: Coarse, queries: Array, targets: Array, lists: Lists) -> Array:
    """Offer the first targets to empty lists. Gives the targets that are left for a sweep."""
    some = targets[: min(_MOST_TARGETS, 1 + _MOST_BYTES // coarse.codes[0].nbytes)]
    panels, tasks = coarse_panels(coarse, some), _TASKS_A_THREAD * limits.thread_count()
    # Four queries' keys, and a row for the groups' least.
    scratch = np.empty((tasks, 5, -(-len(some) // _GROUPS) * _GROUPS), np.float32)
    each(_start_task, tasks, panels, queries, some, scratch, lists)
    return targets[len(some) :]
