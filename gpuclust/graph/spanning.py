"""Single linkage on edges alone: their minimum spanning forest, by Boruvka's rounds."""

import math

import numpy as np

from gpuclust.clusters.interface import NOBODY, tie_order
from gpuclust.jit.compiler import call
from gpuclust.jit.decorators import Array, formula
from gpuclust.jit.hints import natural
from gpuclust.runtime.progress import Progress
from gpuclust.runtime.slices import interruptibly


@formula
def _find_least_edges(edges: Array, part: Array, best: Array, least: Array) -> int:
    """Moves the edges between parts to the front, and gives their count."""
    count = 0
    for k in range(len(edges)):
        a, b, value = natural(edges[k].owner), natural(edges[k].other), edges[k].value
        edge = edges[natural(count)]
        edge.owner, edge.other, edge.value = a, b, value
        is_between = part[a] != part[b]
        for end in natural(part[a]), natural(part[b]):
            if is_between & (value <= least[end]):
                rival = edges[max(best[end], 0)]
                if value < least[end] or tie_order(a, b) < tie_order(rival.owner, rival.other):
                    best[end], least[end] = count, value
        count += is_between
    return count


def spanning_forest(edges: Array, n: int, progress: Progress) -> Array:
    """Its edges, in no order. Of ties, the first in pdist order wins. It overwrites `edges`."""
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    parts, forest = n, [edges[:0]]
    part = np.arange(parts, dtype=np.int32)
    while len(edges):
        best, least = np.full(parts, NOBODY, np.int32), np.full(parts, math.inf)
        count = interruptibly(len(edges), call, _find_least_edges, edges, part, best, least)
        edges, is_chosen = edges[:count], np.zeros(count, bool)
        is_chosen[best[best != NOBODY]] = True
        forest.append(chosen := edges.take(np.flatnonzero(is_chosen)))
        ends = part[chosen["owner"]], part[chosen["other"]]
        parts, joined = connected_components(coo_array((np.ones(len(chosen)), ends), (parts,) * 2))
        part = joined[part]
        progress.advance(len(chosen))
    return np.concatenate(forest)
