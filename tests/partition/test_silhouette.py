import tracemalloc

import numpy as np
import pandas as pd
import pytest
from scipy.spatial import distance
from sklearn.metrics import silhouette_samples

from gpuclust import silhouette
from gpuclust.cpu_fallback.backend import CPU


def learnt(y, labels):
    return silhouette_samples(distance.squareform(y), labels, metric="precomputed")


def sample(n=203, clusters=7, columns=6):
    rng = np.random.default_rng([n, clusters])
    labels = rng.integers(clusters, size=n)
    return rng.normal(size=(n, columns)) + rng.normal(size=(clusters, columns))[labels], labels


@pytest.mark.parametrize("metric", ["sqeuclidean", "cosine", "euclidean", "russellrao"])
@pytest.mark.parametrize("clusters", [2, 7, 150])
def test_every_form_of_the_data_agrees_with_scikit_learn(metric, clusters):
    X, labels = sample(clusters=clusters)
    X = X > 0 if metric == "russellrao" else X
    y = distance.pdist(X, metric)
    for found in (
        silhouette(X, labels, metric),
        silhouette(y, labels),
        silhouette(distance.squareform(y), labels, "precomputed"),
        silhouette(X, labels, lambda u, V: distance.cdist(u, V, metric)),
    ):
        np.testing.assert_allclose(found, learnt(y, labels), rtol=0, atol=1e-12)


def test_the_default_is_squared_and_a_lone_row_scores_zero():
    assert silhouette(np.c_[[0, 1, 9]], [1, 1, 2]) == pytest.approx([80 / 81, 63 / 64, 0])


@pytest.mark.parametrize("metric", ["sqeuclidean", "euclidean"])
def test_identical_rows_score_zero(metric):
    assert silhouette(np.full((6, 2), 0.1), [1, 1, 1, 2, 2, 2], metric).tolist() == [0] * 6


@pytest.mark.parametrize("metric", ["sqeuclidean", "euclidean", None])
def test_the_banding_changes_no_bit(metric, monkeypatch):
    X, labels = sample()
    data = X if metric else distance.pdist(X)
    expected = silhouette(data, labels, metric, device="cpu")
    monkeypatch.setattr(CPU, "band_rows", lambda columns: 67)
    np.testing.assert_array_equal(silhouette(data, labels, metric, device="cpu"), expected)


@pytest.mark.parametrize("clusters", [2, 7, 400])
def test_wide_rows_agree_with_scikit_learn_in_any_tiling(clusters, monkeypatch):
    X, labels = sample(600, clusters, columns=40)
    found = silhouette(X, labels, "euclidean", device="cpu")
    np.testing.assert_allclose(found, learnt(distance.pdist(X), labels), rtol=0, atol=1e-12)
    monkeypatch.setattr(CPU, "band_rows", lambda columns: 67)
    np.testing.assert_array_equal(silhouette(X, labels, "euclidean", device="cpu"), found)


@pytest.mark.parametrize("offset", [1e8, 1e15])
def test_tight_clusters_far_from_the_origin_keep_their_digits(offset):
    X, labels = sample(clusters=30)
    X += offset * (labels % 3 - 1)[:, None]
    expected = learnt(distance.pdist(X, "sqeuclidean"), labels)
    np.testing.assert_allclose(silhouette(X, labels), expected, rtol=0, atol=1e-12)


@pytest.mark.parametrize("factor", [2.0**-900, 2.0**1019])
@pytest.mark.parametrize("metric", ["sqeuclidean", "euclidean", None])
def test_huge_and_tiny_values_change_nothing(metric, factor):
    X, labels = sample()
    data = X if metric else distance.pdist(X)
    found = silhouette(data * factor, labels, metric)
    np.testing.assert_array_equal(found, silhouette(data, labels, metric))


@pytest.mark.parametrize(
    "form",
    [
        lambda labels: 2.5 * labels - 4,
        lambda labels: labels[:, None],
        lambda labels: [f"c{label}" for label in labels],
        lambda labels: [label or "1" for label in labels.tolist()],
        lambda labels: pd.Series(labels.astype(str), index=labels[::-1], dtype="category"),
    ],
)
def test_labels_may_be_anything_that_tells_clusters_apart(form):
    X, labels = sample()
    np.testing.assert_array_equal(silhouette(X, form(labels)), silhouette(X, labels))


@pytest.mark.parametrize(
    ("labels", "message"),
    [
        ([1, 2], "each of 3 rows"),
        ([1, 1, 1], "all the labels are the same"),
        ([1, np.nan, 2], "label of row 1 is missing"),
        (["a", np.nan, "b"], "label of row 1 is missing"),
        (["a", "b", None], "label of row 2 is missing"),
        (pd.array(["a", pd.NA, "b"], "string"), "label of row 1 is missing"),
        (np.ma.array([1, 2, 2], mask=[1, 0, 0]), "label of row 0 is missing"),
    ],
)
def test_bad_labels_are_refused(labels, message):
    with pytest.raises(ValueError, match=message):
        silhouette(np.c_[[0, 1, 9]], labels)


def test_an_undefined_distance_is_refused():
    with pytest.raises(ValueError, match="row 1 of X is constant"):
        silhouette([[1, 2, 3], [5, 5, 5], [3, 1, 2]], [1, 1, 2], "correlation")


@pytest.mark.parametrize("metric", ["sqeuclidean", "euclidean", "russellrao"])
def test_from_rows_it_holds_no_matrix_even_with_many_clusters(metric):
    n = 9000
    X, labels = np.random.default_rng(0).random((n, 8)) < 0.5, np.arange(n) // 2
    silhouette(X[:9], labels[:9], metric)
    tracemalloc.start()
    silhouette(X, labels, metric, device="cpu")
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 4 * n * n / 10
