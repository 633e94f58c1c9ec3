import tracemalloc

import numpy as np
import pytest
from scipy.cluster import hierarchy
from scipy.spatial import distance

from gpuclust import cophenet, cophenetic_distances, linkage
from gpuclust.cpu_fallback.backend import CPU
from tests.tree.shapes import balanced, chain, in_scipy_format, random_tree


def scipys(Z, y):
    return hierarchy.cophenet(in_scipy_format(Z), y)[0]


def test_matlabs_value(matlab_cases):
    case = matlab_cases["diag5"]
    X = case["input"]["X"]
    for data in X, distance.pdist(X):
        assert cophenet(linkage(X), data) == pytest.approx(case["expected"]["c"], abs=case["atol"])


@pytest.mark.parametrize("kind", ["rising", "tied", "any"])
@pytest.mark.parametrize("n", [2, 3, 16, 17, 18, 257])
def test_distances_equal_scipys(kind, n):
    Z = random_tree(np.random.default_rng(n), n, kind)
    np.testing.assert_array_equal(cophenetic_distances(Z), hierarchy.cophenet(in_scipy_format(Z)))


@pytest.mark.parametrize("metric", ["euclidean", "cosine"])
@pytest.mark.parametrize("n", [3, 257, 1100])
def test_every_form_of_the_data_agrees_with_scipy(metric, n):
    rng = np.random.default_rng(n)
    X, Z = rng.normal(size=(n, 5)), random_tree(rng, n, "any")
    y = distance.pdist(X, metric)
    expected = pytest.approx(scipys(Z, y), abs=1e-12)
    assert cophenet(Z, X, metric) == expected
    assert cophenet(Z, y) == expected
    assert cophenet(Z, distance.squareform(y), "precomputed") == expected
    assert cophenet(Z, X, lambda u, V: distance.cdist(u, V, metric)) == expected


def test_the_tiling_changes_no_bit(monkeypatch):
    X, Z = np.random.default_rng(0).normal(size=(1100, 3)), balanced(1100)
    expected = cophenet(Z, X, device="cpu")
    monkeypatch.setattr(CPU, "band_rows", lambda columns: 37)
    assert cophenet(Z, X, device="cpu") == expected


@pytest.mark.parametrize("factor", [1e-200, 1e200])
def test_huge_and_tiny_values(factor):
    X = np.random.default_rng(0).normal(size=(50, 2))
    Z, y = linkage(X), distance.pdist(X)
    for data in X * factor, y * factor:
        assert cophenet(Z * [1, 1, factor], data) == pytest.approx(scipys(Z, y), abs=1e-12)


def test_a_large_common_part_cancels_no_digits():
    Z, y = chain(80), np.random.default_rng(0).integers(0, 9, 3160) * 1.0
    found = cophenet(Z + np.array([0, 0, 1e14]), y + 1e14)
    assert found == pytest.approx(scipys(Z, y), abs=1e-13)


def test_constant_distances_or_heights_have_no_correlation():
    assert np.isnan(cophenet(chain(9), np.full(36, 0.1)))
    assert np.isnan(cophenet(chain(9), np.eye(9), "euclidean"))
    assert np.isnan(cophenet(chain(9) * [1, 1, 0] + [0, 0, 0.1], np.arange(36.0)))


def test_a_tree_keeps_its_own_distances_perfectly():
    Z = chain(3000)
    assert 1 - 1e-13 < cophenet(Z, cophenetic_distances(Z)) <= 1


def test_from_rows_it_holds_no_matrix():
    n = 9000
    X, Z = np.random.default_rng(0).random((n, 2)), balanced(n)
    cophenet(chain(9), X[:9])
    tracemalloc.start()
    cophenet(Z, X, device="cpu")
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 4 * n * n / 10


def test_distances_that_cannot_fit_are_refused_at_once():
    with pytest.raises(MemoryError, match="rows would fit"):
        cophenetic_distances(chain(2_000_000))


@pytest.mark.parametrize(
    ("X", "metric", "message"),
    [
        ([[0, 1], [np.nan, 1], [2, 2]], None, "row 1, column 0"),
        ([[0, 0], [1, 0], [1, 1]], "cosine", "row 0 of X is all zeros"),
        ([[0], [1e200], [3e200]], "sqeuclidean", "overflow"),
    ],
)
def test_undefined_distances_are_refused(X, metric, message):
    with pytest.raises(ValueError, match=message):
        cophenet(chain(3), X, metric)
