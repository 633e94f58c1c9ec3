"""Square matrices that may hold distances, with the rounding that real ones have."""

import numpy as np
import pandas as pd
import pytest
from scipy.sparse import csr_array
from sklearn.metrics.pairwise import cosine_similarity

from gpuclust import diana, kmedoids, linkage, pdist, silhouette, squareform
from gpuclust.runtime import slices
from gpuclust.sklearn import KMedoids
from tests import naive
from tests.replay import assert_legal, assert_same_bits

A = np.random.default_rng(0).normal(size=(25, 300))
ALIKE = A * 0.05 + A[0]
ROUNDED = {
    "correlation": 1 - np.corrcoef(A),
    "float32 cosine": 1 - cosine_similarity(A.astype(np.float32)),
    "float32 cosine of like rows": 1 - cosine_similarity(ALIKE.astype(np.float32)),
    "float32 cosine of equal rows": 1 - cosine_similarity(np.vstack([A, A]).astype(np.float32)),
}
D = naive.square(naive.pdist(A))
BELOW, SKEW = np.tri(25, dtype=bool), 1 + np.random.default_rng(1).random((25, 25)) / 10
AMBIGUOUS = {
    **ROUNDED,
    "similarities": np.corrcoef(A),
    "frame": pd.DataFrame(A.T).corr(),
    "integers": [[0, 1, 2], [1, 0, 3], [2, 3, 0]],
    "lower triangle": np.tril(D),
    "upper triangle of similarities": np.triu(np.corrcoef(A)),
    "percentages": 100 - D,
    "products": A @ A.T,
    "travel times": D * SKEW,
    "three travel times": [[0, 1, 2], [2, 0, 3], [4, 5, 0]],
    "alignment scores": (100 - D) * SKEW,
    "sparse": csr_array((A @ A.T) * (D < 25)),
    "sparse triangle": csr_array(np.triu(D) + np.diag(A[:, 0])),
    "sparse neighbours": csr_array(D * (D * SKEW < 25)),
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
    [
        A[:, :25],
        A[:, :25] + 1e9,
        csr_array(A[:, :25]),
        np.ones((3, 3)),
        np.zeros((3, 3)),
        csr_array(np.ones((3, 3))),
        [[0, 1], [1, 0]],
        [[1, 2, 3], [6, 4, 5], [9, 8, 7]],
    ],
    ids=[
        "points",
        "far out",
        "sparse",
        "ones",
        "zeros",
        "sparse ones",
        "two rows",
        "least by chance",
    ],
)
def test_other_square_tables_are_points(X):
    assert_same_bits(linkage(X), linkage(X, metric="euclidean"))


@pytest.mark.filterwarnings("error")
def test_an_infinite_diagonal_is_told_without_a_warning():
    with pytest.raises(ValueError, match="greatest value on its diagonal"):
        linkage([[np.inf, 1, 2], [3, np.inf, 4], [5, 6, np.inf]])


def test_every_row_counts_in_a_square_that_is_read_in_steps(monkeypatch):
    monkeypatch.setattr(slices, "ENTRIES_A_STEP", 100)
    times = D * SKEW
    with pytest.raises(ValueError, match="least value on its diagonal"):
        linkage(times)
    times[-1, 0] = -1
    assert_same_bits(linkage(times), linkage(times, metric="euclidean"))


@pytest.mark.parametrize("turn", [np.asarray, np.transpose])
def test_both_triangles_set_the_allowance_for_rounding(turn):
    square = np.array([[0, 1e6, 1], [1e6 + 2 + 2e-6, 0, 1], [1, 1, 0]])
    assert_same_bits(squareform(turn(square)), turn(square)[np.triu_indices(3, 1)])


TRIANGLES = {
    "lower": np.tril(D),
    "upper": np.triu(D),
    "lower, with NaN above": np.where(BELOW, D, np.nan),
    "upper, without a diagonal": np.where(BELOW, np.nan, D),
}


@pytest.mark.parametrize("name", TRIANGLES)
def test_one_triangle_is_the_whole_matrix(name):
    y, triangle, labels = naive.pdist(A), TRIANGLES[name], np.arange(25) % 3
    assert_same_bits(squareform(triangle), y)
    assert_same_bits(linkage(triangle, "average", "precomputed"), linkage(y, "average"))
    assert_same_bits(silhouette(triangle, labels, "precomputed"), silhouette(y, labels))
    for refused in (
        lambda: linkage(triangle, missing="pairwise"),
        lambda: diana(triangle),
        lambda: kmedoids(triangle, 2),
    ):
        with pytest.raises(ValueError, match="one side of its diagonal"):
            refused()


def test_medoids_of_a_triangle_give_the_distances_of_the_whole():
    model = KMedoids(3, metric="precomputed")
    assert_same_bits(model.fit_transform(np.tril(D)), model.fit_transform(D))


@pytest.mark.parametrize(
    ("triangle", "message"),
    [
        (np.tril(100 - D), "zeros on its diagonal"),
        (np.where(D[9, 2] == D, np.nan, D) * BELOW, "row 2 and row 9 is NaN"),
        (np.tril(D) + np.eye(25, k=3), "must be symmetric"),
    ],
)
def test_a_faulty_triangle_is_refused(triangle, message):
    with pytest.raises(ValueError, match=message):
        linkage(triangle, metric="precomputed")
