"""Greedy k-means++ (Arthur and Vassilvitskii, 2007), for means and for medoids.

Candidates are drawn in proportion to what each row costs so far, and compared on a sample of rows
that is drawn the same way. That estimates a candidate's gain without bias, even where a few far
rows hold most of the cost, and lets one pass over all rows serve several steps.
"""

import math
from typing import Any

import numpy as np

from gpuclust.inputs.counts import read_count
from gpuclust.jit.arithmetic import mul, smaller
from gpuclust.jit.compiler import call
from gpuclust.jit.decorators import Array, formula
from gpuclust.partition.costs import refuse_too_few, require_finite_cost
from gpuclust.partition.tiles import Tiles

_SAMPLE_SIZE, _ROWS_A_PASS = 4096, 8


def read_cluster_count(k: Any, n: int, least: int = 1) -> int:
    if read_count(k, "k", least) > n:
        raise ValueError(f"k must be from {least} to the number of rows, {n:,}, not {k:,}")
    return int(k)


def draw_rows(running_cost: Array, shares: Array) -> Array:
    """The rows at these shares of the total cost. A row that costs nothing is never drawn."""
    total = running_cost[-1]
    marks = (shares * total).clip(max=np.nextafter(total, -1))
    return np.searchsorted(running_cost, marks, "right")


@formula
def _take_best(tile: Array, weights: Array, cost: Array, running: Array, totals: Array) -> int:
    """The candidate that leaves the least weighted cost. `cost` and `running` then include it."""
    for i in range(len(tile)):
        own, weight = cost[i], weights[i]
        for j in range(len(totals)):
            totals[j] += mul(smaller(tile[i, j], own), weight)
    best, total = 0, 0.0
    for j in range(len(totals)):
        best = j if totals[j] < totals[best] else best
    for i in range(len(tile)):
        cost[i] = smaller(tile[i, best], cost[i])
        total += mul(weights[i], cost[i])
        running[i] = total
    return best


def _choose_among(
    tiles: Tiles, sample: Array, weights: Array, cost: Array, draws: Array
) -> list[int]:
    """A seed for each row of `draws`. It stops early once half the sample's cost is gone."""
    chosen, running = list[int](), np.cumsum(weights * cost)
    half = running[-1] / 2
    for shares in draws:
        candidates = sample[draw_rows(running, shares)]
        tile = tiles.backend.get(tiles.between(sample, candidates))
        best = call(_take_best, tile, weights, cost, running, np.zeros(len(candidates)))
        chosen.append(int(candidates[best]))
        if running[-1] <= half:
            break
    return chosen


@formula
def _lower_cost(i: int, tile: Array, cost: Array) -> None:
    for j in range(tile.shape[1]):
        cost[i] = smaller(tile[i, j], cost[i])


def seed_rows(
    tiles: Tiles, k: int, seed: tuple[int, int], trials: int = 32, masses: Array | None = None
) -> Array:
    """k rows that lie apart, each the best of `trials` candidates. `masses` weight the rows."""
    random, backend = np.random.default_rng(seed), tiles.backend
    chosen = latest = [int(random.integers(tiles.n))]
    on_device = backend.put(np.full(tiles.n, math.inf))
    while len(chosen) < k:
        for top, tile in tiles.bands(tiles.all_rows, np.array(latest)):
            backend.each(_lower_cost, len(tile), tile, on_device[top:])
        cost = backend.get(on_device)
        with np.errstate(over="ignore"):
            running = np.cumsum(cost if masses is None else cost * masses)
        require_finite_cost(running[-1])
        if running[-1] == 0:
            refuse_too_few(len(chosen), k)
        if tiles.n <= _SAMPLE_SIZE:
            sample, weights = tiles.all_rows, np.ones(tiles.n) if masses is None else masses
        else:
            evenly = (np.arange(_SAMPLE_SIZE) + random.random()) / _SAMPLE_SIZE
            sample, counts = np.unique(draw_rows(running, evenly), return_counts=True)
            weights = counts / _SAMPLE_SIZE * (cost[sample].min() / cost[sample])
        draws = random.random((min(_ROWS_A_PASS, k - len(chosen)), trials))
        latest = _choose_among(tiles, sample, weights, cost[sample], draws)
        chosen = chosen + latest
    return np.array(chosen)
