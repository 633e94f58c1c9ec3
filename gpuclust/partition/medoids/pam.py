"""Partitioning Around Medoids (Kaufman and Rousseeuw, 1990), with the choices that R makes.

Equal gains are common, since either row of a pair serves it equally well, and R settles them by
how its sums round. So fast prices only draw up a short list, which is then summed in R's order.
"""

import math

import numpy as np

from gpuclust.jit.decorators import Array
from gpuclust.partition.costs import refuse_too_few, require_finite_cost
from gpuclust.partition.medoids.medoid_set import MedoidSet, Standing
from gpuclust.partition.tiles import Tiles
from gpuclust.runtime.progress import Progress

_EPSILON = 2.0**-52


def _sum_in_order(terms: Array) -> float:
    return float(np.cumsum(terms)[-1])


def _near_least(prices: Array, cost: float, n: int) -> Array:
    """Which prices could be the least if they were summed in another order."""
    return prices <= prices.min() + 8 * n * _EPSILON * cost


def build(tiles: Tiles, k: int, progress: Progress) -> Array:
    """PAM's BUILD phase: add the row that gains most, k times. A tie goes to the last row."""
    one, n = MedoidSet(tiles, np.array([0]), progress), tiles.n
    one.price_all()
    ceiling = float(one.farthest.max()) * 1.1 + 1  # R's distance to a medoid while there is none
    require_finite_cost(ceiling * n)
    least, chosen = np.full(n, ceiling), list[int]()
    while len(chosen) < k:
        if not least.any():
            refuse_too_few(len(chosen), k)
        # With a second medoid as near as its first, a row loses nothing: the candidate only joins.
        prices = one.price_all(tiles.backend.put(Standing(one.standing.cluster, least, least)))
        prices[chosen] = math.inf
        shortlist = np.flatnonzero(_near_least(prices, least.sum(), n))[::-1].tolist()
        gains = [_sum_in_order(np.maximum(least - tiles.to_row(row), 0)) for row in shortlist]
        chosen.append(shortlist[int(np.argmax(gains))])
        least = np.minimum(least, tiles.to_row(chosen[-1]))
    return np.array(chosen)


def _best_swap(found: MedoidSet) -> tuple[float, int, int]:
    """The best swap's price, new row and old medoid. Ties go to the first row, then medoid."""
    tiles, (cluster, least, second) = found.tiles, found.standing
    lowest = found.price_all()
    lowest[found.medoids] = math.inf
    best = 0.0, 0, 0
    if lowest.min() >= 0:
        return best
    for row in np.flatnonzero(_near_least(lowest, found.cost, tiles.n)).tolist():
        prices, distances = found.price(np.array([row]))[:, 0], tiles.to_row(row)
        for place in np.flatnonzero(_near_least(prices, found.cost, tiles.n)).tolist():
            after = np.minimum(np.where(cluster == place, second, least), distances)
            best = min(best, (_sum_in_order(after - least), row, place))
    return best


def pam(tiles: Tiles, k: int, progress: Progress) -> MedoidSet:
    found = MedoidSet(tiles, build(tiles, k, progress), progress)
    while True:
        price, row, place = _best_swap(found)
        if price >= -16 * _EPSILON * found.cost or not found.swap_if_better(place, row):
            return found
