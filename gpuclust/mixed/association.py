"""Kendall's tau-b and the chi-squared test, between variables given as rows of codes with gaps."""

import math
from itertools import combinations

import numpy as np

from gpuclust.jit.decorators import Array, formula
from gpuclust.jit.threads import each
from gpuclust.metrics.missing import one_less_cosine
from gpuclust.pairs.condensed import pair_count, row_offset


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
