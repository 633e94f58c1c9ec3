"""Reducible methods in rounds: every pair of mutual nearest neighbours merges at once.

A union is no nearer than the nearer of its parts, so a cluster whose neighbour survives keeps it,
and the tree is the one that merging the nearest pair each time would give.
Bruynooghe, "Classification ascendante hierarchique des grands ensembles de donnees" (1978).
"""

from gpuclust.agglomerate.forest import Forest, SearchKind
from gpuclust.formulas.clusters import NOBODY, Neighbours, join
from gpuclust.formulas.jit import Array, Record, formula
from gpuclust.formulas.matrix import Matrix, Merges, update_bystander, update_unions
from gpuclust.formulas.members import Members
from gpuclust.runtime.backend import Backend
from gpuclust.runtime.progress import Progress

# Rounds are thin when a merge costs this many searches, or when fewer than one cluster in this
# many merges. The schedule changes roundings, so both count exact quantities only.
THIN_SEARCHES = 24
THIN_CLUSTERS = 512
# Fewer clusters than this finish in rounds however thin, which saves compiling the other driver.
FEW_CLUSTERS = 256


@formula
def _mark_kept(i: int, live: Array, neighbours: Neighbours, name: Array, flags: Array) -> None:
    slot = live[i]
    partner = neighbours.partner[slot]
    flags[i] = neighbours.partner[partner] == slot and name[slot] < name[partner]


@formula
def _join_pair(i: int, kept: Array, gone: Array, clusters: Record, neighbours: Neighbours) -> None:
    join(clusters, kept[i], gone[i])
    neighbours.owner[gone[i]] = kept[i]
    neighbours.partner[kept[i]] = neighbours.partner[gone[i]] = NOBODY


@formula
def _mark_stale(
    i: int, live: Array, neighbours: Neighbours, is_live: Array, is_stale: Array
) -> None:
    slot = live[i]
    partner = neighbours.partner[slot]
    is_live[i] = neighbours.owner[slot] == slot
    is_stale[i] = is_live[i] and (partner == NOBODY or neighbours.partner[partner] == NOBODY)


def _update_matrix(backend: Backend, forest: Forest, live: Array, kept: Array, gone: Array) -> None:
    partner, value, _ = forest.neighbours
    merges, bystanders = Merges(kept, gone, value[gone]), live[partner[partner[live]] != live]
    matrix = forest.clusters
    backend.each_pair(update_bystander, len(bystanders), len(kept), matrix, bystanders, merges)
    backend.each_pair(update_unions, len(kept), len(kept), matrix, merges)


def _search_cost(clusters: Record, queries: Array, live: Array) -> float:
    """In searches from a cluster of the mean size."""
    if isinstance(clusters, Members):
        return int(clusters.count[queries].sum()) * len(live) / len(clusters.count)
    return len(queries)


def merge_in_rounds(
    backend: Backend, forest: Forest, kind: SearchKind, until: int, progress: Progress
) -> Forest:
    """Until at most `until` clusters are left, or the rounds have become thin."""
    xp, (clusters, neighbours, live, _) = backend.xp, forest
    search, queries = kind(backend, clusters, neighbours, progress), live
    while len(live) > until:
        search.find(queries, live)
        is_kept = xp.empty(len(live), bool)
        backend.each(_mark_kept, len(live), live, neighbours, clusters.name, is_kept)
        kept = live[is_kept]
        if not len(kept):  # rounding has made a cycle of neighbours
            if len(queries) == len(live):
                break
            queries = live
            continue
        gone = neighbours.partner[kept]
        forest.gone[forest.merged : forest.merged + len(gone)] = gone
        search.before_merging(kept, gone)
        if isinstance(clusters, Matrix):
            _update_matrix(backend, forest, live, kept, gone)
        backend.each(_join_pair, len(kept), kept, gone, clusters, neighbours)
        is_live, is_stale = xp.empty(len(live), bool), xp.empty(len(live), bool)
        backend.each(_mark_stale, len(live), live, neighbours, is_live, is_stale)
        queries, live = live[is_stale], live[is_live]
        neighbours.partner[queries] = NOBODY
        forest = forest._replace(live=live)
        progress.advance(len(kept))
        if len(live) > FEW_CLUSTERS and (
            _search_cost(clusters, queries, live) > THIN_SEARCHES * len(kept)
            or len(live) > THIN_CLUSTERS * len(kept)
        ):
            break
    return forest
