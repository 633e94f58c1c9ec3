"""The state of an agglomeration, which the rounds and the sequential driver hand to each other."""

import math
from collections.abc import Callable
from typing import NamedTuple, Protocol

import numpy as np

from gpuclust.agglomerate.job import Job
from gpuclust.agglomerate.merges import MergeList, between_slots
from gpuclust.backend.protocol import Backend
from gpuclust.batch.batch import Batch
from gpuclust.clusters.interface import NOBODY, OUT_OF_REACH, ClusterSet, Neighbours, join
from gpuclust.clusters.matrix import Matrix
from gpuclust.cpu_fallback.backend import CPU
from gpuclust.jit.compiler import call
from gpuclust.jit.decorators import Array, Record, formula
from gpuclust.jit.hints import natural
from gpuclust.runtime.progress import Progress
from gpuclust.search.finders import merge
from gpuclust.search.matrix_scan import MatrixScan

_PAIRS_A_CALL = 2**24  # between chances for Ctrl-C, since a merge may go through every slot


class Search(Protocol):
    def find(self, queries: Array, live: Array) -> None:
        """Set the queries' exact nearest neighbours among the live slots, both ascending.

        A query with none within the search's `stop` may get NOBODY, at OUT_OF_REACH.
        """

    def before_merging(self, kept: Array, gone: Array) -> None:
        """Called with a round's merges, before the clusters are joined."""


# The class of a search: `ListSearch` or `TreeSearch`.
SearchKind = Callable[[Backend, ClusterSet, Neighbours, Progress, Batch, float], Search]


class Forest(NamedTuple):
    clusters: ClusterSet
    neighbours: Neighbours
    live: Array  # the slots that hold clusters, ascending
    gone: Array  # in its first `merged` entries, the slots that merged away, children first
    stop: float  # merging may end once every value is above this

    @property
    def within_reach(self) -> Array:
        """The live slots, less those that a search has shown will never merge within `stop`."""
        if self.stop == math.inf:
            return self.live
        return self.live[self.neighbours.value[self.live] != OUT_OF_REACH]

    def goes_on(self, until: int = 1) -> bool:
        """Whether more than `until` clusters are left, and some may be within `stop`."""
        if len(self.within_reach) <= until:
            return False
        return self.stop == math.inf or bool(self.neighbours.value[self.live].min() <= self.stop)

    @property
    def merged(self) -> int:
        return len(self.clusters.name) - len(self.live)


def no_neighbours(backend: Backend, slots: int) -> Neighbours:
    xp = backend.xp
    return Neighbours(xp.full(slots, NOBODY, np.int64), xp.zeros(slots), xp.arange(slots))


def plant(backend: Backend, clusters: ClusterSet, stop: float) -> Forest:
    """A forest in which nothing has merged and no neighbour is known."""
    xp, slots = backend.xp, len(clusters.name)
    neighbours = no_neighbours(backend, slots)
    return Forest(clusters, neighbours, xp.arange(slots), xp.empty(slots, np.int64), stop)


def find_neighbours(job: Job, search: Search, forest: Forest, queries: Array) -> None:
    """`search.find`, unless a checkpoint has its result. Checkpoints then keep that result."""
    journal, (partner, value, _) = job.batch.journal, forest.neighbours
    if (known := journal.recall("neighbours")) is None:
        search.find(queries, forest.live)
        journal.record(
            "neighbours",
            lambda: (queries.astype(np.int32), partner[queries].astype(np.int32), value[queries]),
        )
    else:
        journal.require(np.array_equal(known[0], job.backend.get(queries)))
        partner[queries], value[queries] = job.backend.put(known[1:])


def merges_of(forest: Forest, part: slice | None = None) -> MergeList:
    """All the merges so far, or those of a part of `forest.gone`."""
    gone, name = forest.gone[part or slice(forest.merged)], forest.clusters.name
    _, value, owner = forest.neighbours
    return MergeList(name[owner[gone]], name[gone], value[gone])


def announce_merges(job: Job, forest: Forest, first: int, count: int) -> None:
    """Tell the progress bar and the checkpoint of the merges from `forest.gone[first]` on.

    Every driver must, for every merge: a checkpoint that lacked one would give a wrong tree.
    """
    if count:
        job.batch.journal.note_merges(lambda: merges_of(forest, slice(first, first + count)))
    job.progress.advance(count)


class _Joiner(NamedTuple):
    """A finder that only merges, for clusters that store no values."""

    unused: int = 0

    def merge(self, clusters: ClusterSet, neighbours: Neighbours, kept: int, gone: int) -> None:
        join(clusters, kept, gone, neighbours.value[gone])


@formula
def _repeat(forest: Forest, finder: Record, kept: Array, gone: Array, values: Array) -> None:
    for i in range(len(gone)):
        forest.neighbours.owner[gone[i]], forest.neighbours.value[gone[i]] = kept[i], values[i]
        merge(finder, forest.clusters, forest.neighbours, natural(kept[i]), natural(gone[i]))


def repeat_merges(job: Job, forest: Forest, finder: Record, merges: MergeList) -> None:
    """Make a checkpoint's merges of slots again, on the host. `forest.live` is not updated."""
    kept, gone = merges.first.astype(np.int32), merges.second.astype(np.int32)
    forest.gone[forest.merged :][: len(gone)] = gone
    step = 1 + _PAIRS_A_CALL // len(forest.clusters.name)
    for first in range(0, len(gone), step):
        part = slice(first, first + step)
        call(_repeat, forest, finder, kept[part], gone[part], merges.value[part])
        announce_merges(job, forest, forest.merged + first, len(gone[part]))


def plant_inherited(job: Job, backend: Backend, clusters: ClusterSet) -> Forest:
    """`plant`, with the job's inherited merges made and no neighbour known."""
    if not len(job.inherited.value):
        return plant(backend, clusters, job.stop)
    forest = plant(CPU, backend.get(clusters), job.stop)
    live, is_matrix = forest.live, isinstance(clusters, Matrix)
    finder = MatrixScan.over(live, len(live)) if is_matrix else _Joiner()
    repeat_merges(job, forest, finder, between_slots(job.inherited, forest.clusters.name))
    return backend.put(forest._replace(live=live[forest.neighbours.owner == live]))
