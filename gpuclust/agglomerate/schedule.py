"""When rounds run and when the sequential driver does, by rules that read exact values alone."""

from functools import partial

from gpuclust.agglomerate.forest import Forest, SearchKind
from gpuclust.agglomerate.rounds import merge_in_rounds
from gpuclust.agglomerate.sequential import merge_in_sequence
from gpuclust.cpu_fallback.backend import CPU
from gpuclust.formulas.matrix import Matrix
from gpuclust.formulas.members import Members
from gpuclust.runtime.backend import Backend
from gpuclust.runtime.progress import Progress
from gpuclust.search.scan import in_order_of_pairs, open_coarse_scan, open_scan
from gpuclust.search.tree import TreeSearch, build_tree, fit_tree
from gpuclust.search.window import open_window, slide

# A finder is built afresh once this share of its clusters is left.
_STRETCH = 0.7
# Clusters of this many times the mean number of members wait for the others to catch up.
_MOST_MEMBERS = 8


def merge_one_by_one(
    backend: Backend, forest: Forest, kind: SearchKind, until: int, progress: Progress
) -> Forest:
    """One sequential stretch, of a forest on the host."""
    clusters, neighbours, live, *_ = forest
    slots = len(clusters.name)
    if isinstance(clusters, Matrix):
        return merge_in_sequence(forest, open_scan(live, slots), until, progress)
    if kind is TreeSearch:
        tree = build_tree(CPU, clusters, live)
        fit_tree(CPU, tree, clusters, neighbours.owner)
        # A cluster that swallowed the others one by one would go through its members each time.
        until, most = max(until, len(live) // 4), _MOST_MEMBERS * slots // len(live)
        while forest.goes_on(until):
            forest, most = merge_in_sequence(forest, tree, until, progress, None, most), 2 * most
        return forest
    queue = in_order_of_pairs(neighbours, clusters.name)
    if isinstance(clusters, Members):
        window = open_window(clusters)
        make_ready = partial(slide, backend, window, neighbours, progress)
        forest = forest._replace(clusters=window)
        until = max(until, len(live) // 3)
        forest = merge_in_sequence(forest, open_scan(queue, slots), until, progress, make_ready)
        return forest._replace(clusters=clusters)
    until = max(until, int(len(live) * _STRETCH))
    return merge_in_sequence(forest, open_coarse_scan(clusters, queue), until, progress)


def merge_reducible(
    backend: Backend, forest: Forest, kind: SearchKind, until: int, progress: Progress
) -> Forest:
    """Rounds on the device, with a sequential stretch wherever they become thin."""
    while (forest := merge_in_rounds(backend, forest, kind, until, progress)).goes_on(until):
        forest = backend.put(merge_one_by_one(backend, backend.get(forest), kind, until, progress))
        if not forest.goes_on(until):
            break
    return forest


def merge_irreducible(
    backend: Backend, forest: Forest, kind: SearchKind, until: int, progress: Progress
) -> Forest:
    """Centroid and median: the device finds the first neighbours, and the host merges."""
    kind(backend, forest.clusters, forest.neighbours, progress).find(forest.live, forest.live)
    forest = backend.get(forest)
    while forest.goes_on(until):
        forest = merge_one_by_one(backend, forest, kind, until, progress)
    return forest
