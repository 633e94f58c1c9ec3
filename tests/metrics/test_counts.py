import numpy as np
import pytest

from gpuclust import PackedBits, linkage, pdist, pdist2
from tests import naive
from tests.replay import assert_same_bits


def test_jaccard_compares_values_and_binary_compares_truth():
    assert pdist([[2, 1, 0], [1, 1, 0]], "jaccard").tolist() == [0.5]
    assert pdist([[2, 1, 0], [1, 1, 0]], "binary").tolist() == [0]


@pytest.mark.parametrize("metric", ["hamming", "jaccard"])
@pytest.mark.parametrize("other", [1, 2.5])
def test_rows_of_zeros_of_either_sign_are_the_same(metric, other):
    assert pdist([[0.0, -0.0], [-0.0, 0.0], [other, other]], metric).tolist() == [0, 1, 1]


@pytest.mark.parametrize("metric", ["hamming", "jaccard"])
def test_large_integers_are_not_rounded_together(metric):
    assert pdist(np.c_[[2**60, 2**60 + 1]], metric).tolist() == [1]


@pytest.mark.parametrize("metric", ["hamming", "jaccard", "euclidean"])
@pytest.mark.parametrize("nbits", [1, 7, 8, 63, 64, 65, 200])
def test_packed_bits_are_the_bits_and_not_their_bytes(metric, nbits):
    bits = np.random.default_rng(nbits).random((21, nbits)) < 0.4
    padded = np.hstack([bits, np.random.default_rng(0).random((21, -nbits % 8)) < 0.5])
    packed, dense = PackedBits(np.packbits(padded, axis=1), nbits), bits.astype(float)
    np.testing.assert_allclose(pdist(dense, metric), naive.pdist(dense, metric), rtol=1e-15)
    assert_same_bits(pdist(packed, metric), pdist(dense, metric))
    assert_same_bits(pdist2(packed, dense * 2, metric), pdist2(dense, dense * 2, metric))
    assert_same_bits(linkage(packed, "average", metric), linkage(dense, "average", metric))
    assert (packed.rows == np.packbits(padded, axis=1)).all()


@pytest.mark.parametrize(
    ("rows", "nbits", "error", "message"),
    [
        (np.ones((2, 2), bool), 2, TypeError, "uint8"),
        (np.ones(2, np.uint8), 16, TypeError, "2-D"),
        (np.ones((2, 2), np.uint8), 16.0, TypeError, "whole number"),
        (np.ones((2, 2), np.uint8), 8, ValueError, "nbits=8 does not match rows of 2 bytes"),
        (np.ones((2, 2), np.uint8), 17, ValueError, "nbits=17 does not match"),
    ],
)
def test_bad_packed_bits(rows, nbits, error, message):
    with pytest.raises(error, match=message):
        PackedBits(rows, nbits)
