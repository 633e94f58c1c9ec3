"""The search for many dimensions: candidate lists, refilled by sweeps over all clusters.

A query goes to its list, then to a sweep through the filter, and only then to an exact sweep.
"""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial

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
    tighten,
    unite_lists,
)
from gpuclust.clusters.matrix import Matrix
from gpuclust.clusters.members import Members
from gpuclust.clusters.quantised import Quantised, Screened
from gpuclust.jit.decorators import Array, Record
from gpuclust.runtime.progress import Progress
from gpuclust.search.filter import filtered
from gpuclust.search.member_values import member_rows, rows_an_item, tabulate
from gpuclust.search.turns import Position, Turns, refill_in_turns, sweep_in_turns, without
from gpuclust.tiles.fill import work_of_a_pair

LIST_LENGTH = 16
# With no filter, uniting lists takes exact distances one at a time. Past this many members, tiles
# refill a list sooner.
_MOST_UNITED = 32
_NO_SWEEP, _QUANTISED_SWEEP, _EXACT_SWEEP = range(3)


class ListSearch:
    def __init__(
        self,
        backend: Backend,
        clusters: Record,
        neighbours: Neighbours,
        progress: Progress,
        batch: Batch = PLAIN,
        stop: float = math.inf,
        coded_rows: Quantised | None = None,
        length: int = LIST_LENGTH,
    ) -> None:
        """A caller may pass its quantised copy of members' rows, if they lie in no tight groups."""
        xp, slots = backend.xp, len(clusters.name)
        self._backend, self._clusters, self._neighbours = backend, clusters, neighbours
        self._progress, self._batch, self._task = progress, batch, batch.task_size(backend)
        group = clusters.group if isinstance(clusters, Components) else xp.arange(slots)
        self._lists = blank_lists(xp, length, group, clusters.name)
        self._merged: tuple[Array, Array] | None = None
        self._is_open, self._most_members = xp.empty(slots, bool), 1
        self._stop = math.inf if isinstance(clusters, Matrix) else stop
        self._filter = filtered(backend, clusters, stop, coded_rows)
        # Slots whose neighbours the quantised copy could not tell apart. They skip it from now on.
        self._skips_filter = xp.full(slots, self._filter is not None and self._filter.is_blind)
        self._exact = self._filter.exact if self._filter else clusters
        self._bounds = self._filter.bounds if self._filter else clusters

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
        if self._filter is not None:
            self._filter.encode(live)
        if (saved := self._batch.journal.unfinished("lists")) is not None:
            queries = self._resume(saved, queries, live)
        if self._merged is not None:
            kept, gone = map(self._batch.share_of, self._merged)
            self._each(unite_lists, self._value_source(kept, gone, are_exact=False), kept, gone)
            self._batch.pool(self._backend, kept, self._lists[:3])
            self._merged = None
        self._may_save(_NO_SWEEP, (live[:0], live[:0]), Position(1, 0))
        queries = self._look_up(queries, are_stale=True)
        if len(queries) and self._filter is not None:
            if len(filterable := queries[~self._skips_filter[queries]]):
                self._refill_by_keys(filterable, self._others(filterable, live))
                queries = self._look_up(queries)
            self._skips_filter[queries] = True
        if len(queries):
            if self._filter is not None and not self._has_groups():
                # Sorting by length brings a tight group together, so the screen skips other tiles.
                argsort, term = self._backend.xp.argsort, self._filter.quantised.term
                queries, live = queries[argsort(term[queries])], live[argsort(term[live])]
                if self._batch.ranks.size > 1:  # each kind of device has a copy of its own
                    first = self._batch.ranks.of_first(self._backend.get((queries, live)))
                    queries, live = self._backend.put(first)
            self._refill_exactly(queries, self._others(queries, live))

    def _each(self, body: Record, clusters: Record, *first: Array) -> None:
        self._backend.each(body, len(first[0]), *first, self._lists, clusters, self._neighbours)

    def _value_source(self, *sources: Array, are_exact: bool) -> Record:
        """The record whose `value_within` gives values, or bounds, for those slots' lists."""
        backend, members = self._backend, self._clusters
        if isinstance(members, Members) and len(sources[0]) and backend.longest_item < math.inf:
            length = rows_an_item(backend, members)
            if self._most_members**2 * LIST_LENGTH <= length:  # once past this, it stays so
                self._most_members = int(members.count.max())
            if self._most_members**2 * len(sources) * LIST_LENGTH > length:
                if self._filter is not None and not are_exact:
                    members = members._replace(points=self._filter.of_entries)
                owner = self._neighbours.owner
                return tabulate(backend, members, self._lists, owner, sources, length)
        return self._exact if are_exact else self._bounds

    def _look_up(self, queries: Array, are_stale: bool = False) -> Array:
        """Answer queries from their lists. Gives those that still need a sweep."""
        if not len(queries):
            return queries
        backend, batch = self._backend, self._batch
        own = batch.share_of(queries)
        if are_stale and self._filter is not None and not isinstance(self._clusters, Components):
            self._each(tighten, self._value_source(own, are_exact=False), own)
        is_open = backend.xp.empty(len(own), bool)
        self._each(look_up, self._value_source(own, are_exact=True), own, is_open, self._stop)
        # Ranks share only the answers. Each keeps its own updates to the lists.
        self._is_open[own] = is_open
        batch.pool(backend, own, (*self._neighbours[:2], self._is_open))
        return queries[self._is_open[queries]]

    def _others(self, queries: Array, live: Array) -> Array:
        return without(self._backend, live, queries, self._lists)

    def _may_save(self, sweep: int, sides: tuple[Array, Array], position: Position) -> None:
        """Let a checkpoint save the lists, or a resumed job would sweep for every cluster again."""
        state = *self._lists[:3], self._skips_filter, *sides, np.array([sweep, *position])
        self._batch.journal.may_save("lists", lambda: state)

    def _resume(self, saved: tuple[Array, ...], queries: Array, live: Array) -> Array:
        """Finish the sweep that was under way. Gives the queries that it has not answered."""
        *arrays, swept, others = self._backend.put(saved[:-1])
        for own, array in zip((*self._lists[:3], self._skips_filter), arrays, strict=True):
            own[...] = array
        self._merged, (sweep, *position) = None, saved[-1].tolist()
        if sweep == _QUANTISED_SWEEP:
            self._refill_by_keys(swept, others, Position(*position))
            queries = self._look_up(queries)
            self._skips_filter[self._others(self._others(swept, queries), queries)] = True
        elif sweep == _EXACT_SWEEP:
            self._refill_exactly(swept, others, Position(*position))
            return self._others(swept, queries)
        return queries

    @contextmanager
    def _turns(
        self, sweep: int, sides: tuple[Array, Array], start: Position | None, pairs: int
    ) -> Iterator[Turns]:
        work = work_of_a_pair(getattr(self._clusters, "points", None))
        reached = partial(self._may_save, sweep, sides)
        with self._progress.part("searching", pairs, "pairs") as part:
            yield Turns(
                self._batch, self._backend, self._lists, self._task, work, start, reached, part
            )

    def _refill_by_keys(self, queries: Array, others: Array, start: Position | None = None) -> None:
        assert self._filter is not None
        live = self._backend.xp.concatenate([queries, others])
        # The first sweep chooses the screen for all the later ones, which may have more queries.
        if (source := self._filter.source(live, len(live))) is None:
            self._refill_from_members(_QUANTISED_SWEEP, queries, others, start)
            self._lists.floor[queries] = self._lists.bound[queries, -1]
            return
        with self._turns(
            _QUANTISED_SWEEP, (queries, others), start, len(queries) * len(live)
        ) as turns:
            sweep_in_turns(turns, source, queries, others)
        self._backend.each(accept_keys, len(queries), queries, self._lists, self._filter.of_entries)

    def _has_groups(self) -> bool:
        """Whether any cluster of members stands for more than one row, by merges or by weight."""
        return isinstance(self._clusters, Members) and bool(self._clusters.size.max() > 1)

    def _exact_source(self) -> Record:
        clusters = self._clusters
        if isinstance(clusters, Matrix):
            return clusters.values
        source = clusters if isinstance(clusters, Centres) else clusters.points
        if self._filter is None:
            return source
        return Screened(source, self._filter.quantised, self._filter.of_entries.pair)

    def _refill_exactly(self, queries: Array, others: Array, start: Position | None = None) -> None:
        if self._has_groups():
            self._refill_from_members(_EXACT_SWEEP, queries, others, start)
        else:
            pairs = len(queries) * (len(queries) + len(others))
            with self._turns(_EXACT_SWEEP, (queries, others), start, pairs) as turns:
                sweep_in_turns(turns, self._exact_source(), queries, others)
        self._each(accept_exact, self._clusters, queries, self._stop)

    def _refill_from_members(
        self, sweep: int, queries: Array, others: Array, start: Position | None
    ) -> None:
        backend, members = self._backend, self._clusters
        live = backend.xp.sort(backend.xp.concatenate([queries, others]))
        pairs = int(members.count[queries].sum()) * len(members.name)
        quantised = self._filter.quantised if self._filter and sweep == _QUANTISED_SWEEP else None

        def refill(some: Array) -> None:
            for slots, values in member_rows(
                backend, members, some, live, turns.progress, quantised
            ):
                backend.select(values, slots, live, self._lists)

        with self._turns(sweep, (queries, others), start, pairs) as turns:
            refill_in_turns(turns, refill, queries, pairs)
