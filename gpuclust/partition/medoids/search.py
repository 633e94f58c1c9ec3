"""The default search for medoids: many descents in a pool of candidates, and few full passes."""

import numpy as np

from gpuclust.cpu_fallback.backend import CPU
from gpuclust.jit.decorators import Array
from gpuclust.pairs.points import Points
from gpuclust.partition.costs import refuse_too_few
from gpuclust.partition.medoids.held_swaps import HeldSwaps
from gpuclust.partition.medoids.medoid_set import MedoidSet
from gpuclust.partition.seeding import seed_rows
from gpuclust.partition.tiles import Tiles
from gpuclust.runtime.progress import Progress
from gpuclust.search.filter import has_squares

MOST_HELD = 2**25  # distances that a pool may hold
MOST_SQUARE_ROWS = 4096
# A pool needs this many rows a medoid. With 12, every descent ended where the first did.
_FEWEST_IN_POOL, _POOL_A_MEDOID = 256, 40
# A small table gets the most trials. In a larger one they take about as long as a full pass.
_FEWEST_TRIALS, _MOST_TRIALS, _SHARED_PAIRS = 8, 24, 2**21
# Descents over this many pairs in all take no longer than the rest of the call.
_FREE_PAIRS, _MOST_FREE_TRIALS = 2**19, 96
# Up to this many rows, descents over all rows are as quick as in pools, and end at lower costs.
MOST_UNPOOLED_ROWS, _FEWEST_UNPOOLED_TRIALS = 1024, 12
_MOST_RECENTRINGS, _NEIGHBOURS = 16, 24
# Fetching a held distance out of order takes about as long as computing one of 64 columns.
_MOST_QUICK_COLUMNS = 32


def _lowest(scores: Array, count: int) -> Array:
    """The indices of the `count` lowest scores. Ties go to the first."""
    rows = np.flatnonzero(scores <= np.partition(scores, count - 1)[count - 1])
    return rows[np.argsort(scores[rows], kind="stable")[:count]]


def _trials(n: int, candidates: int) -> int:
    fewest = _FEWEST_UNPOOLED_TRIALS if n <= MOST_UNPOOLED_ROWS else _FEWEST_TRIALS
    wanted = max(_SHARED_PAIRS // (n * candidates), 2 * (n // candidates), fewest)
    return max(min(wanted, _MOST_TRIALS), min(_FREE_PAIRS // (n * candidates), _MOST_FREE_TRIALS))


class _Pools:
    """Searches in which only a pool of rows are candidates, so that their distances can be held."""

    def __init__(self, tiles: Tiles, k: int, seed: int, progress: Progress) -> None:
        self._tiles, self._progress, self.random = tiles, progress, np.random.default_rng(seed)
        self.size = min(max(_FEWEST_IN_POOL, _POOL_A_MEDOID * k), MOST_HELD // tiles.n - k, tiles.n)

    def _held(self, rows: Array, medoids: Array) -> HeldSwaps:
        return HeldSwaps(self._tiles, np.union1d(rows, medoids), self._progress)

    def _shake(self, medoids: Array, rows: Array) -> Array:
        trials = _trials(self._tiles.n, self.size)
        return self._held(rows, medoids).shake(medoids, trials, self.random)

    def _sample(self, count: int) -> Array:
        return self.random.choice(self._tiles.n, count, replace=False)

    def explore(self, medoids: Array) -> Array:
        """Search a pool of random rows."""
        is_room = self.size > len(medoids)
        return self._shake(medoids, self._sample(self.size)) if is_room else medoids

    def improve(self, medoids: Array, prices: Array) -> Array:
        """Search the best-priced rows, and for variety the best near each of some random rows."""
        if self.size <= len(medoids):
            return medoids
        half, order = self.size // 2, np.argsort(prices, kind="stable")
        region = MedoidSet(self._tiles, self._sample(half), self._progress).standing.cluster
        cheapest = order[np.unique(region[order], return_index=True)[1]]
        return self._shake(medoids, np.append(order[:half], cheapest))

    def recentre(self, medoids: Array) -> Array:
        """Search the medoids' neighbours. In few columns a full pass then finds no more swaps."""
        count = min(self.size // len(medoids), _NEIGHBOURS)
        for _ in range(_MOST_RECENTRINGS if count > 1 else 0):
            near = [_lowest(self._tiles.to_row(row), count) for row in medoids]
            before, medoids = medoids, self._held(np.concatenate(near), medoids).sweep(medoids)
            if np.array_equal(before, medoids):
                break
        return medoids


def _is_quick_to_measure(tiles: Tiles) -> bool:
    """Whether seeds and pools get distances sooner from the rows than from the held square."""
    points = tiles.source
    is_plain = tiles.backend is CPU and isinstance(points, Points) and has_squares(points)
    return is_plain and points.shape[1] <= _MOST_QUICK_COLUMNS


def _search(tiles: Tiles, k: int, seed: int, progress: Progress) -> MedoidSet:
    n = tiles.n
    if n <= MOST_SQUARE_ROWS:
        held = HeldSwaps(tiles, tiles.all_rows, progress)
        tiles = tiles if _is_quick_to_measure(tiles) else held.as_tiles()
    pools = _Pools(tiles, k, seed, progress)
    chance = pools.random.random(n)
    if n <= min(max(2 * pools.size, MOST_UNPOOLED_ROWS), MOST_SQUARE_ROWS):
        return held.settle(held.shake(np.argsort(chance)[:k], _trials(n, n), pools.random))
    medoids = pools.explore(np.sort(seed_rows(tiles, k, (seed, 0))))
    if n <= MOST_SQUARE_ROWS:
        return held.settle(pools.improve(held.sweep(medoids), held.lowest))
    found = MedoidSet(tiles, pools.recentre(medoids), progress)
    found.lowest = chance  # so the first pass takes the rows in a random order
    found.sweep()
    medoids = pools.improve(found.medoids, found.lowest)
    if found.is_stale.any() or not np.array_equal(medoids, found.medoids):
        found.move_to(pools.recentre(medoids))
    while found.is_stale.any():
        found.sweep()
    return found


def search_medoids(tiles: Tiles, k: int, seed: int, progress: Progress) -> MedoidSet:
    found = _search(tiles, k, seed, progress)
    if not found.standing.least.any():  # some medoids may be equal, which seeding refuses
        seed_rows(tiles, k, (seed, 0))
        if (distinct := len(np.unique(found.medoids))) < k:
            refuse_too_few(distinct, k)
    return found
