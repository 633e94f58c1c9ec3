"""Reducible methods in rounds: every pair of mutual nearest neighbours merges at once.

A union is no nearer than the nearer of its parts, so a cluster whose neighbour survives keeps it,
and the tree is the one that merging the nearest pair each time would give.
Bruynooghe, "Classification ascendante hierarchique des grands ensembles de donnees" (1978).
"""

from gpuclust.agglomerate.forest import Forest, Search, SearchKind, announce_merges, find_neighbours
from gpuclust.agglomerate.job import Job
from gpuclust.agglomerate.matrix_round import update_matrix
from gpuclust.formulas.clusters import NOBODY, Neighbours, join
from gpuclust.formulas.jit import Array, Record, formula
from gpuclust.formulas.matrix import Matrix
from gpuclust.formulas.members import Members
from gpuclust.formulas.tree_members import CentredMembers, members_of
from gpuclust.runtime.backend import Backend

# Rounds are thin when a merge costs this many searches, or when fewer than one cluster in this
# many merges. The schedule changes roundings, so both count exact quantities only.
THIN_SEARCHES = 24
THIN_CLUSTERS = 512
# Larger clusters of members stop waiting when fewer than one cluster in this many merges.
WAITING_CLUSTERS = 64
# In a spatial tree, only clusters of this many times the mean number of members wait.
OUTGROWN = 4
# Fewer clusters than this finish in rounds however thin, which saves compiling the other driver.
FEW_CLUSTERS = 256


@formula
def _mark_kept(i: int, live: Array, neighbours: Neighbours, name: Array, flags: Array) -> None:
    slot, partner = live[i], neighbours.partner[live[i]]
    flags[i] = partner != NOBODY and (neighbours.partner[partner] == slot) & (
        name[slot] < name[partner]
    )


@formula
def _join_pair(
    i: int, kept: Array, gone: Array, clusters: Record, neighbours: Neighbours, is_merged: Array
) -> None:
    join(clusters, kept[i], gone[i], neighbours.value[gone[i]])
    neighbours.owner[gone[i]], is_merged[kept[i]], is_merged[gone[i]] = kept[i], True, True


@formula
def _mark_stale(
    i: int, live: Array, neighbours: Neighbours, is_merged: Array, is_live: Array, is_stale: Array
) -> None:
    slot, partner = live[i], neighbours.partner[live[i]]
    is_lost = partner == NOBODY or is_merged[partner]
    neighbours.partner[slot] = NOBODY if is_lost else partner
    is_live[i] = neighbours.owner[slot] == slot
    is_stale[i] = is_live[i] & is_lost


def _merge_mutual(backend: Backend, forest: Forest, search: Search) -> tuple[Forest, Array]:
    """Also gives the clusters that are left without a neighbour."""
    xp, (clusters, neighbours, live, *_) = backend.xp, forest
    is_kept, is_live, is_stale = (xp.empty(len(live), bool) for _ in range(3))
    backend.each(_mark_kept, len(live), live, neighbours, clusters.name, is_kept)
    kept, is_merged = live[xp.flatnonzero(is_kept)], xp.zeros(len(clusters.name), bool)
    gone = neighbours.partner[kept]
    forest.gone[forest.merged : forest.merged + len(gone)] = gone
    search.before_merging(kept, gone)
    if isinstance(clusters, Matrix):
        update_matrix(backend, clusters, neighbours, live, gone)
    backend.each(_join_pair, len(kept), kept, gone, clusters, neighbours, is_merged)
    backend.each(_mark_stale, len(live), live, neighbours, is_merged, is_live, is_stale)
    return forest._replace(live=live[xp.flatnonzero(is_live)]), live[xp.flatnonzero(is_stale)]


def merge_in_rounds(job: Job, forest: Forest, kind: SearchKind, until: int) -> Forest:
    """Until at most `until` clusters are left, or the rounds have become thin."""
    backend, progress, clusters, queries = job.backend, job.progress, forest.clusters, forest.live
    search = kind(backend, clusters, forest.neighbours, progress, job.batch)
    most_members, is_waiting = 1, False
    while forest.goes_on(until):
        before = len(forest.live)
        find_neighbours(job, search, forest, queries)
        searched, (forest, queries) = len(queries), _merge_mutual(backend, forest, search)
        left, cost = len(forest.live), len(queries)
        merged = before - left
        announce_merges(job, forest, forest.merged - merged, merged)
        if isinstance(clusters, Members | CentredMembers) and cost:
            # A search costs as much as the cluster has members, so the large ones wait their turn.
            counts = members_of(clusters).count[queries]
            if isinstance(clusters, CentredMembers):
                most_members = max(most_members, OUTGROWN * len(clusters.name) // left)
            if merged * WAITING_CLUSTERS < left:
                most_members = max(2 * most_members, int(counts.min()))
            was_waiting, is_waiting = is_waiting, most_members < int(counts.max())
            if is_waiting or was_waiting:  # this round does not show how thin the others are
                queries = queries[counts <= most_members]
                continue
            cost = int(counts.sum()) * left // len(clusters.name)
        if not merged and not len(queries):  # rounding has made a cycle of neighbours
            if searched == left:
                break
            queries = forest.live
        elif left > FEW_CLUSTERS and (
            cost > THIN_SEARCHES * merged or left > THIN_CLUSTERS * merged
        ):
            break
    return forest
