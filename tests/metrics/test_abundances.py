from decimal import Decimal, localcontext

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from gpuclust import linkage, pdist
from tests.replay import assert_legal

METRICS = "canberra", "braycurtis", "jensenshannon"


def counts(n):
    return np.random.default_rng(n).poisson(1.5, (n, 6)) + np.eye(6)[np.arange(n) % 6]


@pytest.mark.parametrize("metric", METRICS)
@pytest.mark.parametrize("scale", [2.0**1020, 2.0**-1070])
def test_scale_changes_nothing(metric, scale):
    assert_array_equal(pdist(counts(20) * scale, metric), pdist(counts(20), metric))


@pytest.mark.parametrize("gap", [2.0**-40, 2.0**-9, 31 / 512, 1 / 8, 1 / 4, 1 / 2])
def test_jensenshannon_keeps_its_precision_near_zero(gap):
    p, q = [0.5, 0.5], [0.5 + gap, 0.5 - gap]
    with localcontext(prec=60):
        shares = [(Decimal(x), Decimal(y)) for x, y in zip(p + q, q + p, strict=True)]
        exact = (sum(x * (2 * x / (x + y)).ln() for x, y in shares if x) / 2).sqrt()
    # Making shares of a row rounds each by about 1e-16, whatever the gap.
    assert_allclose(pdist([p, q], "jensenshannon"), float(exact), rtol=1e-14, atol=2e-16)


@pytest.mark.parametrize("row", [[0, 0], [2, -1]])
def test_jensenshannon_needs_shares(row):
    X = [[1, 2], row, [2, 4]]
    assert_array_equal(pdist(X, "jensenshannon"), [np.nan, 0, np.nan])
    with pytest.raises(ValueError, match="row 1 of X is all zeros or has a negative value"):
        linkage(X, metric="jensenshannon")


def test_braycurtis_of_empty_and_of_opposite_rows():
    X = np.array([[0, 0], [0, -3], [0, 0], [1, 1], [0, 3]])
    assert_array_equal(pdist(X, "braycurtis"), [1, 0, 1, 1, 1, 5 / 3, np.inf, 1, 1, 3 / 5])
    assert_array_equal(linkage(X[:4], metric="braycurtis")[:, 2], [0, 1, 1])
    with pytest.raises(ValueError, match="row 1 and row 4 of X add up to zero"):
        linkage(X, metric="braycurtis")
    with pytest.raises(ValueError, match="row 0 and row 1 of X add up to zero"):
        linkage([[1, 1e-320], [-1, 0]], metric="braycurtis")  # whose distance overflows


@pytest.mark.parametrize(
    ("metric", "method"),
    [("canberra", "single"), ("braycurtis", "average"), ("jensenshannon", "complete")],
)
def test_linkage(metric, method):
    X = counts(701)
    assert_legal(linkage(X, method, metric), pdist(X, metric), method)
