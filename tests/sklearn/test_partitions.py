import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial.distance import cdist
from sklearn import cluster
from sklearn.utils.estimator_checks import check_estimator

from gpuclust.sklearn import KMeans, KMedoids

X = np.random.default_rng(0).normal(size=(90, 3)) * [1, 5, 20]


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.SkipTestWarning")
@pytest.mark.parametrize("estimator", [KMeans(), KMedoids()], ids=repr)
def test_scikit_learns_checks(estimator):
    results = check_estimator(estimator)
    assert sum(result["status"] == "passed" for result in results) > 40


def test_kmeans_agrees_with_scikit_learns():
    ours, theirs = KMeans(4, init=X[:4]).fit(X), cluster.KMeans(4, init=X[:4], tol=0).fit(X)
    assert_array_equal(ours.predict(X + 1), theirs.predict(X + 1))
    assert_allclose(ours.transform(X), theirs.transform(X))
    assert_allclose([ours.inertia_, ours.score(X + 1)], [theirs.inertia_, theirs.score(X + 1)])


@pytest.mark.parametrize(
    "metric",
    [
        "cityblock",
        "seuclidean",
        "mahalanobis",
        "gower",
        ("gower", {"types": {0: "nominal", 2: "ordinal"}, "weights": [1, 2, 3]}),
    ],
    ids=str,
)
def test_kmedoids_predicts_its_labels_for_any_few_rows(metric):
    rows = X.round()
    fitted = KMedoids(5, metric=metric).fit(rows)
    assert_array_equal(np.concatenate([*map(fitted.predict, np.split(rows, 30))]), fitted.labels_)
    assert fitted.score(rows) == pytest.approx(-fitted.inertia_)


def test_kmedoids_on_precomputed_distances():
    fitted = KMedoids(4, metric="precomputed").fit(cdist(X, X))
    assert_array_equal(fitted.predict(cdist(X + 1, X)), KMedoids(4).fit(X).predict(X + 1))


def test_a_row_without_distances_is_named():
    with pytest.raises(ValueError, match="row 1 to the medoids is undefined"):
        KMedoids(2, metric="cosine").fit(X).predict([[1, 2, 3], [0, 0, 0]])
