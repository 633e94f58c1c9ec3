"""Square matrices that may hold distances, with the rounding that real ones have."""

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics.pairwise import cosine_similarity

from gpuclust import linkage, pdist, squareform
from tests.replay import assert_legal, assert_same_bits

A = np.random.default_rng(0).normal(size=(25, 300))
ALIKE = A * 0.05 + A[0]
ROUNDED = {
    "correlation": 1 - np.corrcoef(A),
    "float32 cosine": 1 - cosine_similarity(A.astype(np.float32)),
    "float32 cosine of like rows": 1 - cosine_similarity(ALIKE.astype(np.float32)),
    "float32 cosine of equal rows": 1 - cosine_similarity(np.vstack([A, A]).astype(np.float32)),
}
AMBIGUOUS = {
    **ROUNDED,
    "similarities": np.corrcoef(A),
    "frame": pd.DataFrame(A.T).corr(),
    "integers": [[0, 1, 2], [1, 0, 3], [2, 3, 0]],
}


@pytest.mark.parametrize("name", AMBIGUOUS)
def test_it_takes_a_named_metric_to_say_what_they_are(name):
    with pytest.raises(ValueError, match=r'metric="precomputed".*metric="euclidean"'):
        linkage(AMBIGUOUS[name])
    assert_legal(linkage(AMBIGUOUS[name], metric="euclidean"), pdist(AMBIGUOUS[name]), "single")


@pytest.mark.parametrize("name", ROUNDED)
def test_precomputed_allows_for_rounding(name):
    D = ROUNDED[name]
    y = np.maximum(D[np.triu_indices(len(D), 1)], 0).astype(np.float64)
    assert_same_bits(squareform(D), y)
    assert_same_bits(linkage(D, "average", "precomputed"), linkage(y, "average"))


@pytest.mark.parametrize(
    "X",
    [A[:, :25], A @ A.T, np.ones((3, 3)), np.zeros((3, 3)), [[0, 1], [1, 0]], np.tri(3)],
    ids=["points", "other diagonal", "ones", "zeros", "two rows", "not symmetric"],
)
def test_other_square_tables_are_points(X):
    assert_same_bits(linkage(X), linkage(X, metric="euclidean"))
