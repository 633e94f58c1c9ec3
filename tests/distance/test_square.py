import numpy as np
import pytest
from numpy.testing import assert_array_equal
from scipy.spatial import distance as scipy

from gpuclust.distance import squareform


@pytest.mark.parametrize("dtype", [np.float64, np.float32, np.int32, bool])
@pytest.mark.parametrize("n", [1, 2, 131])
def test_both_ways_keep_values_and_dtype(n, dtype):
    y = np.random.default_rng(n).normal(0, 3, n * (n - 1) // 2).astype(dtype)
    assert_array_equal(squareform(y), scipy.squareform(y), strict=True)
    assert_array_equal(squareform(squareform(y)), y, strict=True)


def test_checks_are_exact_and_can_be_turned_off():
    D = np.array([[0, 1, -1e-20], [1 + 1e-15, 0, 3], [-1e-20, 3, 0]])
    with pytest.raises(ValueError, match="symmetric, but row 0, column 1"):
        squareform(D)
    with pytest.raises(ValueError, match="zeros on its diagonal"):
        squareform(np.eye(2) * 1e-30)
    assert_array_equal(squareform(D, checks=False), [1, -1e-20, 3])


@pytest.mark.parametrize(
    ("shape", "force", "message"),
    [
        ((3,), "tovector", "must be 2-D"),
        ((3, 3), "ToMatrix", "must be 1-D"),
        ((2, 2, 2), "no", "1-D or 2-D"),
        ((1, 3), "no", "must be square"),
        ((4,), "no", "not the pairs of any number of rows"),
    ],
)
def test_bad_shapes(shape, force, message):
    with pytest.raises(ValueError, match=message):
        squareform(np.zeros(shape), force)
