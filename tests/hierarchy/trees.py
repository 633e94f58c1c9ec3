"""Trees in SciPy's format that gpuclust had no part in making."""

import numpy as np
from scipy.cluster import hierarchy


def _points(n, seed):
    return np.random.default_rng(seed).random((n, 2))


TREES = {
    "two leaves": hierarchy.linkage([1.0]),
    "ward": hierarchy.linkage(_points(47, 0), "ward"),
    "single": hierarchy.linkage(_points(61, 1), "single"),
    "turned": hierarchy.linkage(_points(30, 2), "average", optimal_ordering=True),
    "tied": hierarchy.linkage(np.unique(np.round(9 * _points(50, 3)), axis=0), "complete"),
    "falling": hierarchy.linkage(_points(90, 4), "centroid"),
}


def chain(n):
    """Each merge adds one leaf."""
    merges = np.arange(1.0, n)
    return np.c_[np.r_[0, 2:n], np.r_[1, n : 2 * n - 2], merges, merges + 1]


def balanced(n):
    """Each merge joins the two oldest clusters."""
    ids = np.arange(1, 2 * n - 1).reshape(-1, 2)
    return hierarchy.from_mlab_linkage(np.c_[ids, np.arange(1.0, n)])
