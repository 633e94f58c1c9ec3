"""The search for many dimensions: candidate lists, refilled by sweeps over all clusters.

A query goes to its list, then to a sweep through the filter, and only then to an exact sweep.
"""

import math

import numpy as np

from gpuclust.backend.protocol import Backend
from gpuclust.batch.batch import PLAIN, Batch
from gpuclust.clusters.centres import Centres
from gpuclust.clusters.components import Components
from gpuclust.clusters.interface import NOBODY, Neighbours
from gpuclust.clusters.lists import (
    accept_exact,
    accept_keys,
    blank_lists,
    combine_floors,
    look_up,
    unite_lists,
)
from gpuclust.clusters.matrix import Matrix
from gpuclust.clusters.members import Members
from gpuclust.clusters.quantised import Keyed
from gpuclust.jit.decorators import Array, Record
from gpuclust.runtime.progress import Progress
from gpuclust.search.filter import ClusterFilter, coded_part
from gpuclust.search.member_values import are_large, member_bands, tabulate
from gpuclust.search.probe import has_tight_groups
from gpuclust.search.turns import Sweep, Turns, refill_in_turns, sweep_in_turns, without
from gpuclust.tiles.fill import work_of_a_pair

LIST_LENGTH = 16
# With no filter, uniting lists takes exact distances one at a time. Past this many members, tiles
# refill a list sooner.
_MOST_UNITED = 32


class ListSearch:
    def __init__(
        self,
        backend: Backend,
        clusters: Record,
        neighbours: Neighbours,
        progress: Progress,
        batch: Batch = PLAIN,
        stop: float = math.inf,
        is_tight: bool | None = None,
        length: int | None = None,
        coded_rows: ClusterFilter | None = None,
    ) -> None:
        """`is_tight` is the answer of `has_tight_groups`, if known. `length` is that of a list.

        `coded_rows` is the filter of an earlier search among components of the same rows.
        """
        xp, slots = backend.xp, len(clusters.name)
        self._backend, self._clusters, self._neighbours = backend, clusters, neighbours
        self._progress, self._batch, self._task_size = progress, batch, batch.task_size(backend)
        group = clusters.group if isinstance(clusters, Components) else xp.arange(slots)
        self._lists = blank_lists(xp, length or LIST_LENGTH, group, clusters.name)
        self._merged: tuple[Array, Array] | None = None  # kept and gone, until their lists unite
        self._is_open, self._are_large = xp.empty(slots, bool), False
        self._stop = math.inf if isinstance(clusters, Matrix) else stop
        # Slots whose neighbours the quantised copy could not tell apart. They skip it from now on.
        self._skips_filter, self._filter = xp.zeros(slots, bool), None
        if not isinstance(clusters, Matrix) and (coded := coded_part(clusters.points)) is not None:
            self._filter = coded_rows or ClusterFilter(backend, clusters, coded, stop)
            if coded_rows is not None:
                coded_rows.serve(clusters)
            # With a stop, keys can still show that a tight group lies beyond it.
            if stop == math.inf:
                is_tight = has_tight_groups(backend, coded) if is_tight is None else is_tight
                self._skips_filter[:] = is_tight

    def before_merging(self, kept: Array, gone: Array) -> None:
        self._each(combine_floors, self._clusters, kept, gone)
        if self._filter is not None:
            self._filter.before_merging(kept, gone)
        elif isinstance(members := self._clusters, Members):
            is_large = members.count[kept] + members.count[gone] > _MOST_UNITED
            self._lists.slot[kept[is_large]], self._lists.floor[kept[is_large]] = NOBODY, 0.0
            kept, gone = kept[~is_large], gone[~is_large]
        self._merged = kept, gone

    def find(self, queries: Array, live: Array) -> None:
        backend, batch, lists = self._backend, self._batch, self._lists
        self._are_large = self._are_large or are_large(backend, self._clusters, 2 * LIST_LENGTH)
        if self._filter is not None:
            self._filter.encode(live)
        if (saved := batch.journal.unfinished("lists")) is not None:
            queries = self._resume(saved, queries)
        if self._merged is not None:
            kept, gone = map(batch.share_of, self._merged)
            self._each(unite_lists, self._values_for(kept, gone, are_exact=False), kept, gone)
            batch.pool(backend, kept, lists.contents)
            self._merged = None
        self._may_save(Sweep(live[:0], live[:0], by_keys=False))  # with no sweep under way
        queries = self._look_up(queries, are_stale=True)
        if len(queries) and self._filter is not None:
            if len(some := queries[~self._skips_filter[queries]]):
                self.refill(Sweep(some, without(backend, live, some, lists), by_keys=True))
                queries = self._look_up(queries)
            self._skips_filter[queries] = True
        if len(queries):
            if self._filter is not None and not self._has_several_members():
                # Sorting by length brings a tight group together, so keys rule out whole tiles.
                argsort, term = backend.xp.argsort, self._filter.quantised.term
                queries, live = queries[argsort(term[queries])], live[argsort(term[live])]
                if batch.ranks.size > 1:  # each kind of device has a copy of its own
                    queries, live = backend.put(batch.ranks.of_first(backend.get((queries, live))))
            self.refill(Sweep(queries, without(backend, live, queries, lists), by_keys=False))

    def _each(self, body: Record, clusters: Record, *first: Array) -> None:
        self._backend.each(body, len(first[0]), *first, self._lists, clusters, self._neighbours)

    def _values_for(self, *slots: Array, are_exact: bool) -> Record:
        """The record whose `value_within` gives values, or bounds, for those slots' lists."""
        clusters, filter = self._clusters, self._filter
        if self._are_large and len(slots[0]):
            if filter is not None and not are_exact:
                clusters = clusters._replace(points=filter.of_entries)
            return tabulate(self._backend, clusters, self._lists, self._neighbours.owner, slots)
        if filter is None:
            return clusters
        return filter.exact if are_exact else filter.bounds

    def _look_up(self, queries: Array, are_stale: bool = False) -> Array:
        """Answer queries from their lists. Gives those that still need a sweep."""
        if not len(queries):
            return queries
        own = self._batch.share_of(queries)
        is_open = self._backend.xp.empty(len(own), bool)
        if are_stale and self._filter is not None and not isinstance(self._clusters, Components):
            # A first pass by the filter's bounds leaves few entries that need an exact value.
            self._each(look_up, self._values_for(own, are_exact=False), own, is_open, self._stop)
        self._each(look_up, self._values_for(own, are_exact=True), own, is_open, self._stop)
        # Ranks share only the answers. Each keeps its own updates to the lists.
        self._is_open[own] = is_open
        self._batch.pool(self._backend, own, (*self._neighbours[:2], self._is_open))
        return queries[self._is_open[queries]]

    def _may_save(self, sweep: Sweep) -> None:
        """Let a checkpoint save the lists, or a resumed job would sweep for every cluster again."""
        state = *self._lists.contents, self._skips_filter, *sweep[:2], np.array(sweep[2:])
        self._batch.journal.may_save("lists", lambda: state)

    def _resume(self, saved: tuple[Array, ...], queries: Array) -> Array:
        """Finish the sweep that was under way. Gives the queries that it has not answered."""
        *arrays, swept, others = self._backend.put(saved[:-1])
        for own, array in zip((*self._lists.contents, self._skips_filter), arrays, strict=True):
            own[...] = array
        self._merged, sweep = None, Sweep(swept, others, *saved[-1].tolist())
        if len(swept):
            self.refill(sweep)
        if not sweep.by_keys:
            return without(self._backend, queries, swept, self._lists)
        self._skips_filter[self._look_up(swept)] = True
        return queries

    def _has_several_members(self) -> bool:
        """Whether any cluster of members stands for more than one row, by merges or by weight."""
        return isinstance(self._clusters, Members) and bool(self._clusters.size.max() > 1)

    def _exact_source(self) -> Record | None:
        """What a sweep reads its values from. None if they must come from all pairs of members."""
        clusters = self._clusters
        if self._has_several_members():
            return None
        if isinstance(clusters, Matrix):
            return clusters.values
        source = clusters if isinstance(clusters, Centres) else clusters.points
        if self._filter is None:
            return source
        return Keyed(source, self._filter.quantised, self._filter.of_entries.pair)

    def refill(self, sweep: Sweep) -> None:
        """Refill the queries' lists. An exact sweep also answers them."""
        backend, clusters, lists = self._backend, self._clusters, self._lists
        queries, live = sweep.queries, backend.xp.concatenate([sweep.queries, sweep.others])
        filter = self._filter if sweep.by_keys else None
        source = self._exact_source() if filter is None else filter.source_among(live)
        pairs = len(queries) * len(live)
        if source is None:
            live = backend.xp.sort(live)
            pairs = int(clusters.count[queries].sum()) * len(clusters.name)

        def from_members(some: Array) -> None:
            copy = None if filter is None else filter.quantised
            for slots, values in member_bands(backend, clusters, some, live, part, copy):
                backend.select(values, slots, live, lists)

        work, reuses_pairs = self._task_size
        most = max(work // work_of_a_pair(getattr(clusters, "points", None)), 1)
        with self._progress.part("searching", pairs, "pairs") as part:
            turns = Turns(self._batch, backend, lists, most, reuses_pairs, self._may_save, part)
            if source is None:
                refill_in_turns(turns, sweep, from_members, pairs)
            else:
                sweep_in_turns(turns, sweep, source)
        if filter is None:
            self._each(accept_exact, clusters, queries, self._stop)
        elif source is None:
            lists.floor[queries] = lists.bound[queries, -1]
        else:
            backend.each(accept_keys, len(queries), queries, lists, filter.of_entries)
