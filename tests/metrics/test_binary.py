import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

from gpuclust import PackedBits, linkage, pdist
from tests.replay import assert_legal

# With a set in both rows, d in neither, and b and c in one each.
DEFINITIONS = {
    "matching": lambda a, b, c, d: (b + c) / (a + d + b + c),
    "rogerstanimoto": lambda a, b, c, d: 2 * (b + c) / (a + d + 2 * (b + c)),
    "symmetricsokalsneath": lambda a, b, c, d: (b + c) / (2 * a + 2 * d + b + c),
    "asymmetricsokalsneath": lambda a, b, c, d: 2 * (b + c) / (a + 2 * (b + c)),
    "dice": lambda a, b, c, d: (b + c) / (2 * a + b + c),
    "russellrao": lambda a, b, c, d: (b + c + d) / (a + b + c + d),
    "yule": lambda a, b, c, d: 2 * b * c / (a * d + b * c),
}


@pytest.mark.parametrize("metric", DEFINITIONS)
def test_definition_in_every_input_form(metric):
    X = np.random.default_rng(0).random((21, 77)) < 0.3
    u, v = (X[rows] for rows in np.triu_indices(21, 1))
    counts = (part.sum(axis=1) for part in (u & v, u & ~v, ~u & v, ~u & ~v))
    y = pdist(X, metric)
    assert_allclose(y, DEFINITIONS[metric](*counts), rtol=1e-15)
    for form in X * 1.0, sparse.csr_array(X * 1), PackedBits(np.packbits(X, axis=1), 77):
        assert_array_equal(pdist(form, metric), y)


@pytest.mark.parametrize("metric", DEFINITIONS)
def test_two_empty_rows(metric):
    assert pdist(np.zeros((2, 5)), metric) == (metric == "russellrao")


def test_counts_are_refused_and_missing_values_give_nan():
    frame = pd.DataFrame([[1, np.nan, 0], [1, 1, 2]], ["p", "q"], ["x", "y", "z"])
    with pytest.raises(ValueError, match=r"has 2.0 at row 1 \('q'\), column 2 \('z'\)"):
        pdist(frame, "dice")
    assert_array_equal(pdist([[1, np.nan], [1, 1], [0, 1]], "dice"), [np.nan, np.nan, 1 / 3])


@pytest.mark.parametrize(
    ("metric", "method"), [("russellrao", "single"), ("russellrao", "average"), ("yule", "average")]
)
def test_linkage_with_many_equal_rows(metric, method):
    """Under Russell-Rao, equal rows are apart, and need not be each other's nearest."""
    X = np.random.default_rng(1).random((601, 7)) < 0.4
    assert_legal(linkage(X, method, metric), pdist(X, metric), method)
