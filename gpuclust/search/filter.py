"""The filter: a quantised copy of some centres or rows, and its screen, kept in step."""

import math

import numpy as np

from gpuclust.backend.protocol import Backend
from gpuclust.clusters.bounds import Bounds, FarthestKeys, FarthestMembers, interleave
from gpuclust.clusters.components import Components
from gpuclust.clusters.members import Members
from gpuclust.clusters.quantised import (
    FLOAT32_ROUNDING,
    LARGEST_KEY,
    Filtered,
    Quantised,
    encode_slot,
    key_limit,
)
from gpuclust.clusters.updates import COMPLETE
from gpuclust.jit.decorators import Array, Record
from gpuclust.metrics.prepared import TOP_EXPONENT
from gpuclust.pairs.formulas import Euclidean, Squared, rough_of
from gpuclust.pairs.points import NarrowPoints, Points
from gpuclust.pairs.reach import Reach
from gpuclust.search.screen import LOOSENESS, Screen, blank_copy, screen_slots
from gpuclust.search.screen_choice import SWEEP, Demand, choose_screen
from gpuclust.tiles.row_sets import widened

_SAMPLED_ROWS = 255
# Past this many members to a cluster, complete linkage's values are too high for a screen to help.
_MEMBERS_PAST_A_SCREEN = 4


def has_squares(points: Record) -> bool:
    """Whether distances follow from dot products of dense rows."""
    return isinstance(points, Points | NarrowPoints) and isinstance(
        points.pair, Euclidean | Squared
    )


def coded_part(points: Record) -> Record | None:
    """The rows to quantise: `points`, less any column that `Reach` adds. None without a filter."""
    if isinstance(points, Points) and isinstance(points.pair, Reach):
        points = Points(points.rows[:, : points.pair.columns], points.pair.pair)
    return points if has_squares(points) else None


def blank_quantised(backend: Backend, points: Record, count: int) -> Quantised:
    """Room for `count` centres of prepared rows. Medians set its scale, and so no outlier does."""
    xp, (n, d) = backend.xp, points.shape
    sample = widened(backend, points.take(xp.arange(0, n, 1 + n // _SAMPLED_ROWS))).rows
    origin = xp.sort(sample, axis=0)[len(sample) // 2].copy()
    peaks = xp.sort(xp.abs(sample - origin).max(axis=1))
    peaks = peaks[peaks > 0]
    usual = float(peaks[len(peaks) // 2]) if len(peaks) else 2.0**TOP_EXPONENT
    zoom = 2.0 ** min(-math.frexp(usual)[1], 500)
    largest_code, dot_error = backend.filter_precision(d)
    arrays, rounding = blank_copy(xp, count, d, np.int16), FLOAT32_ROUNDING + dot_error
    return Quantised(*arrays, origin, zoom, largest_code, rounding, LOOSENESS[np.int16])


def quantised_rows(backend: Backend, points: Record) -> Quantised:
    quantised = blank_quantised(backend, points, n := points.shape[0])
    backend.each(encode_slot, n, backend.xp.arange(n), quantised, points)
    return quantised


class Filter:
    """Keeps a screen in step with a quantised copy. No sweep will want a key above `limit`."""

    def __init__(
        self,
        backend: Backend,
        quantised: Quantised,
        limit: float = LARGEST_KEY,
        demand: Demand = SWEEP,
    ) -> None:
        self.quantised, self._backend, self._limit, self._demand = quantised, backend, limit, demand
        self._screen: Screen | None = None
        self._is_unscreened = backend.xp.ones(len(quantised.codes), bool)
        self._is_chosen = False

    def recoded(self, slots: Array) -> None:
        """To be called when entries of the quantised copy have changed."""
        self._is_unscreened[slots] = True

    def screen(self, slots: Array, queries: int) -> Screen | None:
        """The screen, updated for these slots. The first call chooses one for that many queries."""
        if not self._is_chosen:
            self._screen = choose_screen(self.quantised, slots, queries, self._limit, self._demand)
            self._is_chosen = True
        if self._screen is not None:
            stale = slots[self._is_unscreened[slots]]
            screen_slots(self._screen, self.quantised, stale)
            self._is_unscreened[stale] = False
        return self._screen

    def source(self, slots: Array, queries: int) -> Filtered:
        """What a sweep among these slots reads its keys from."""
        screen = self.screen(slots, queries)
        first = self.quantised if screen is None else screen.copy
        return Filtered(first, self.quantised, self._limit)


class ClusterFilter(Filter):
    """The copy holds each cluster's centre, or else each member's row.

    Single linkage's rows count as centres, which never move. `coded` is the `coded_part` of the
    clusters' rows, and no value above `stop` is wanted.
    """

    def __init__(self, backend: Backend, clusters: Record, coded: Record, stop: float) -> None:
        self._clusters, self._has_members = clusters, isinstance(clusters, Members)
        if self._has_members:
            copy = quantised_rows(backend, coded)
        else:
            copy = blank_quantised(backend, coded, len(clusters.name))
        super().__init__(backend, copy, float(key_limit(copy, rough_of(coded.pair, stop))))
        self._is_uncoded = backend.xp.ones(len(clusters.name), bool)
        self.of_entries = Bounds(copy, copy, coded.pair)  # between two entries of the copy
        # What gives the clusters' exact values, and lower bounds on them.
        self.exact, self.bounds, self._farthest = clusters, self.of_entries, None
        if self._has_members and clusters.method == COMPLETE:
            self._farthest = FarthestKeys(copy, clusters.following.copy())
            self.bounds = self.of_entries._replace(keys=self._farthest)
            self.exact = FarthestMembers(self.bounds, clusters.points)
        elif self._has_members:
            self.bounds = clusters._replace(points=self.of_entries)

    def serve(self, components: Components) -> None:
        """Go on, with the same copy and screen, for other components of the coded rows."""
        self.exact = self._clusters = components

    def encode(self, live: Array) -> None:
        if not self._has_members:
            uncoded = live[self._is_uncoded[live]]
            self._backend.each(encode_slot, len(uncoded), uncoded, self.quantised, self._clusters)
            self.recoded(uncoded)
            self._is_uncoded[uncoded] = False

    def before_merging(self, kept: Array, gone: Array) -> None:
        self._is_uncoded[kept] = True
        if self._farthest is not None:
            self._backend.each(interleave, len(kept), kept, gone, self._farthest.following)

    def source_among(self, live: Array) -> Filtered | None:
        """What a sweep reads its keys from. None if bounds must come from all pairs of members."""
        rows = len(self._is_uncoded)
        # The first sweep chooses the screen for all the later ones, which may have more queries.
        if not self._has_members or len(live) == rows:
            return self.source(live, len(live))
        if self._farthest is None:
            return None
        # Any two members bound the greatest distance, so the slots' own rows are screened.
        if len(live) * _MEMBERS_PAST_A_SCREEN < rows:
            return Filtered(self.quantised, self._farthest, self._limit)
        return self.source(live, len(live))._replace(keys=self._farthest)
