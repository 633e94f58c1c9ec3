"""The functions that make or judge flat clusters."""

from functools import partial

import fastcluster
import kmedoids
from scipy.cluster import hierarchy
from sklearn.cluster import KMeans
from sklearn.metrics import pairwise_distances, silhouette_samples, silhouette_score

import gpuclust
from bench.sweep import checks
from bench.sweep.cell import Cell, Function, K, ward_labels
from bench.sweep.checks import close


def _silhouette(metric, X):
    labels = ward_labels(X)
    return Cell(
        partial(gpuclust.silhouette, X, labels, metric),
        {"scikit-learn": partial(silhouette_samples, X, labels, metric=metric)},
        partial(checks.has_silhouettes, X, labels, metric),
    )


def _representatives(X):
    labels = ward_labels(X)

    def theirs():
        return [pairwise_distances(X[labels == k + 1]).sum(axis=1).argmin() for k in range(K)]

    ours = partial(gpuclust.representatives, X, labels)
    return Cell(ours, {"scikit-learn": theirs}, partial(checks.has_medoids, X, labels))


def _evalclusters(X):
    def theirs():
        Z = fastcluster.ward(X)
        return [silhouette_score(X, hierarchy.fcluster(Z, k, "maxclust")) for k in (2, 4, K)]

    def check(found):
        return close(
            found.silhouettes[-1], gpuclust.silhouette(X, ward_labels(X), "euclidean").mean()
        )

    ours = partial(gpuclust.evalclusters, X, [2, 4, K], metric="euclidean")
    return Cell(ours, {"fastcluster and scikit-learn": theirs}, check)


def _kmeans(X):
    return Cell(
        partial(gpuclust.kmeans, X, K),
        {"scikit-learn": lambda: KMeans(K, n_init=1, random_state=0).fit(X)},
        lambda r: checks.has_cost(X, r.centers, r.labels, r.withinss.sum(), "sqeuclidean"),
    )


def _kmedoids(X):
    return Cell(
        partial(gpuclust.kmedoids, X, K),
        {"FasterPAM": lambda: kmedoids.fasterpam(pairwise_distances(X), K, random_state=0)},
        lambda r: checks.has_cost(X, X[r.medoids], r.labels, r.cost * len(X), "euclidean"),
    )


FUNCTIONS = [
    Function("silhouette euclidean", partial(_silhouette, "euclidean")),
    Function("silhouette cosine", partial(_silhouette, "cosine")),
    Function("representatives", _representatives),
    Function("evalclusters", _evalclusters),
    Function("kmeans", _kmeans),
    Function("kmedoids", _kmedoids),
]
