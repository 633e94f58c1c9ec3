"""Hartigan's method: move single rows, counting what the move does to both means.

It leaves many of the local optima at which Lloyd's iterations stop (Telgarsky and Vattani, 2010).
It is sequential, so it runs on the host, and on small tables.
"""

import numpy as np

from gpuclust.cpu_fallback.compiler import call
from gpuclust.formulas.arithmetic import mul
from gpuclust.formulas.jit import Array, formula
from gpuclust.formulas.points import Points, value_between

_MOST_PASSES = 50
# A move must gain more than rounding could.
_CLEARLY_LESS = 1 - 2.0**-30


@formula
def _transfer_rows(points: Points, means: Points, cluster: Array, sizes: Array) -> int:
    moves = 0
    for i in range(len(cluster)):
        own = best = cluster[i]
        if sizes[own] == 1:
            continue
        saved = mul(value_between(points, i, means, own), sizes[own] / (sizes[own] - 1))
        least = mul(saved, _CLEARLY_LESS)
        for c in range(len(sizes)):
            added = mul(value_between(points, i, means, c), sizes[c] / (sizes[c] + 1))
            if added < least and c != own:
                best, least = c, added
        if best != own:
            sizes[own] -= 1
            sizes[best] += 1
            cluster[i], moves = best, moves + 1
            for j in range(points.rows.shape[1]):
                means.rows[own, j] -= (points.rows[i, j] - means.rows[own, j]) / sizes[own]
                means.rows[best, j] += (points.rows[i, j] - means.rows[best, j]) / sizes[best]
    return moves


def means_after_transfers(points: Points, means: Array, cluster: Array) -> Array | None:
    """Better means for these clusters, or None if no row gains by moving."""
    state = Points(means.copy(), points.pair), cluster.copy(), np.bincount(cluster)
    passes = 0
    while passes < _MOST_PASSES and call(_transfer_rows, points, *state):
        passes += 1
    return state[0].rows if passes else None
