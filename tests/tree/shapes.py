"""Trees of chosen shapes, in MATLAB's format, made without the product."""

import numpy as np


def chain(n):
    """Each row adds one leaf to everything before it."""
    Z = np.column_stack([np.arange(2.0, n + 1), np.arange(n, 2 * n - 1), np.arange(1, n)])
    Z[0, :2] = 1, 2
    return Z


def balanced(n):
    """Each row merges the two oldest clusters, and the leaves are shuffled."""
    nodes = np.append(np.random.default_rng(n).permutation(n), np.arange(n, 2 * n - 2)) + 1.0
    return np.column_stack([np.sort(nodes.reshape(-1, 2), axis=1), np.sqrt(np.arange(1, n))])


def random_tree(rng, n, heights="rising"):
    """`heights` is "rising", "tied" or "any", which lets them fall."""
    live, rows = list(range(1, n + 1)), []
    for made in range(n + 1, 2 * n):
        rows.append(sorted(live.pop(rng.integers(len(live))) for _ in range(2)))
        live.append(made)
    values = rng.integers(0, 4, n - 1) * 1.0 if heights == "tied" else rng.random(n - 1)
    return np.column_stack(
        [np.reshape(rows, (-1, 2)), values if heights == "any" else np.sort(values)]
    )


def members(Z):
    """The leaves, from 0, under each node, from 0."""
    found = [[leaf] for leaf in range(len(Z) + 1)]
    for left, right in Z[:, :2].astype(int) - 1:
        found.append(found[left] + found[right])
    return found


def in_scipy_format(Z):
    sizes = [1] * (len(Z) + 1)
    for left, right in (Z[:, :2].astype(int) - 1).tolist():
        sizes.append(sizes[left] + sizes[right])
    return np.column_stack([Z[:, :2] - 1, Z[:, 2], sizes[len(Z) + 1 :]])


def same_clusters(a, b):
    return len(set(a)) == len(set(b)) == len(set(zip(a, b, strict=True)))
