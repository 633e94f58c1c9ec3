import numpy as np
import pytest
from scipy.cluster import hierarchy

from gpuclust import inconsistent, linkage
from tests.tree.shapes import chain, in_scipy_format, random_tree


def test_matlabs_values(matlab_cases):
    case = matlab_cases["diag5"]
    found = inconsistent(linkage(case["input"]["X"]))[2]
    np.testing.assert_allclose(found, case["expected"]["y"], rtol=0, atol=case["atol"])


@pytest.mark.parametrize("kind", ["rising", "tied", "any"])
@pytest.mark.parametrize("depth", [1, 2, 3, 5, 30, 1000])
def test_it_agrees_with_scipy(kind, depth):
    Z = random_tree(np.random.default_rng(depth), 60, kind)
    expected = hierarchy.inconsistent(in_scipy_format(Z), depth)
    np.testing.assert_allclose(inconsistent(Z, depth), expected, rtol=1e-7, atol=1e-12)


@pytest.mark.parametrize("factor", [2.0**-700, 2.0**700])
def test_huge_and_tiny_heights_scale_exactly(factor):
    Z = random_tree(np.random.default_rng(0), 30)
    expected = inconsistent(Z, 3) * [factor, factor, 1, 1]
    np.testing.assert_array_equal(inconsistent(Z * [1, 1, factor], 3), expected)


def test_nearly_equal_heights_keep_their_deviation():
    Z = chain(30)
    np.testing.assert_allclose(
        inconsistent(Z + np.array([0, 0, 1e15]), 4)[:, 1:], inconsistent(Z, 4)[:, 1:]
    )


def test_equal_heights_have_no_deviation():
    Z = chain(30)
    Z[:, 2] = 0.1
    assert (inconsistent(Z, 7)[:, [0, 1, 3]] == [0.1, 0, 0]).all()


def test_a_long_chain_to_its_full_depth():
    found, heights = inconsistent(chain(200_000), 10**9)[-1], np.arange(1, 200_000)
    np.testing.assert_allclose(found[:3], [heights.mean(), heights.std(ddof=1), len(heights)])


@pytest.mark.parametrize(("depth", "error"), [(0, ValueError), (2.5, TypeError)])
def test_depth_is_a_count(depth, error):
    with pytest.raises(error, match="depth must be"):
        inconsistent(chain(4), depth)
