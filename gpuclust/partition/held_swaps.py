"""Eager swaps among candidates whose distances to all rows are held, in compiled host loops.

Prices are those of `medoid_set.py`, for a panel of candidates at a time. Here a descent is cheap,
so the best medoids so far can be shaken and settled again many times.
"""

import math
from typing import NamedTuple

import numpy as np

from gpuclust.cpu_fallback.launch import each
from gpuclust.cpu_fallback.simd import WIDTH, fetch, lane, load, repeated, store
from gpuclust.formulas.arithmetic import larger, mul, smaller, where
from gpuclust.formulas.hints import natural
from gpuclust.formulas.jit import Array, Real, formula
from gpuclust.partition.chains import CHAINS, turns
from gpuclust.partition.medoid_set import Outcome
from gpuclust.partition.seeding import require_finite_cost
from gpuclust.partition.tiles import Tiles
from gpuclust.runtime.limits import require_memory
from gpuclust.runtime.progress import Progress

_ROUNDING = 2.0**-51  # of a price, for each row, as a share of the cost
# Most shakes move a few medoids, and some nearly all: good optima can be five swaps apart.
_SHAKES_A_MEDOID, _MOST_SHAKEN = 3, 64
_BAND_ENTRIES = 2**19


class _State(NamedTuple):
    medoids: Array  # places among the candidates
    nearest: Array  # 2 x n: each row's two nearest, as places among the medoids
    least: Array  # and their distances
    losses: Array  # k x WIDTH


class _Chains(NamedTuple):
    states: _State  # each array has an entry for each chain
    best: Array
    best_cost: Array


@formula
def _store_band(panel: int, tile: Array, left: int, is_square: bool, panels: Array) -> None:
    """The tile has all rows or, of a square, those from `left` on, which are mirrored too."""
    top, first = left if is_square else 0, panel * WIDTH
    for i in range(len(tile)):
        distances = load(tile, i * tile.shape[1] + first, WIDTH)
        store(panels, ((left // WIDTH + panel) * panels.shape[1] + top + i) * WIDTH, distances)
    for i in range(tile.shape[1], len(tile) if is_square else 0):
        mirror = panels[(top + i) // WIDTH, left + first :, (top + i) % WIDTH]
        for place in range(WIDTH):
            mirror[place] = tile[i, first + place]


@formula
def _distance(panels: Array, candidate: int, i: int) -> float:
    candidate = natural(candidate)
    return fetch(panels, (candidate // WIDTH * panels.shape[1] + i) * WIDTH + candidate % WIDTH)


@formula
def _offer(state: _State, i: int, place: int, distance: float) -> None:
    first, second = state.nearest[0, i], state.nearest[1, i]
    least, following = state.least[0, i], state.least[1, i]
    state.nearest[0, i] = where(distance < least, place, first)
    state.nearest[1, i] = where(distance < least, first, where(distance < following, place, second))
    state.least[0, i] = smaller(distance, least)
    state.least[1, i] = smaller(larger(distance, least), following)


@formula
def _forget(state: _State, i: int) -> None:
    state.nearest[0, i] = state.nearest[1, i] = 0
    state.least[0, i] = state.least[1, i] = math.inf


@formula
def _rank_all(panels: Array, state: _State) -> float:
    """Returns the cost, as does `_swap`."""
    for i in range(panels.shape[1]):
        _forget(state, i)
    for place in range(len(state.medoids)):
        candidate = state.medoids[place]
        for i in range(panels.shape[1]):
            _offer(state, i, place, _distance(panels, candidate, i))
    cost = 0.0
    for i in range(panels.shape[1]):
        cost += state.least[0, i]
    return cost


@formula
def _swap(panels: Array, state: _State, place: int, candidate: int) -> float:
    state.medoids[place], cost = candidate, 0.0
    for i in range(panels.shape[1]):
        if (state.nearest[0, i] == place) | (state.nearest[1, i] == place):
            _forget(state, i)
            for other in range(len(state.medoids)):
                _offer(state, i, other, _distance(panels, state.medoids[other], i))
        else:
            _offer(state, i, place, _distance(panels, candidate, i))
        cost += state.least[0, i]
    return cost


@formula
def _price(panels: Array, panel: int, state: _State) -> tuple[Real, Real]:
    """Each candidate's best price, and the place of the medoid that it would replace."""
    n, losses, joining = panels.shape[1], state.losses, repeated(0.0, WIDTH)
    for place in range(len(losses)):
        store(losses, place * WIDTH, joining)
    for i in range(n):
        distances, least = load(panels, (panel * n + i) * WIDTH, WIDTH), fetch(state.least, i)
        kept, own = smaller(distances, least), fetch(state.nearest, i) * WIDTH
        loss = smaller(distances, fetch(state.least, n + i)) - kept
        store(losses, own, load(losses, own, WIDTH) + loss)
        joining = joining + (kept - least)
    lowest, leaving = repeated(math.inf, WIDTH), repeated(0.0, WIDTH)
    for place in range(len(losses)):
        loss = load(losses, place * WIDTH, WIDTH)
        leaving, lowest = where(loss < lowest, place + 0.0, leaving), smaller(loss, lowest)
    return joining + lowest, leaving


@formula
def _descend(panels: Array, state: _State, panel: int, known: float, lowest: Array) -> float:
    """Swap until no candidate gains, or the cost is one that is known to be an optimum's."""
    cost, idle, (count, n, _) = _rank_all(panels, state), 0, panels.shape
    stride = _stride(count)
    while idle < count and cost != known:
        prices, leaving = _price(panels, panel, state)
        store(lowest, panel * WIDTH, prices)
        best = 0
        for place in range(1, WIDTH):
            best = place if lane(prices, place) < lane(prices, best) else best
        idle += 1
        if lane(prices, best) < -mul(cost, mul(_ROUNDING, n)):
            cost, idle = _swap(panels, state, int(lane(leaving, best)), panel * WIDTH + best), 0
        panel = (panel + stride) % count
    return cost


@formula
def _stride(count: int) -> int:
    """Steps that visit every panel, and spread well even if the rows are sorted."""
    stride = count * 5 // 8 + 1
    while math.gcd(stride, count) > 1:
        stride += 1
    return stride


@formula
def _try_shakes(chain: int, panels: Array, chains: _Chains, draws: Array, lowest: Array) -> None:
    """A row of `draws` has a panel to start at, and then pairs of a place and a new candidate."""
    medoids, nearest, least, losses = chains.states
    state, best = _State(medoids[chain], nearest[chain], least[chain], losses[chain]), chains.best
    for trial in range(chain, len(draws), CHAINS):
        for place in range(best.shape[1]):
            state.medoids[place] = best[chain, place]
        for at in range(1, draws.shape[1], 2):
            if draws[trial, at] >= 0:
                state.medoids[draws[trial, at]] = draws[trial, at + 1]
        cost = _descend(panels, state, draws[trial, 0], chains.best_cost[chain], lowest[chain])
        if cost < chains.best_cost[chain]:
            chains.best_cost[chain] = cost
            for place in range(best.shape[1]):
                best[chain, place] = state.medoids[place]


@formula
def _rank(item: int, panels: Array, state: _State) -> None:
    _rank_all(panels, state)


@formula
def _measure_extents(panel: int, panels: Array, cluster: Array, extents: Array) -> None:
    n, homes = panels.shape[1], load(cluster, panel * WIDTH, WIDTH)
    farthest, nearest = repeated(0.0, WIDTH), repeated(math.inf, WIDTH)
    for i in range(n):
        distances, is_inside = load(panels, (panel * n + i) * WIDTH, WIDTH), homes == cluster[i]
        farthest = larger(where(is_inside, distances, 0.0), farthest)
        nearest = smaller(where(is_inside, math.inf, distances), nearest)
    store(extents, panel * WIDTH, farthest)
    store(extents, extents.shape[1] + panel * WIDTH, nearest)


def _state(k: int, n: int, *lead: int) -> _State:
    medoids, nearest = np.empty((*lead, k), np.int64), np.empty((*lead, 2, n), np.int64)
    return _State(medoids, nearest, np.empty((*lead, 2, n)), np.empty((*lead, k, WIDTH)))


class HeldSwaps:
    """`candidates` are rows, and ascend. So do the medoids, which are among them."""

    def __init__(self, tiles: Tiles, candidates: Array, progress: Progress) -> None:
        n, count, self._progress = tiles.n, -(-len(candidates) // WIDTH), progress
        self._candidates, is_square = candidates, len(candidates) == n
        require_memory(count * n * WIDTH * 8, f"kmedoids on {n:,} rows")
        self._panels = panels = np.empty((count, n, WIDTH))
        self._padded = candidates[np.arange(count * WIDTH).clip(max=len(candidates) - 1)]
        width = max(_BAND_ENTRIES // n // WIDTH, 4) * WIDTH
        for left in range(0, len(candidates), width):
            rows, columns = tiles.all_rows[left * is_square :], self._padded[left : left + width]
            tile = tiles.backend.get(tiles.between(rows, columns))
            each(_store_band, len(columns) // WIDTH, tile, left, is_square, panels)
            progress.advance(tile.size)
        if is_square:  # no row was mirrored into the padding
            last = (n - 1) % WIDTH
            panels[-1, :, last:] = panels[-1, :, last, None]
        self._settled = candidates[:0]

    def _try(self, medoids: Array, draws: Array, cost: float) -> tuple[Array, float]:
        (count, n, _), k = self._panels.shape, len(medoids)
        best = np.empty((CHAINS, k), np.int64)
        best[:] = self._candidates.searchsorted(medoids)
        chains = _Chains(_state(k, n, CHAINS), best, np.full(CHAINS, cost))
        lowest = np.empty((CHAINS, count * WIDTH))
        for turn in turns(len(draws), self._panels.size):
            some = draws[turn.start : turn.stop]
            each(_try_shakes, min(len(some), CHAINS), self._panels, chains, some, lowest)
            self._progress.advance(len(some) * self._panels.size)
        winner, self.lowest = chains.best_cost.argmin(), lowest[0, : len(self._candidates)]
        require_finite_cost(chains.best_cost[winner])
        self._settled = np.sort(self._padded[best[winner]])
        return self._settled, float(chains.best_cost[winner])

    def sweep(self, medoids: Array) -> Array:
        """Medoids that no swap improves. `lowest` is then each candidate's best price."""
        return self._try(medoids, np.zeros((1, 1), np.int64), math.inf)[0]

    def shake(self, medoids: Array, trials: int, random: np.random.Generator) -> Array:
        """The best of so many descents. Each chain's first is from these medoids."""
        k, most = len(medoids), min(_SHAKES_A_MEDOID * len(medoids), _MOST_SHAKEN)
        shares = random.random((trials, 2 + 2 * most))
        sizes = [len(self._panels), *(k, len(self._candidates)) * most]
        draws, moved = (shares[:, 1:] * sizes).astype(np.int64), np.square(shares[:, :1]) * most
        moved[:CHAINS] = -1
        draws[:, 1::2][np.arange(most) > moved] = -1
        return self._try(medoids, draws, math.inf)[0]

    def settle(self, medoids: Array) -> Outcome:
        """Only if every row is a candidate."""
        if not np.array_equal(medoids, self._settled):
            medoids = self.sweep(medoids)
        count, n, _ = self._panels.shape
        state = _state(len(medoids), n)._replace(medoids=medoids)
        extents = np.empty((2, count * WIDTH))
        each(_rank, 1, self._panels, state)
        cluster = state.nearest[0]
        cluster[medoids] = np.arange(len(medoids))  # even at 0 from another
        each(_measure_extents, count, self._panels, cluster[self._padded], extents)
        return Outcome(medoids, cluster, state.least[0], *extents[:, :n])
