"""The search for many dimensions: candidate lists, refilled by sweeps over all clusters.

A query goes to its list, then to a sweep of the coarse copy, and only then to an exact sweep.
"""

import math

import numpy as np

from gpuclust.distances.row_sets import sweep, widened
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

LIST_LENGTH = 16
# Uniting lists goes through members pair by pair. Past this many, tiles refill a list sooner.
_MOST_UNITED = 32
_ORIGIN_SAMPLE = 255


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
        self, backend: Backend, clusters: Record, neighbours: Neighbours, progress: Progress
    ) -> None:
        xp, slots = backend.xp, len(clusters.name)
        self._backend, self._clusters, self._neighbours = backend, clusters, neighbours
        self._progress = progress
        self._lists = Lists(
            slot=xp.full((slots, LIST_LENGTH), NOBODY, np.int32),
            bound=xp.full((slots, LIST_LENGTH), math.inf),
            floor=xp.zeros(slots),
            group=clusters.group if isinstance(clusters, Components) else xp.arange(slots),
            name=clusters.name,
        )
        self._merged: tuple[Array, Array] | None = None
        self._is_uncoded = xp.ones(slots, bool)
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
        if self._merged is not None:
            self._each(unite_lists, *self._merged)
            self._merged = None
        queries = self._look_up(queries)
        # The coarse copy bounds the distance of two rows, which says little about members.
        is_coarse = not isinstance(self._clusters, Members) or len(live) == len(self._lists.floor)
        if len(queries) and self._coarse is not None and is_coarse:
            self._encode(self._coarse, live)
            if len(hopeful := queries[~self._was_too_fine[queries]]):
                self._refill_coarsely(self._coarse, hopeful, live)
                queries = self._look_up(queries)
            self._was_too_fine[queries] = True
        if len(queries):
            self._refill_exactly(queries, live)
            self._each(accept_exact, queries)

    def _each(self, body: Record, *slots: Array) -> None:
        state = self._lists, self._clusters, self._neighbours
        self._backend.each(body, len(slots[0]), *slots, *state)

    def _look_up(self, queries: Array) -> Array:
        """Gives the queries that are still open."""
        self._each(look_up, queries)
        is_open = self._backend.xp.empty(len(queries), bool)
        self._each(mark_unanswered, queries, is_open)
        return queries[is_open]

    def _sweep(self, source: Record, queries: Array, live: Array) -> None:
        is_other = self._backend.xp.ones(len(self._lists.floor), bool)
        is_other[queries] = False
        with self._progress.part("searching", len(queries) * len(live), "pairs") as progress:
            sweep(self._backend, source, queries, live[is_other[live]], self._lists, progress)

    def _encode(self, coarse: Coarse, live: Array) -> None:
        uncoded = live[self._is_uncoded[live]]
        self._backend.each(encode_slot, len(uncoded), uncoded, coarse, self._clusters)
        self._is_uncoded[uncoded] = False

    def _refill_coarsely(self, coarse: Coarse, queries: Array, live: Array) -> None:
        self._sweep(coarse, queries, live)
        self._backend.each(
            accept_coarse, len(queries), queries, self._lists, self._clusters, coarse.zoom
        )

    def _refill_exactly(self, queries: Array, live: Array) -> None:
        clusters = self._clusters
        if isinstance(clusters, Members) and clusters.size.max() > 1:
            for slots, values in member_rows(
                self._backend, clusters, queries, live, self._progress
            ):
                self._backend.select(values, slots, live, self._lists)
        elif isinstance(clusters, Matrix):
            self._sweep(clusters.values, queries, live)
        else:
            source = clusters if isinstance(clusters, Centres) else clusters.points
            if self._coarse is not None:
                source = Screened(source, self._coarse, clusters.points.pair)
                # Rows of one tight group have about one length, and so come to share panels.
                argsort, term = self._backend.xp.argsort, self._coarse.term
                queries, live = queries[argsort(term[queries])], live[argsort(term[live])]
            self._sweep(source, queries, live)
