import numpy as np
import pytest
from scipy.cluster import hierarchy

from gpuclust import from_scipy, to_scipy
from tests.tree.shapes import chain, random_tree


@pytest.mark.parametrize("seed", range(5))
def test_conversions_agree_with_scipys(seed):
    Z = random_tree(np.random.default_rng(seed), 2 + 17 * seed, "any")
    np.testing.assert_array_equal(to_scipy(Z), hierarchy.from_mlab_linkage(Z))
    np.testing.assert_array_equal(from_scipy(to_scipy(Z)), Z)


@pytest.mark.parametrize("seed", range(5))
def test_scipy_draws_the_order_that_was_given(seed):
    rng = np.random.default_rng(seed)
    Z = random_tree(rng, 40)
    turned = hierarchy.from_mlab_linkage(Z)
    turned[:, :2] = rng.permuted(turned[:, :2], axis=1)
    np.testing.assert_array_equal(to_scipy(Z, hierarchy.leaves_list(turned)), turned)
    np.testing.assert_array_equal(from_scipy(turned), Z)


@pytest.mark.parametrize(
    ("order", "message"),
    [
        ([0, 2, 1, 3], "row 0 of Z merges, so branches would cross"),
        ([1, 2, 3, 4], "holds 4.*subtract 1"),
        ([0, 1, 2, -1], "holds -1"),
        ([0, 1, 2, 2.5], "holds 2.5"),
        ([0, 1, 1, 3], "leaf 1 more than once"),
        ([0, 1, 2], "all 4 leaves"),
    ],
)
def test_an_order_that_the_tree_cannot_take_is_refused(order, message):
    with pytest.raises(ValueError, match=message):
        to_scipy([[1, 2, 1], [3, 4, 2], [5, 6, 3]], order)


def test_a_long_chain():
    Z = chain(200_000)
    converted = to_scipy(Z, np.arange(200_000))
    np.testing.assert_array_equal(converted[:, 3], np.arange(2, 200_001))
    np.testing.assert_array_equal(from_scipy(converted), Z)
