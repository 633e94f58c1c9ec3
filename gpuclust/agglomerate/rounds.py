"""Reducible methods in rounds: every pair of mutual nearest neighbours merges at once.

A union is no nearer than the nearer of its parts, so a cluster whose neighbour survives keeps it,
and the tree is the one that merging the nearest pair each time would give.
Bruynooghe, "Classification ascendante hierarchique des grands ensembles de donnees" (1978).

A `Pacing` ends rounds that merge few pairs. That changes roundings, so it counts and never times.
"""

import numpy as np

from gpuclust.agglomerate.forest import Forest, Search, SearchKind, announce_merges, find_neighbours
from gpuclust.agglomerate.job import Job
from gpuclust.backend.protocol import Backend
from gpuclust.clusters.interface import NOBODY, OUT_OF_REACH, ClusterSet, Neighbours, join
from gpuclust.clusters.matrix import (
    RUN,
    Matrix,
    Merges,
    Others,
    update_along_merge,
    update_along_other,
)
from gpuclust.clusters.members import Members
from gpuclust.clusters.updates import COMPLETE
from gpuclust.jit.decorators import Array, formula
from gpuclust.search.kd_tree.members import CentredMembers, members_of
from gpuclust.search.lists import ListSearch

# A cluster of this many times the mean number of members is large.
OUTGROWN = 4
# Rounds compare members one pair at a time. A window's tiles compare this many in the same time.
_PAIRS_A_LOOK_UP = 24


class Pacing:
    """Picks each round's queries. This one is for clusters whose searches all cost the same."""

    def __init__(self, job: Job, clusters: ClusterSet, has_lists: bool) -> None:
        self._thresholds = job.thresholds if has_lists else job.thresholds._replace(patience=0)
        self._xp, self._wasted = job.backend.xp, 0

    def searched(self, forest: Forest, queries: Array) -> None:
        """Called when the queries have their neighbours, before the merges."""

    def next_queries(self, forest: Forest, stale: Array, merged: int) -> Array | None:
        """Which of the `stale` clusters to search from next. None if rounds are thin."""
        return None if self._is_thin(forest, len(stale), merged) else stale

    def _is_thin(self, forest: Forest, searches: int, merged: int) -> bool:
        left, thresholds = len(forest.within_reach), self._thresholds
        searches = max(searches, thresholds.thin_searches * left // thresholds.thin_clusters)
        excess = searches - thresholds.thin_searches * merged
        self._wasted = max(self._wasted + excess, 0)
        return left > thresholds.few_clusters and self._wasted > thresholds.patience * left


class MemberPacing(Pacing):
    """A search costs as much as the cluster has members, so large ones wait for later rounds."""

    def __init__(self, job: Job, clusters: ClusterSet, has_lists: bool) -> None:
        super().__init__(job, clusters, has_lists)
        self._most_members, self._is_waiting = 1, False

    def next_queries(self, forest: Forest, stale: Array, merged: int) -> Array | None:
        if not len(stale):
            return super().next_queries(forest, stale, merged)
        clusters, left = forest.clusters, len(forest.within_reach)
        counts, rows = members_of(clusters).count[stale], len(clusters.name)
        summary = self._xp.stack([counts.min(), counts.max(), counts.sum()])
        fewest, most, total = summary.tolist()  # so that the host waits for a GPU only once
        if isinstance(clusters, CentredMembers):
            self._most_members = max(self._most_members, OUTGROWN * rows // left)
        if merged * self._thresholds.waiting_clusters < left:
            self._most_members = max(2 * self._most_members, fewest)
        was_waiting, self._is_waiting = self._is_waiting, self._most_members < most
        if self._is_waiting or was_waiting:  # this round does not show how thin the others are
            return stale[counts <= self._most_members] if self._is_waiting else stale
        return None if self._is_thin(forest, total * left // rows, merged) else stale


class ListedMemberPacing(MemberPacing):
    """Without a k-d tree, a value goes through all pairs of two clusters' members.

    A large cluster is the neighbour of many, and each of them would go through it after each of
    its merges. So they wait until some cluster has them for its neighbour.
    """

    def __init__(self, job: Job, members: Members, has_lists: bool) -> None:
        super().__init__(job, members, has_lists)
        self._members, self._last_partner = members, self._xp.arange(len(members.name))
        self._pairs = 0  # pairs of rows that rounds have cost beyond what a window would have

    def searched(self, forest: Forest, queries: Array) -> None:
        partner, count = forest.neighbours.partner[queries], self._members.count
        partner = self._last_partner[queries] = self._xp.where(partner == NOBODY, queries, partner)
        if self._members.method != COMPLETE:  # which mostly stops early, at a far pair of rows
            self._pairs += int((count[queries] * count[partner]).sum())

    def next_queries(self, forest: Forest, stale: Array, merged: int) -> Array | None:
        (partner, _, owner), count, live = forest.neighbours, self._members.count, forest.live
        rows = len(count)
        in_window = 2 * merged * rows * rows // len(live)  # both sides of each merge, to all rows
        self._pairs = max(self._pairs - in_window // _PAIRS_A_LOOK_UP, 0)
        is_window_quicker = 2 * self._pairs * _PAIRS_A_LOOK_UP > rows * rows
        if is_window_quicker and len(live) > self._thresholds.few_clusters:
            return None
        last = self._last_partner[stale] = owner[self._last_partner[stale]]
        large = OUTGROWN * max(rows // len(live), OUTGROWN)
        is_sought = self._xp.zeros(rows + 1, bool)  # the last is for NOBODY
        is_sought[partner[live]] = True
        is_beside_large = (count[last] > large) & (count[last] > count[stale])
        return super().next_queries(forest, stale[is_sought[stale] | ~is_beside_large], merged)


_PACINGS: dict[type, type[Pacing]] = {Members: ListedMemberPacing, CentredMembers: MemberPacing}


def update_matrix(
    backend: Backend, matrix: Matrix, neighbours: Neighbours, live: Array, gone: Array
) -> None:
    """One round's updates, along the rows, since a column costs a page miss at every entry.

    Where two unions meet, the later one in the order of gone slots counts as having merged first.
    """
    xp, size, partner, count = backend.xp, matrix.size, neighbours.partner, len(gone)
    gone = xp.sort(gone)
    kept = partner[gone]
    merges = Merges(kept, gone, neighbours.value[gone], size[kept], size[gone])

    def along_others(others: Others, firsts: Array, ends: Array) -> None:
        runs = -(-count // RUN)
        backend.each_pair(update_along_other, len(ends), runs, matrix, others, merges, firsts, ends)

    def along_merges(others: Others) -> None:
        runs, beyond = -(-len(others.slot) // RUN), xp.searchsorted(others.slot, gone)
        backend.each_pair(update_along_merge, count, runs, matrix, others, merges, beyond)

    # First from the bystanders to every union, and from the parts of a union to the later ones.
    last_part = xp.arange(len(size))
    last_part[kept] = gone
    firsts = xp.searchsorted(gone, last_part[live], side="right")
    along_others(Others(live, size[live]), firsts, xp.full(len(live), count, np.int64))
    bystanders = live[partner[partner[live]] != live]
    along_merges(Others(bystanders, size[bystanders]))
    # Then from each union, as it now stands in its kept slot, to the earlier ones.
    order = xp.argsort(kept)
    unions = Others(kept[order], (merges.kept_size + merges.gone_size)[order])
    along_others(unions, xp.searchsorted(gone, unions.slot), order)
    along_merges(unions)


@formula
def _mark_kept(i: int, live: Array, neighbours: Neighbours, name: Array, flags: Array) -> None:
    """Of two mutual neighbours, the slot of the lower name is kept for their union."""
    slot, partner = live[i], neighbours.partner[live[i]]
    flags[i] = partner != NOBODY and (neighbours.partner[partner] == slot) & (
        name[slot] < name[partner]
    )


@formula
def _join_pair(
    i: int, kept: Array, gone: Array, clusters: ClusterSet, neighbours: Neighbours, is_merged: Array
) -> None:
    join(clusters, kept[i], gone[i], neighbours.value[gone[i]])
    neighbours.owner[gone[i]], is_merged[kept[i]], is_merged[gone[i]] = kept[i], True, True


@formula
def _mark_stale(
    i: int, live: Array, neighbours: Neighbours, is_merged: Array, is_live: Array, is_stale: Array
) -> None:
    """A live cluster is stale if its neighbour has merged, and must then search again."""
    slot, partner = live[i], neighbours.partner[live[i]]
    is_lost = partner == NOBODY or is_merged[partner]
    neighbours.partner[slot] = NOBODY if is_lost else partner
    is_live[i] = neighbours.owner[slot] == slot
    is_stale[i] = is_live[i] & is_lost & (neighbours.value[slot] != OUT_OF_REACH)


def _merge_mutual(backend: Backend, forest: Forest, search: Search) -> tuple[Forest, Array]:
    """Merge all mutual neighbours. Also gives the clusters that are left without a neighbour."""
    xp, (clusters, neighbours, live, *_) = backend.xp, forest
    is_kept, flags = xp.empty(len(live), bool), xp.empty((2, len(live)), bool)
    backend.each(_mark_kept, len(live), live, neighbours, clusters.name, is_kept)
    kept, is_merged = live.take(xp.flatnonzero(is_kept)), xp.zeros(len(clusters.name), bool)
    gone = neighbours.partner.take(kept)
    forest.gone[forest.merged : forest.merged + len(gone)] = gone
    search.before_merging(kept, gone)
    if isinstance(clusters, Matrix):
        update_matrix(backend, clusters, neighbours, live, gone)
    backend.each(_join_pair, len(kept), kept, gone, clusters, neighbours, is_merged)
    backend.each(_mark_stale, len(live), live, neighbours, is_merged, flags[0], flags[1])
    # Counting flags makes the host wait for a GPU, so both sets are counted at once.
    places, left = xp.flatnonzero(flags), len(live) - len(kept)
    return forest._replace(live=live.take(places[:left])), live.take(places[left:] - len(live))


def merge_in_rounds(job: Job, forest: Forest, kind: SearchKind, until: int) -> Forest:
    """Until at most `until` clusters are left, or a round merges too few to repay its searches."""
    backend, clusters, queries = job.backend, forest.clusters, forest.within_reach
    search = kind(backend, clusters, forest.neighbours, job.progress, job.batch, forest.stop)
    has_lists = isinstance(search, ListSearch) and not isinstance(clusters, Matrix)
    pacing = _PACINGS.get(type(clusters), Pacing)(job, clusters, has_lists)
    while queries is not None and forest.goes_on(until):
        before = len(forest.live)
        find_neighbours(job, search, forest, queries)
        pacing.searched(forest, queries)
        searched, (forest, stale) = len(queries), _merge_mutual(backend, forest, search)
        merged = before - len(forest.live)
        announce_merges(job, forest, forest.merged - merged, merged)
        queries = pacing.next_queries(forest, stale, merged)
        if not merged and queries is not None and not len(queries):
            # Nothing can change: rounding has made a cycle of neighbours, or the pacing holds back
            # all stale clusters. Search from every cluster, and if that was just done, give up.
            queries = None if searched == len(forest.within_reach) else forest.within_reach
    return forest
