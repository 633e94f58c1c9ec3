"""Z from merges that are in order, by tree contraction, with no loop over them in one thread.

The merges are the edges of a tree on the rows, and edge e makes node n + e of the dendrogram. At
each level every node takes its first edge, and the nodes so joined become one node of the next
level, which has at most half as many. That node is named for its *core*, the first of those edges.
It then grows, an edge at a time, until its own first edge at the next level takes it. The edges of
that growth are a *chain* in the dendrogram: each is the parent of the one before.

Sao, Prokopenko and Lebrun-Grandie, "PANDORA: a parallel dendrogram construction algorithm for
single linkage clustering on GPU" (2024), contract the tree in this way.
"""

from typing import NamedTuple

import numpy as np

from gpuclust.backend.links import link_equal_keys, link_to_roots
from gpuclust.backend.protocol import Backend
from gpuclust.jit.atomics import atomic_min
from gpuclust.jit.decorators import Array, formula
from gpuclust.jit.hints import natural


class _Contraction(NamedTuple):
    n: int
    ends: Array  # edges x 2: the nodes that each joins, at the level that contracts it
    first_edge: Array  # of each node, or the number of edges if it has none
    core: Array  # of the node that each edge was contracted into


@formula
def _offer_edge(i: int, edges: Array, tree: _Contraction, moves_up: bool) -> None:
    """Offer an edge to both its ends. Above the rows, it first moves them up a level."""
    edge = natural(edges[i])
    for side in range(2):
        node = natural(tree.ends[edge, side])
        if moves_up:
            node = natural(tree.n + tree.core[natural(tree.first_edge[node])])
            tree.ends[edge, side] = node
        atomic_min(tree.first_edge, node, edge)


@formula
def _point_at_core(i: int, edges: Array, tree: _Contraction, is_left: Array) -> None:
    """An edge that one end has taken points at the other end's, which is nearer to their core."""
    edge = natural(edges[i])
    a = tree.first_edge[natural(tree.ends[edge, 0])]
    b = tree.first_edge[natural(tree.ends[edge, 1])]
    is_left[i] = max(a, b) < edge
    tree.core[edge] = edge if is_left[i] else min(a, b)


@formula
def _find_chain(edge: int, tree: _Contraction, chain: Array) -> None:
    """Climb to the node that is still growing when this edge is made. Its core names the chain."""
    core = natural(tree.core[edge])
    while tree.first_edge[natural(tree.n + core)] < edge:
        core = natural(tree.core[natural(tree.first_edge[natural(tree.n + core)])])
    chain[edge] = core


@formula
def _child_at(edge: int, side: int, tree: _Contraction, chains: tuple, leaves: Array) -> int:
    """The number of a child: all that a node grew to if it took this edge, or the edge before."""
    (previous, last), node = chains, natural(tree.ends[edge, side])
    if tree.first_edge[node] != edge:
        return tree.n + 1 + previous[edge]
    return leaves[node] if node < tree.n else tree.n + 1 + last[natural(node - tree.n)]


@formula
def _write_row(
    edge: int, tree: _Contraction, chains: tuple, leaves: Array, heights: Array, Z: Array
) -> None:
    a, b = _child_at(edge, 0, tree, chains, leaves), _child_at(edge, 1, tree, chains, leaves)
    Z[edge, 0], Z[edge, 1], Z[edge, 2] = min(a, b), max(a, b), heights[edge]


def dendrogram(
    backend: Backend, first: Array, second: Array, heights: Array, leaves: Array
) -> Array:
    """Z of the edges from `first` to `second`, whose ends are places in `leaves`."""
    xp, n, count = backend.xp, len(leaves), len(heights)
    ends, core = xp.empty((count, 2), np.uint32), xp.empty(count, np.int32)
    ends[:, 0], ends[:, 1] = first, second
    tree = _Contraction(n, ends, xp.full(n + count, count, np.int64), core)
    edges = xp.arange(count, dtype=np.int32)
    while len(edges):
        is_left = xp.empty(len(edges), bool)
        backend.each(_offer_edge, len(edges), edges, tree, len(edges) < count)
        backend.each(_point_at_core, len(edges), edges, tree, is_left)
        link_to_roots(backend, core, edges)
        edges = edges[xp.flatnonzero(is_left)]
    backend.each(_find_chain, count, tree, chain := xp.empty(count, np.int32))
    chains, Z = link_equal_keys(backend, chain, count), xp.empty((count, 3))
    backend.each(_write_row, count, tree, chains, leaves, heights, Z)
    return Z
