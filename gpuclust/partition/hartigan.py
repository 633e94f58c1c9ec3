"""Many starts of k-means on a small table, in compiled loops on the host.

Each is finished by Hartigan's method: move single rows, counting what the move does to both means.
It leaves many of the local optima at which Lloyd's iterations stop (Telgarsky and Vattani, 2010).
"""

import math
from typing import NamedTuple

import numpy as np

from gpuclust.cpu_fallback.distances import four_rows, pack_panels
from gpuclust.cpu_fallback.launch import each
from gpuclust.cpu_fallback.simd import WIDTH, lane, load, lowest_bit, mask_bits, repeated, store
from gpuclust.formulas.arithmetic import fma, mul, smaller, where
from gpuclust.formulas.hints import natural
from gpuclust.formulas.jit import Array, Real, formula
from gpuclust.formulas.points import Points, value_between
from gpuclust.partition.chains import CHAINS, turns
from gpuclust.partition.seeding import refuse_too_few
from gpuclust.runtime.progress import Progress

_MOST_PASSES = 100
_ROUNDING = 2.0**-30  # a move must gain more than this share, and leave more of a cluster
_CANDIDATES = 4  # for each seed


class _Table(NamedTuple):
    points: Points
    panels: Array
    weights: Array  # these and each array by row below are padded to whole panels, these with 0
    is_greedy: bool  # or else seeds are drawn evenly
    most_passes: int


class _Trial(NamedTuple):
    means: Points
    masses: Array
    cluster: Array  # float64, to share Lanes with the costs
    cost: Array
    running: Array  # the sum of the rows' chances to be drawn


class _Chains(NamedTuple):
    """Each array has an entry for each chain."""

    means: Array
    masses: Array
    by_row: Array
    best_means: Array
    best_cost: Array
    best_passes: Array
    distinct: Array  # the seeds that could be drawn


@formula
def _lane_sum(lanes: Real) -> float:
    total = 0.0
    for place in range(WIDTH):
        total += lane(lanes, place)
    return total


@formula
def _draw(running: Array, share: float) -> int:
    """A row whose chance is 0 is never drawn."""
    low, high, mark = 0, len(running) - 1, mul(share, running[-1])
    while low < high:
        middle = (low + high) >> 1
        is_past = running[middle] > mark or running[middle] == running[-1]
        low, high = (low, middle) if is_past else (middle + 1, high)
    return low


@formula
def _best_candidate(table: _Table, trial: _Trial, shares: Array) -> int:
    running = trial.running
    rows = (
        _draw(running, shares[0]),
        _draw(running, shares[1]),
        _draw(running, shares[2]),
        _draw(running, shares[3]),
    )
    a = b = c = d = repeated(0.0, WIDTH)
    for panel in range(len(table.panels)):
        found = four_rows(table.points, rows, table.panels, panel)
        cost = load(trial.cost, panel * WIDTH, WIDTH)
        weight = load(table.weights, panel * WIDTH, WIDTH)
        a, b = fma(smaller(found[0], cost), weight, a), fma(smaller(found[1], cost), weight, b)
        c, d = fma(smaller(found[2], cost), weight, c), fma(smaller(found[3], cost), weight, d)
    totals, best = (_lane_sum(a), _lane_sum(b), _lane_sum(c), _lane_sum(d)), 0
    for other in range(1, _CANDIDATES):
        best = other if totals[other] < totals[best] else best
    return rows[best]


@formula
def _place_mean(table: _Table, trial: _Trial, c: int, row: int) -> None:
    for j in range(table.points.rows.shape[1]):
        trial.means.rows[c, j] = table.points.rows[row, j]


@formula
def _seed(table: _Table, trial: _Trial, shares: Array) -> int:
    """Greedy k-means++. Returns how many distinct rows it found."""
    for i in range(len(trial.cost)):
        trial.cost[i] = math.inf
    for c in range(len(trial.masses)):
        total, is_greedy = 0.0, table.is_greedy and c > 0
        for i in range(len(trial.cost)):
            chance = trial.cost[i] if is_greedy else where(trial.cost[i] > 0.0, 1.0, 0.0)
            total = trial.running[i] = total + mul(chance, table.weights[i])
        if total == 0.0:
            return c
        row = _draw(trial.running, shares[c, 0])
        row = _best_candidate(table, trial, shares[c]) if is_greedy else row
        _place_mean(table, trial, c, row)
        for panel in range(len(table.panels)):
            found = four_rows(table.points, (row, row, row, row), table.panels, panel)[0]
            store(trial.cost, panel * WIDTH, smaller(found, load(trial.cost, panel * WIDTH, WIDTH)))
    return len(trial.masses)


@formula
def _four_costs(table: _Table, trial: _Trial, c: int, panel: int) -> tuple[Real, ...]:
    last = len(trial.masses) - 1
    chosen = c, min(c + 1, last), min(c + 2, last), min(c + 3, last)
    return four_rows(trial.means, chosen, table.panels, panel)


@formula
def _gather(table: _Table, trial: _Trial) -> None:
    """Each row joins its nearest mean, and the means follow."""
    rows, means, k = table.points.rows, trial.means.rows, len(trial.masses)
    for panel in range(len(table.panels)):
        least, best = repeated(math.inf, WIDTH), repeated(0.0, WIDTH)
        for first in range(0, k, 4):
            found = _four_costs(table, trial, first, panel)
            for r in range(4):
                best = where(found[r] < least, first + r + 0.0, best)
                least = smaller(found[r], least)
        store(trial.cluster, panel * WIDTH, best)
    for c in range(k):
        trial.masses[c] = 0.0
    for i in range(len(rows)):
        c = natural(int(trial.cluster[i]))
        trial.masses[c] += table.weights[i]
        _pull(means[c], rows[i], table.weights[i] / trial.masses[c])


@formula
def _pull(mean: Array, row: Array, share: float) -> None:
    for j in range(len(row)):
        mean[j] = fma(row[j] - mean[j], share, mean[j])


@formula
def _transfer(table: _Table, trial: _Trial, i: int, to: int) -> bool:
    """Move row i if that gains."""
    own, weight, masses = natural(int(trial.cluster[i])), table.weights[i], trial.masses
    left, joined = masses[own] - weight, masses[to] + weight
    saved = mul(value_between(table.points, i, trial.means, own), masses[own] / left)
    added = mul(value_between(table.points, i, trial.means, to), masses[to] / joined)
    if not (weight > 0.0 and left > mul(weight, _ROUNDING) and added < mul(saved, 1 - _ROUNDING)):
        return False
    trial.cluster[i], masses[own], masses[to] = to, left, joined
    _pull(trial.means.rows[own], table.points.rows[i], -weight / left)
    _pull(trial.means.rows[to], table.points.rows[i], weight / joined)
    return True


@formula
def _pass_over_rows(table: _Table, trial: _Trial) -> tuple[int, float]:
    """The moves made, and the total cost, which is true if there were none."""
    moves, total, k = 0, repeated(0.0, WIDTH), len(trial.masses)
    for panel in range(len(table.panels)):
        top = panel * WIDTH
        cluster, weight = load(trial.cluster, top, WIDTH), load(table.weights, top, WIDTH)
        least = repeated(math.inf, WIDTH)
        best = cost = own_mass = repeated(0.0, WIDTH)
        for first in range(0, k, 4):
            found = _four_costs(table, trial, first, panel)
            for r in range(4):
                c = min(first + r, k - 1)
                mass, is_own = trial.masses[natural(c)], cluster == c + 0.0
                added = where(is_own, math.inf, mul(found[r], mass / (weight + mass)))
                best, least = where(added < least, c + 0.0, best), smaller(added, least)
                cost, own_mass = where(is_own, found[r], cost), where(is_own, mass, own_mass)
        total = fma(cost, weight, total)
        gaining = mask_bits(mul(least, own_mass - weight) < mul(cost, own_mass))
        gaining &= (1 << min(len(table.points.rows) - top, WIDTH)) - 1
        while gaining:
            place, gaining = lowest_bit(gaining), gaining & (gaining - 1)
            moves += _transfer(table, trial, top + place, natural(int(lane(best, place))))
    return moves, _lane_sum(total)


@formula
def _copy(source: Array, target: Array) -> None:
    for c in range(len(source)):
        for j in range(source.shape[1]):
            target[c, j] = source[c, j]


@formula
def _try_starts(
    chain: int, table: _Table, chains: _Chains, first: int, count: int, shares: Array
) -> None:
    """The later half move one centre of the best to a random row, which reaches rare optima."""
    means, by_row, k = chains.means[chain], chains.by_row[chain], chains.masses.shape[1]
    trial = _Trial(
        Points(means, table.points.pair), chains.masses[chain], by_row[0], by_row[1], by_row[2]
    )
    for place in range(chain, len(shares), CHAINS):
        if first + place < CHAINS or 2 * (first + place) <= count:
            chains.distinct[chain] = _seed(table, trial, shares[place])
            if chains.distinct[chain] < k:
                return
        else:
            _copy(chains.best_means[chain], means)
            row = int(mul(shares[place, 0, 1], len(table.points.rows)))
            _place_mean(table, trial, int(mul(shares[place, 0, 0], k)), row)
        _gather(table, trial)
        passes, moves, cost = 1, 1, 0.0
        while moves and passes < table.most_passes:
            (moves, cost), passes = _pass_over_rows(table, trial), passes + 1
        if first + place < CHAINS or cost < chains.best_cost[chain]:
            chains.best_cost[chain], chains.best_passes[chain] = cost, passes
            _copy(means, chains.best_means[chain])


def best_means(
    points: Points,
    weights: Array | None,
    k: int,
    is_greedy: bool,
    replicates: int,
    seed: int,
    max_iter: int,
    progress: Progress,
) -> tuple[Array, int]:
    """The means of the best start, and its passes over the rows, which are under `max_iter`."""
    (n, d), random = points.shape, np.random.default_rng(seed)
    panels = pack_panels(points.rows, np.arange(n))
    padded = np.zeros(len(panels) * WIDTH)
    padded[:n] = 1.0 if weights is None else weights
    table = _Table(points, panels, padded, is_greedy, min(max_iter - 1, _MOST_PASSES))
    means, best = np.empty((2, CHAINS, k, d))
    by_row, cost = np.empty((CHAINS, 3, len(padded))), np.full(CHAINS, math.inf)
    passes, distinct = np.full((2, CHAINS), k)
    chains = _Chains(means, np.empty((CHAINS, k)), by_row, best, cost, passes, distinct)
    for turn in turns(replicates, n * k * d):
        shares = random.random((len(turn), k, _CANDIDATES))
        each(_try_starts, min(len(turn), CHAINS), table, chains, turn.start, replicates, shares)
        if distinct[0] < k:
            refuse_too_few(int(distinct[0]), k)
        progress.advance(len(turn))
    winner = cost.argmin()
    return best[winner], int(passes[winner])
