"""The oracle and the replay, against SciPy and against trees that are wrong."""

import numpy as np
import pytest
from scipy.cluster import hierarchy
from scipy.spatial import distance

from tests import naive
from tests.replay import assert_legal, assert_same_bits, assert_same_merges

X = np.random.default_rng(0).normal(size=(40, 3))
Y = distance.pdist(X)
LINE = distance.pdist(np.c_[[0.0, 1, 3, 7]])


@pytest.mark.parametrize("method", naive.METHODS)
def test_oracle_and_replay_agree_with_scipy(method):
    expected = hierarchy.linkage(Y, method)[:, :3] + [1, 1, 0]
    assert_same_merges(naive.linkage(Y, method), expected, rtol=1e-12)
    assert_legal(expected, Y, method, rtol=1e-12)


@pytest.mark.parametrize(
    ("ours", "theirs", "options"),
    [
        *((name, name, {}) for name in ("euclidean", "cityblock", "cosine", "correlation")),
        ("squaredeuclidean", "sqeuclidean", {}),
        ("chebychev", "chebyshev", {}),
        (("minkowski", 2.5), "minkowski", {"p": 2.5}),
    ],
)
def test_oracle_distances_agree_with_scipy(ours, theirs, options):
    expected = distance.pdist(X, theirs, **options)
    np.testing.assert_allclose(naive.pdist(X, ours), expected, rtol=1e-13, atol=1e-15)


def test_oracle_counts_values_and_not_truth():
    rows = [[2, 1, 0], [1, 1, 0], [0, 0, 0], [0, 0, 0]]
    assert naive.pdist(rows, "jaccard").tolist() == [0.5, 1, 1, 1, 1, 0]
    assert (naive.pdist(rows, "hamming") * 3).tolist() == [1, 2, 2, 2, 2, 0]


def test_oracle_takes_the_last_tie_for_single_and_the_first_otherwise():
    assert naive.linkage(np.ones(6), "single").tolist() == [[3, 4, 1], [2, 5, 1], [1, 6, 1]]
    assert naive.linkage(np.ones(6), "complete").tolist() == [[1, 2, 1], [3, 5, 1], [4, 6, 1]]


def test_replay_accepts_any_order_of_ties():
    assert_legal(np.array([[2.0, 4, 1], [1, 3, 1], [5, 6, 1]]), np.ones(6), "average")


@pytest.mark.parametrize(
    ("Z", "complaint"),
    [
        ([[2, 3, 2], [1, 5, 1], [4, 6, 4]], "row 0 joins at 2"),
        ([[1, 2, 1], [3, 4, 4], [5, 6, 2]], "row 1 joins at 4"),
        ([[1, 2, 1], [3, 5, 2], [4, 6, 4.000001]], "row 2 has height"),
        ([[1, 2, 1], [3, 5, np.nan], [4, 6, 4]], "row 1 has height"),
        ([[2, 1, 1], [3, 5, 2], [4, 6, 4]], "lower number first"),
        ([[1, 2, 1], [2, 3, 2], [4, 6, 4]], "row 1 joins a cluster that is not there"),
        ([[1, 2, 1], [3, 6, 2], [4, 5, 4]], "row 1 joins a cluster that is not there"),
        ([[0, 1, 1], [2, 4, 2], [3, 5, 4]], "row 0 joins a cluster that is not there"),
        ([[1, 2, 1], [3, 5, 2]], r"Z is \(2, 3\)"),
    ],
)
def test_replay_rejects_a_bad_tree(Z, complaint):
    with pytest.raises(AssertionError, match=complaint):
        assert_legal(np.array(Z, float), LINE, "single")


@pytest.mark.parametrize("method", naive.METHODS)
def test_replay_rejects_the_trees_of_other_methods(method):
    for other in set(naive.METHODS) - {method}:
        with pytest.raises(AssertionError):
            assert_legal(naive.linkage(Y, other), Y, method)


@pytest.mark.parametrize("scale", [1e-200, 1e200])
def test_replay_keeps_its_judgement_at_extreme_scales(scale):
    Z = naive.linkage(Y, "ward") * [1, 1, scale]
    assert_legal(Z, Y * scale, "ward")
    with pytest.raises(AssertionError, match="height"):
        assert_legal(Z * [1, 1, 1.000001], Y * scale, "ward")


def test_replay_counts_weights():
    Z = np.array([[1, 2, np.sqrt(2 * 2 * 3 / 5)]])
    assert_legal(Z, [1.0], "ward", weights=[2, 3])
    with pytest.raises(AssertionError, match="height"):
        assert_legal(Z, [1.0], "ward")


def test_same_bits_sees_an_ulp_and_the_sign_of_zero():
    assert_same_bits(np.array([np.nan, 1]), np.array([np.nan, 1]))
    for found, expected in (0.0, -0.0), (1.0, np.nextafter(1, 2)):
        with pytest.raises(AssertionError):
            assert_same_bits(np.array([found]), np.array([expected]))
