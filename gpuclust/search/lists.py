"""The search for many dimensions: candidate lists, refilled by sweeps over all clusters.

A query goes to its list, then to a sweep of the coarse copy, and only then to an exact sweep.
"""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial

import numpy as np

from gpuclust.batch.batch import PLAIN, Batch
from gpuclust.distances.banded import work_of_a_pair
from gpuclust.distances.row_sets import widened
from gpuclust.formulas.centres import Centres
from gpuclust.formulas.clusters import NOBODY, Neighbours
from gpuclust.formulas.coarse import FLOAT32_ROUNDING, LONGEST, Coarse, Screened, encode_slot
from gpuclust.formulas.components import Components
from gpuclust.formulas.jit import Array, Record
from gpuclust.formulas.lists import (
    Lists,
    accept_coarse,
    accept_exact,
    combine_floors,
    look_up,
    mark_unanswered,
    unite_lists,
)
from gpuclust.formulas.matrix import Matrix
from gpuclust.formulas.members import Members
from gpuclust.formulas.narrow import NarrowPoints
from gpuclust.formulas.pairs import Euclidean, Squared
from gpuclust.formulas.points import Points
from gpuclust.metrics.prepared import TOP_EXPONENT
from gpuclust.runtime.backend import Backend
from gpuclust.runtime.progress import Progress
from gpuclust.search.member_rows import member_rows
from gpuclust.search.turns import Position, Turns, refill_in_turns, sweep_in_turns, without

LIST_LENGTH = 16
# Uniting lists goes through members pair by pair. Past this many, tiles refill a list sooner.
_MOST_UNITED = 32
_ORIGIN_SAMPLE = 255
_NO_SWEEP, _COARSE_SWEEP, _EXACT_SWEEP = range(3)


def has_squares(points: Record) -> bool:
    """Whether distances follow from dot products of dense rows."""
    return isinstance(points, Points | NarrowPoints) and isinstance(
        points.pair, Euclidean | Squared
    )


def blank_coarse(backend: Backend, points: Record, count: int) -> Coarse:
    """Room for `count` centres within the points' hull. A median origin ignores outliers."""
    xp, (n, d) = backend.xp, points.shape
    sample = widened(backend, points.take(xp.arange(0, n, 1 + n // _ORIGIN_SAMPLE))).rows
    origin = xp.sort(sample, axis=0)[len(sample) // 2].copy()
    is_plain = isinstance(points, Points)
    widest = float(points.rows.max() - points.rows.min()) if is_plain else 2.0 ** (TOP_EXPONENT + 1)
    zoom = 2.0 ** min(math.frexp(LONGEST / math.sqrt(d))[1] - math.frexp(widest)[1] - 1, 500)
    largest_code, dot_error = backend.filter_precision(d)
    scale, term, divisor = (xp.ones(count, np.float32) for _ in range(3))
    codes = xp.zeros((count, d + d % 2), np.int16)
    rounding = FLOAT32_ROUNDING + dot_error
    return Coarse(codes, scale, term, divisor, origin, zoom, largest_code, rounding)


class ListSearch:
    def __init__(
        self,
        backend: Backend,
        clusters: Record,
        neighbours: Neighbours,
        progress: Progress,
        batch: Batch = PLAIN,
    ) -> None:
        xp, slots = backend.xp, len(clusters.name)
        self._backend, self._clusters, self._neighbours = backend, clusters, neighbours
        self._progress, self._batch, self._task = progress, batch, batch.task_size(backend)
        self._lists = Lists(
            slot=xp.full((slots, LIST_LENGTH), NOBODY, np.int32),
            bound=xp.full((slots, LIST_LENGTH), math.inf),
            floor=xp.zeros(slots),
            group=clusters.group if isinstance(clusters, Components) else xp.arange(slots),
            name=clusters.name,
        )
        self._merged: tuple[Array, Array] | None = None
        self._is_uncoded, self._is_open = xp.ones(slots, bool), xp.empty(slots, bool)
        self._was_too_fine = xp.zeros(slots, bool)  # for the coarse copy, which is not tried again
        self._coarse: Coarse | None = None
        if not isinstance(clusters, Matrix) and has_squares(clusters.points):
            self._coarse = blank_coarse(backend, clusters.points, slots)

    def before_merging(self, kept: Array, gone: Array) -> None:
        self._each(combine_floors, kept, gone)
        self._is_uncoded[kept] = True
        if isinstance(members := self._clusters, Members):
            is_large = members.count[kept] + members.count[gone] > _MOST_UNITED
            self._lists.slot[kept[is_large]], self._lists.floor[kept[is_large]] = NOBODY, 0.0
            kept, gone = kept[~is_large], gone[~is_large]
        self._merged = kept, gone

    def find(self, queries: Array, live: Array) -> None:
        if (saved := self._batch.journal.unfinished("lists")) is not None:
            queries = self._resume(saved, queries, live)
        if self._merged is not None:
            kept, gone = map(self._batch.share_of, self._merged)
            self._each(unite_lists, kept, gone)
            self._batch.pool(self._backend, kept, self._lists[:3])
            self._merged = None
        self._may_save(_NO_SWEEP, (live[:0], live[:0]), Position(1, 0))
        queries = self._look_up(queries)
        # The coarse copy bounds the distance of two rows, which says little about members.
        is_coarse = not isinstance(self._clusters, Members) or len(live) == len(self._lists.floor)
        if len(queries) and self._coarse is not None and is_coarse:
            self._encode(live)
            if len(hopeful := queries[~self._was_too_fine[queries]]):
                self._refill_coarsely(hopeful, self._others(hopeful, live))
                queries = self._look_up(queries)
            self._was_too_fine[queries] = True
        if len(queries):
            if self._is_screened():
                # Rows of one tight group have about one length, and so come to share panels.
                argsort, term = self._backend.xp.argsort, self._coarse.term  # type: ignore[union-attr]
                queries, live = queries[argsort(term[queries])], live[argsort(term[live])]
                if self._batch.ranks.size > 1:  # each kind of device has a copy of its own
                    first = self._batch.ranks.of_first(self._backend.get((queries, live)))
                    queries, live = self._backend.put(first)
            self._refill_exactly(queries, self._others(queries, live))

    def _each(self, body: Record, *slots: Array) -> None:
        state = self._lists, self._clusters, self._neighbours
        self._backend.each(body, len(slots[0]), *slots, *state)

    def _look_up(self, queries: Array) -> Array:
        """Gives the queries that are still open."""
        if not len(queries):
            return queries
        backend, batch = self._backend, self._batch
        own = batch.share_of(queries)
        self._each(look_up, own)
        self._each(mark_unanswered, own, is_open := backend.xp.empty(len(own), bool))
        # Only the answers must agree. What it learns about a list stays with this rank.
        self._is_open[own] = is_open
        batch.pool(backend, own, (*self._neighbours[:2], self._is_open))
        return queries[self._is_open[queries]]

    def _others(self, queries: Array, live: Array) -> Array:
        return without(self._backend, live, queries, self._lists)

    def _may_save(self, sweep: int, sides: tuple[Array, Array], position: Position) -> None:
        """Without its lists, a resumed job would sweep for every cluster again."""
        state = *self._lists[:3], self._was_too_fine, *sides, np.array([sweep, *position])
        self._batch.journal.may_save("lists", lambda: state)

    def _resume(self, saved: tuple[Array, ...], queries: Array, live: Array) -> Array:
        """Finish the sweep that was under way. Gives the queries that it has not answered."""
        *arrays, swept, others = self._backend.put(saved[:-1])
        for own, array in zip((*self._lists[:3], self._was_too_fine), arrays, strict=True):
            own[...] = array
        self._merged, (sweep, *position) = None, saved[-1].tolist()
        self._encode(live)
        if sweep == _COARSE_SWEEP:
            self._refill_coarsely(swept, others, Position(*position))
            queries = self._look_up(queries)
            self._was_too_fine[self._others(self._others(swept, queries), queries)] = True
        elif sweep == _EXACT_SWEEP:
            self._refill_exactly(swept, others, Position(*position))
            return self._others(swept, queries)
        return queries

    @contextmanager
    def _turns(
        self, sweep: int, sides: tuple[Array, Array], start: Position | None, pairs: int
    ) -> Iterator[Turns]:
        columns = work_of_a_pair(getattr(self._clusters, "points", None))
        reached = partial(self._may_save, sweep, sides)
        with self._progress.part("searching", pairs, "pairs") as part:
            yield Turns(
                self._batch, self._backend, self._lists, self._task, columns, start, reached, part
            )

    def _encode(self, live: Array) -> None:
        if self._coarse is not None:
            uncoded = live[self._is_uncoded[live]]
            self._backend.each(encode_slot, len(uncoded), uncoded, self._coarse, self._clusters)
            self._is_uncoded[uncoded] = False

    def _refill_coarsely(
        self, queries: Array, others: Array, start: Position | None = None
    ) -> None:
        assert self._coarse is not None
        pairs = len(queries) * (len(queries) + len(others))
        with self._turns(_COARSE_SWEEP, (queries, others), start, pairs) as turns:
            sweep_in_turns(turns, self._coarse, queries, others)
        state = self._lists, self._clusters, self._coarse.zoom
        self._backend.each(accept_coarse, len(queries), queries, *state)

    def _has_groups(self) -> bool:
        return isinstance(self._clusters, Members) and bool(self._clusters.size.max() > 1)

    def _is_screened(self) -> bool:
        return self._coarse is not None and not self._has_groups()

    def _exact_source(self) -> Record:
        clusters = self._clusters
        if isinstance(clusters, Matrix):
            return clusters.values
        source = clusters if isinstance(clusters, Centres) else clusters.points
        return (
            source if self._coarse is None else Screened(source, self._coarse, clusters.points.pair)
        )

    def _refill_exactly(self, queries: Array, others: Array, start: Position | None = None) -> None:
        if self._has_groups():
            self._refill_from_members(queries, others, start)
        else:
            pairs = len(queries) * (len(queries) + len(others))
            with self._turns(_EXACT_SWEEP, (queries, others), start, pairs) as turns:
                sweep_in_turns(turns, self._exact_source(), queries, others)
        self._each(accept_exact, queries)

    def _refill_from_members(self, queries: Array, others: Array, start: Position | None) -> None:
        backend, members = self._backend, self._clusters
        live = backend.xp.sort(backend.xp.concatenate([queries, others]))
        pairs = int(members.count[queries].sum()) * len(members.name)

        def refill(some: Array) -> None:
            for slots, values in member_rows(backend, members, some, live, turns.progress):
                backend.select(values, slots, live, self._lists)

        with self._turns(_EXACT_SWEEP, (queries, others), start, pairs) as turns:
            refill_in_turns(turns, refill, queries, pairs)
