"""The route that is announced and checked for memory is the one that is taken."""

import itertools
import tracemalloc

import numpy as np
import pytest
from scipy import sparse

from gpuclust import linkage
from gpuclust.agglomerate.methods import read_method
from gpuclust.agglomerate.route import Clusters, choose_route
from gpuclust.cpu_fallback.backend import CPU
from gpuclust.metrics import registry
from gpuclust.metrics.dissimilarities import identify
from gpuclust.pairs.formulas import Squared
from gpuclust.pairs.sparse import SparsePoints
from gpuclust.tiles.defined import defined_points

METRICS = [*(metric.name for metric in registry.METRICS), ("minkowski", 0.5), ("minkowski", 3)]


def route_of(shape, method, metric=None):
    data = np.ones(shape) if len(shape) == 1 else np.broadcast_to(1.0, shape)
    return choose_route(identify(data, metric), read_method(method))


@pytest.mark.parametrize("form", [np.array, sparse.csr_array], ids=["dense", "sparse"])
@pytest.mark.parametrize("metric", METRICS, ids=str)
def test_the_shape_foretells_the_prepared_rows(metric, form):
    X = np.array(list(itertools.product([0, 1], repeat=4)))[1:-1]
    given = identify(form(X), metric)
    route, points = (
        choose_route(given, read_method("average")),
        defined_points(given.checked(), CPU),
    )
    has_centres = isinstance(points.pair, Squared) and not isinstance(points, SparsePoints)
    assert (route.clusters is Clusters.CENTRES) == has_centres
    assert route.for_distinct(CPU, points) == route


@pytest.mark.parametrize(
    ("shape", "method", "metric", "words"),
    [
        ((10**6, 3), "complete", None, "members through a k-d tree, in linear memory"),
        ((10**6, 3), "average", None, "k-d tree, and a matrix of at most 8,000 clusters"),
        ((10**6, 99), "complete", None, "members, and a matrix of at most 10,000 clusters"),
        ((10**6, 99), "average", None, "members, and a matrix of at most 16,384 clusters"),
        ((10**6, 99), "average", "cosine", "rounds of merges on the clusters' centres, in linear"),
        ((10**6, 99), "median", None, "one merge at a time"),
        ((10**6, 99), "single", None, "a spanning tree of the rows, in linear memory"),
        ((10**4, 99), "average", None, "a matrix of all distances"),
        ((10**6, 3), "ward", "cityblock", "because clusters have no centres"),
        ((45,), "single", None, "from the distances where they are"),
    ],
)
def test_what_is_announced(shape, method, metric, words):
    assert words in route_of(shape, method, metric).describe()


def test_the_memory_counts_a_window_that_is_larger_than_the_matrix():
    route = route_of((10**6, 99), "complete")
    window = 8 * 10**6 * 128  # the most rows, as a power of two, that fit in 1 GiB
    assert route.memory >= route.n * route.bytes_a_row + window > 9 * route.matrix_clusters**2 / 2


@pytest.mark.parametrize(
    ("method", "columns"),
    [("single", 3), ("complete", 3), ("average", 3), ("ward", 3), ("average", 40)],
)
def test_the_memory_is_about_what_is_used(method, columns):
    X = np.random.default_rng(0).random((30000 if columns == 3 else 3000, columns))
    linkage(X, method)  # compiling allocates too
    tracemalloc.start()
    try:
        linkage(X, method)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert 0.45 < peak / route_of(X.shape, method).memory < 1.3
