import numpy as np
import pytest
from scipy.cluster import hierarchy

from gpuclust import compare_trees, from_scipy


@pytest.mark.parametrize("method", ["single", "average", "centroid"])
def test_it_correlates_scipys_cophenetic_distances(method):
    X = np.random.default_rng(0).normal(size=(131, 3))
    trees = hierarchy.linkage(X, "average"), hierarchy.linkage(X, method)
    expected = np.corrcoef(*map(hierarchy.cophenet, trees))[0, 1]
    Z1, Z2 = map(from_scipy, trees)
    assert compare_trees(Z1, Z2) == pytest.approx(expected, 1e-12)
    assert compare_trees(Z2 * [1, 1, 1e300], Z1 * [1, 1, 1e-300]) == pytest.approx(expected, 1e-12)


def test_a_flat_tree_has_no_correlation():
    assert np.isnan(compare_trees([[1, 2, 1], [3, 4, 1]], [[1, 2, 1], [3, 4, 2]]))


def test_trees_of_different_sizes_are_refused():
    with pytest.raises(ValueError, match="Z1 is a tree of 2 rows and Z2 of 3"):
        compare_trees([[1, 2, 1]], [[1, 2, 1], [3, 4, 2]])
