"""The functions that give distances, or prepare a table for them."""

from functools import partial

import gower
import numpy as np
import pandas as pd
from scipy import stats
from scipy.spatial import distance
from sklearn.metrics import pairwise_distances
from sklearn.neighbors import NearestNeighbors

import gpuclust
from bench.sweep import checks
from bench.sweep.cell import Cell, Function, K, like, suited
from bench.sweep.checks import close


def _pdist(metric, X):
    X, options = suited(X, metric), {"p": 2.5} if metric == "minkowski" else {}
    whole = {"seuclidean": lambda: {"V": X.var(axis=0, ddof=1)}}
    whole["mahalanobis"] = lambda: {"VI": np.linalg.inv(np.cov(X.T))}
    return Cell(
        partial(gpuclust.pdist, X, metric, *options.values()),
        {"SciPy": partial(distance.pdist, X, metric, **options)},
        lambda y: checks.has_distances(X, y, metric, **whole.get(metric, options.copy)()),
    )


def _bits(metric, wrap, X):
    X = suited(X, "jaccard")
    return Cell(
        partial(gpuclust.pdist, wrap(X), metric),
        {"SciPy": partial(distance.pdist, X, "jaccard")},
        lambda y: checks.has_distances(X, y, "jaccard"),
    )


def _packed(X):
    return gpuclust.PackedBits(np.packbits(X, axis=1), X.shape[1])


def _sokal_sneath(X):
    X = suited(X, "jaccard")
    return Cell(
        partial(gpuclust.pdist, X, "symmetricsokalsneath"),
        {},
        lambda y: checks.has_distances(X, 2 * y / (1 + y), "hamming"),
    )


def _spearman(X):
    return Cell(
        partial(gpuclust.pdist, X, "spearman"),
        {"SciPy": lambda: distance.pdist(stats.rankdata(X, axis=1), "correlation")},
        lambda y: checks.has_distances(stats.rankdata(X, axis=1), y, "correlation"),
    )


def _daisy(X):
    scaled = X / np.maximum(np.ptp(X, axis=0), 1e-300) / X.shape[1]
    return Cell(
        partial(gpuclust.daisy, pd.DataFrame(X), "gower"),
        {"gower": partial(gower.gower_matrix, X)},
        lambda y: checks.has_distances(scaled, y, "cityblock"),
    )


def _pdist2(X):
    Y = X[::4] + 0.01
    return Cell(
        partial(gpuclust.pdist2, X, Y),
        {"SciPy": partial(distance.cdist, X, Y)},
        lambda D: close(D[checks.some_rows(X)], distance.cdist(X[checks.some_rows(X)], Y)),
    )


def _smallest(X):
    Y = X[::4] + 0.01
    return Cell(
        partial(gpuclust.pdist2, X, Y, smallest=K),
        {"scikit-learn": lambda: NearestNeighbors(n_neighbors=K).fit(X).kneighbors(Y)},
        lambda found: checks.has_smallest(X, Y, found[0]),
    )


def _largest(X):
    Y = X[::4] + 0.01

    def theirs():
        return -np.sort(np.partition(-pairwise_distances(Y, X), K)[:, :K]).T

    def check(found):
        some = checks.some_rows(Y)
        return close(found[0].T[some], -np.sort(-distance.cdist(Y[some], X))[:, :K])

    return Cell(partial(gpuclust.pdist2, X, Y, largest=K), {"scikit-learn": theirs}, check)


def _squareform(to_matrix, X):
    y = gpuclust.pdist(X)
    given = y if to_matrix else gpuclust.squareform(y)
    calls = partial(gpuclust.squareform, given), partial(distance.squareform, given)
    return like("SciPy", *calls, np.array_equal)


def _zscore(X):
    X = X[:, X.std(axis=0) > 0]
    return like("SciPy", partial(gpuclust.zscore, X), partial(stats.zscore, X, ddof=1))


def _variables(X):
    X = X[:, X.std(axis=0) > 0]
    ours, upper = partial(gpuclust.variable_dissimilarity, X), np.triu_indices(X.shape[1], 1)
    return like("NumPy", ours, lambda: (1 - np.corrcoef(X.T)[upper]) / 2)


_OTHER_METRICS = (
    "sqeuclidean seuclidean mahalanobis chebyshev cosine correlation dice rogerstanimoto "
    "sokalsneath russellrao yule canberra braycurtis jensenshannon"
)
FUNCTIONS = [
    *(
        Function(f"pdist {metric}", partial(_pdist, metric))
        for metric in ("euclidean", "cityblock", "hamming", "jaccard")
    ),
    Function("pdist minkowski", partial(_pdist, "minkowski"), most_work=1e9),
    *(Function(f"pdist {m}", partial(_pdist, m), "ends") for m in _OTHER_METRICS.split()),
    Function("pdist spearman", _spearman, "ends"),
    Function("pdist binary", partial(_bits, "binary", np.asarray), "ends"),
    Function("pdist of PackedBits", partial(_bits, "jaccard", _packed), "ends"),
    Function("pdist symmetricsokalsneath", _sokal_sneath, "ends"),
    Function("daisy", _daisy),
    Function("pdist2", _pdist2),
    Function("pdist2 smallest", _smallest),
    Function("pdist2 largest", _largest, "ends"),
    Function("squareform to matrix", partial(_squareform, True), "rows"),
    Function("squareform to vector", partial(_squareform, False), "rows"),
    Function("zscore", _zscore),
    Function("variable_dissimilarity", _variables),
]
