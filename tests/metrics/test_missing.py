import json

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial import distance

import gpuclust
from gpuclust import linkage, pdist, pdist2, squareform

PAIRWISE = {"missing": "pairwise"}


def with_nan(n, d, seed=0):
    rng = np.random.default_rng(seed)
    return np.where(rng.random((n, d)) < 0.15, np.nan, rng.normal(size=(n, d)))


def test_dist_of_r(reference_folder):
    cases = json.loads((reference_folder / "r/dist.json").read_text())["cases"]
    assert "missing" in [case["name"] for case in cases]
    for case in cases:
        expected = [(name, case["dist"][name]) for name in ("euclidean", "manhattan", "maximum")]
        expected += [(("minkowski", found["p"]), found["dist"]) for found in case["minkowski"]]
        for metric, y in expected:
            assert_allclose(pdist(case["x"], metric, **PAIRWISE), np.array(y, float), rtol=1e-13)
        X, r = np.array(case["x"], float), case["dist"]
        assert_allclose(pdist(X, "binary", **PAIRWISE), np.array(r["binary"], float), rtol=1e-15)
        shared = distance.pdist(X, lambda u, v: np.sum(abs(u) + abs(v) >= 0))
        kept = distance.pdist(X, lambda u, v: np.sum(abs(u) + abs(v) > 0))  # R drops 0/0
        in_full = np.nan_to_num(np.array(r["canberra"], float)) * kept / np.maximum(shared, 1)
        assert_allclose(pdist(X, "canberra", **PAIRWISE), np.where(shared, in_full, np.nan), 1e-13)


@pytest.mark.parametrize(
    "metric",
    ["matching", "jaccard", "dice", "rogerstanimoto", "sokalsneath", "symmetricsokalsneath"],
)
def test_a_binary_metric_is_its_own_value_on_the_shared_columns(metric):
    def naive(u, v):
        shared = ~np.isnan(u + v)
        return pdist([u[shared], v[shared]], metric)[0] if shared.any() else np.nan

    X = np.floor(with_nan(15, 4)) % (3 if metric in ("matching", "jaccard") else 2)
    X[0, :2] = X[1, 2:] = np.nan
    assert_array_equal(pdist(X, metric, **PAIRWISE), distance.pdist(X, naive))
    with pytest.raises(ValueError, match=r"row 0 and row 1 .* no column in common"):
        linkage(X, metric=metric, **PAIRWISE)


@pytest.mark.parametrize("metric", ["sqeuclidean", "cosine"])
def test_shared_columns_give_scipys_value(metric):
    def naive(u, v):
        shared = ~np.isnan(u + v)
        found = getattr(distance, metric)(u[shared], v[shared])
        return found if metric == "cosine" else found / shared.mean()

    X = with_nan(21, 12)
    assert_allclose(pdist(X, metric, **PAIRWISE), distance.pdist(X, naive), rtol=1e-12)


@pytest.mark.parametrize("metric", ["pearson", "spearman"])
def test_correlations_are_those_of_pandas(metric):
    X = with_nan(30, 11).round(1)
    expected = 1 - pd.DataFrame(X.T).corr(metric).to_numpy()
    assert_allclose(squareform(pdist(X, metric, **PAIRWISE)), expected, atol=1e-13)
    assert_allclose(pdist2(X, X[:4], metric, **PAIRWISE), expected[:, :4], atol=1e-13)
    assert_allclose(pdist2(X * 1e-200, X + 1e6, metric, **PAIRWISE), expected, atol=1e-8)


def test_the_error_names_the_option():
    X = [[1, 2, 3, 4], [2, 4, np.nan, 8], [4, 3, 2, 1]]
    with pytest.raises(ValueError, match=r'row 1, column 2.*missing="pairwise"'):
        linkage(X, metric="correlation")
    assert pdist(X, "correlation", **PAIRWISE).tolist() == [0, 2, 2]


def test_the_option_is_not_named_where_it_cannot_help():
    X = [[1, 2], [2, np.nan], [4, 3]]
    for call in gpuclust.hierarchy.linkage, lambda X: linkage(X, metric="braycurtis"):
        with pytest.raises(ValueError, match=r"drop the row$"):
            call(X)


def test_without_missing_values_the_option_changes_no_bit():
    X = np.nan_to_num(with_nan(20, 5))
    assert_array_equal(linkage(X, "ward", **PAIRWISE), linkage(X, "ward"))


@pytest.mark.parametrize("metric", ["euclidean", "spearman", "canberra", "binary"])
def test_every_function_takes_the_option(metric):
    X, labels = with_nan(40, 30), np.arange(40) % 3
    X = X.round() if metric == "binary" else X
    y = pdist(X, metric, **PAIRWISE)
    Z = linkage(y, "average")
    for call in (
        lambda data, **options: linkage(data, "average", **options),
        lambda data, **options: gpuclust.clusterdata(data, maxclust=3, **options),
        lambda data, **options: gpuclust.cophenet(Z, data, **options),
        lambda data, **options: gpuclust.optimalleaforder(Z, data, **options),
        lambda data, **options: gpuclust.silhouette(data, labels, **options),
        gpuclust.diana,
    ):
        assert_allclose(call(X, metric=metric, **PAIRWISE), call(y), atol=1e-12)


@pytest.mark.parametrize("metric", ["euclidean", "cosine", "correlation", "spearman"])
def test_linkage_refuses_just_the_tables_with_an_undefined_pair(metric):
    rng, outcomes = np.random.default_rng(2), set()
    for _ in range(150):
        X = np.where(rng.random((4, 6)) < 0.6 * rng.random(), np.nan, rng.integers(0, 4, (4, 6)))
        X[0, 0] = np.nan
        outcomes.add(is_undefined := np.isnan(pdist(X, metric, **PAIRWISE)).any())
        if is_undefined:
            with pytest.raises(ValueError, match=r"row \d and row \d"):
                linkage(X, metric=metric, **PAIRWISE)
        else:
            assert np.isfinite(linkage(X, metric=metric, **PAIRWISE)).all()
    assert len(outcomes) == 2


def test_bad_input_is_named():
    with pytest.raises(ValueError, match="does not work with yule"):
        pdist([[1], [0]], "yule", **PAIRWISE)
    with pytest.raises(ValueError, match=r"zeros and ones, but X has 2\.0 at row 1"):
        pdist([[np.nan], [2]], "dice", **PAIRWISE)
    with pytest.raises(ValueError, match="Did you mean 'pairwise'"):
        pdist([[1], [2]], missing="pairwize")
    with pytest.raises(ValueError, match="infinite value at row 1, column 1"):
        linkage([[1, np.nan], [2, np.inf]], **PAIRWISE)
