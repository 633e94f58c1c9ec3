import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.datasets import make_blobs
from sklearn.metrics import silhouette_score

from gpuclust import evalclusters, kmedoids, pdist, silhouette
from tests.tree.shapes import same_clusters

X, BLOB = make_blobs(61, centers=[[0, 0], [20, 0], [0, 20], [20, 20]], random_state=0)


def test_the_mean_widths_of_r(lecture):
    rows, widths = lecture["scaled"]["X"], lecture["scaled"]["pam_avg_width"]
    for k, width in widths.items():
        labels = kmedoids(rows, int(k), algorithm="pam").labels
        assert silhouette(rows, labels, "euclidean").mean() == pytest.approx(width, rel=1e-12)
    found = evalclusters(rows, [2, 3, 4], "kmedoids")
    assert found.best_k == 2
    assert_allclose(found.silhouettes, [widths[k] for k in "234"], rtol=1e-12)


@pytest.mark.parametrize("method", ["ward", "diana", "kmeans", "kmedoids"])
def test_it_finds_the_blobs(method):
    found = evalclusters(X, range(2, 7), method)
    assert (found.best_k, found.ks.tolist()) == (4, [2, 3, 4, 5, 6])
    assert same_clusters(found.labels.tolist(), BLOB.tolist())
    assert found.silhouettes[2] == pytest.approx(silhouette_score(X, BLOB))


def test_from_distances():
    from_rows, from_y = (evalclusters(data, [3, 4], "kmedoids") for data in (X, pdist(X)))
    assert_allclose(from_rows.silhouettes, from_y.silhouettes)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ((X, 4), "such as range"),
        ((X, []), "ks is empty"),
        ((X, [1, 2]), "at least 2"),
        ((X, [62]), "number of rows, 61"),
        (([[0], [0], [1], [1]], [2, 3]), "k is 3, .* distinct rows .* only 2"),
        ((X, [2], "kmean"), "Did you mean 'kmeans'"),
        (([[1, None], [1, 2], [3, 4]], [2], "kmeans"), "row 0, column 1.*drop the row$"),
        ((np.ones(6), [2], "kmeans"), "needs rows"),
    ],
)
def test_bad_input(arguments, message):
    with pytest.raises((ValueError, TypeError), match=message):
        evalclusters(*arguments)
