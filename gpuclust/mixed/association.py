"""The association of each two variables: Pearson's r, Kendall's tau-b and the chi-squared test.

Unlike BLAS, Pearson's sums are added in a fixed order. The other two take variables as rows of
codes, in which values may be missing.
"""

import math
from itertools import combinations

import numpy as np

from gpuclust.cpu_fallback.distances import on_cache_lines
from gpuclust.jit.arithmetic import fma, mul
from gpuclust.jit.decorators import Array, formula
from gpuclust.jit.products import HAS_AVX512
from gpuclust.jit.simd import WIDTH, fetch, load, repeated, store
from gpuclust.jit.threads import each
from gpuclust.metrics.missing import one_less_cosine
from gpuclust.pairs.condensed import pair_count, row_offset
from gpuclust.runtime.limits import require_memory
from gpuclust.runtime.slices import row_slices

_LANES = 4 * WIDTH if HAS_AVX512 else WIDTH
# A task multiplies this many columns with the later ones, this many rows at a time.
_TASK_COLUMNS, _BLOCK_ROWS = 32, 128
# Columns are shifted by the mean of one row in this many. That lies within 4 standard deviations
# of the true mean, so the sums of squares cancel little.
_SAMPLE_STEP = 16
# The product of two sums of squares between these neither overflows nor underflows.
_LEAST_SQUARES, _MOST_SQUARES = 2.0**-500, 2.0**500


@formula
def _add_products(task: int, rows: Array, columns: int, products: Array) -> None:
    """Add the rows' share of the dot products of columns, on and above the diagonal."""
    first, stride = task * _TASK_COLUMNS, rows.shape[1]
    for top in range(0, len(rows), _BLOCK_ROWS):
        for j in range(first, columns, _LANES):
            for i in range(first, min(first + _TASK_COLUMNS, j + _LANES, columns), 4):
                a = b = c = d = repeated(0.0, _LANES)
                for row in range(top, min(top + _BLOCK_ROWS, len(rows))):
                    x, at = load(rows, row * stride + j, _LANES), row * stride + i
                    a, b = fma(x, fetch(rows, at), a), fma(x, fetch(rows, at + 1), b)
                    c, d = fma(x, fetch(rows, at + 2), c), fma(x, fetch(rows, at + 3), d)
                for r in range(4):
                    at = (i + r) * stride + j
                    store(products, at, load(products, at, _LANES) + (a, b, c, d)[r])


@formula
def _write_row(i: int, products: Array, excess: Array, squares: Array, y: Array) -> None:
    for j in range(i + 1, len(squares)):
        product = products[i, j] - mul(excess[i], excess[j])
        y[row_offset(len(squares), i) + j] = one_less_cosine(
            product, squares[i], squares[j], math.nan
        )


@np.errstate(all="ignore")
def one_less_pearson(rows: Array) -> Array | None:
    """1 - r in pdist order. None if a column is constant, not finite, or of an extreme scale."""
    n, d = rows.shape
    # An odd number of cache lines a row spreads each column over the whole cache.
    stride = (d // _LANES + 1) * _LANES | WIDTH
    require_memory(12 * stride * stride, f"Correlating {d:,} columns")
    sample = np.ascontiguousarray(rows[::_SAMPLE_STEP], np.float64)
    shift = sample[0] + (sample - sample[0]).mean(axis=0)
    parts, products = list(row_slices(n, 16 * stride)), np.zeros((stride, stride))
    shifted = on_cache_lines((parts[0].stop, stride))
    shifted[:, d] = 1.0  # its products are the columns' sums
    for part in parts:
        some = shifted[: part.stop - part.start]
        np.subtract(rows[part], shift, out=some[:, :d])
        each(_add_products, d // _TASK_COLUMNS + 1, some, d + 1, products)
    excess = products[:d, d] / math.sqrt(n)
    squares = products.diagonal()[:d] - excess * excess
    if not ((squares > _LEAST_SQUARES) & (squares < _MOST_SQUARES)).all():
        return None
    each(_write_row, d, products, excess, squares, y := np.empty(pair_count(d)))
    return y


@formula
def _one_less_tau(x: Array, y: Array, tree: Array, seen: Array) -> float:
    """1 - tau-b, for ranks with x ascending. A Fenwick tree counts the earlier y below each y."""
    for k in range(len(seen)):
        tree[k] = seen[k] = 0
    score = x_apart = y_tied = count = first = 0
    while first < len(x) and x[first] >= 0:
        end = first
        while end < len(x) and x[end] == x[first]:
            if y[end] >= 0:
                node, below = int(y[end]), 0
                while node:
                    below += tree[node - 1]
                    node &= node - 1
                score += 2 * below + seen[int(y[end])] - count
                x_apart += count
            end += 1
        for k in range(first, end):
            if y[k] >= 0:
                node = int(y[k])
                y_tied += seen[node]
                seen[node] += 1
                count += 1
                while node < len(tree):
                    tree[node] += 1
                    node |= node + 1
        first = end
    y_apart = pair_count(count) - y_tied
    return one_less_cosine(float(score), float(x_apart), float(y_apart), math.nan)


@formula
def _tau_with(j: int, x: Array, later: Array, scratch: Array, out: Array) -> None:
    out[j] = _one_less_tau(x, later[j], scratch[j, 0], scratch[j, 1])


def one_less_kendall(ranks: Array) -> Array:
    """1 - tau-b for each pair of variables, in pdist order, from their dense ranks."""
    d, n = ranks.shape
    y, scratch = np.empty(pair_count(d)), np.empty((d, 2, n), np.int32)
    for i in range(d - 1):
        in_order = ranks[i:].take(np.argsort(ranks[i]), axis=1)
        each(
            _tau_with, d - 1 - i, in_order[0], in_order[1:], scratch, y[row_offset(d, i) + i + 1 :]
        )
    return y


def _chi_squared(x: Array, y: Array) -> tuple[float, int]:
    """The statistic and its degrees of freedom. Empty cells are never listed."""
    is_shared = (x >= 0) & (y >= 0)
    x, y = x[is_shared], y[is_shared]
    down, across, n = np.bincount(x), np.bincount(y), len(x)
    if min(levels := (int(np.count_nonzero(down)), int(np.count_nonzero(across)))) < 2:
        return math.nan, 1
    if len(down) * len(across) <= n:
        counts = np.bincount(x * len(across) + y)
        cells, observed = np.flatnonzero(counts), counts[counts > 0]
    else:
        cells, observed = np.unique(x * len(across) + y, return_counts=True)
    margins = down[cells // len(across)] * across[cells % len(across)]
    filled = ((observed - margins / n) ** 2 / (margins / n)).sum()
    return filled + (n * n - int(margins.sum())) / n, (levels[0] - 1) * (levels[1] - 1)


def chi_squared_p(codes: Array) -> Array:
    """The p-value of the test of independence for each pair of variables, in pdist order."""
    from scipy.special import chdtrc

    whole = np.nan_to_num(codes, nan=-1).astype(np.int64)
    tests = (_chi_squared(*two) for two in combinations(whole, 2))
    statistic, freedom = np.fromiter(tests, np.dtype((np.float64, 2)), pair_count(len(whole))).T
    return chdtrc(freedom, statistic)
