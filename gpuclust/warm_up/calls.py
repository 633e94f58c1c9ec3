"""Calls that between them use the kernels that a wheel holds.

Each input is about the smallest that takes its route. Calls that share formulas stand in one group,
since a process compiles a formula once.
"""

from collections.abc import Callable
from contextlib import suppress
from functools import partial
from itertools import product

import numpy as np

import gpuclust
from gpuclust.aliases import Floats
from gpuclust.tree import layout, walks
from gpuclust.tree.record import read_tree

# Correlation uses cosine's kernels, weighted linkage those of average, and median centroid's.
_METRICS = "euclidean", "cosine", "cityblock"
_METHODS = "single", "complete", "average", "ward", "centroid"


def _rows(n: int, d: int, spread: float = 1.0, dtype: type = np.float64) -> Floats:
    """Three groups, whose rows differ mostly in 12 directions."""
    draw = np.random.default_rng(0).normal
    hidden = draw(size=(3, 12))[np.arange(n) % 3] + spread * draw(size=(n, 12))
    return (hidden @ draw(size=(12, d)) + 0.3 * spread * draw(size=(n, d))).astype(dtype)


def _link(X: Floats, metric: str, *methods: str) -> None:
    """By default, with each method that needs no matrix of all distances."""
    for method in methods or (_METHODS if metric == "euclidean" else _METHODS[:3]):
        gpuclust.linkage(X, method, metric)


def _few_columns(metric: str) -> None:
    for d in 2, 3, 4:
        _link(_rows(1100, d), metric)
    _link(_rows(40_000, 3), metric, "single")  # which sorts the top of its tree in another way


def _cut_low(X: Floats, metric: str, method: str) -> None:
    """Rows that have close copies merge in the first round, and a cut spares all the rest."""
    X[1:1000:2] = X[:1000:2] * 1.0001 + 0.001
    gpuclust.clusterdata(
        X, metric=metric, method=method, height=1e-3 if metric == "cosine" else 0.3
    )


def _many_columns() -> None:
    """Loose groups get a screen of 8 bits, and tight ones a screen of 16."""
    for metric in _METRICS:
        _link(_rows(1100, 40), metric)
    _link(_rows(3000, 40), "cosine", "ward")
    _link(_rows(4200, 40), "cosine", "centroid")
    for spread in 1.0, 0.03:
        _link(_rows(8300, 64, spread), "euclidean", "single", "complete", "ward", "centroid")
    _link(_rows(8300, 64), "cosine", "complete")
    for metric in "euclidean", "cityblock":
        _cut_low(_rows(16_500, 12), metric, "average")


def _float32() -> None:
    """Only a large table stays in float32."""
    X = _rows(8300, 512, dtype=np.float32)
    _link(X, "euclidean", "ward", "centroid")
    for metric in "euclidean", "cosine":
        _cut_low(X, metric, "complete")
    _cut_low(X.reshape(16_600, 256), "euclidean", "average")
    for metric in _METRICS:
        _link(X.reshape(-1)[: 1100 * 3840].reshape(1100, -1), metric, "single", "average")


def _trees() -> None:
    from gpuclust import hierarchy

    X = _rows(150, 4)
    for dtype, metric in product((np.float64, np.float32), (*_METRICS, "correlation")):
        _link(X.astype(dtype), metric, *_METHODS)
        gpuclust.linkage(gpuclust.pdist(X.astype(dtype), metric, dtype=dtype))
    gpuclust.linkage(X, "single", ("minkowski", 3))
    gpuclust.linkage(X, "average", "chebychev")
    gpuclust.pdist2(X, X, "cosine", smallest=5)
    y, Z = gpuclust.pdist(gpuclust.zscore(X)), gpuclust.linkage(X, "ward")
    gpuclust.zscore(np.asfortranarray(X))  # as a DataFrame's values are
    gpuclust.squareform(gpuclust.squareform(y))
    gpuclust.cluster(Z, maxclust=[2, 3])
    gpuclust.cluster(Z, cutoff=1.1, criterion="inconsistent", depth=3)
    gpuclust.cluster(Z, cutoff=2, criterion="distance")
    gpuclust.clusterdata(X, height=2)
    gpuclust.cluster(Z, min_size=5, select="stable")
    gpuclust.cluster(Z, maxclust=2, min_size=5)
    gpuclust.cluster(Z, max_size=50)
    gpuclust.collapse(Z, labels := gpuclust.cluster(Z, min_size=5))
    for method, metric in product(("single", "average"), _METRICS[:2]):
        summary = gpuclust.summarize(X, labels, method, metric, noise=0)
        summary.predict(X)
        summary.predict(X[:1])
    for metric in _METRICS[:2]:  # clusters that tie make a summary take codes of 16 bits
        tied = gpuclust.summarize(np.vstack([X, X]), np.repeat([1, 2], len(X)), "single", metric)
        for row in X[:3]:
            tied.predict(row[None])
    gpuclust.summarize(X, labels, "ward", noise=0).predict(X)
    gpuclust.inconsistent(Z)
    gpuclust.cophenetic_distances(Z)
    for metric in "euclidean", "correlation":
        gpuclust.bootstrap(_rows(12, 40), metric=metric, replicates=10)
    gpuclust.compare_trees(Z, gpuclust.diana(X))
    for data in X, y:
        gpuclust.cophenet(Z, data)
        gpuclust.linkage(data, "average")
        order = gpuclust.optimalleaforder(Z, data, transformation="inverse")
    gpuclust.from_scipy(gpuclust.to_scipy(Z, order))
    for criterion in "maxclust", "distance", "inconsistent":
        hierarchy.fcluster(hierarchy.linkage(X, "ward"), 3, criterion)
    # What a dendrogram computes. To draw one, a wheel's build would have to install matplotlib.
    tree = walks.with_weights(read_tree(Z), 1)
    layout.link_corners(layout.turned_as_in_matlab(tree))
    walks.common_labels(tree, order)
    with suppress(ImportError):  # Windows on ARM has no pyarrow
        gpuclust.to_newick(Z)


def _partitions() -> None:
    X = _rows(180, 13)
    labels = gpuclust.kmeans(X, 3).labels
    gpuclust.kmeans(X, 2, start=X[:2]).predict(X)
    gpuclust.kmeans(X, 3, metric="cityblock")
    gpuclust.kmedoids(gpuclust.pdist(X), 3)
    gpuclust.kmedoids(X, 3, algorithm="pam")
    gpuclust.silhouette(gpuclust.pdist(X), labels)
    gpuclust.silhouette(X, labels)
    for metric in _METRICS:
        gpuclust.silhouette(X, labels, metric)
        gpuclust.kmedoids(X, 3, metric)
        gpuclust.representatives(X, labels, metric)
    for method in "ward", "kmeans", "kmedoids":
        gpuclust.evalclusters(X, [2, 3], method)


# The longest come first, so that the processes end together.
GROUPS: list[Callable[[], None]] = [
    _many_columns,
    partial(_few_columns, "euclidean"),
    _float32,
    partial(_few_columns, "cityblock"),
    partial(_few_columns, "cosine"),
    _trees,
    _partitions,
]
