"""The search for few dimensions: a k-d tree, refitted each round and rebuilt now and then.

It is a balanced tree of boxes over the clusters' centres. Nodes are numbered as in a heap: the root
is 1, and node i lies above 2i and 2i + 1. A cluster's trait is stored as one more coordinate, so
boxes bound it too.
"""

import math
from typing import NamedTuple

import numpy as np

from gpuclust.backend.protocol import Backend
from gpuclust.batch.batch import PLAIN, Batch
from gpuclust.clusters.centres import Centres
from gpuclust.clusters.components import Components
from gpuclust.clusters.interface import SLACK, Neighbours, join
from gpuclust.jit.decorators import Array, Record
from gpuclust.pairs.formulas import Chebychev, Cityblock, Euclidean, Squared, finish
from gpuclust.runtime.progress import Progress
from gpuclust.search.kd_tree import large_clusters
from gpuclust.search.kd_tree.boxes import (
    LEAF_ROOM,
    fit_leaf,
    fit_subtree,
    levels_a_step,
    locate,
    refit_around,
)
from gpuclust.search.kd_tree.members import BoxedMembers, members_of
from gpuclust.search.kd_tree.walk import find_in_tree, lowest_member, walk
from gpuclust.search.member_values import are_large

LEAF_SIZE = LEAF_ROOM
_LEVELS_A_LAUNCH = 6  # a whole number of steps from a node to its children
_REBUILD = 3  # a tree is rebuilt when only one in this many of its clusters is left
# A rank takes this many between chances to save. They last a second or two, and fill a GPU.
QUERIES_A_TURN = 2**20
# These numbers of columns get kernels of their own, with the loops over columns unrolled.
UNROLLED_COLUMNS = 2, 3
# Each of their operations is monotonic even as it is rounded, so a box's bound needs no slack.
_MONOTONIC = Euclidean, Squared, Cityblock, Chebychev


class UnknownTies(NamedTuple):
    """Under these, a walk enters every node that may tie."""

    unused: int = 0


class ExactTies(NamedTuple):
    """For values that a box's bound, once finished, never exceeds even by a rounding.

    Across a gap that dwarfs the other columns, all distances round to a few numbers. Without this,
    every row on one side would be compared with every row on the other.
    """

    pair: Record
    node_name: Array  # the least name under each node

    def first_by_name(self, first_node: int, nodes: int) -> int:
        name, first = self.node_name[first_node:], lowest_member(nodes)
        while nodes:
            first = lowest_member(nodes) if name[lowest_member(nodes)] < name[first] else first
            nodes &= nodes - 1
        return first

    def is_outranked(self, node: int, bound: float, best: float, best_name: int) -> bool:
        floor = finish(self.pair, (bound,))
        return floor > best or (floor == best and self.node_name[node] > best_name)


class KdTree(NamedTuple):
    box: Array  # flat: each node's lows and highs; empty boxes run from inf to -inf
    positions: Array  # flat: the clusters' positions and traits, leaf after leaf
    slot: Array  # leaves x places in a leaf: the cluster at each place
    used: Array  # how many clusters each leaf holds
    home: Array  # slots x 2: each cluster's leaf, and its place there
    points: Record  # the slots' own rows
    pair: Record  # the pair formula that measures the distance to a box
    ties: Record  # `ExactTies` or `UnknownTies`
    # For each column, minus the bits of the largest position that may have been rounded.
    rounded: Array
    has_centres: bool  # or else positions are rows, and exact
    slack: float  # the factor by which rounding may put a bound above its value
    # Only its length counts, as a compile-time constant: columns + 1 if loops are unrolled, else 1.
    unrolled: tuple[int, ...]

    def nearest(self, clusters: Record, query: int) -> tuple[int, float]:
        partner, best, _ = walk(self, clusters, query)
        return partner, best

    def merge(self, clusters: Record, neighbours: Neighbours, kept: int, gone: int) -> None:
        join(clusters, kept, gone, neighbours.value[gone])
        for slot in kept, gone:
            refit_around(self, clusters, neighbours.owner, slot)


def depth_for(count: int) -> int:
    return ((count - 1) // LEAF_SIZE).bit_length()


def _ties(backend: Backend, clusters: Record, slot: Array) -> Record:
    """Single linkage alone searches from every row to the end, so only it meets masses of ties."""
    if not isinstance(clusters, Components) or not isinstance(clusters.points.pair, _MONOTONIC):
        return UnknownTies()
    levels = [clusters.name.take(slot).min(axis=1)]
    while len(levels[-1]) > 1:
        levels.append(backend.xp.minimum(levels[-1][0::2], levels[-1][1::2]))
    return ExactTies(clusters.points.pair, backend.xp.concatenate([levels[-1], *levels[::-1]]))


def build_kd_tree(backend: Backend, clusters: Record, live: Array, owner: Array) -> KdTree:
    """At the start, slots are in k-d order already. `owner` is that of `Neighbours`."""
    xp, points = backend.xp, members_of(clusters).points
    (slots, d), count = points.shape, len(live)
    depth = depth_for(count)
    if count < slots:
        positions = xp.empty((count, d))
        backend.each(locate, count, clusters, live, positions)
        live = live[backend.kd_order(positions, depth)]
    edges = xp.arange((1 << depth) + 1, dtype=np.int64) * count >> depth
    has_centres = not isinstance(clusters, Components | BoxedMembers)
    is_unrolled = d in UNROLLED_COLUMNS
    room = LEAF_ROOM if is_unrolled else -((-count) >> depth)
    slot = live.take(xp.minimum(edges[:-1, None] + xp.arange(room), count - 1))
    tree = KdTree(
        box=xp.zeros((4 << max(depth, 2)) * (d + 1)),
        positions=xp.zeros(slot.size * (d + 1)),
        slot=slot,
        used=edges[1:] - edges[:-1],
        home=xp.empty((slots, 2), np.int32),
        points=points,
        pair=Euclidean() if isinstance(clusters, Centres) else points.pair,
        ties=_ties(backend, clusters, slot),
        rounded=xp.zeros(d, np.int64),
        has_centres=has_centres,
        # A bound on rows has only the roundings of one distance, and five bits lost to its place.
        slack=SLACK if has_centres else 1 + (d + 64) * 2.0**-50,
        unrolled=(0,) * (d + 1 if is_unrolled else 1),
    )
    _fit_tree(backend, tree, clusters, owner)
    return tree


def _fit_tree(backend: Backend, tree: KdTree, clusters: Record, owner: Array) -> None:
    backend.each(fit_leaf, len(tree.used), tree, clusters, owner)
    for bottom in range(len(tree.used).bit_length() - 1, 0, -_LEVELS_A_LAUNCH):
        top = max(bottom - _LEVELS_A_LAUNCH, bottom % levels_a_step(tree))
        if top < bottom:
            backend.each(fit_subtree, 1 << top, tree, top, bottom - top)


class TreeSearch:
    def __init__(
        self,
        backend: Backend,
        clusters: Record,
        neighbours: Neighbours,
        progress: Progress,
        batch: Batch = PLAIN,
        stop: float = math.inf,
    ) -> None:
        """A walk costs little whatever it finds, so `stop` would save nothing."""
        self._backend, self._clusters, self._neighbours = backend, clusters, neighbours
        self._batch = batch
        self._tree: KdTree | None = None
        self._are_large = False
        self._built_of = 0  # how many clusters the tree held when it was built

    def find(self, queries: Array, live: Array) -> None:
        backend, clusters, neighbours = self._backend, self._clusters, self._neighbours
        if self._tree is None or len(live) * _REBUILD < self._built_of:
            self._tree = build_kd_tree(backend, clusters, live, neighbours.owner)
            self._built_of = len(live)
        else:
            _fit_tree(backend, self._tree, clusters, neighbours.owner)
        batch, members = self._batch, members_of(clusters)
        self._are_large = self._are_large or are_large(backend, members, large_clusters.RIVALS)
        turn = QUERIES_A_TURN * batch.ranks.size if batch.cuts_steps else len(clusters.name)
        for first in range(0, len(queries), turn):
            batch.journal.may_save()
            own = batch.share_of(queries[first : first + turn])
            if len(own) and self._are_large:
                large_clusters.find_among_large(backend, own, self._tree, clusters, neighbours)
            else:
                backend.each(find_in_tree, len(own), own, self._tree, clusters, neighbours)
            batch.pool(backend, own, neighbours[:2])

    def before_merging(self, kept: Array, gone: Array) -> None:
        """The next fit reads the merges from the clusters."""
