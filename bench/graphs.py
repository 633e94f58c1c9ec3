"""Linkage on neighbour graphs and on an image, beside scikit-learn and SciPy.

GPUCLUST_BENCH_EMBEDDINGS may name a .npy file of real embeddings. `python -m bench.graphs` then
prints how closely the cuts of their neighbour graph agree with those of the exact tree.
"""

import os
import signal
import time
from contextlib import suppress
from functools import partial

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import minimum_spanning_tree
from scipy.spatial import KDTree
from sklearn import cluster
from sklearn.feature_extraction.image import grid_to_graph
from sklearn.metrics import adjusted_rand_score, normalized_mutual_info_score

import gpuclust
from bench.case import Case
from bench.timing import Timed
from gpuclust.sklearn import AgglomerativeClustering

NEIGHBOURS, SIDE = 15, 500
_CHECKED_MERGES = 12
_PATIENCE = 30  # seconds


def _as_graph(distances, rows):
    """From each row's nearest rows. It is among them itself, which does no harm."""
    starts = np.arange(0, rows.size + 1, rows.shape[1], dtype=np.int32)
    return sparse.csr_array((distances.ravel(), rows.astype(np.int32).ravel(), starts))


def _points_and_graph(n, d):
    """Uniform points in no order, so that neighbours lie far apart in memory."""
    X = np.random.default_rng(0).random((n, d))
    tree = KDTree(X)
    distances, rows = np.empty((n, NEIGHBOURS)), np.empty((n, NEIGHBOURS), np.int32)
    for some in np.array_split(tree.indices, 1 + n // 100_000):
        distances[some], rows[some] = tree.query(X[some], range(2, NEIGHBOURS + 2), workers=-1)
    return X, _as_graph(distances, rows)


def _image():
    rng, (y, x) = np.random.default_rng(0), np.mgrid[:SIDE, :SIDE] / SIDE
    waves = np.sin(9 * x) * np.cos(7 * y), np.sin(13 * x * y), np.hypot(x - 0.5, y - 0.5)
    pixels = np.stack(waves, axis=-1).reshape(-1, 3) + rng.normal(0, 0.2, (SIDE**2, 3))
    return pixels, grid_to_graph(SIDE, SIDE).tocsr()


def _sparse_linkage(method, data):
    return gpuclust.linkage(data[1], method, "precomputed", absent=_absent(data[1]))


def _absent(S):
    return 2 * S.data.max()


def _fit(kind, method, data):
    return kind(20, linkage=method, connectivity=data[1], compute_distances=True).fit(data[0])


def _same_fit(data, ours, theirs):
    names = "labels_", "children_"
    is_same = all(np.array_equal(getattr(ours, name), getattr(theirs, name)) for name in names)
    return is_same and np.allclose(ours.distances_, theirs.distances_, rtol=1e-9)


def _same_as_fit(data, Z, theirs):
    is_same = np.array_equal(Z[:, :2] - 1, theirs.children_)
    return is_same and np.allclose(Z[:, 2], theirs.distances_, rtol=1e-9)


def _same_as_spanning_tree(data, Z, tree):
    return np.array_equal(Z[: tree.nnz, 2], np.sort(tree.data))


def _rows_under(Z, node):
    nodes, rows, n = np.array([node]), [], len(Z) + 1
    while len(nodes):
        rows.append(nodes[nodes <= n] - 1)
        nodes = Z[nodes[nodes > n] - n - 1, :2].astype(int).ravel()
    return np.concatenate(rows)


def _filled_heights_hold(method, data, Z, _):
    """Heights rise, and sampled ones are those of the filled matrix, worked out from the rows."""
    S, absent = data[1], _absent(data[1])
    made = np.count_nonzero(Z[:, 2] < absent)
    for row in made - np.geomspace(1, made, _CHECKED_MERGES).astype(int):
        a, b = (_rows_under(Z, int(node)) for node in Z[row, :2])
        stored, pairs = S[a][:, b].maximum(S[b][:, a].T).data, len(a) * len(b)
        if method == "complete":
            is_right = len(stored) == pairs and stored.max() == Z[row, 2]
        else:
            gap = (absent - stored).sum() / pairs
            is_right = np.isclose(absent - Z[row, 2], gap, rtol=1e-9, atol=1e-14 * absent)
        if not is_right:
            return False
    return made > len(Z) / 2 and bool((np.diff(Z[:, 2]) >= 0).all())


def _fit_or_give_up(method, data):
    """So the speed-up is a lower bound, if the peer's time is the limit."""
    handler = signal.signal(signal.SIGALRM, signal.default_int_handler)
    signal.alarm(_PATIENCE)
    started = time.perf_counter()
    with suppress(KeyboardInterrupt):
        _fit(cluster.AgglomerativeClustering, method, data)
    signal.alarm(0)
    signal.signal(signal.SIGALRM, handler)
    return Timed(min(time.perf_counter() - started, _PATIENCE), None)


def _of_scikit_learn(method):
    return {"scikit-learn": partial(_fit, cluster.AgglomerativeClustering, method)}


def _scaled(n, **targets):
    make, check = partial(_points_and_graph, n, 3), partial(_filled_heights_hold, "average")
    name = f"graph: average, {n:,} rows in 3 columns"
    return Case(name, make, partial(_sparse_linkage, "average"), check, **targets)


_GRAPH = partial(_points_and_graph, 200_000, 6)
CASES = [
    Case(
        f"graph: ward with connectivity, {SIDE} x {SIDE} pixels",
        _image,
        lambda data: gpuclust.linkage(data[0], "ward", connectivity=data[1]),
        _same_as_fit,
        _of_scikit_learn("ward"),
        speedup=20,
    ),
    Case(
        "graph: single, 200,000 rows",
        _GRAPH,
        partial(_sparse_linkage, "single"),
        _same_as_spanning_tree,
        {"SciPy's spanning tree": lambda data: minimum_spanning_tree(data[1])},
        speedup=2,
    ),
    *(
        Case(
            f"graph: {method}, 200,000 rows",
            _GRAPH,
            partial(_sparse_linkage, method),
            partial(_filled_heights_hold, method),
            {f"scikit-learn (stopped at {_PATIENCE} s)": partial(_fit_or_give_up, method)},
            speedup=10,
        )
        for method in ("complete", "average")
    ),
    Case(
        "graph: average in the scikit-learn face, 20,000 rows",
        partial(_points_and_graph, 20_000, 6),
        partial(_fit, AgglomerativeClustering, "average"),
        _same_fit,
        _of_scikit_learn("average"),
        speedup=10,
    ),
    _small := _scaled(500_000),
    # Warm, as the small one is: a first call also waits for gigabytes of fresh pages.
    _scaled(5_000_000, gigabytes=8, relative=(_small.name, 15), slow_seconds=120),
]


def print_agreement(X, counts=(100, 1000, 10_000, 30_000)):
    """The adjusted Rand index, and normalised mutual information, of average linkage on cosine."""
    exact = gpuclust.cluster(gpuclust.linkage(X, "average", "cosine"), maxclust=counts)
    distances, rows = gpuclust.pdist2(X, X, "cosine", smallest=51)
    for k in 15, 50:
        S = _as_graph(distances[: k + 1].T, rows[: k + 1].T)
        cuts = gpuclust.cluster(
            gpuclust.linkage(S, "average", "precomputed", absent=1), maxclust=counts
        )
        for count, ours, theirs in zip(counts, cuts.T, exact.T, strict=True):
            scores = adjusted_rand_score(theirs, ours), normalized_mutual_info_score(theirs, ours)
            print(f"{k} neighbours, {count:,} clusters: ARI {scores[0]:.2f}, NMI {scores[1]:.2f}")


if __name__ == "__main__":
    print_agreement(np.load(os.environ["GPUCLUST_BENCH_EMBEDDINGS"]))
