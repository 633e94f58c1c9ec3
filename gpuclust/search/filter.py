"""The quantised copy of some centres and its screen, which are kept in step."""

import math

import numpy as np

from gpuclust.backend.protocol import Backend
from gpuclust.clusters.quantised import (
    FLOAT32_ROUNDING,
    LARGEST_KEY,
    Filtered,
    Quantised,
    encode_slot,
)
from gpuclust.jit.decorators import Array, Record
from gpuclust.metrics.prepared import TOP_EXPONENT
from gpuclust.pairs.formulas import Euclidean, Squared
from gpuclust.pairs.points import NarrowPoints, Points
from gpuclust.pairs.reach import Reach
from gpuclust.search.screen import GIVEN_UP, Screen, blank_copy, screen_slots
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
    return Quantised(*arrays, origin, zoom, largest_code, rounding, GIVEN_UP[np.int16])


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
