"""Hartigan's method for k-means on a small table, compiled for the host.

It moves single rows, and counts what each move does to both means. That escapes many of the local
optima at which Lloyd's iterations stop (Telgarsky and Vattani, 2010).
"""

import math
from typing import NamedTuple

import numpy as np

from gpuclust.cpu_fallback.distances import four_places, four_rows, pack_panels
from gpuclust.jit.arithmetic import fma, larger, mul, smaller, where
from gpuclust.jit.decorators import Array, Real, formula
from gpuclust.jit.hints import natural
from gpuclust.jit.simd import WIDTH, lane, load, lowest_bit, mask_bits, repeated, store
from gpuclust.jit.threads import each
from gpuclust.pairs.points import Points, value_between

_MOST_PASSES = 100
# A move must save more than this share of the row's cost, and leave its cluster more than this
# share of the row's weight. Anything less could be a rounding error.
_ROUNDING = 2.0**-30


class _Table(NamedTuple):
    points: Points
    panels: Array
    weights: Array  # padded with zeros to whole panels
    most_passes: int


class _Trial(NamedTuple):
    """The state of one descent. Arrays by row are padded to whole panels."""

    means: Points
    masses: Array  # each cluster's total weight
    cluster: Array  # float64, to share SIMD vectors with the costs
    costs: Array  # each row's weighted cost at its own mean
    leads: Array  # by how much each row's own mean was nearest, plus the drift until then


@formula
def _four_costs(means: Points, c: int, panels: Array, panel: int) -> tuple[Real, ...]:
    """A panel's costs at the four means from c on. Past the last mean, that one repeats."""
    four = four_places(c, len(means.rows) - 1)
    return four_rows(means, four, panels, panel, repeated(0.0, WIDTH))


@formula
def _assign_rows(table: _Table, trial: _Trial) -> None:
    """Put each row with its nearest mean, and move the means to their rows."""
    rows, means = table.points.rows, trial.means.rows
    for panel in range(len(table.panels)):
        least, best = repeated(math.inf, WIDTH), repeated(0.0, WIDTH)
        for first in range(0, len(means), 4):
            found = _four_costs(trial.means, first, table.panels, panel)
            for r in range(4):
                best = where(found[r] < least, first + r + 0.0, best)
                least = smaller(found[r], least)
        store(trial.cluster, panel * WIDTH, best)
    for i in range(len(rows)):
        c = natural(int(trial.cluster[i]))
        trial.masses[c] += table.weights[i]
        _shift_mean(means[c], rows[i], table.weights[i] / trial.masses[c])


@formula
def _shift_mean(mean: Array, row: Array, share: float) -> None:
    for j in range(len(row)):
        mean[j] = fma(row[j] - mean[j], share, mean[j])


@formula
def _transfer(table: _Table, trial: _Trial, i: int, to: int) -> float:
    """Move row i if that gains. Returns the gain for each unit of its weight."""
    own, weight, masses = natural(int(trial.cluster[i])), table.weights[i], trial.masses
    left, joined = masses[own] - weight, masses[to] + weight
    saved = mul(value_between(table.points, i, trial.means, own), masses[own] / left)
    added = mul(value_between(table.points, i, trial.means, to), masses[to] / joined)
    if not (weight > 0.0 and left > mul(weight, _ROUNDING) and added < mul(saved, 1 - _ROUNDING)):
        return 0.0
    trial.cluster[i], masses[own], masses[to] = to, left, joined
    _shift_mean(trial.means.rows[own], table.points.rows[i], -weight / left)
    _shift_mean(trial.means.rows[to], table.points.rows[i], weight / joined)
    return saved - added


@formula
def _pass_over_rows(table: _Table, trial: _Trial, drift: float, is_full: bool) -> float:
    """Make each move that lowers the cost. Returns the greatest gain."""
    gain, k = 0.0, len(trial.masses)
    for panel in range(len(table.panels)):
        top = panel * WIDTH
        if not (is_full or mask_bits(load(trial.leads, top, WIDTH) <= drift)):
            continue
        cluster, weight = load(trial.cluster, top, WIDTH), load(table.weights, top, WIDTH)
        least = repeated(math.inf, WIDTH)
        best = cost = own_mass = repeated(0.0, WIDTH)
        for first in range(0, k, 4):
            found = _four_costs(trial.means, first, table.panels, panel)
            for r in range(4):
                c = min(first + r, k - 1)
                mass, is_own = trial.masses[natural(c)], cluster == c + 0.0
                added = where(is_own, math.inf, mul(found[r], mass / (weight + mass)))
                best, least = where(added < least, c + 0.0, best), smaller(added, least)
                cost, own_mass = where(is_own, found[r], cost), where(is_own, mass, own_mass)
        store(trial.costs, top, mul(cost, weight))
        store(trial.leads, top, (least - cost) + drift)
        gaining = mask_bits(mul(least, own_mass - weight) < mul(cost, own_mass))
        gaining &= (1 << min(len(table.points.rows) - top, WIDTH)) - 1
        while gaining:
            place, gaining = lowest_bit(gaining), gaining & (gaining - 1)
            to = natural(int(lane(best, place)))
            gain = larger(_transfer(table, trial, top + place, to), gain)
    return gain


@formula
def _descend(t: int, table: _Table, means: Array, scratch: Array, passes: Array) -> None:
    """Run trial t until no move gains.

    A pass's greatest gain shows roughly how far costs have drifted, so the next pass skips rows
    whose own mean was nearer by more than that. This is only a guess, so the last pass takes every
    row.
    """
    own, drift, is_full = scratch[t], 0.0, True
    masses = own[0, : means.shape[1]]
    trial = _Trial(Points(means[t], table.points.pair), masses, own[1], own[2], own[3])
    _assign_rows(table, trial)
    while passes[t] < table.most_passes:
        gain = _pass_over_rows(table, trial, drift, is_full)
        passes[t] += 1
        if is_full and gain == 0.0:
            break
        drift, is_full = drift + gain, gain == 0.0 or passes[t] + 1 == table.most_passes


class Descent(NamedTuple):
    means: Array
    running_cost: Array  # the cumulative sum of the rows' costs
    passes: int


class Hartigan:
    def __init__(self, points: Points, weights: Array | None, max_iter: int) -> None:
        n = len(points.rows)
        padded = np.append(np.ones(n) if weights is None else weights, np.zeros(-n % WIDTH))
        panels = pack_panels(points.rows, np.arange(n))
        self._table = _Table(points, panels, padded, min(max_iter - 1, _MOST_PASSES))

    def best_of(self, starts: Array) -> Descent:
        """Descend from each set of k means, in place, and give the cheapest result."""
        count = len(starts)
        scratch, passes = np.zeros((count, 4, len(self._table.weights))), np.ones(count, np.int64)
        each(_descend, count, self._table, starts, scratch, passes)
        running = scratch[:, 2].cumsum(axis=1)
        best = running[:, -1].argmin()
        return Descent(starts[best], running[best], int(passes[best]))
