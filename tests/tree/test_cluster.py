import numpy as np
import pytest
from scipy.cluster import hierarchy
from sklearn.datasets import load_iris

from gpuclust import NonMonotonicWarning, cluster, linkage
from tests.tree.shapes import chain, in_scipy_format, members, random_tree, same_clusters

KINDS = "rising", "tied", "any"


def undoing(Z, undone):
    """MATLAB's labels when these rows are undone."""
    n, leaves = len(Z) + 1, members(Z)
    nodes = [int(node) - 1 for row in undone for node in Z[row, :2]]
    labels = np.ones(n, int)
    for label, node in enumerate(node for node in nodes if node - n not in undone):
        labels[leaves[node]] = label + 1
    return labels


def test_matlabs_iris_table(matlab_cases):
    iris = load_iris()
    T = cluster(linkage(iris.data, "average", "chebychev"), maxclust=3)
    table = [np.bincount(iris.target[label == T], minlength=3).tolist() for label in (1, 2, 3)]
    assert table == matlab_cases["iris_avg_chebychev"]["expected"]["crosstab"]


@pytest.mark.parametrize(("cutoff", "depth"), [(0.5, 2), (0.8, 2), (1.2, 2), (0.9, 2), (0.9, 3)])
def test_matlabs_counts_by_inconsistency(matlab_cases, cutoff, depth):
    case = matlab_cases[f"ten_cutoff{cutoff}_depth{depth}"]
    T = cluster(linkage(case["input"]["X"]), cutoff=cutoff, criterion="inconsistent", depth=depth)
    assert T.max() == case["expected"]


@pytest.mark.parametrize("kind", KINDS)
def test_maxclust_undoes_the_last_rows(kind):
    n, counts = 23, range(1, 27)
    Z = random_tree(np.random.default_rng(1), n, kind)
    T = cluster(Z, maxclust=counts)
    assert T.shape == (n, len(counts)) and T.dtype == np.int64
    for k, labels in zip(counts, T.T, strict=True):
        np.testing.assert_array_equal(labels, undoing(Z, range(max(n - k, 0), n - 1)))
        assert len(set(labels)) == min(k, n)


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("seed", range(3))
def test_cuts_by_height_agree_with_scipy(kind, seed):
    Z = random_tree(np.random.default_rng(seed), 31, kind)
    peaks = hierarchy.maxdists(in_scipy_format(Z))
    for h in 0, *Z[:, 2], np.inf:
        T = cluster(Z, height=h)
        assert same_clusters(T, hierarchy.fcluster(in_scipy_format(Z), h, "distance"))
        np.testing.assert_array_equal(T, undoing(Z, np.flatnonzero(peaks > h)))
        below = cluster(Z, cutoff=h, criterion="distance")
        np.testing.assert_array_equal(below, undoing(Z, np.flatnonzero(peaks >= h)))


@pytest.mark.parametrize("depth", [2, 3, 6])
def test_cuts_by_inconsistency_agree_with_scipy(depth):
    Z, cutoffs = random_tree(np.random.default_rng(depth), 200), [0.3, 0.8, 1.0, 1.13, 1.5]
    T = cluster(Z, cutoff=cutoffs, criterion="inconsistent", depth=depth)
    for cutoff, labels in zip(cutoffs, T.T, strict=True):
        assert same_clusters(labels, hierarchy.fcluster(in_scipy_format(Z), cutoff, depth=depth))


def test_a_height_is_not_read_as_an_inconsistency():
    Z = linkage(np.c_[[0, 1, 10, 11]])
    with pytest.raises(ValueError, match=r"criterion.*height="):
        cluster(Z, cutoff=5)
    assert same_clusters(cluster(Z, height=5), [1, 1, 2, 2])


def test_an_inversion_still_gives_two_clusters():
    with pytest.warns(NonMonotonicWarning):
        Z = linkage([[0, 0], [2, 0], [1, 1.8]], "centroid")
    assert same_clusters(cluster(Z, maxclust=2), [1, 1, 2])
    assert cluster(Z, height=1.9).max() == 3


def test_tied_heights_give_exactly_the_count():
    assert set(cluster(linkage(np.c_[np.arange(6.0)]), maxclust=3)) == {1, 2, 3}


def test_height_keeps_a_merge_at_the_cut_and_cutoff_does_not():
    Z = linkage(np.c_[[0, 1, 3, 7]])
    assert cluster(Z, height=2).max() == 2
    assert cluster(Z, cutoff=2, criterion="distance").max() == 3


def test_a_list_of_one_cut_gives_a_column():
    assert cluster(chain(5), height=[2]).shape == (5, 1)


def test_a_long_chain():
    T = cluster(chain(200_000), height=150_000)
    assert (T[:150_001] == 2).all() and T.max() == 50_000


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({}, ValueError, "exactly one of"),
        ({"maxclust": 2, "height": 1}, ValueError, "not maxclust and height"),
        ({"maxclust": 0}, ValueError, "at least 1, not 0"),
        ({"maxclust": [2, 2.5]}, ValueError, "whole number.*2.5"),
        ({"maxclust": np.inf}, ValueError, "whole number"),
        ({"maxclust": True}, TypeError, "must be a number"),
        ({"maxclust": "2"}, TypeError, "not a real number"),
        ({"maxclust": []}, ValueError, "list of numbers"),
        ({"height": np.nan}, ValueError, "not nan"),
        ({"height": -1}, ValueError, "at least 0"),
        ({"height": 1, "criterion": "inconsistent"}, ValueError, "goes with cutoff"),
        ({"cutoff": 1, "criterion": "distanse"}, ValueError, "Did you mean 'distance'"),
        ({"cutoff": 1, "criterion": "inconsistent", "depth": 0}, ValueError, "depth"),
    ],
)
def test_a_cut_that_makes_no_sense_is_refused(options, error, message):
    with pytest.raises(error, match=message):
        cluster(chain(5), **options)
