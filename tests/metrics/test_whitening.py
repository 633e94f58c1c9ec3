import numpy as np
import pytest
from scipy.spatial import distance

from gpuclust import linkage, pdist, pdist2

RNG = np.random.default_rng(0)
X = RNG.normal(size=(40, 11)) @ RNG.normal(size=(11, 11))
COVARIANCE = np.cov(RNG.normal(size=(11, 30)))
SCALE = RNG.random(11) + 0.5


def test_parameters_are_deviations_and_a_covariance_as_in_matlab():
    expected = distance.pdist(X, "seuclidean", V=SCALE**2)
    np.testing.assert_allclose(pdist(X, "seuclidean", SCALE), expected, rtol=1e-13)
    expected = distance.pdist(X, "mahalanobis", VI=np.linalg.inv(COVARIANCE))
    np.testing.assert_allclose(pdist(X, ("mahalanobis", COVARIANCE)), expected, rtol=1e-12)


@pytest.mark.parametrize(
    ("metric", "parameter"), [("seuclidean", X.std(axis=0, ddof=1)), ("mahalanobis", np.cov(X.T))]
)
def test_pdist2_fits_to_x_alone(metric, parameter):
    Y = X[:5] * 100 + 3
    np.testing.assert_allclose(pdist2(X, Y, metric), pdist2(X, Y, metric, parameter), rtol=1e-9)


def test_deviations_skip_nan_and_the_covariance_skips_its_rows():
    incomplete = np.vstack([np.append(np.nan, np.full(10, 50)), X])
    expected = pdist(X, "seuclidean", np.nanstd(incomplete, axis=0, ddof=1))
    np.testing.assert_allclose(pdist(incomplete, "seuclidean")[len(X) :], expected, rtol=1e-13)
    expected = pdist(X, "mahalanobis")
    np.testing.assert_allclose(pdist(incomplete, "mahalanobis")[len(X) :], expected, rtol=1e-9)


@pytest.mark.parametrize("metric", ["seuclidean", "mahalanobis"])
def test_units_and_offsets_do_not_matter(metric):
    shifted = X + 1e8
    in_other_units = shifted * 2.0 ** np.linspace(-900, 900, 11)
    np.testing.assert_allclose(
        pdist(in_other_units, metric), pdist(shifted - 1e8, metric), rtol=1e-12
    )


@pytest.mark.parametrize(
    ("rows", "metric", "message"),
    [
        (np.c_[X, np.full(40, 0.1)], "seuclidean", "column 11 of X is constant"),
        (np.c_[X, np.full(40, 0.1)], "mahalanobis", "column 11 of X is constant.*singular"),
        (np.c_[X, X[:, 0] - X[:, 1] / 3], "mahalanobis", "singular.* column 11"),
        (X[:11], "mahalanobis", "singular.* 11 rows of 11 columns"),
        (X[:, :2], ("seuclidean", [1, 0]), "positive.* column 1"),
        (X[:, :2], ("seuclidean", [np.nan, 1]), "positive.* column 0"),
        (X[:, :2], ("seuclidean", [1, 2, 3]), r"shape \(2,\)"),
        (X[:, :2], ("mahalanobis", np.eye(3)), r"shape \(2, 2\)"),
        (X[:, :2], ("mahalanobis", [[1, 0], [0, -1]]), "positive.* column 1"),
        (X[:, :2], ("mahalanobis", [[1, 2], [2, 1]]), "not positive definite.* column 1"),
        (X[:, :2], ("mahalanobis", [[1, 0.5], [0, 1]]), r"symmetric.* \(0, 1\)"),
        (X[:, :2], ("mahalanobis", [[1, np.nan], [np.nan, 1]]), r"finite.* \(0, 1\)"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_bad_scales_and_covariances(rows, metric, message):
    with pytest.raises(ValueError, match=message):
        linkage(rows, "ward", metric)


def test_dependent_columns_are_seen_through_rounding():
    """Shares that add up to 1, and totals of other columns, are common in real tables."""
    for seed in range(20):
        parts = np.random.default_rng(seed).lognormal(size=(3000, 6))
        for rows in parts / parts.sum(axis=1, keepdims=True), np.c_[parts.sum(axis=1), parts]:
            with pytest.raises(ValueError, match="singular"):
                pdist2(rows, rows[:1], "mahalanobis")
