"""Rows of the matrix for just the clusters of members that are about to merge.

Where one cluster swallows the others one by one, going back to its members for each merge would
take cubic time. Its row is updated instead. Which rows are held changes roundings, so that
depends on the input alone.

A cluster whose row is dropped keeps a list of its nearest. When its neighbour merges, it takes the
next on the list that has not: a union answers for its own pairs. So a row is seldom made twice.
"""

import math
from typing import NamedTuple

import numpy as np

from gpuclust.backend.mirror import Mirror
from gpuclust.backend.protocol import Backend
from gpuclust.batch.batch import Batch
from gpuclust.clusters.interface import NOBODY, Neighbours, is_nearer, join
from gpuclust.clusters.lists import Lists, blank_lists, offer
from gpuclust.clusters.members import Members
from gpuclust.clusters.updates import updated
from gpuclust.cpu_fallback.backend import CPU
from gpuclust.jit.arithmetic import LARGEST
from gpuclust.jit.decorators import Array, formula
from gpuclust.jit.hints import natural, prefetch
from gpuclust.jit.threads import each
from gpuclust.pairs.sparse import SparsePoints
from gpuclust.runtime.progress import Progress
from gpuclust.search.matrix_scan import StoredScan, place_of
from gpuclust.search.member_values import member_bands
from gpuclust.search.quantised_scan import in_order_of_pairs

WINDOW_BYTES = 2**30
_FEWEST_ROWS = 16
_PREFETCH = 16
# Unlike the length of a `ListSearch`'s lists, this decides which rows are held, and so roundings.
_LIST_LENGTH = 16


class Window(NamedTuple):
    """Some rows of the matrix. Live clusters are numbered afresh, so that a row has no gaps."""

    members: Members
    members_slot: Array  # each slot's number in `members`
    size: Array
    rows: Array  # held rows x slots
    row_of: Array  # each slot's row, or NOBODY
    slot_in: Array  # each row's slot, if `row_of` agrees
    name: Array
    lists: Lists  # a floor of -inf marks a slot that has had none
    listed_size: Array  # each entry's size when it was listed, which any merge changes

    @property
    def state(self) -> tuple[Array, ...]:
        """What `slide` changes, and so a checkpoint needs besides the merges."""
        return self.rows, self.row_of, self.slot_in, *self.lists.contents, self.listed_size

    def is_ready(self, slot: int) -> bool:
        return self.row_of[slot] != NOBODY

    def join(self, kept: int, gone: int, between: float) -> None:
        """Update the union's column in the held rows. `WindowScan` has updated its own row."""
        rows, method, size = self.rows, self.members.method, self.size
        if self.row_of[kept] != NOBODY:
            stored = rows[self.row_of[kept], gone]
            for row in range(len(rows)):
                prefetch(rows, (row + _PREFETCH) * rows.shape[1] + kept)
                prefetch(rows, (row + _PREFETCH) * rows.shape[1] + gone)
                slot, values = self.slot_in[row], rows[row]
                if self.row_of[slot] == row:
                    sizes = size[kept], size[gone], size[slot]
                    values[kept] = updated(method, values[kept], values[gone], stored, sizes)
        join(self.members, self.members_slot[kept], self.members_slot[gone], between)
        size[kept] += size[gone]
        self.row_of[gone] = NOBODY


class WindowScan(StoredScan):
    def search_part(
        self, window: Window, query: int, gone: int, first: int, end: int
    ) -> tuple[int, float]:
        live, partner, best = self.live[first:end], NOBODY, LARGEST
        if window.row_of[query] == NOBODY:  # a merge from a checkpoint, which holds the rows too
            return partner, best
        row, name = window.rows[window.row_of[query]], window.name
        if gone != NOBODY:
            to_gone, method = window.rows[window.row_of[gone]], window.members.method
            between, size_kept, size_gone = row[gone], window.size[query], window.size[gone]
            for i in range(len(live)):
                slot = natural(live[i])
                if slot != query:
                    sizes = size_kept, size_gone, window.size[slot]
                    row[slot] = updated(method, row[slot], to_gone[slot], between, sizes)
        for slot in live:
            found = row[natural(slot)]
            if found <= best and slot != query and is_nearer(found, slot, best, partner, name):
                partner, best = slot, found
        return partner, best


def open_window(members: Members, slots: Array, most_rows: int) -> Window:
    m = len(slots)
    fitting = max(WINDOW_BYTES // (8 * m), _FEWEST_ROWS)
    count = min(1 << fitting.bit_length() - 1, most_rows, m)  # a power of two fills whole tiles
    held = np.zeros((count, m)), np.full(m, NOBODY), np.zeros(count, np.int64)
    name = members.name[slots]
    lists = blank_lists(np, _LIST_LENGTH, np.arange(m), name)
    lists.floor[:] = -math.inf
    return Window(members, slots, members.size[slots], *held, name, lists, lists.bound.copy())


@formula
def _list_row(i: int, queries: Array, window: Window, live: Array, has_merged: Array) -> None:
    """Of the pairs that the query answers for, as in `StoredScan`."""
    query, lists = queries[i], window.lists
    for entry in range(_LIST_LENGTH):
        lists.slot[query, entry], lists.bound[query, entry] = NOBODY, math.inf
    row, last = window.rows[window.row_of[query]], math.inf
    for slot in live[0 if has_merged[query] else place_of(live, query) :]:
        if row[natural(slot)] <= last and slot != query:
            last = offer(lists, query, slot, row[slot])
    lists.floor[query] = last
    for entry in range(_LIST_LENGTH):
        window.listed_size[query, entry] = window.size[lists.slot[query, entry]]


@formula
def _take_next(i: int, queries: Array, window: Window, neighbours: Neighbours) -> None:
    query, lists = queries[i], window.lists
    neighbours.value[query] = lists.floor[query]
    for entry in range(_LIST_LENGTH):
        slot = lists.slot[query, entry]
        is_live = slot != NOBODY and neighbours.owner[slot] == slot
        if is_live and window.size[slot] == window.listed_size[query, entry]:
            neighbours.partner[query], neighbours.value[query] = slot, lists.bound[query, entry]
            return


def _soonest(window: Window, neighbours: Neighbours, live: Array, has_merged: Array) -> Array:
    """The slots with the least values, after every search that needs no new row."""
    is_held = window.row_of != NOBODY
    is_due = (neighbours.partner == NOBODY) & (is_held | (window.lists.floor > -math.inf))
    while True:
        soonest = _least(neighbours.value[live], live, len(window.rows))
        if not len(due := soonest[is_due[soonest]]):
            return soonest
        each(_list_row, int(is_held[due].sum()), due[is_held[due]], window, live, has_merged)
        each(_take_next, len(due), due, window, neighbours)
        is_due[due] = False


@formula
def _hold_row(i: int, values: Array, places: Array, slots: Array, rows: Array) -> None:
    row = rows[places[i]]
    for j in range(len(slots)):
        row[natural(slots[j])] = values[i, j]


def _least(values: Array, slots: Array, count: int) -> Array:
    """The ascending slots whose values are among the least `count`, or tie with those."""
    if len(slots) <= count:
        return slots
    return slots[values <= np.partition(values, count)[count]]


def _wanted(
    window: Window, neighbours: Neighbours, live: Array, held: Array, soonest: Array
) -> Array:
    """The clusters whose pairs come first, their partners, and the largest that are held."""
    rows, row_of, room = window.rows, window.row_of, len(window.rows)
    first = in_order_of_pairs(neighbours, window.name, soonest)[:room]
    pairs = np.column_stack([first, neighbours.partner[first]]).reshape(-1)
    count = window.members.count[window.members_slot[held]]
    order = np.argsort(-count, kind="stable")[: room // 4]
    prey = live[:0]  # the nearest of the cluster that merges next
    if row_of[first[0]] != NOBODY:  # it may swallow about as many as it has members
        values = rows[row_of[first[0]]]
        most = min(window.members.count[window.members_slot[first[0]]], room // 4)
        prey = _least(values[live], live, most)
        prey = prey[np.argsort(values[prey], kind="stable")[:most]]
    # A row that is dropped has to be made again, so few are wanted that may not be needed soon.
    soon = pairs[: room // 2]
    wanted = np.concatenate([pairs[:2], held[order][count[order] > 1], prey, soon, held[::-1]])
    wanted = wanted[wanted != NOBODY]
    wanted = wanted[neighbours.owner[wanted] == wanted]
    return wanted[np.sort(np.unique(wanted, return_index=True)[1])][:room]


def _fill_rows(
    backend: Backend,
    mirror: Mirror,
    window: Window,
    places: Array,
    slots: Array,
    progress: Progress,
) -> None:
    """Fill those rows at those slots. Dense tiles copy their right side, so the few go there."""
    members, rows = window.members, window.rows
    sides = window.members_slot[window.slot_in[places]], window.members_slot[slots]
    work = int(members.count[sides[0]].sum()) * int(members.count[sides[1]].sum())
    is_sparse, done = isinstance(members.points, SparsePoints), 0
    grouped, (left, right) = mirror.on_device(), backend.put(sides if is_sparse else sides[::-1])
    with progress.part("searching", work, "pairs") as part:
        for _, band in member_bands(backend, grouped, left, right, part):
            values, done = backend.get(band), done + len(band)
            some = slice(done - len(band), done)
            if is_sparse:
                each(_hold_row, len(values), values, places[some], slots, rows)
            else:
                each(_hold_row, len(places), values.T, places, slots[some], rows)


def slide(
    backend: Backend,
    mirror: Mirror,
    window: Window,
    scan: WindowScan,
    neighbours: Neighbours,
    progress: Progress,
    batch: Batch,
) -> None:
    """Hold the rows that are wanted next. Every partner must be current, or NOBODY.

    `mirror` is that of the window's members. No value that is held already is made again.
    """
    rows, row_of, slot_in = window.rows, window.row_of, window.slot_in
    live = np.flatnonzero(neighbours.owner == np.arange(len(row_of)))
    held, unheld = live[row_of[live] != NOBODY], live[row_of[live] == NOBODY]
    soonest = _soonest(window, neighbours, live, scan.has_merged)
    wanted = _wanted(window, neighbours, live, held, soonest)
    missing = wanted[row_of[wanted] == NOBODY]
    to_held = rows[row_of[held, None], missing]
    dropped = np.setdiff1d(held, wanted)
    each(_list_row, len(dropped), dropped, window, live, scan.has_merged)
    row_of[dropped] = NOBODY
    places = row_of[missing] = np.setdiff1d(np.arange(len(rows)), row_of[wanted])[: len(missing)]
    slot_in[places] = missing
    if len(own := batch.share_of(places)):
        _fill_rows(backend, mirror, window, own, unheld, progress)
    batch.pool(CPU, own, [rows])
    rows[places, held[:, None]] = to_held
