"""The quantised copy of some centres and its screen, which are kept in step."""

import math

import numpy as np

from gpuclust.backend.protocol import Backend
from gpuclust.clusters.bounds import Bounds, FarthestKeys, FarthestMembers, interleave
from gpuclust.clusters.matrix import Matrix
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
from gpuclust.search.probe import has_tight_groups
from gpuclust.search.screen import LOOSENESS, Screen, blank_copy, screen_slots
from gpuclust.search.screen_choice import SWEEP, Demand, choose_screen
from gpuclust.tiles.row_sets import widened

_SAMPLED_ROWS = 255


def has_squares(points: Record) -> bool:
    """Whether distances follow from dot products of dense rows."""
    return isinstance(points, Points | NarrowPoints) and isinstance(
        points.pair, Euclidean | Squared
    )


def coded_part(points: Record) -> Record | None:
    """The rows to code, if any: `points`, or rows whose distances are no greater than theirs."""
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
            trial = slots, queries, self._limit, self._demand, self._backend.screening()
            self._screen, self._is_chosen = choose_screen(self.quantised, *trial), True
        if self._screen is not None:
            stale = slots[self._is_unscreened[slots]]
            screen_slots(self._screen, self.quantised, stale)
            self._is_unscreened[stale] = False
        return self._screen

    def source(self, slots: Array, queries: int) -> Filtered:
        """What a sweep among these slots reads its keys from."""
        screen = self.screen(slots, queries)
        return Filtered(
            self.quantised if screen is None else screen.copy, self.quantised, self._limit
        )


# Past this many members to a cluster, complete linkage's values are too high for a screen to help.
_MEMBERS_PAST_A_SCREEN = 4


class FilteredCentres:
    """The copy holds each cluster's centre. Rows that never move count as centres."""

    def __init__(
        self, backend: Backend, clusters: Record, coded: Record, stop: float, copy: Quantised | None
    ) -> None:
        self.quantised = quantised = copy or blank_quantised(backend, coded, len(clusters.name))
        self.of_entries = Bounds(quantised, quantised, coded.pair)
        # What gives the clusters' exact values, and lower bounds on them.
        self.exact: Record = clusters
        self.bounds: Record = self.of_entries
        # Keys cannot order pairs in a tight group, but can still show that they are above `stop`.
        self.is_blind = copy is None and stop == math.inf and has_tight_groups(backend, coded)
        self._backend, self._clusters = backend, clusters
        self._filter = Filter(
            backend, quantised, float(key_limit(quantised, rough_of(coded.pair, stop)))
        )
        self._is_uncoded = backend.xp.full(len(clusters.name), copy is None)

    def encode(self, live: Array) -> None:
        uncoded = live[self._is_uncoded[live]]
        self._backend.each(encode_slot, len(uncoded), uncoded, self.quantised, self._clusters)
        self._filter.recoded(uncoded)
        self._is_uncoded[uncoded] = False

    def before_merging(self, kept: Array, gone: Array) -> None:
        self._is_uncoded[kept] = True

    def source(self, live: Array, queries: int) -> Filtered | None:
        """What a sweep reads its keys from. None if bounds must come from all pairs of members."""
        return self._filter.source(live, queries)


class FilteredMeans(FilteredCentres):
    """The copy holds every member's row."""

    def __init__(
        self, backend: Backend, members: Members, coded: Record, stop: float, copy: Quantised | None
    ) -> None:
        super().__init__(backend, members, coded, stop, copy)
        self.bounds, self._is_coded = members._replace(points=self.of_entries), copy is not None

    def encode(self, live: Array) -> None:
        if not self._is_coded:
            super().encode(self._backend.xp.arange(len(self._is_uncoded)))
            self._is_coded = True

    def before_merging(self, kept: Array, gone: Array) -> None:
        """Rows stay as they are."""

    def source(self, live: Array, queries: int) -> Filtered | None:
        return super().source(live, queries) if len(live) == len(self._is_uncoded) else None


class FilteredFarthest(FilteredMeans):
    """Complete linkage. Any two members bound a value, so the slots' own rows are screened."""

    def __init__(
        self, backend: Backend, members: Members, coded: Record, stop: float, copy: Quantised | None
    ) -> None:
        super().__init__(backend, members, coded, stop, copy)
        self._keys = FarthestKeys(self.quantised, members.following.copy())
        self.bounds = self.of_entries._replace(keys=self._keys)
        self.exact = FarthestMembers(self.bounds, members.points, members.name)

    def before_merging(self, kept: Array, gone: Array) -> None:
        self._backend.each(interleave, len(kept), kept, gone, self._keys.following)

    def source(self, live: Array, queries: int) -> Filtered | None:
        source, rows = self._filter.source(live, queries), len(self._is_uncoded)
        if len(live) * _MEMBERS_PAST_A_SCREEN < rows:
            source = source._replace(screen=self.quantised)
        return source if len(live) == rows else source._replace(keys=self._keys)


def filtered(
    backend: Backend, clusters: Record, stop: float, copy: Quantised | None = None
) -> FilteredCentres | None:
    """None unless distances follow from dot products. No value above `stop` is wanted."""
    if isinstance(clusters, Matrix) or (coded := coded_part(clusters.points)) is None:
        return None
    if not isinstance(clusters, Members):
        return FilteredCentres(backend, clusters, coded, stop, copy)
    kind = FilteredFarthest if clusters.method == COMPLETE else FilteredMeans
    return kind(backend, clusters, coded, stop, copy)
