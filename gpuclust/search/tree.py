"""The search for few dimensions: a spatial tree, refitted each round and rebuilt now and then."""

import numpy as np

from gpuclust.batch.batch import PLAIN, Batch
from gpuclust.formulas.centres import Centres
from gpuclust.formulas.clusters import Neighbours
from gpuclust.formulas.components import Components
from gpuclust.formulas.jit import Array, Record
from gpuclust.formulas.pairs import Euclidean
from gpuclust.formulas.points import Points
from gpuclust.formulas.spatial_tree import (
    POSITION_ROUNDING,
    SpatialTree,
    find_in_tree,
    fit_leaf,
    fit_subtree,
    locate,
)
from gpuclust.formulas.tree_members import BoxedMembers, members_of
from gpuclust.runtime.backend import Backend
from gpuclust.runtime.progress import Progress

LEAF_SIZE = 32
_LEVELS_A_LAUNCH = 6
_REBUILD = 3  # when only one in this many of its clusters is left
# For each rank, between chances to save: a second or two in 3 columns, and enough to fill a GPU.
QUERIES_A_TURN = 2**20
# Each of these gets kernels of its own.
_UNROLLED_COLUMNS = 2, 3


def depth_for(count: int) -> int:
    return ((count - 1) // LEAF_SIZE).bit_length()


def _points_of(clusters: Record) -> Points:
    return members_of(clusters).points


def build_tree(backend: Backend, clusters: Record, live: Array) -> SpatialTree:
    """A tree whose boxes are yet to be fitted. At the start, slots are in spatial order already."""
    xp, (rows, pair) = backend.xp, _points_of(clusters)
    (slots, d), count = rows.shape, len(live)
    depth = depth_for(count)
    if count < slots:
        positions = xp.empty((count, d))
        backend.each(locate, count, clusters, live, positions)
        live = live[backend.spatial_order(positions, depth)]
    edges = xp.arange((1 << depth) + 1, dtype=np.int64) * count >> depth
    return SpatialTree(
        box=xp.zeros((4 << depth) * (d + 1)),
        spot=xp.empty(count * (d + 1)),
        slot=live.copy(),
        span=xp.stack([edges[:-1], edges[1:]], axis=1),
        home=xp.empty((slots, 2), np.int32),
        pair=Euclidean() if isinstance(clusters, Centres) else pair,
        rounding=0.0 if isinstance(clusters, Components | BoxedMembers) else POSITION_ROUNDING,
        columns=d,
        unrolled=(0,) * (d + 1 if d in _UNROLLED_COLUMNS else 1),
    )


def fit_tree(backend: Backend, tree: SpatialTree, clusters: Record, owner: Array) -> None:
    backend.each(fit_leaf, len(tree.span), tree, clusters, owner)
    for bottom in range(len(tree.span).bit_length() - 1, 0, -_LEVELS_A_LAUNCH):
        top = max(bottom - _LEVELS_A_LAUNCH, 0)
        backend.each(fit_subtree, 1 << top, tree, top, bottom - top)


class TreeSearch:
    def __init__(
        self,
        backend: Backend,
        clusters: Record,
        neighbours: Neighbours,
        progress: Progress,
        batch: Batch = PLAIN,
    ) -> None:
        self._backend, self._clusters, self._neighbours = backend, clusters, neighbours
        self._batch = batch
        self._tree: SpatialTree | None = None

    def find(self, queries: Array, live: Array) -> None:
        backend, clusters, neighbours = self._backend, self._clusters, self._neighbours
        if self._tree is None or len(live) * _REBUILD < len(self._tree.slot):
            self._tree = build_tree(backend, clusters, live)
        fit_tree(backend, self._tree, clusters, neighbours.owner)
        batch = self._batch
        turn = QUERIES_A_TURN * batch.ranks.size if batch.cuts_steps else len(clusters.name)
        for first in range(0, len(queries), turn):
            batch.journal.may_save()
            own = batch.share_of(queries[first : first + turn])
            backend.each(find_in_tree, len(own), own, self._tree, clusters, neighbours)
            batch.pool(backend, own, neighbours[:2])

    def before_merging(self, kept: Array, gone: Array) -> None:
        """The next fit reads the merges from the clusters."""
