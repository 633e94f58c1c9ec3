"""Eager swaps among candidates whose distances to all rows are held, in compiled host loops.

A panel of candidates is priced at a time. A descent, which swaps until no swap gains, is cheap
here. So it is repeated many times, each after a shake: a move of some medoids to random rows.
"""

import math
from typing import NamedTuple

import numpy as np

from gpuclust.cpu_fallback.backend import CPU
from gpuclust.cpu_fallback.distances import on_cache_lines
from gpuclust.jit.arithmetic import larger, mul, smaller, where
from gpuclust.jit.decorators import Array, Real, formula
from gpuclust.jit.hints import natural
from gpuclust.jit.simd import WIDTH, fetch, lane, load, mask_bits, repeated, store
from gpuclust.jit.threads import each
from gpuclust.partition.costs import require_finite_cost
from gpuclust.partition.medoids.held_distances import Square, held_distance, hold_distances
from gpuclust.partition.medoids.medoid_set import MedoidSet, Standing, swap_terms
from gpuclust.partition.tiles import Tiles
from gpuclust.runtime.limits import require_memory
from gpuclust.runtime.progress import Progress

_ROUNDING = 2.0**-51  # a price's rounding error for each row, as a share of the cost
# Most shakes move a few medoids, and some nearly all: good optima can be five swaps apart.
_SHAKES_A_MEDOID, _MOST_SHAKEN = 3, 64
# Trial t belongs to chain t % CHAINS, and starts from that chain's best. Chains run side by side,
# and their number is fixed so that the number of threads changes no result.
CHAINS = 2
_WORK_A_TURN = 2**24  # distances that a chain reads between chances for Ctrl-C
_ALL = -1


class _Chain(NamedTuple):
    """Medoids are indices among the candidates. Arrays by row are padded to whole panels."""

    medoids: Array
    columns: Array  # k x n: the medoids' distances to all rows
    standing: Standing
    losses: Array  # k x WIDTH
    lowest: Array  # each candidate's best price, when it was last priced
    best: Array  # the best medoids so far
    best_cost: Array  # with one entry


@formula
def _cost(chain: _Chain) -> float:
    """The total cost, added in the same order on every processor."""
    lanes, total = repeated(0.0, WIDTH), 0.0
    for top in range(0, len(chain.standing.least), WIDTH):
        lanes = lanes + load(chain.standing.least, top, WIDTH)
    for place in range(WIDTH):
        total += lane(lanes, place)
    return total


@formula
def _rank_rows(chain: _Chain, top: int, place: int) -> None:
    """Update a panel of rows' two nearest medoids by the one at `place`, or afresh by _ALL."""
    standing, padded = chain.standing, chain.columns.shape[1]
    cluster, rivals = load(standing.cluster, top, WIDTH), range(place, place + 1)
    least, second = load(standing.least, top, WIDTH), load(standing.second, top, WIDTH)
    if place == _ALL:
        least = second = repeated(math.inf, WIDTH)
        rivals = range(len(chain.medoids))
    for rival in rivals:
        distances = load(chain.columns, rival * padded + top, WIDTH)
        cluster = where(distances < least, rival, cluster)
        least, second = smaller(distances, least), smaller(larger(distances, least), second)
    store(standing.cluster, top, cluster)
    store(standing.least, top, least)
    store(standing.second, top, second)


@formula
def _start(panels: Array, chain: _Chain, replacements: Array) -> None:
    """Take the chain's best medoids, or their replacements where those are not -1."""
    for place in range(len(chain.best)):
        wanted = chain.best[place] if replacements[place] < 0 else replacements[place]
        if wanted != chain.medoids[place]:
            chain.medoids[place] = wanted
            for i in range(panels.shape[1]):
                chain.columns[place, i] = held_distance(panels, wanted, i)
    for top in range(0, chain.columns.shape[1], WIDTH):
        _rank_rows(chain, top, _ALL)


@formula
def _swap(panels: Array, chain: _Chain, place: int, candidate: int) -> None:
    """Replace the medoid at `place`. Rows that it was near are ranked against all the medoids."""
    padded = chain.columns.shape[1]
    for top in range(0, padded, WIDTH):
        leaving = load(chain.columns, place * padded + top, WIDTH)
        was_near = mask_bits(leaving <= load(chain.standing.second, top, WIDTH))
        for i in range(natural(top), min(top + WIDTH, panels.shape[1])):
            chain.columns[natural(place), i] = held_distance(panels, candidate, i)
        _rank_rows(chain, top, _ALL if was_near else place)
    chain.medoids[place] = candidate


@formula
def _price(panels: Array, panel: int, chain: _Chain) -> tuple[Real, Real]:
    """Each candidate's best price, and the place of the medoid that it would replace."""
    n, losses, joining = panels.shape[1], chain.losses, repeated(0.0, WIDTH)
    cluster, least, second = chain.standing
    for place in range(len(losses)):
        store(losses, place * WIDTH, joining)
    for i in range(n):
        distances, own = load(panels, (panel * n + i) * WIDTH, WIDTH), fetch(cluster, i)
        change, loss = swap_terms(distances, fetch(least, i), fetch(second, i))
        store(losses, own * WIDTH, load(losses, own * WIDTH, WIDTH) + loss)
        joining = joining + change
    lowest, leaving = repeated(math.inf, WIDTH), repeated(0.0, WIDTH)
    for place in range(len(losses)):
        loss = load(losses, place * WIDTH, WIDTH)
        leaving, lowest = where(loss < lowest, place + 0.0, leaving), smaller(loss, lowest)
    return joining + lowest, leaving


@formula
def _descend(panels: Array, chain: _Chain, panel: int) -> float:
    """Swap until no candidate gains, or the cost is that of the chain's best. Returns the cost."""
    cost, idle, (count, n, _) = _cost(chain), 0, panels.shape
    stride = count * 5 // 8 + 1  # it spreads the visits well, even if the rows are sorted
    while math.gcd(stride, count) > 1:
        stride += 1
    while idle < count and cost != chain.best_cost[0]:
        prices, leaving = _price(panels, panel, chain)
        store(chain.lowest, panel * WIDTH, prices)
        best = 0
        for place in range(1, WIDTH):
            best = place if lane(prices, place) < lane(prices, best) else best
        idle += 1
        if lane(prices, best) < -mul(cost, mul(_ROUNDING, n)):
            _swap(panels, chain, int(lane(leaving, best)), panel * WIDTH + best)
            cost, idle = _cost(chain), 0
        panel = (panel + stride) % count
    return cost


@formula
def _run_trials(c: int, panels: Array, chains: tuple[_Chain, ...], trials: Array) -> None:
    """Run chain c's trials. Each is a first panel, and for each medoid its replacement or -1."""
    chain = chains[c]
    for t in range(c, len(trials), CHAINS):
        _start(panels, chain, trials[t, 1:])
        cost = _descend(panels, chain, trials[t, 0])
        if cost < chain.best_cost[0]:
            chain.best_cost[0] = cost
            for place in range(len(chain.best)):
                chain.best[place] = chain.medoids[place]


@formula
def _measure_extents(panel: int, panels: Array, cluster: Array, extents: Array) -> None:
    """Each row's greatest distance within its cluster, and its least to another cluster."""
    n, homes = panels.shape[1], load(cluster, panel * WIDTH, WIDTH)
    farthest, nearest = repeated(0.0, WIDTH), repeated(math.inf, WIDTH)
    for i in range(n):
        distances, is_inside = load(panels, (panel * n + i) * WIDTH, WIDTH), homes == cluster[i]
        farthest = larger(where(is_inside, distances, 0.0), farthest)
        nearest = smaller(where(is_inside, math.inf, distances), nearest)
    store(extents, panel * WIDTH, farthest)
    store(extents, extents.shape[1] + panel * WIDTH, nearest)


def _new_chain(panels: Array, best: Array) -> _Chain:
    (count, n, _), k = panels.shape, len(best)
    padded = -(-n // WIDTH) * WIDTH
    require_memory(k * padded * 8, f"kmedoids with k={k:,} on {n:,} rows")
    # Chains that wrote to one cache line would slow each other.
    columns, losses = on_cache_lines((k, padded)), on_cache_lines((k, WIDTH))
    standing = Standing(on_cache_lines((padded,), np.int64), *on_cache_lines((2, padded)))
    lowest, best_cost = np.empty(count * WIDTH), np.full(1, math.inf)
    return _Chain(np.full(k, -1), columns, standing, losses, lowest, best, best_cost)


class HeldSwaps:
    """`candidates` are rows, and ascend. So do the medoids, which are among them."""

    def __init__(self, tiles: Tiles, candidates: Array, progress: Progress) -> None:
        self._candidates, self._progress = candidates, progress
        self._padded = np.append(candidates, candidates[-1].repeat(-len(candidates) % WIDTH))
        self._panels = hold_distances(tiles, self._padded, len(candidates) == tiles.n, progress)
        self._settled = candidates[:0]

    def as_tiles(self) -> Tiles:
        """The held distances as a source of tiles. Every row must be a candidate."""
        return Tiles(Square(self._panels, len(self._candidates)), CPU)

    def _try(self, medoids: Array, trials: Array) -> Array:
        panels, candidates = self._panels, self._candidates
        chains = tuple(_new_chain(panels, candidates.searchsorted(medoids)) for _ in range(CHAINS))
        step = CHAINS * max(_WORK_A_TURN // panels.size, 1)
        for some in np.split(trials, range(step, len(trials), step)):
            each(_run_trials, min(len(some), CHAINS), panels, chains, some)
            self._progress.advance(len(some) * panels.size)
        winner = min(chains, key=lambda chain: chain.best_cost[0])
        require_finite_cost(winner.best_cost[0])
        self.lowest = winner.lowest[: len(candidates)]
        self._settled = np.sort(self._padded[winner.best])
        return self._settled

    def sweep(self, medoids: Array) -> Array:
        """Medoids that no swap improves. `lowest` is then each candidate's best price."""
        return self._try(medoids, np.array([[0] + [-1] * len(medoids)]))

    def shake(self, medoids: Array, count: int, random: np.random.Generator) -> Array:
        """The best result of that many descents. Each chain's first starts from these medoids."""
        k, most = len(medoids), min(_SHAKES_A_MEDOID * len(medoids), _MOST_SHAKEN)
        shares, trials = random.random((count, 2 + 2 * most)), np.full((count, 1 + k), -1)
        trials[:, 0] = shares[:, 1] * len(self._panels)
        moves = np.square(shares[:, :1]) * most
        moves[:CHAINS] = -1
        t, move = np.nonzero(np.arange(most) <= moves)
        places = (shares[t, 2 + 2 * move] * k).astype(np.int64)
        trials[t, 1 + places] = shares[t, 3 + 2 * move] * len(self._candidates)
        return self._try(medoids, trials)

    def settle(self, medoids: Array) -> MedoidSet:
        """Descend from these medoids, and describe the result. Every row must be a candidate."""
        if not np.array_equal(medoids, self._settled):
            medoids = self.sweep(medoids)
        found = MedoidSet(self.as_tiles(), medoids, self._progress)
        cluster, extents = found.standing.cluster[self._padded], np.empty((2, len(self._padded)))
        each(_measure_extents, len(self._panels), self._panels, cluster, extents)
        found.farthest, found.nearest = extents[:, : found.tiles.n]
        return found
