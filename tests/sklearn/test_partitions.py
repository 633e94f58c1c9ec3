import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial.distance import cdist
from sklearn import cluster
from sklearn.utils.estimator_checks import check_estimator

from gpuclust import kmedoids, pdist2
from gpuclust.sklearn import KMeans, KMedoids
from tests.mixed.test_daisy import mixed_table

X = np.random.default_rng(0).normal(size=(90, 3)) * [1, 5, 20]


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.SkipTestWarning")
@pytest.mark.filterwarnings("ignore:n_clusters=8, but only")
@pytest.mark.parametrize("estimator", [KMeans(), KMedoids()], ids=repr)
def test_scikit_learns_checks(estimator):
    results = check_estimator(estimator)
    assert sum(result["status"] == "passed" for result in results) > 40


@pytest.mark.parametrize("weights", [None, np.arange(90) % 4 / 3], ids=["plain", "weighted"])
@pytest.mark.parametrize("tol", [0, 0.3])
def test_kmeans_agrees_with_scikit_learns(tol, weights):
    options = {"init": lambda X, k, random_state: X[X[:, 0].argsort()[:k]], "n_init": 1, "tol": tol}
    options["init"] = options["init"] if weights is None else X[:4]
    ours, theirs = (kind(4, **options).fit(X, None, weights) for kind in (KMeans, cluster.KMeans))
    assert_array_equal(ours.labels_, theirs.labels_)
    assert_array_equal(ours.predict(X + 1), theirs.predict(X + 1))
    assert_allclose(ours.transform(X), theirs.transform(X))
    assert ours.inertia_ == pytest.approx(theirs.inertia_)
    assert ours.score(X + 1, None, weights) == pytest.approx(theirs.score(X + 1, None, weights))


def test_kmeans_takes_all_of_scikit_learns_arguments():
    theirs = cluster.KMeans(4, init="random", n_init=10, algorithm="elkan", random_state=1)
    assert KMeans(**theirs.get_params()).fit(X).inertia_ <= theirs.fit(X).inertia_ * (1 + 1e-12)


def test_too_few_distinct_rows():
    rows = [[0], [0], [1], [7]]
    with pytest.raises(ValueError, match="distinct rows under this metric is only 3"):
        KMeans(4).fit(rows)
    with pytest.warns(UserWarning, match="only 2 distinct rows have weight"):
        fitted = KMeans(3).fit(rows, sample_weight=[1, 1, 1, 0])
    assert fitted.labels_.tolist() == [0, 0, 1, 1] and fitted.cluster_centers_.shape == (3, 1)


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


def test_kmedoids_under_gower_measures_each_new_row_alone():
    table, metric = mixed_table(60), ("gower", {"types": {"age": "ordinal"}})
    new = mixed_table(9, seed=1).assign(town=["Wien", *["Linz"] * 8])
    fitted = KMedoids(4, metric=metric).fit(table)
    assert sorted(kmedoids(table, 4, metric).medoids) == fitted.medoid_indices_.tolist()
    assert_array_equal(fitted.predict(table), fitted.labels_)
    alone = np.vstack([fitted.transform(new.iloc[[i]]) for i in range(9)])
    assert_array_equal(alone, pdist2(table, new, metric)[fitted.medoid_indices_].T)
    pd.testing.assert_frame_equal(fitted.cluster_centers_, table.iloc[fitted.medoid_indices_])


def test_kmedoids_skips_gaps_if_asked():
    rows = np.where(np.arange(270).reshape(90, 3) % 21 == 0, np.nan, X)
    fitted = KMedoids(3, missing="pairwise").fit(rows)
    assert_array_equal(fitted.predict(rows), fitted.labels_)


def test_kmedoids_on_precomputed_distances():
    fitted = KMedoids(4, metric="precomputed").fit(cdist(X, X))
    assert_array_equal(fitted.predict(cdist(X + 1, X)), KMedoids(4).fit(X).predict(X + 1))


def test_a_row_without_distances_is_named():
    with pytest.raises(ValueError, match="row 1 to the medoids is undefined"):
        KMedoids(2, metric="cosine").fit(X).predict([[1, 2, 3], [0, 0, 0]])


@pytest.mark.parametrize("kind", [KMeans, KMedoids])
def test_only_transform_follows_set_output(kind):
    plain, framed = kind(3).fit(X), kind(3).set_output(transform="pandas").fit(X)
    assert isinstance(framed.transform(X), pd.DataFrame)
    assert_array_equal(framed.predict(X), plain.labels_, strict=True)
    assert framed.score(X) == plain.score(X)
