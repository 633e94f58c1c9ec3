"""A row's silhouette from its mean distances (Rousseeuw, 1987)."""

import math

from gpuclust.formulas.arithmetic import larger, mul, smaller
from gpuclust.formulas.jit import Array, formula


@formula
def score(own: float, size: int, nearest: float) -> float:
    """`own` is the mean distance to all `size` rows of the row's cluster, itself among them."""
    if size == 1:
        return 0.0
    within = mul(own, size / (size - 1))
    widest = larger(within, nearest)
    return (nearest - within) / widest if widest > 0.0 else 0.0


@formula
def score_column(i: int, means: Array, cluster: Array, start: Array, scores: Array) -> None:
    """From `means`, which is clusters x rows."""
    own, nearest = cluster[i], math.inf
    for other in range(means.shape[0]):
        if other != own:
            nearest = smaller(means[other, i], nearest)
    scores[i] = score(means[own, i], start[own + 1] - start[own], nearest)
