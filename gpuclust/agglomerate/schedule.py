"""When rounds run and when the sequential driver does, by rules that read exact values alone."""

from functools import partial

import numpy as np

from gpuclust.agglomerate.forest import Forest, SearchKind, plant
from gpuclust.agglomerate.rounds import OUTGROWN, merge_in_rounds
from gpuclust.agglomerate.sequential import merge_in_sequence
from gpuclust.cpu_fallback.backend import CPU
from gpuclust.formulas.clusters import NOBODY
from gpuclust.formulas.jit import Array
from gpuclust.formulas.matrix import Matrix
from gpuclust.formulas.members import Members
from gpuclust.runtime.backend import Backend
from gpuclust.runtime.progress import Progress
from gpuclust.search.scan import in_order_of_pairs, open_coarse_scan, open_scan
from gpuclust.search.tree import TreeSearch, build_tree, fit_tree
from gpuclust.search.window import open_window, slide

# A finder is built afresh once this share of its clusters is left.
_STRETCH = 0.7


def _merge_in_window(
    backend: Backend, forest: Forest, queue: Array, until: int, progress: Progress
) -> Forest:
    """A forest of the queue's clusters, numbered in its order, is merged and written back."""
    (partner, value, owner), window = forest.neighbours, open_window(forest.clusters, queue)
    inner, number = plant(CPU, window, forest.stop), np.full(len(owner) + 1, NOBODY)
    number[queue] = inner.live
    inner.neighbours.partner[:], inner.neighbours.value[:] = number[partner[queue]], value[queue]
    make_ready = partial(slide, backend, window, inner.neighbours, progress)
    inner = merge_in_sequence(inner, open_scan(inner.live, len(queue)), until, progress, make_ready)
    partner[queue] = np.append(queue, NOBODY)[inner.neighbours.partner]
    value[queue], owner[queue] = inner.neighbours.value, queue[inner.neighbours.owner]
    forest.gone[forest.merged :][: inner.merged] = queue[inner.gone[: inner.merged]]
    return forest._replace(live=np.sort(queue[inner.live]))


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
        until, most = max(until, len(live) // 4), OUTGROWN * slots // len(live)
        while forest.goes_on(until):
            forest, most = merge_in_sequence(forest, tree, until, progress, None, most), 2 * most
        return forest
    queue = in_order_of_pairs(neighbours, clusters.name)
    if isinstance(clusters, Members):
        return _merge_in_window(backend, forest, queue, max(until, len(live) // 3), progress)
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
