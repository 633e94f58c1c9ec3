import math
import re

import numpy as np
import pytest
from scipy import sparse

from gpuclust import linkage, pdist
from tests import naive
from tests.replay import assert_same_bits

X = np.random.default_rng(0).normal(size=(30, 5))
NORMS = "euclidean", "cityblock", "chebychev", ("minkowski", 3), ("minkowski", 2.5)


@pytest.mark.parametrize("exponent", [0.05, 0.5, 1.01, 3, 4, 7, 8, 9, 40.5, 900])
def test_minkowski_takes_any_positive_exponent(exponent):
    expected = naive.pdist(X, ("minkowski", exponent))
    np.testing.assert_allclose(pdist(X, "minkowski", exponent), expected, rtol=2e-14)


@pytest.mark.parametrize(
    ("exponent", "metric"),
    [(None, "euclidean"), (np.array([2]), "euclidean"), (1, "cityblock"), (math.inf, "chebychev")],
)
def test_minkowski_has_the_bits_of_its_special_cases(exponent, metric):
    assert_same_bits(pdist(X, "minkowski", exponent), pdist(X, metric))


@pytest.mark.parametrize("metric", NORMS, ids=str)
@pytest.mark.parametrize("power_of_two", [-1000, -664, 664, 1000])
def test_a_power_of_two_scales_distances_exactly(metric, power_of_two):
    scale = 2.0**power_of_two
    assert_same_bits(pdist(X * scale, metric), pdist(X, metric) * scale)


@pytest.mark.parametrize("metric", NORMS, ids=str)
def test_a_far_outlier_leaves_the_other_distances_alone(metric):
    with_outlier = pdist(np.vstack([np.full(5, 1e100), X]), metric)
    assert_same_bits(with_outlier[len(X) :], pdist(X, metric))


@pytest.mark.parametrize(
    ("metric", "outlier"),
    [
        ("euclidean", -1.79e308),
        ("squaredeuclidean", 1e300),
        (("minkowski", 8), 1e100),
        (("minkowski", 2.5), 1e308),
    ],
    ids=str,
)
def test_an_outlier_that_would_flatten_the_other_distances_is_named(metric, outlier):
    rows = X.copy()
    rows[7, 2] = outlier
    for table in rows, sparse.csr_array(rows):
        with pytest.raises(ValueError, match=re.escape(f"{abs(outlier):g}, is so far beyond")):
            pdist(table, metric)


def test_whole_exponents_keep_the_ties_of_whole_numbers():
    y = pdist([[0, 0], [1, 12], [9, 10]], "minkowski", 3)  # 1729 in two ways
    assert y[0] == y[1]


@pytest.mark.parametrize("metric", NORMS, ids=str)
def test_an_infinite_value_is_infinitely_far(metric):
    y = pdist([[np.inf, 1, -np.inf], [0, 0, 0], [0, 2, 0]], metric)
    np.testing.assert_allclose(y, [np.inf, np.inf, 2])


@pytest.mark.parametrize("metric", NORMS, ids=str)
def test_a_shared_infinity_counts_the_same_in_any_column(metric):
    rows = np.array([[0, np.inf], [3, np.inf]])
    assert_same_bits(pdist(rows, metric), pdist(rows[:, ::-1], metric))


@pytest.mark.parametrize(
    ("exponent", "error"),
    [
        (0, ValueError),
        (-1, ValueError),
        (math.nan, ValueError),
        ("3", TypeError),
        (True, TypeError),
    ],
)
def test_a_bad_exponent_is_refused(exponent, error):
    with pytest.raises(error, match="minkowski's exponent must be"):
        linkage(X, metric=("minkowski", exponent))


def test_an_exponent_whose_root_overflows_is_refused():
    with pytest.raises(ValueError, match=r"exponent 0\.001 overflows float64 on 5 columns"):
        linkage(X, metric=("minkowski", 0.001))
