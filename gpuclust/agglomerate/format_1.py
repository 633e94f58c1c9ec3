"""The merges in a checkpoint of format 1, which holds only the results of one schedule's searches.

Those results speak of slots: the places of the clusters in that schedule's arrays. This module
follows the slots as that schedule did, and computes no distance. It describes files that exist, so
neither its rules nor its constants may follow a change to the drivers.
"""

import math
from collections.abc import Iterator

import numpy as np

from gpuclust.agglomerate.duplicates import first_equal_rows
from gpuclust.agglomerate.job import Job
from gpuclust.agglomerate.merges import NO_MERGES, MergeList, concatenated, copies_merged
from gpuclust.agglomerate.thresholds import Thresholds
from gpuclust.backend.links import link_to_roots
from gpuclust.batch.checkpoint_files import BETWEEN_GROUPS, BETWEEN_ROWS, Entry, between_prepared
from gpuclust.clusters.updates import AVERAGE, COMPLETE, SINGLE, WEIGHTED
from gpuclust.cpu_fallback.backend import CPU
from gpuclust.jit.decorators import Array
from gpuclust.pairs.formulas import Squared, is_zero_on_equal_rows
from gpuclust.pairs.points import PreparedRows
from gpuclust.pairs.sparse import SparsePoints

# That schedule's own. No other field may be read here, since its default may change.
THRESHOLDS = Thresholds(
    few_rows=1024,  # up to this many rows went straight to a matrix, equal ones included
    most_matrix_clusters=16384,  # lists of members gave way to a matrix here, or sooner in a tree
    sequential_clusters=2048,  # a matrix of this many clusters was not renumbered again
)
_NOBODY = -1


class _Slots:
    """The clusters of one numbering, which lasts until `until` of them are left."""

    def __init__(self, name: Array, until: int, has_window: bool = False) -> None:
        self.name, self.until, self.has_window = name, until, has_window
        self.live = np.arange(len(name))
        self.partner, self.value = np.full(len(name), _NOBODY), np.zeros(len(name))

    def merge_mutual(self) -> MergeList:
        live, partner, name = self.live, self.partner, self.name
        other = partner[live]
        kept = live[(other != _NOBODY) & (partner[other] == live) & (name[live] < name[other])]
        gone = partner[kept]
        partner[live[np.isin(other, np.append(kept, gone))]] = _NOBODY
        self.live = live[~np.isin(live, gone)]
        return MergeList(name[kept], name[gone], self.value[gone])

    def merge_in_sequence(self, arrays: tuple[Array, ...]) -> MergeList:
        gone, kept, live, partners, heights, values = arrays[-6:]
        slot = self._in_order_of_pairs() if self.has_window else np.arange(len(self.name))
        gone, kept, live = slot[gone], slot[kept], slot[live]
        _require(np.array_equal(np.sort(np.append(gone, live)), self.live))
        self.partner[live], self.value[live] = np.append(slot, _NOBODY)[partners], values
        self.live = np.sort(live)
        return MergeList(self.name[kept], self.name[gone], heights)

    def _in_order_of_pairs(self) -> Array:
        """A window numbered the live clusters by the value and the names of their nearest pairs."""
        partner = self.partner[self.live]
        own, other = self.name[self.live], self.name[partner]
        keys = np.minimum(own, other) << 32 | np.maximum(own, other)
        keys[partner == _NOBODY] = _NOBODY
        return self.live[np.lexsort((own, keys, self.value[self.live]))]


def _require(fits: bool) -> None:
    if not fits:
        raise IndexError("the entry speaks of other slots")


def _matrix(name: Array) -> _Slots:
    """A matrix was renumbered at a third of its clusters, until few were left."""
    m, few = len(name), THRESHOLDS.sequential_clusters
    return _Slots(name, 1 if m <= few else max(m // 3, few))


def _cluster_merges(entries: list[Entry], slots: _Slots, is_reducible: bool) -> Iterator[MergeList]:
    for (kind, arrays), following in zip(entries, [*entries[1:], None], strict=False):
        if len(slots.live) <= slots.until:
            slots = _matrix(np.sort(slots.name[slots.live]))
        if kind == "sequence":
            yield slots.merge_in_sequence(arrays)
        elif kind == "neighbours":
            queries, slots.partner[arrays[0]], slots.value[arrays[0]] = arrays
            _require(bool(np.isin(queries, slots.live).all()))
            # A sequence of all these clusters means that the search only found its first pairs.
            if is_reducible and _clusters_of_sequence(following) != len(slots.live):
                yield slots.merge_mutual()


def _clusters_of_sequence(entry: Entry | None) -> int | None:
    is_sequence = entry is not None and entry.kind == "sequence"
    return len(entry.arrays[-6]) + len(entry.arrays[-4]) if entry and is_sequence else None


def _spanning_edges(entries: list[Entry], name: Array) -> Iterator[MergeList]:
    """In each round, every component but the largest took the edge that the entry gives it."""
    group: Array = np.arange(len(name))
    sizes: Array = np.ones(len(name))
    for chosen, partner, lengths in (arrays for kind, arrays in entries if kind == "edges"):
        _require(len(chosen) == len(sizes))
        own, parent, largest = np.arange(len(sizes)), group[partner], sizes.argmax()
        parent[largest] = largest
        is_root = (parent[parent] == own) & (own <= parent)
        yield MergeList(name[chosen[~is_root]], name[partner[~is_root]], lengths[~is_root])
        link_to_roots(CPU, root := np.where(is_root, own, parent), own)
        number = (np.cumsum(is_root) - 1)[root]
        group, sizes = number[group], np.bincount(number, sizes)


def _merges(entries: list[Entry], job: Job, slots: _Slots) -> MergeList:
    if job.method.code == SINGLE:
        return concatenated(NO_MERGES, *_spanning_edges(entries, slots.name))
    return concatenated(NO_MERGES, *_cluster_merges(entries, slots, job.method.is_reducible))


def decode_distances(job: Job, entries: list[Entry]) -> tuple[MergeList, str]:
    """The merges of a job on stored distances, and what any saved distances are between."""
    return _merges(entries, job, _matrix(job.backend.get(job.name))), BETWEEN_ROWS


def decode_points(job: Job, points: PreparedRows, entries: list[Entry]) -> tuple[MergeList, str]:
    """As `decode_distances`, for all the prepared rows, in the order of their names."""
    method, first = job.method.code, np.arange(len(job.name))
    few_rows, in_matrix = THRESHOLDS.few_rows, THRESHOLDS.most_matrix_clusters
    if len(first) > few_rows and is_zero_on_equal_rows(points.pair):
        first = job.backend.get(first_equal_rows(job.backend, points))
    name = np.flatnonzero(first == np.arange(len(first)))
    has_centres = method not in (AVERAGE, WEIGHTED) or isinstance(points.pair, Squared)
    has_members = method != SINGLE and (
        method == COMPLETE or isinstance(points, SparsePoints) or not has_centres
    )
    m, between = len(name), BETWEEN_GROUPS
    if entries and entries[0].kind == "order":
        _require(len(order := entries[0].arrays[0]) == m)
        ends_on_matrix = has_members and method != COMPLETE
        until = min(8 * math.isqrt(m), in_matrix) if ends_on_matrix else 1
        slots = _Slots(name[order], until)
    elif m <= (in_matrix if has_members else few_rows):
        slots, between = _matrix(name), between_prepared(m)
    else:
        slots = _Slots(name, in_matrix if has_members else 1, has_window=has_members)
    return concatenated(copies_merged(first), _merges(entries, job, slots)), between
