"""`gpuclust.distance.pdist` and `cdist` against SciPy's."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial import distance as scipy

from gpuclust import distance

BINARY = "dice", "jaccard", "rogerstanimoto", "russellrao", "sokalsneath", "yule"
WEIGHTED = (
    *BINARY,
    *("braycurtis", "canberra", "chebyshev", "cityblock", "correlation", "cosine"),
    *("euclidean", "hamming", "minkowski", "sqeuclidean"),
)
METRICS = *WEIGHTED, "jensenshannon", "mahalanobis", "seuclidean"


def table(metric, n=37, d=9, seed=0):
    rng = np.random.default_rng(seed)
    if metric in BINARY:
        return rng.random((n, d)) < 0.4
    if metric == "hamming":
        return rng.integers(0, 3, (n, d))
    X = rng.normal(size=(n, d)) * (rng.random((n, d)) < 0.8)
    return np.abs(X) if metric == "jensenshannon" else X


def assert_follows_scipy(X, metric, **keywords):
    for function, tables in ("pdist", [X]), ("cdist", [X[:11], X[7:]]):
        ours, theirs = (
            getattr(module, function)(*tables, metric, **keywords) for module in (distance, scipy)
        )
        assert_allclose(ours, theirs, rtol=1e-10, atol=1e-14, strict=True)


@pytest.mark.parametrize("metric", METRICS)
def test_every_metric(metric):
    assert_follows_scipy(table(metric), metric)


@pytest.mark.parametrize("metric", BINARY)
def test_rows_of_several_words(metric):
    assert_follows_scipy(table(metric, d=131), metric)


def test_every_name_that_scipy_knows():
    for alias, info in scipy._METRIC_ALIAS.items():
        name = info.canonical_name
        X = table(name)
        assert_array_equal(distance.pdist(X, alias.upper()), distance.pdist(X, name), alias)


@pytest.mark.parametrize("metric", WEIGHTED)
def test_weights(metric):
    assert_follows_scipy(table(metric), metric, w=np.array([0.3, 2, 0, 1, 7, 0.1, 1, 3.3, 0.7]))


@pytest.mark.parametrize("p", [0.5, 1, 3, 3.5, np.inf])
@pytest.mark.parametrize("w", [None, np.arange(9) / 3])
def test_exponent(p, w):
    assert_follows_scipy(table("minkowski"), "minkowski", p=p, w=w)


def test_weights_keep_small_differences_far_from_zero():
    y = distance.pdist([[1e15, 0], [1e15 + 1, 0]], w=[3, 1])
    assert_allclose(y, [np.sqrt(3)], rtol=1e-15)


def test_parameters_are_variances_and_the_inverse_covariance():
    X = table("mahalanobis") * 10.0 ** np.arange(-8, 10, 2)
    assert_follows_scipy(X, "seuclidean", V=X.var(axis=0) * np.arange(1, 10))
    scale = np.outer(*[X.std(axis=0)] * 2)
    assert_follows_scipy(X, "mahalanobis", VI=np.linalg.inv(np.corrcoef(X.T)) / scale)


@pytest.mark.parametrize("seed", range(20))
def test_a_pseudo_inverse(seed):
    X = table("mahalanobis", seed=seed)
    X[:, 2], X[:, 5] = 0.1, X[:, 0] - 3 * X[:, 1]
    assert_follows_scipy(X, "mahalanobis", VI=np.linalg.pinv(np.cov(X.T)))


@pytest.mark.parametrize("metric", [*BINARY, "braycurtis", "canberra"])
@pytest.mark.parametrize("w", [None, np.arange(9.0)])
def test_empty_rows(metric, w):
    X = table(metric)
    X[[1, 8, 9, 30]] = 0
    X[8, 0] = 1  # empty too, where that column has no weight
    assert_follows_scipy(X, metric, w=w)


@pytest.mark.parametrize("metric", [name for name in BINARY if name != "dice"])
def test_counts_read_as_presence(metric):
    counts = table("hamming")
    assert_array_equal(distance.pdist(counts, metric), scipy.pdist(counts != 0, metric))


def test_jaccard_of_counts_is_not_matlabs():
    assert distance.pdist([[2, 1, 0], [1, 1, 0]], "jaccard") == 0


@pytest.mark.parametrize("w", [None, [1, 1, 1]])
def test_dice_refuses_counts(w):
    with pytest.raises(ValueError, match="has 2 at row 0, column 0"):
        distance.pdist([[2, 1, 0], [1, 1, 0]], "dice", w=w)


def test_a_callable_gets_rows_as_they_are():
    def differences(u, v, cost):
        return cost * (u != v).sum()

    words = [["a", "b"], ["a", "c"], ["d", "d"]]
    assert_array_equal(distance.pdist(words, differences, cost=2), [2, 4, 4])
    assert_array_equal(distance.cdist(words[:1], words, differences, cost=1), [[0, 1, 2]])


def test_scipys_functions_as_metrics():
    X = table("cosine")
    assert_array_equal(distance.pdist(X, scipy.cosine), distance.pdist(X, "cosine"))
    assert_follows_scipy(X, scipy.correlation, centered=False)


def test_out():
    X, y, D = table("euclidean"), np.empty(37 * 18), np.empty((37, 5))
    assert distance.pdist(X, out=y) is y
    assert distance.cdist(X, X[:5], out=D) is D
    assert_allclose(y, scipy.pdist(X))
    assert_allclose(D, scipy.cdist(X, X[:5]))
    with pytest.raises(ValueError, match=r"shape \(37, 6\)"):
        distance.cdist(X, X[:6], out=D)
    with pytest.raises(ValueError, match="overlaps XB"):
        distance.cdist(np.ones((37, 5)), D[:5], out=D)


def test_no_rows():
    assert distance.pdist(np.empty((0, 3))).shape == (0,)
    assert distance.cdist(np.empty((0, 3)), np.ones((2, 3))).shape == (0, 2)


@pytest.mark.parametrize(
    ("metric", "keywords", "error", "message"),
    [
        ("cosin", {}, ValueError, "Did you mean 'cosine'"),
        (3, {}, TypeError, "a name or a function"),
        ("euclidean", {"p": 3}, TypeError, "takes w, not p"),
        ("jensenshannon", {"w": [1, 1]}, TypeError, "takes no keyword, not w"),
        ("gower", {"w": [1, 1]}, TypeError, "takes no keyword, not w"),
        ("cosine", {"w": [1, -1]}, ValueError, "is -1.0 for column 1"),
        ("cosine", {"w": [1, 1, 1]}, ValueError, r"w must have shape \(2,\)"),
        ("seuclidean", {"V": [1, 0]}, ValueError, "V must be positive"),
        ("mahalanobis", {"VI": [[1, 2], [2, 1]]}, ValueError, "not positive semidefinite"),
        ("mahalanobis", {"VI": [[1, 0], [0, np.nan]]}, ValueError, "VI must be finite"),
    ],
)
def test_bad_arguments(metric, keywords, error, message):
    with pytest.raises(error, match=message):
        distance.pdist([[1, 2], [3, 5]], metric, **keywords)


def test_the_other_names_are_scipys():
    assert distance.is_valid_y is scipy.is_valid_y
    assert not hasattr(distance, "np")
