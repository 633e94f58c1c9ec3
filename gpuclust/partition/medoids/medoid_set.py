"""A set of medoids, and the price of a swap: how it would change the total cost.

One pass over a candidate's distances prices its swap with every medoid, as in FasterPAM (Schubert
and Rousseeuw, 2021): what all rows gain from the candidate, plus what the rows of the medoid that
goes then lose. Here the distances come from tiles, on either device, and are not kept.
"""

import math
from typing import NamedTuple

import numpy as np

from gpuclust.jit.arithmetic import larger, smaller, where
from gpuclust.jit.decorators import Array, Real, formula
from gpuclust.partition.costs import nearest_two, require_finite_cost
from gpuclust.partition.tiles import Tiles, strips_of
from gpuclust.runtime.progress import Progress

# Rows are summed in blocks, and then the blocks in order, so threads and bands change no bit.
_FEWEST_BLOCK_ROWS, _BLOCK_ROWS_A_CLUSTER = 256, 8
# Candidates are priced in batches. After a swap, a few of the batch's others are priced again.
_BATCH, _RUNNERS_UP = 128, 16
# A tally has a column for each candidate, and these rows, followed by each medoid's loss.
_FARTHEST, _NEAREST, _JOINING, _LOSSES = range(4)


class Standing(NamedTuple):
    """Each row's two nearest medoids. A tie goes to the first medoid."""

    cluster: Array  # its medoid's place among the medoids
    least: Array  # the distance to that one
    second: Array  # and to the next


@formula
def swap_terms(distance: Real, least: float, second: float) -> tuple[Real, Real]:
    """A row's change of cost if a candidate joins, and its further change if its medoid leaves."""
    kept = smaller(distance, least)
    return kept - least, smaller(distance, second) - kept


@formula
def _rank_medoids(i: int, tile: Array, rows: Array, standing: Standing) -> None:
    row = rows[i]
    standing.cluster[row], standing.least[row], standing.second[row] = nearest_two(tile[i])


@formula
def _tally_block(
    block: int,
    strip: int,
    shape: tuple[int, int, int],
    tile: Array,
    standing: Standing,
    homes: Array,
    tallies: Array,
) -> None:
    """Price the candidates on one block of rows. `homes` are the candidates' own clusters."""
    top, block_rows, width = shape
    tally, left = tallies[block], strip * width
    for line in range(len(tally)):
        entries = tally[line, left:]
        for c in range(width):
            entries[c] = math.inf if line == _NEAREST else 0.0
    farthest, nearest = tally[_FARTHEST, left:], tally[_NEAREST, left:]
    joining, home = tally[_JOINING, left:], homes[left:]
    for i in range(block * block_rows, min((block + 1) * block_rows, len(tile))):
        cluster, distances = standing.cluster[top + i], tile[i, left:]
        least, second = standing.least[top + i], standing.second[top + i]
        losses = tally[_LOSSES + cluster, left:]
        for c in range(width):
            distance, is_inside = distances[c], home[c] == cluster
            change, loss = swap_terms(distance, least, second)
            joining[c], losses[c] = joining[c] + change, losses[c] + loss
            farthest[c] = larger(where(is_inside, distance, 0.0), farthest[c])
            nearest[c] = smaller(where(is_inside, math.inf, distance), nearest[c])


@formula
def _add_tallies(line: int, strip: int, width: int, tallies: Array, whole: Array) -> None:
    total = whole[line, strip * width :]
    for block in range(len(tallies)):
        part = tallies[block, line, strip * width :]
        for c in range(width):
            if line == _FARTHEST:
                total[c] = larger(part[c], total[c])
            elif line == _NEAREST:
                total[c] = smaller(part[c], total[c])
            else:
                total[c] += part[c]


class MedoidSet:
    """`medoids` ascend. Pricing a row as a candidate sets its entry in each of three arrays.

    `lowest` has its best price, `farthest` its greatest distance within its cluster, and `nearest`
    its least to another. They are out of date while its entry of `is_stale` is true.
    """

    def __init__(self, tiles: Tiles, medoids: Array, progress: Progress) -> None:
        n = tiles.n
        self.tiles, self._progress = tiles, progress
        self.lowest, self.farthest, self.nearest = np.empty((3, n))
        self.standing = Standing(np.empty(n, np.int64), np.empty(n), np.empty(n))
        self.medoids = medoids[:0]
        self.move_to(medoids)

    def move_to(self, medoids: Array) -> None:
        if not np.array_equal(medoids, self.medoids):
            self.medoids, self.is_stale = np.sort(medoids), np.ones(self.tiles.n, bool)
            self._rank(self.tiles.all_rows)

    def _rank(self, rows: Array) -> None:
        backend, there = self.tiles.backend, self.tiles.backend.put(rows)
        standing = self._on_device = backend.put(self.standing)
        for top, tile in self.tiles.bands(rows, self.medoids):
            backend.each(_rank_medoids, len(tile), tile, there[top:], standing)
        # A medoid is in its own cluster, even if it coincides with another.
        standing.cluster[backend.put(self.medoids)] = backend.xp.arange(len(self.medoids))
        self.standing = backend.get(standing)
        with np.errstate(over="ignore"):
            self.cost = float(self.standing.least.sum())

    def _replace(self, place: int, row: int) -> None:
        cluster, _, second = self.standing
        before, to_row = self.medoids, self.tiles.to_row
        affected = np.flatnonzero(np.minimum(to_row(before[place]), to_row(row)) <= second)
        self.medoids = np.sort(np.append(np.delete(before, place), row))
        cluster[:] = np.searchsorted(self.medoids, before)[cluster]
        self._rank(affected)

    def swap_if_better(self, place: int, row: int) -> bool:
        """Swap only if the recomputed cost falls, so that rounding cannot make swaps cycle."""
        cost, leaving = self.cost, self.medoids[place]
        self._replace(place, row)
        if self.cost < cost:
            self.is_stale[:] = True
            return True
        self._replace(int(np.searchsorted(self.medoids, row)), leaving)
        return False

    def price(self, candidates: Array, standing: Standing | None = None) -> Array:
        """The prices, medoids x candidates. Another `standing` may be given, on the device."""
        tiles, backend, k = self.tiles, self.tiles.backend, len(self.medoids)
        standing = standing or self._on_device
        homes = backend.put(self.standing.cluster[candidates])
        whole = np.zeros((_LOSSES + k, len(candidates)))
        whole[_NEAREST] = math.inf
        whole, block_rows = backend.put(whole), max(_FEWEST_BLOCK_ROWS, _BLOCK_ROWS_A_CLUSTER * k)
        for top, tile in tiles.bands(tiles.all_rows, candidates, block_rows):
            blocks, (strips, width) = -(-len(tile) // block_rows), strips_of(tile)
            tallies, shape = backend.xp.empty((blocks, *whole.shape)), (top, block_rows, width)
            backend.each_pair(_tally_block, blocks, strips, shape, tile, standing, homes, tallies)
            backend.each_pair(_add_tallies, len(whole), strips, width, tallies, whole)
        whole = backend.get(whole)
        prices = whole[_JOINING] + whole[_LOSSES:]
        self.farthest[candidates], self.nearest[candidates] = whole[_FARTHEST], whole[_NEAREST]
        self.lowest[candidates], self.is_stale[candidates] = prices.min(axis=0), False
        self._progress.advance(len(candidates) * tiles.n)
        return prices

    def price_all(self, standing: Standing | None = None) -> Array:
        """Every row's best price."""
        for first in range(0, self.tiles.n, _BATCH):
            self.price(self.tiles.all_rows[first : first + _BATCH], standing)
        return self.lowest

    def _swap_among(self, candidates: Array) -> Array:
        """Make the best swap among the candidates, if any gains. Returns the runners-up."""
        prices, lowest = self.price(candidates), self.lowest[candidates]
        improving = np.argsort(lowest, kind="stable")[: np.count_nonzero(lowest < 0)]
        for rank, best in enumerate(improving):
            if self.swap_if_better(int(prices[:, best].argmin()), int(candidates[best])):
                return candidates[improving[rank + 1 :][:_RUNNERS_UP]]
        return candidates[:0]

    def sweep(self) -> None:
        """Pass over the stale rows, best old prices first, and swap as soon as that gains."""
        require_finite_cost(self.cost)
        order = np.argsort(self.lowest, kind="stable")
        for batch in np.split(order, range(_BATCH, len(order), _BATCH)):
            candidates = batch[self.is_stale[batch]]
            while len(candidates):
                candidates = self._swap_among(candidates)
