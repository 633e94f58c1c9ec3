import numpy as np
import pytest

from gpuclust import pdist
from tests import naive
from tests.replay import assert_same_bits

X = np.random.default_rng(0).normal(size=(20, 7))


def test_cosine_keeps_its_precision_near_zero():
    np.testing.assert_allclose(pdist([[1, 0], [1, 1e-10]], "cosine"), 5e-21, rtol=1e-14)


def test_cosine_is_exact_on_the_axes():
    assert pdist([[3, 0], [0, 7], [-5, 0], [9, 0]], "cosine").tolist() == [1, 2, 0, 1, 1, 2]


@pytest.mark.parametrize("metric", ["cosine", "correlation", "spearman"])
def test_the_length_of_a_row_does_not_matter(metric):
    lengths = 2.0 ** np.linspace(-1000, 1020, len(X)).round()
    assert_same_bits(pdist(X * lengths[:, None], metric), pdist(X, metric))


def test_correlation_survives_an_offset():
    shifted = X + 1e8
    expected = naive.pdist(shifted - 1e8, "correlation")
    np.testing.assert_allclose(pdist(shifted, "correlation"), expected, rtol=1e-13)


@pytest.mark.parametrize(
    ("metric", "row"),
    [("cosine", 0), ("cosine", np.inf), ("correlation", 0.1), ("spearman", 1e300)],
)
def test_an_undefined_row_spoils_only_its_own_distances(metric, row):
    y = pdist(np.vstack([np.full(7, row), X]), metric)
    assert np.isnan(y[: len(X)]).all()
    assert_same_bits(y[len(X) :], pdist(X, metric))
