import numpy as np
import pytest
from numpy.testing import assert_array_equal

from gpuclust import linkage, mode_analysis, pdist, squareform


@pytest.mark.parametrize(("n", "k"), [(2, 1), (90, 1), (90, 89), (700, 5), (700, 30)])
@pytest.mark.parametrize("metric", ["euclidean", "russellrao"])
def test_it_is_single_linkage_on_raised_distances(metric, n, k):
    X = np.random.default_rng(k).normal(size=(n, 6))
    X[::2] = X[::2].round() > 0  # equal rows, and ties
    X = X > 0 if metric == "russellrao" else X
    y = pdist(X, metric)
    D = squareform(y)
    radii = np.sort(D + np.diag(np.full(n, np.inf)), axis=1)[:, k - 1]
    expected = linkage(np.maximum(D, np.maximum.outer(radii, radii))[np.triu_indices(n, 1)])
    assert_array_equal(mode_analysis(X, k, metric), expected)
    assert_array_equal(mode_analysis(y, k), expected)


@pytest.mark.parametrize(("k", "message"), [(0, "at least 1"), (3, "only 2 others")])
def test_neighbors_must_exist(k, message):
    with pytest.raises(ValueError, match=message):
        mode_analysis([[0], [1], [2]], k)


def test_overflow_is_refused():
    with pytest.raises(ValueError, match="overflow"):
        mode_analysis([[-1e308], [0], [1e308]], 1)
