"""The distances between rows on samples of their columns, drawn with replacement.

Where a distance follows from sums of squares, a sample only changes how often each column counts.
One pass over the rows then serves many samples, with one in each SIMD lane.
"""

from collections.abc import Iterator

import numpy as np

from gpuclust.cpu_fallback.distances import on_cache_lines
from gpuclust.jit.arithmetic import fma, mul
from gpuclust.jit.decorators import Array, formula
from gpuclust.jit.products import HAS_AVX512
from gpuclust.jit.simd import load, store
from gpuclust.jit.threads import each
from gpuclust.metrics.angles import LENGTH
from gpuclust.metrics.dissimilarities import Rows
from gpuclust.metrics.gower import Gower
from gpuclust.pairs.condensed import pair_count, row_offset
from gpuclust.pairs.formulas import Euclidean, Squared
from gpuclust.pairwise.pdist import pdist
from gpuclust.tiles.defined import defined_points

SAMPLES_A_PASS = 64 if HAS_AVX512 else 32  # eight vectors of sums hide the latency of an addition
_COLUMNS_A_BLOCK = 4096 // SAMPLES_A_PASS  # their counts, 32 kB, stay in the first-level cache
# Sums lose their precision for a row that keeps under this share of its usual sum of squares.
_LEAST_SHARE = 1e-6


@formula
def _add_squares(i: int, rows: Array, counts: Array, sums: Array) -> None:
    """From row i to each later row. `counts` and `sums` have the samples side by side."""
    n, d = rows.shape
    for first in range(0, d, _COLUMNS_A_BLOCK):
        own = rows[i, first : first + _COLUMNS_A_BLOCK]
        for j in range(i + 1, n):
            other, place = rows[j, first:], (row_offset(n, i) + j) * SAMPLES_A_PASS
            total = load(sums, place, SAMPLES_A_PASS)
            for k in range(len(own)):
                difference = own[k] - other[k]
                count = load(counts, (first + k) * SAMPLES_A_PASS, SAMPLES_A_PASS)
                total = fma(count, mul(difference, difference), total)
            store(sums, place, total)


def _squared_distances(rows: Array, samples: Array) -> Array:
    """A row in pdist order for each sample."""
    n, d = rows.shape
    counts, sums = (on_cache_lines((length, SAMPLES_A_PASS)) for length in (d, pair_count(n)))
    for lane, sample in enumerate(samples):
        counts[:, lane] = np.bincount(sample, minlength=d)
    each(_add_squares, n - 1, rows, counts.ravel(), sums.ravel())
    return sums.T[: len(samples)]


class Resampler:
    """Gives the distances of samples, up to a factor, which changes no tree's clusters."""

    def __init__(self, rows: Rows, metric: object, missing: str | None) -> None:
        self._rows, self._metric, self._missing = rows, metric, missing
        self._values, self._prepared = rows.table.dense(), None
        d = self._values.shape[1]
        # Spearman's ranks depend on the sample.
        if rows.metric.function is not None or rows.metric.name == "spearman":
            return
        points = defined_points(rows)
        if not isinstance(points.pair, Euclidean | Squared):
            return
        self._prepared, self._takes_root = points.rows, isinstance(points.pair, Euclidean)
        if rows.metric.family in ("cosine", "correlation"):
            # Distances to a row of zeros and to a row of ones give each row's length and sum.
            self._prepared = np.vstack([np.zeros(d), np.ones(d), points.rows * (d**0.5 / LENGTH)])
            self._pairs = np.triu_indices(rows.n, 1)

    def _directly(self, sample: Array) -> Array:
        metric, gower = self._metric, self._rows.metric.parameter
        if isinstance(gower, Gower):  # its parameter has an entry for each column
            gower = Gower(gower.weights[sample], gower.floors[sample])
            metric = self._rows.metric._replace(parameter=gower)
        columns = self._values.take(sample, axis=1)
        return pdist(columns, metric, missing=self._missing, device="cpu", progress=False)  # type: ignore[call-overload]

    def _between_directions(self, squares: Array, size: int) -> Array | None:
        """1 - cosine, from the squared distances of one sample. None if a row nearly vanishes."""
        n, (a, b) = self._rows.n, self._pairs
        to_zeros, to_ones = squares[1 : 2 * n + 1].reshape(2, n)
        between = squares[2 * n + 1 :]
        if self._rows.metric.family == "correlation":
            sums = (to_zeros + size - to_ones) / 2
            to_zeros, between = to_zeros - sums**2 / size, between - (sums[a] - sums[b]) ** 2 / size
        if to_zeros.min() < _LEAST_SHARE * size:
            return None
        first, second = map(np.sqrt(to_zeros).take, self._pairs)
        return np.maximum(between - (first - second) ** 2, 0) / (2 * first * second)

    def replicates(self, count: int, size: int, random: np.random.Generator) -> Iterator[Array]:
        """The distances of `count` samples of `size` columns. NaN where one is undefined."""
        for done in range(0, count, SAMPLES_A_PASS):
            shape = min(SAMPLES_A_PASS, count - done), size
            yield from self._distances(random.integers(self._values.shape[1], size=shape))

    def _distances(self, samples: Array) -> Iterator[Array]:
        if self._prepared is None:
            yield from map(self._directly, samples)
            return
        for sample, squares in zip(
            samples, _squared_distances(self._prepared, samples), strict=True
        ):
            y = squares.copy()  # whose entries lay far apart
            if len(self._prepared) > self._rows.n:
                y = self._between_directions(y, len(sample))
            if y is None:
                yield self._directly(sample)
            else:
                yield np.sqrt(y) if self._takes_root else y
