"""The chord, against SciPy's Euclidean distance of rows that NumPy brought to length 1."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from scipy.cluster import hierarchy as scipy_hierarchy
from scipy.spatial.distance import cdist, pdist

import gpuclust
from gpuclust import distance, hierarchy
from gpuclust.agglomerate.methods import read_method
from gpuclust.agglomerate.route import Clusters, choose_route
from gpuclust.cpu_fallback.backend import CPU
from gpuclust.metrics import compact
from gpuclust.metrics.dissimilarities import identify
from gpuclust.pairs.points import NarrowPoints
from gpuclust.sklearn import AgglomerativeClustering
from tests.replay import assert_same_bits


def embeddings(n=40, d=12):
    rng = np.random.default_rng(0)
    return rng.normal(size=(n, d)) * rng.lognormal(size=(n, 1))


def unit(X):
    return X / np.linalg.norm(X, axis=-1, keepdims=True)


def test_distances_of_dense_and_sparse_rows():
    X = np.maximum(embeddings(), 0)
    for rows in X, sparse.csr_array(X):
        assert_allclose(gpuclust.pdist(rows, "chord"), pdist(unit(X)), rtol=1e-12)
    assert_allclose(gpuclust.pdist2(X[:9], X[9:], "chord"), cdist(unit(X[:9]), unit(X[9:])))


def test_it_keeps_its_precision_near_zero_and_a_row_of_zeros_has_none():
    y = gpuclust.pdist([[1, 0], [1, 1e-10], [0, 0]], "chord")
    assert_allclose(y, [1e-10, np.nan, np.nan], rtol=1e-14)


def test_column_weights():
    X, w = embeddings(), np.arange(12.0)
    assert_allclose(distance.pdist(X, "chord", w=w), np.sqrt(2 * pdist(X, "cosine", w=w)))


def test_missing_values_leave_the_chord_of_the_shared_columns():
    def on_shared(u, v):
        shared = ~np.isnan(u + v)
        return np.linalg.norm(unit(u[shared]) - unit(v[shared])) if shared.any() else np.nan

    X = embeddings()
    X[0, :6] = X[1, 6:] = X[2::3, 4] = np.nan
    y = gpuclust.pdist(X, "chord", missing="pairwise")
    assert np.isnan(y[0])
    assert_allclose(y, pdist(X, on_shared), rtol=1e-11)
    with pytest.raises(ValueError, match="no column in common, so their chord distance"):
        gpuclust.linkage(X, "average", "chord", missing="pairwise")


@pytest.mark.filterwarnings("ignore::gpuclust.NonMonotonicWarning")
@pytest.mark.parametrize("method", ["ward", "centroid", "average"])
def test_trees_are_those_of_the_unit_rows(method):
    X = embeddings()
    assert_allclose(hierarchy.linkage(X, method, "chord"), scipy_hierarchy.linkage(unit(X), method))


def test_ward_works_on_the_centres_of_float32_rows_as_they_are_stored(monkeypatch):
    X = embeddings(1500, 40).astype(np.float32)
    wide = gpuclust.linkage(X.astype(np.float64), "ward", "chord", savememory="on")
    assert_allclose(wide[:, 2], scipy_hierarchy.linkage(unit(X.astype(np.float64)), "ward")[:, 2])
    monkeypatch.setattr(compact, "WIDEST_COPY_BYTES", 0)
    given = identify(X, "chord")
    assert choose_route(given, read_method("ward")).clusters is Clusters.CENTRES
    points = compact.prepare_compactly(CPU, [given.table], given.metric)[0].points
    assert isinstance(points, NarrowPoints) and np.shares_memory(points.stored.array, X)
    assert_same_bits(gpuclust.linkage(X, "ward", "chord", savememory="on"), wide)


def test_the_estimator_takes_it_for_ward():
    X = embeddings()
    found = AgglomerativeClustering(3, metric="chord").fit(X)
    assert_array_equal(found.labels_, AgglomerativeClustering(3).fit(unit(X)).labels_)


def test_ward_under_cosine_names_it():
    X = embeddings()
    with pytest.warns(gpuclust.NonEuclideanWarning, match='"chord"'):
        gpuclust.linkage(X, "ward", "cosine")
    with pytest.raises(ValueError, match='"chord"'):
        gpuclust.linkage(X, "ward", "cosine", savememory="on")
    with pytest.raises(ValueError, match='"chord"'):
        hierarchy.linkage(X, "ward", "cosine")
