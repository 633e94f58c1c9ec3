"""k-means beside scikit-learn, and k-medoids beside the kmedoids package, costs compared."""

from functools import partial

import kmedoids
import numpy as np
from scipy.spatial.distance import cdist
from sklearn.cluster import KMeans
from sklearn.datasets import load_iris
from sklearn.metrics import pairwise_distances

import gpuclust
from bench.case import Case
from bench.data import rows

MEANS, MEDOIDS = 64, 20
ROUNDING = 1 + 1e-9
NOISE_ITERATIONS = 100  # noise has no clusters to settle in, so both sides stop here


def _their_means(X, k=MEANS, **options):
    return KMeans(k, n_init=1, random_state=0, **options).fit(X).inertia_


def _means_are_as_good(X, ours, theirs):
    cost = ((X - ours.centers[ours.labels - 1]) ** 2).sum()
    return np.isclose(cost, ours.withinss.sum()) and cost <= theirs * ROUNDING


def _their_medoids(X, k=MEDOIDS):
    return kmedoids.fasterpam(pairwise_distances(X), k, random_state=0).loss / len(X)


def _medoids_are_as_good(X, ours, theirs):
    distances = cdist(X, X[ours.medoids])
    is_true = np.isclose(distances.min(axis=1).mean(), ours.cost)
    is_nearest = np.array_equal(distances.argmin(axis=1) + 1, ours.labels)
    return is_true and is_nearest and (theirs is None or ours.cost <= theirs * ROUNDING)


CASES = [
    Case(
        "kmeans, iris 150 x 4, k=3",
        lambda: load_iris().data,
        lambda X: gpuclust.kmeans(X, 3),
        _means_are_as_good,
        {"scikit-learn": partial(_their_means, k=3)},
        speedup=2,
    ),
    Case(
        "kmedoids, iris 150 x 4, k=3",
        lambda: load_iris().data,
        lambda X: gpuclust.kmedoids(X, 3),
        _medoids_are_as_good,
        {"kmedoids FasterPAM": partial(_their_medoids, k=3)},
        speedup=2,
    ),
    Case(
        "kmeans, embeddings 200,003 x 32, k=64",
        partial(rows, "embeddings", 200_003, 32),
        lambda X: gpuclust.kmeans(X, MEANS),
        _means_are_as_good,
        {"scikit-learn": _their_means},
        speedup=2,
    ),
    Case(
        "kmeans from one start, gaussian 200,003 x 32, k=64",
        partial(rows, "gaussian", 200_003, 32),
        lambda X: gpuclust.kmeans(X, MEANS, start=X[:MEANS], max_iter=NOISE_ITERATIONS),
        _means_are_as_good,
        {"scikit-learn": lambda X: _their_means(X, init=X[:MEANS], max_iter=NOISE_ITERATIONS)},
        speedup=2,
    ),
    Case(
        "kmedoids, embeddings 10,007 x 32, k=20",
        partial(rows, "embeddings", 10_007, 32),
        lambda X: gpuclust.kmedoids(X, MEDOIDS),
        _medoids_are_as_good,
        {"kmedoids FasterPAM": _their_medoids},
        speedup=2,
    ),
    Case(
        "kmedoids, embeddings 100,003 x 3, k=5",
        partial(rows, "embeddings", 100_003, 3),
        lambda X: gpuclust.kmedoids(X, 5),
        _medoids_are_as_good,
        gigabytes=2,
    ),
]
