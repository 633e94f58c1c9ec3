"""How many starts k-means tries, where they lie, and which search runs them."""

import math

import numpy as np

from gpuclust.jit.decorators import Array
from gpuclust.pairs.points import Points
from gpuclust.partition.costs import refuse_too_few
from gpuclust.partition.means.centres import Means
from gpuclust.partition.means.hartigan import Hartigan
from gpuclust.partition.means.lloyd import Lloyd, Run
from gpuclust.partition.seeding import draw_rows, seed_rows
from gpuclust.partition.tiles import Tiles

# Work is rows x clusters x columns, where a pair's overhead counts as this many more columns.
_OVERHEAD_COLUMNS = 12
MOST_WORK_FOR_HARTIGAN = 2**23
# By default there are as many replicates as fit in this much work, up to this many.
_HARTIGAN_BUDGET, _MOST_HARTIGAN_REPLICATES = 2**21, 100
_LLOYD_BUDGET, _MOST_LLOYD_REPLICATES = 2**23, 30
# Hartigan's first replicates are drawn afresh. The others vary the best so far, a batch at a time.
_DRAWN, _BATCH = 2, 4
# Candidates for each centre of k-means++. Lloyd's first start is as good as can be had cheaply,
# and its later ones are there to differ from it.
_HARTIGAN_CANDIDATES, _FIRST_CANDIDATES, _LATER_CANDIDATES = 4, 32, 2


def require_distinct(rows: Array, k: int) -> None:
    seen = set[bytes]()
    for row in rows:
        seen.add((row + 0.0).tobytes())  # -0.0 becomes 0.0
        if len(seen) == k:
            return
    refuse_too_few(len(seen), k)


def _relocated(centres: Array, new: Array, random: np.random.Generator) -> Array:
    """For each of the `new` rows, a copy of the centres with a random one moved to that row."""
    copies = np.tile(centres, (len(new), 1, 1))
    copies[np.arange(len(new)), random.integers(len(centres), size=len(new))] = new
    return copies


def best_run(
    points: Points, k: int, is_greedy: bool, replicates: int | None, seed: int, lloyd: Lloyd
) -> Run:
    (n, d), weights, random = points.shape, lloyd.weights, np.random.default_rng(seed)
    tiles = Tiles(lloyd.assigner.points, lloyd.assigner.backend)
    work = n * k * (d + _OVERHEAD_COLUMNS)
    if not is_greedy:
        require_distinct(points.rows, k)

    def drawn(replicate: int, candidates: int) -> Array:
        if is_greedy:
            return points.rows[seed_rows(tiles, k, (seed, replicate), candidates, weights)]
        chances = None if weights is None else weights / weights.sum()
        return points.rows[random.choice(n, k, replace=False, p=chances)]

    if lloyd.kind is Means and work <= MOST_WORK_FOR_HARTIGAN and lloyd.max_iter > 2:
        count = replicates or min(max(_HARTIGAN_BUDGET // work, _DRAWN), _MOST_HARTIGAN_REPLICATES)
        hartigan = Hartigan(points, weights, lloyd.max_iter)
        starts = [drawn(r, _HARTIGAN_CANDIDATES) for r in range(min(count, _DRAWN))]
        found = hartigan.best_of(np.array(starts))
        for done in range(_DRAWN, count, _BATCH):
            new = draw_rows(found.running_cost, random.random(min(_BATCH, count - done)))
            other = hartigan.best_of(_relocated(found.means, points.rows[new], random))
            found = min(found, other, key=lambda descent: descent.running_cost[-1])
            lloyd.progress.advance(len(new))
        return lloyd.run(found.means, found.passes)
    count = replicates or min(max(_LLOYD_BUDGET // work, 1), _MOST_LLOYD_REPLICATES)
    best = lloyd.run(drawn(0, _FIRST_CANDIDATES))
    for replicate in range(1, count):
        if 2 * replicate <= count:
            start = drawn(replicate, _LATER_CANDIDATES)
        else:
            (start,) = _relocated(best.centres, points.rows[random.integers(n, size=1)], random)
        best = min(best, lloyd.run(start), key=lambda run: math.fsum(run.costs))
    return best
