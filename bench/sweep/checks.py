"""Checks of a result from its definition, on a sample, since a slow peer is stopped."""

import re

import numpy as np
from scipy.cluster import hierarchy
from scipy.spatial.distance import cdist

import gpuclust
from tests.tree import shapes

_SAMPLE = 7


def some_rows(X):
    return np.linspace(0, len(X) - 2, _SAMPLE).astype(int)


def close(ours, theirs):
    return np.allclose(ours, theirs, rtol=1e-8, atol=1e-12, equal_nan=True)


def same_clusters(ours, theirs):
    return shapes.same_clusters(ours.tolist(), theirs.tolist())


def has_distances(X, y, metric, **options):
    """Some rows of y. The options must hold all that the metric takes from the whole table."""
    n = len(X)
    return all(
        close(
            y[i * (2 * n - i - 1) // 2 :][: n - i - 1],
            cdist(X[i : i + 1], X[i + 1 :], metric, **options)[0],
        )
        for i in some_rows(X)
    )


def has_smallest(X, Y, found):
    return close(found.T[some_rows(Y)], np.sort(cdist(Y[some_rows(Y)], X))[:, : len(found)])


def has_silhouettes(X, labels, metric, s):
    for i, row in zip(some_rows(X), cdist(X[some_rows(X)], X, metric), strict=True):
        own, sizes, sums = labels[i] - 1, np.bincount(labels - 1), np.bincount(labels - 1, row)
        a, b = sums[own] / max(sizes[own] - 1, 1), np.delete(sums / sizes, own).min()
        if not close(s[i], (b - a) / max(a, b) if sizes[own] > 1 else 0):
            return False
    return True


def has_medoids(X, labels, medoids):
    """In the smallest cluster."""
    members = np.flatnonzero(labels == (label := np.bincount(labels - 1).argmin() + 1))
    totals = cdist(X[members], X[members]).sum(axis=1)
    return close(totals[members == medoids[label - 1]], totals.min())


def has_cost(X, centres, labels, cost, metric):
    distances = cdist(X, centres, metric)
    nearest = distances.min(axis=1)
    return close(distances[np.arange(len(X)), labels - 1], nearest) and close(cost, nearest.sum())


def is_correlation(found, first, second):
    """Of two long vectors, to the error of a sample."""
    is_long = len(first) > 5 * 10**6
    some = np.random.default_rng(0).integers(len(first), size=5 * 10**6) if is_long else slice(None)
    return abs(found - np.corrcoef(first[some], second[some])[0, 1]) < (0.005 if is_long else 1e-9)


def is_good_leaf_order(X, Z, order):
    """The tree allows it, and it is no longer than the tree's own."""

    def length(leaves):
        return np.linalg.norm(np.diff(X[leaves], axis=0), axis=1).sum()

    is_allowed = np.array_equal(hierarchy.leaves_list(gpuclust.to_scipy(Z, order)), order)
    return is_allowed and length(order) <= length(hierarchy.leaves_list(gpuclust.to_scipy(Z)))


def has_diameters(X, Z):
    """A divisive tree's heights are its clusters' diameters. Equal ones are nested as R has it."""
    nodes = hierarchy.to_tree(gpuclust.to_scipy(Z), rd=True)[1][len(X) :]
    small = [node for node in nodes if node.count <= 300 and np.sum(Z[:, 2] == node.dist) == 1]
    leaves = {node.dist: node.pre_order() for node in small[:: 1 + len(small) // _SAMPLE]}
    return all(close(height, cdist(X[rows], X[rows]).max()) for height, rows in leaves.items())


def first_heights(Z):
    """The height of each row's first merge."""
    height = np.empty(2 * len(Z))
    height[Z[:, :2].astype(int) - 1] = Z[:, 2:]
    return height[: len(Z) + 1]


def is_newick_of(Z, text):
    """Read back, it has Z's pairs, and each node stands at its height."""
    node_of = {(a, b): len(Z) + 2 + row for row, (a, b, _) in enumerate(Z.tolist())}
    heights, stack = [0.0] * (len(Z) + 2) + Z[:, 2].tolist(), []
    for name, length in re.findall(r"(\d+|\))(?::([^,)]+)|;)", text):
        if name == ")":
            (a, a_top), (b, b_top) = sorted([stack.pop(), stack.pop()])
            if (name := node_of.get((a, b))) is None or not close([a_top, b_top], heights[name]):
                return False
        stack.append((int(name), heights[int(name)] + float(length or 0)))
    return stack == [(len(heights) - 1, heights[-1])]


def has_reaches(X, k, Z):
    """A row first merges no lower than its k-th neighbour, and no higher than any of its edges."""
    height = first_heights(Z)
    for i, row in zip(some_rows(X), cdist(X[some_rows(X)], X), strict=True):
        near = np.argsort(row)[1:40]
        radii = np.sort(cdist(X[near], X))[:, k]
        least = np.maximum(np.maximum(row[near], radii), np.sort(row)[k]).min()
        if not np.sort(row)[k] * (1 - 1e-9) <= height[i] <= least * (1 + 1e-9):
            return False
    return True
