"""Sparse and narrow rows against the same values as a dense float64 array."""

import tracemalloc

import numpy as np
import pytest
from scipy import sparse, spatial
from sklearn.metrics import silhouette_samples

import gpuclust
from gpuclust import distance
from gpuclust.cpu_fallback.backend import CPU
from gpuclust.inputs.table import read_table
from gpuclust.metrics import compact
from gpuclust.metrics.registry import read_metric
from gpuclust.pairs.points import Halves, NarrowPoints, entry
from gpuclust.pairs.sparse import SparsePoints
from gpuclust.tiles import row_sets
from tests.routes import steer
from tests.tree.shapes import balanced

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")
METHODS = "single", "complete", "average", "weighted", "centroid", "median", "ward"


def documents(n=90, d=400, seed=0):
    rng = np.random.default_rng(seed)
    X = rng.lognormal(size=(n, d)) * (rng.random((n, d)) < 1.5 / np.arange(1, d + 1))
    X[7], X[11] = X[3], X[5] * (1 + 1e-9 * rng.random(d))  # a copy, and one that nearly cancels
    return X


def points_of(X, metric):
    return compact.prepare_compactly(CPU, [read_table(X)], read_metric(metric))[0].points


@pytest.mark.parametrize("metric", ["euclidean", "cosine", "cityblock", "chebychev", "hamming"])
def test_sparse_distances_are_the_dense_ones(metric):
    X = documents()
    S = sparse.coo_matrix(X)
    assert isinstance(points_of(S, metric), SparsePoints)
    np.testing.assert_allclose(gpuclust.pdist(S, metric), gpuclust.pdist(X, metric), rtol=1e-11)
    found = gpuclust.pdist2(S, sparse.csr_array(X[:9]), metric)
    np.testing.assert_allclose(found, gpuclust.pdist2(X, X[:9], metric), rtol=1e-11)


@pytest.mark.parametrize("metric", ["jaccard", "dice", "hamming", "yule"])
def test_sparse_bits_give_the_same_bits(metric):
    X = documents(d=4000) > 0
    assert isinstance(points_of(sparse.csr_array(X), metric), SparsePoints)
    assert np.array_equal(gpuclust.pdist(sparse.csr_array(X), metric), gpuclust.pdist(X, metric))


def test_a_billion_columns_are_never_made_dense():
    S = sparse.csr_array(([3.0, 4.0, 1.0], ([0, 1, 2], [0, 10**9, 10**9])), (3, 10**9 + 1))
    assert gpuclust.linkage(S).tolist() == [[2, 3, 3], [1, 4, np.sqrt(10)]]


def test_sparse_missing_values_empty_rows_and_split_entries():
    S = sparse.csr_array(([1.0, 2.0, np.nan, 4.0], [0, 0, 1, 1], [0, 2, 2, 3, 4]), (4, 2))
    for metric in "euclidean", "cosine":
        np.testing.assert_allclose(gpuclust.pdist(S, metric), gpuclust.pdist(S.toarray(), metric))
    assert S.nnz == 4  # the input is as it was
    with pytest.raises(ValueError, match="row 1 of X is all zeros"):
        gpuclust.linkage(S[[0, 1, 3]], "average", "cosine")


@pytest.mark.parametrize("pace", ["rounds", "mixed"])
@pytest.mark.parametrize("method", METHODS)
def test_sparse_rows_give_the_dense_tree(monkeypatch, method, pace):
    X = documents()
    expected = gpuclust.linkage(X, method)
    steer(monkeypatch, pace=pace)
    Z = gpuclust.linkage(sparse.csr_array(X), method)
    assert np.array_equal(Z[:, :2], expected[:, :2])
    np.testing.assert_allclose(Z[:, 2], expected[:, 2], rtol=1e-9)


def test_every_finite_half_is_read_exactly():
    halves = np.arange(2**16).astype(np.uint16).view(np.float16)
    halves = halves[np.isfinite(halves)][::7]
    stored = Halves(halves.view(np.int16)[None])
    assert [entry(stored, 0, k) for k in range(len(halves))] == halves.tolist()


@pytest.mark.parametrize(
    ("dtype", "method", "metric"),
    [
        (np.float32, "ward", "euclidean"),
        (np.float32, "average", "correlation"),
        (np.float16, "single", "cosine"),
    ],
)
def test_narrow_rows_give_the_same_bits(monkeypatch, dtype, method, metric):
    rng = np.random.default_rng(1)
    X = np.vstack([rng.normal(size=(70, 24)), 1 + np.eye(24)]).astype(
        dtype
    )  # ties need exact sweeps
    X[5] = X[2]
    steer(monkeypatch)
    expected = gpuclust.linkage(X.astype(float), method, metric)
    monkeypatch.setattr(compact, "WIDEST_COPY_BYTES", 0)
    assert isinstance(points_of(X, metric), NarrowPoints)
    assert np.array_equal(gpuclust.linkage(X, method, metric), expected)
    assert np.array_equal(gpuclust.pdist(X, metric), gpuclust.pdist(X.astype(float), metric))


@pytest.mark.parametrize("metric", ["cosine", "correlation", "euclidean", "hamming", "jaccard"])
@pytest.mark.parametrize("form", [sparse.csr_array, np.float32])
def test_column_weights_reach_sparse_and_narrow_rows(monkeypatch, form, metric):
    X, w = documents(20, 60).astype(np.float32).astype(float), np.arange(1.0, 61)
    monkeypatch.setattr(compact, "WIDEST_COPY_BYTES", 0)
    expected = spatial.distance.pdist(X, metric, w=w)
    np.testing.assert_allclose(distance.pdist(form(X), metric, w=w), expected, 1e-9, 1e-14)


@pytest.mark.parametrize(
    ("metric", "last", "expected"),
    [("jaccard", 1, 1 / 2), ("jaccard", 7, 1), ("dice", 1, 1 / 3), ("hamming", 7, 2 / 2**40)],
)
def test_hashed_columns_are_never_listed_under_the_counting_metrics(metric, last, expected):
    S = sparse.csr_array(([1, 1, last], [5, 2**39, 2**39], [0, 2, 3]), (2, 2**40))
    assert gpuclust.pdist(S, metric).tolist() == [expected]


def checks_of(X, metric, clusters=5):
    """What the calls that stream distances give, in one vector."""
    n = X.shape[0]
    labels = np.arange(n) % clusters
    return np.r_[
        gpuclust.silhouette(X, labels, metric),
        gpuclust.cophenet(balanced(n), X, metric),
        gpuclust.representatives(X, labels, metric),
    ]


@pytest.mark.parametrize("metric", ["euclidean", "sqeuclidean", "cosine", "russellrao"])
@pytest.mark.parametrize("clusters", [3, 170])  # the small clusters' pairs are walked
def test_checks_of_sparse_rows_are_those_of_dense_ones(monkeypatch, metric, clusters):
    X = documents(600, 3000)
    X = X > 0 if metric == "russellrao" else X
    expected = checks_of(X, metric, clusters)
    spread = sparse.hstack([sparse.csr_array(X), sparse.csr_array((600, 10**9), dtype=X.dtype)])
    monkeypatch.setattr(CPU, "band_rows", lambda columns: 67)
    found = checks_of(sparse.csr_array(X) if metric == "russellrao" else spread, metric, clusters)
    np.testing.assert_allclose(found, expected, rtol=0, atol=1e-11)


def test_tight_sparse_clusters_keep_the_digits_of_their_silhouettes():
    X, labels = documents(), np.arange(90) % 4
    X[:, 0] += 1e9
    D = spatial.distance.cdist(X, X, "sqeuclidean")
    expected = silhouette_samples(D, labels, metric="precomputed")
    np.testing.assert_allclose(gpuclust.silhouette(sparse.csr_array(X), labels), expected, 0, 1e-12)


@pytest.mark.parametrize(
    ("dtype", "metric", "d"),
    [(np.float32, "euclidean", 5), (np.float32, "euclidean", 40), (np.float16, "correlation", 40)],
)
def test_tiles_of_narrow_rows_give_the_same_bits(monkeypatch, dtype, metric, d):
    def results(X):
        sides = gpuclust.pdist2(X, X[:70], metric).ravel()
        return np.r_[checks_of(X, metric), gpuclust.pdist(X, metric), sides]

    X = np.random.default_rng(2).normal(size=(270, d)).astype(dtype)
    expected = results(X.astype(float))
    monkeypatch.setattr(compact, "WIDEST_COPY_BYTES", 0)
    monkeypatch.setattr(CPU, "band_rows", lambda columns: 37)
    monkeypatch.setattr("gpuclust.partition.silhouettes.centres.ENTRIES_A_CLUSTER", 14 * d)
    assert np.array_equal(results(X), expected)


@pytest.mark.parametrize(
    "call",
    [
        lambda X: checks_of(X, "euclidean", 2),
        lambda X: gpuclust.silhouette(X, np.arange(len(X)) % 2),
        lambda X: gpuclust.pdist(X),
        lambda X: gpuclust.pdist2(X, X[:3]),
        lambda X: gpuclust.pdist2(X, X[:3], smallest=2),
    ],
)
def test_narrow_rows_are_never_widened_whole(monkeypatch, call):
    X = np.random.default_rng(3).random((700, 4000), np.float32)
    monkeypatch.setattr(compact, "WIDEST_COPY_BYTES", 0)
    monkeypatch.setattr(row_sets, "ENTRIES_A_SIDE", 2**15)
    monkeypatch.setattr(CPU, "band_rows", lambda columns: 32)
    monkeypatch.setenv("OMP_NUM_THREADS", "1")  # a thread that lags holds on to old tiles
    call(X[:9])
    tracemalloc.start()
    call(X)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < X.nbytes
