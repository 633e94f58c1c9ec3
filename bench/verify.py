"""Checks of a timed tree: against a peer's, or from the definitions where no peer can follow."""

import numpy as np
from scipy.sparse import csr_array
from scipy.spatial.distance import cdist

_SAMPLED_MERGES = 6
_MOST_PAIRS = 3e7  # of rows, to check one merge


def same_tree(Z: np.ndarray, peer: np.ndarray) -> bool:
    """`peer` is in SciPy's format. Its cosine distances are the less accurate near 0."""
    if np.array_equal(Z[:, :2] - 1, np.sort(peer[:, :2], axis=1)):
        return np.allclose(Z[:, 2], peer[:, 2], rtol=1e-9, atol=1e-14)
    return False


def _clusters_before(children: list[list[int]], merge: int) -> tuple[np.ndarray, np.ndarray]:
    """Each row's cluster just before a merge, and its depth in that cluster."""
    n = len(children) + 1
    top, depth = list(range(n + merge)), [0] * (n + merge)
    for node in range(n + merge - 1, n - 1, -1):
        for child in children[node - n]:
            top[child], depth[child] = top[node], depth[node] + 1
    return np.array(top[:n]), np.array(depth[:n])


def _values_from(X, method, metric, label, depth, own) -> np.ndarray:
    """From cluster `own` to every cluster, by the method's definition."""
    inside, size = label == own, np.bincount(label)
    weight = 0.5**depth if method in ("weighted", "median") else 1 / size[label]
    if method in ("ward", "centroid", "median"):
        shifted = (X - X[inside][0]) * weight[:, None]
        centres = np.column_stack([np.bincount(label, column) for column in shifted.T])
        factor = np.sqrt(2 * size * size[own] / (size + size[own])) if method == "ward" else 1
        return factor * np.linalg.norm(centres - centres[own], axis=1)
    distances = cdist(X[inside], X, metric)
    if method in ("average", "weighted"):
        return np.bincount(label, weight[inside] @ distances * weight)
    extreme = np.minimum if method == "single" else np.maximum
    values = np.full(len(size), np.inf if method == "single" else 0.0)
    extreme.at(values, label, extreme.reduce(distances))
    return values


def _is_tree(Z: np.ndarray) -> bool:
    return np.array_equal(np.sort(Z[:, :2], axis=None), np.arange(1, 2 * len(Z) + 1))


def cosine_means_hold(X: np.ndarray, Z: np.ndarray, samples: int = 16) -> bool:
    """At merges all the way to the top, each side's nearest cluster is the other, at that height.

    The mean cosine of two clusters is the dot product of the means of their unit rows.
    """
    n, children, units = len(X), (Z[:, :2] - 1).astype(int).tolist(), X.astype(np.float64)
    units /= np.sqrt(np.einsum("ij,ij->i", units, units))[:, None]
    for merge in n - 1 - np.geomspace(1, n - 1, samples).astype(int):
        ids, label = np.unique(_clusters_before(children, merge)[0], return_inverse=True)
        means = csr_array((1 / np.bincount(label)[label], (label, np.arange(n)))) @ units
        sides = np.searchsorted(ids, children[merge])
        values = 1 - means @ means[sides].T
        values[sides, [0, 1]] = np.inf
        if not np.allclose([*values[sides[::-1], [0, 1]], values.min()], Z[merge, 2], 1e-9, 1e-14):
            return False
    return _is_tree(Z) and bool((np.diff(Z[:, 2]) >= 0).all())


def sampled_merges_hold(
    X: np.ndarray, Z: np.ndarray, method: str, metric: str, most_pairs: float = _MOST_PAIRS
) -> bool:
    """Z is a tree, and at some of its merges the smaller side's nearest cluster is the other."""
    n, children = len(X), (Z[:, :2] - 1).astype(int).tolist()
    if not _is_tree(Z):
        return False
    if method not in ("centroid", "median") and (np.diff(Z[:, 2]) < 0).any():
        return False
    unit = 2.0 ** np.frexp(np.abs(X).max())[1] if metric == "euclidean" else 1.0
    X, sizes = X / unit, [1] * n
    for a, b in children:
        sizes.append(sizes[a] + sizes[b])
    smaller = np.array(sizes)[children].min(axis=1)
    affordable = np.flatnonzero(smaller <= max(1, min(most_pairs, _MOST_PAIRS) / n))
    for merge in affordable[np.linspace(0, len(affordable) - 1, _SAMPLED_MERGES).astype(int)]:
        top, depth = _clusters_before(children, merge)
        ids, label = np.unique(top, return_inverse=True)
        own, other = np.searchsorted(ids, sorted(children[merge], key=sizes.__getitem__))
        values = _values_from(X, method, metric, label, depth, own)
        values[own] = np.inf
        slack = 1e-14 if metric == "cosine" else 0
        if not np.allclose([values[other], values.min()], Z[merge, 2] / unit, 1e-9, slack):
            return False
    return True
