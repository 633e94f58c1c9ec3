import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.sparse import csr_array
from scipy.spatial import distance
from sklearn import cluster
from sklearn.cluster._hdbscan._tree import tree_to_labels
from sklearn.utils.estimator_checks import check_estimator

import gpuclust
from gpuclust.sklearn import HDBSCAN
from tests.tree.shapes import same_clusters


def blobs(seed=0, n=300):
    rng = np.random.default_rng(seed)
    blob = rng.integers(6, size=n)
    return rng.normal(size=(n, 3)) * (0.2 + blob[:, None] / 5) + 3 * rng.normal(size=(6, 3))[blob]


def assert_same(ours, labels, probabilities):
    assert same_clusters(ours.labels_, labels)
    assert_array_equal(ours.labels_.clip(max=0), labels.clip(max=0))
    assert_allclose(ours.probabilities_, probabilities, rtol=1e-9)


def assert_as_scikit_learn(X, **options):
    ours, theirs = HDBSCAN(**options).fit(X), cluster.HDBSCAN(copy=True, **options).fit(X)
    assert_same(ours, theirs.labels_, theirs.probabilities_)
    assert same_clusters(ours.dbscan_clustering(0.7), theirs.dbscan_clustering(0.7))
    return ours, theirs


def test_scikit_learns_checks():
    assert sum(result["status"] == "passed" for result in check_estimator(HDBSCAN())) > 35


@pytest.mark.parametrize("method", ["eom", "leaf"])
@pytest.mark.parametrize("single", [False, True])
@pytest.mark.parametrize("max_size", [None, 40])
def test_without_ties_it_is_scikit_learns(method, single, max_size):
    """With one sample no two heights tie."""
    options = {"cluster_selection_method": method, "allow_single_cluster": single}
    for X in blobs(0), blobs(1), np.random.default_rng(0).normal(size=(200, 2)):
        assert_as_scikit_learn(
            X, min_cluster_size=6, min_samples=1, max_cluster_size=max_size, **options
        )


@pytest.mark.parametrize("method", ["eom", "leaf"])
@pytest.mark.parametrize("single", [False, True])
def test_only_the_order_of_ties_differs(method, single):
    """The heights are scikit-learn's, and so is the selection on one tree."""
    X, options = blobs(2), {"cluster_selection_method": method, "allow_single_cluster": single}
    ours = HDBSCAN(8, **options).fit(X)
    tree, theirs = ours._single_linkage_tree_, cluster.HDBSCAN(8, copy=True).fit(X)
    assert_allclose(tree["value"], theirs._single_linkage_tree_["value"])
    assert_same(ours, *tree_to_labels(tree, 8, method, single))


@pytest.mark.parametrize(
    ("epsilon", "single", "expected"),
    [
        (2, False, [0, 0, 0, 1, 1, 1, 2, 2, 2, -1]),
        (4, False, [0, 0, 0, 0, 0, 0, 1, 1, 1, -1]),
        (30, False, [0, 0, 0, 0, 0, 0, 1, 1, 1, -1]),
        (30, True, [0, 0, 0, 0, 0, 0, 0, 0, 0, -1]),
    ],
)
def test_epsilon_undoes_lower_splits(epsilon, single, expected):
    """The splits are at 3 and 13. scikit-learn 1.10 raises a TypeError here."""
    X = np.c_[[0, 0.5, 1, 4, 4.5, 5, 18, 18.5, 19, 90]]
    for method in "eom", "leaf":
        options = {"cluster_selection_method": method, "allow_single_cluster": single}
        assert HDBSCAN(3, 1, epsilon, **options).fit_predict(X).tolist() == expected


def test_it_is_mode_analysis_and_the_stable_cut():
    X = blobs().repeat(2, axis=0)
    X[:30] = X[0]
    ours = HDBSCAN(10, 4).fit(X)
    labels = gpuclust.cluster(gpuclust.mode_analysis(X, 3), min_size=10, select="stable")
    assert_same(ours, labels - 1, tree_to_labels(ours._single_linkage_tree_, 10)[1])


@pytest.mark.parametrize(
    ("form", "options"),
    [
        (csr_array, {}),
        (np.array, {"metric": "minkowski", "metric_params": {"p": 1}}),
        (np.array, {"metric": lambda u, v: abs(u - v).max()}),
        (np.array, {"alpha": 2.0}),
        (lambda X: distance.cdist(X, X), {"metric": "precomputed"}),
    ],
)
def test_forms_and_metrics(form, options):
    assert_as_scikit_learn(form(blobs(n=100)), min_samples=1, **options)


def test_rows_that_are_not_finite_and_centres():
    X = blobs()
    ours, theirs = assert_as_scikit_learn(X, min_samples=1, store_centers="both")
    assert_allclose(np.sort(ours.centroids_, axis=0), np.sort(theirs.centroids_, axis=0))
    X[3, 0], X[70, 2] = np.nan, np.inf
    assert assert_as_scikit_learn(X, min_samples=1)[0].labels_[[3, 70]].tolist() == [-3, -2]


def test_too_few_rows():
    with pytest.raises(ValueError, match=r"min_samples \(5\) must be at most"):
        HDBSCAN().fit(blobs(n=4))


def test_centres_of_sparse_rows_are_refused():
    with pytest.raises(ValueError, match="store_centers needs dense rows"):
        HDBSCAN(store_centers="centroid").fit(csr_array(blobs()))


def test_centres_leave_out_rows_that_hold_nan():
    fitted = HDBSCAN(2, 1, store_centers="centroid").fit(np.c_[[0, 1, np.nan, 20, 22]])
    assert fitted.labels_.tolist() == [0, 0, -3, 1, 1]
    assert fitted.centroids_.tolist() == [[0.5], [21]]


def test_a_single_cluster_that_never_splits_has_no_limit():
    options = {"min_samples": 1, "max_cluster_size": 4, "allow_single_cluster": True}
    ours, _ = assert_as_scikit_learn(np.c_[[0, 1, 3, 6, 10, 15]], min_cluster_size=3, **options)
    assert 0 in ours.labels_
