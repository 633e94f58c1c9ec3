"""Greedy k-means++ (Arthur and Vassilvitskii, 2007), for means and for medoids.

Candidates are drawn in proportion to what each row costs so far. So are the rows that judge them:
the mean share of their cost that a candidate saves is then an unbiased estimate of its gain, even
where a few far rows hold most of the cost, and a step needs one distance a row.
"""

import math
from typing import Any, NoReturn

import numpy as np

from gpuclust.formulas.jit import Array
from gpuclust.inputs.counts import read_count
from gpuclust.partition.tiles import Tiles

_JUDGES = 2048
# The first start is as good as can be had cheaply. Further ones are there to differ from it.
_FIRST_CANDIDATES, _LATER_CANDIDATES = 32, 2


def read_cluster_count(k: Any, n: int, least: int = 1) -> int:
    if read_count(k, "k", least) > n:
        raise ValueError(f"k must be from {least} to the number of rows, {n:,}, not {k:,}")
    return int(k)


def refuse_too_few(distinct: int, k: int) -> NoReturn:
    raise ValueError(
        f"k is {k:,}, but the number of distinct rows under this metric is only {distinct:,}: "
        "ask for fewer clusters"
    )


def require_finite_cost(cost: float) -> None:
    if not math.isfinite(cost):
        raise ValueError("the sum of the distances overflows float64: scale the data down")


def _draw(running_cost: Array, shares: Array) -> Array:
    """The rows at these shares of the total cost. A row that costs nothing is never drawn."""
    total = running_cost[-1]
    return np.searchsorted(running_cost, (shares * total).clip(max=np.nextafter(total, 0)), "right")


def seed_rows(tiles: Tiles, k: int, seed: int, replicate: int) -> Array:
    """k rows that lie apart."""
    random = np.random.default_rng([seed, replicate])
    trials = _LATER_CANDIDATES if replicate else _FIRST_CANDIDATES
    chosen, cost = [int(random.integers(tiles.n))], np.full(tiles.n, math.inf)
    while len(chosen) < k:
        np.minimum(cost, tiles.to_row(chosen[-1]), out=cost)
        with np.errstate(over="ignore"):
            running = np.cumsum(cost)
        require_finite_cost(running[-1])
        if running[-1] == 0:
            refuse_too_few(len(chosen), k)
        candidates = _draw(running, random.random(trials))
        if tiles.n <= _JUDGES:
            judges, weights = tiles.all_rows, np.ones(tiles.n)
        else:
            evenly = (np.arange(_JUDGES) + random.random()) / _JUDGES
            judges, counts = np.unique(_draw(running, evenly), return_counts=True)
            weights = counts * (cost[judges].min() / cost[judges])
        left = np.minimum(tiles.backend.get(tiles.between(judges, candidates)), cost[judges, None])
        chosen.append(int(candidates[(left * weights[:, None]).sum(axis=0).argmin()]))
    return np.array(chosen)
