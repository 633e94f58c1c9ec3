"""Cuts by size and `collapse`, against their definitions on sets of leaves."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from gpuclust import cluster, clusterdata, collapse, cophenetic_distances, linkage, squareform
from tests.tree.shapes import chain, members, random_tree


def trees(kinds=("rising", "tied", "any")):
    rng = np.random.default_rng(0)
    for n in [1, 2, 3, *range(8, 60, 3)]:
        for kind in kinds:
            yield random_tree(rng, n, kind), int(rng.integers(1, min(n, 6) + 1))


def as_sets(labels):
    """Labels must count from 1, with none left out."""
    return {frozenset(np.flatnonzero(labels == c)) for c in range(1, labels.max() + 1)}


def at_least(m, sets):
    return {rows for rows in sets if len(rows) >= m}


def test_a_count_takes_the_highest_cut_with_that_many_large_clusters():
    for Z, m in trees():
        cuts = [at_least(m, as_sets(cluster(Z, maxclust=k))) for k in range(1, len(Z) + 2)]
        most = max(map(len, cuts))
        for k, labels in enumerate(cluster(Z, maxclust=range(1, most + 1), min_size=m).T, 1):
            assert as_sets(labels) == next(cut for cut in cuts if len(cut) == k)
        if m > 1:
            with pytest.raises(ValueError, match=f"the most that a cut has is {most}$"):
                cluster(Z, maxclust=most + 1, min_size=m)


def test_a_height_drops_the_small_clusters():
    for Z, m in trees():
        expected = at_least(m, as_sets(cluster(Z, height=0.6)))
        assert as_sets(cluster(Z, height=0.6, min_size=m)) == expected


def test_max_size_leaves_the_largest_branches_that_fit():
    for Z, m in trees():
        fit = [frozenset(rows) for rows in members(Z) if len(rows) <= m]
        largest = {rows for rows in fit if not any(rows < other for other in fit)}
        assert as_sets(cluster(Z, max_size=m)) == largest
        assert as_sets(cluster(Z, max_size=m, min_size=m)) == at_least(m, largest)
        low = as_sets(cluster(Z, height=0.6))
        expected = {a & b for a in largest for b in low if a & b}
        assert as_sets(cluster(Z, max_size=m, height=0.6)) == expected


def naive_selection(Z, m, select):
    n, under = len(Z) + 1, members(Z)
    children = {n + row: pair for row, pair in enumerate(Z[:, :2].astype(int) - 1)}

    def height(node):
        return max(Z[node - n, 2], *map(height, children[node])) if node >= n else 0

    def choose(start, born):
        """The best total of stability at or under a branch, and the clusters that have it."""
        node, mass = start, 0
        while True:
            density = 1 / height(node) if node >= n else np.inf
            large = [child for child in children.get(node, ()) if len(under[child]) >= m]
            staying = len(under[large[0]]) if len(large) == 1 else 0
            mass += (len(under[node]) - staying) * (density - born)
            if len(large) != 1:
                break
            node = large[0]
        parts = [choose(child, density) for child in large]
        total = sum(part[0] for part in parts)
        if start == 2 * n - 2 or (parts and (select == "leaves" or total > mass)):
            return total, [rows for part in parts for rows in part[1]]
        return mass, [frozenset(under[start])]

    return set(choose(2 * n - 2, 0)[1])


@pytest.mark.parametrize("select", ["leaves", "stable"])
def test_branches_of_the_condensed_tree(select):
    for Z, m in trees(["rising", "any"]):
        Z[:, 2] **= 0.3  # so that some parents outweigh their parts
        if len(Z):
            assert as_sets(cluster(Z, min_size=m, select=select)) == naive_selection(Z, m, select)


def test_the_two_selections_differ_and_leaves_is_the_default():
    Z = linkage(np.c_[[0, 1, 2.1, 3.1, 50, 51, 200]])
    assert as_sets(cluster(Z, min_size=2)) == set(map(frozenset, [(0, 1), (2, 3), (4, 5)]))
    stable = cluster(Z, min_size=2, select="stable")
    assert as_sets(stable) == set(map(frozenset, [(0, 1, 2, 3), (4, 5)]))


def test_equal_rows_and_a_chain_that_never_splits():
    Z = linkage(np.c_[[0, 0, 0, 0, 0, 5, 5, 5, 30]])
    assert np.bincount(cluster(Z, min_size=3, select="stable")).tolist() in ([1, 5, 3], [1, 3, 5])
    assert not cluster(chain(5000), min_size=2).any()


def test_no_cut_by_size_keeps_a_merge_at_inf():
    Z = [[1, 2, 1], [4, 5, 2], [6, 7, 3], [3, 8, np.inf], [10, 11, np.inf], [9, 12, np.inf]]
    Z = np.array(Z)
    pairs = set(map(frozenset, [(0, 1), (3, 4), (5, 6)]))
    for options in {}, {"select": "stable"}, {"max_size": 7}, {"maxclust": 3}:
        assert as_sets(cluster(Z, min_size=2, **options)) == pairs
    with pytest.raises(ValueError, match="the most that a cut has is 3"):
        cluster(Z, min_size=2, maxclust=4)


@pytest.mark.parametrize("options", [{"height": 0.3}, {"maxclust": 4}, {"max_size": 9}, {}])
def test_clusterdata_takes_sizes(options):
    X = np.random.default_rng(0).normal(size=(200, 2))
    labels = clusterdata(X, method="average", min_size=4, **options)
    assert as_sets(labels) == as_sets(cluster(linkage(X, "average"), min_size=4, **options))
    assert 0 in labels


@pytest.mark.parametrize(
    "options", [{"height": 0.3}, {"maxclust": 3}, {"max_size": 60}, {"select": "stable"}, {}]
)
def test_sizes_count_the_weights(options):
    rng, options = np.random.default_rng(0), {"method": "average", "min_size": 12, **options}
    X, weights = rng.normal(size=(40, 2)), rng.integers(1, 20, 40)
    repeated = clusterdata(X.repeat(weights, axis=0), **options)
    labels = clusterdata(X, weights=weights, **options)
    assert as_sets(labels.repeat(weights)) == as_sets(repeated) != set()


def test_max_size_keeps_no_merge_at_inf_under_any_height():
    Z = [[1, 2, np.inf], [3, 4, np.inf]]
    assert cluster(Z, height=np.inf, max_size=2).tolist() == [1, 2, 3]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"min_size": 0}, "min_size must be at least 1"),
        ({"max_size": 0}, "max_size must be at least 1"),
        ({"min_size": 6}, "min_size is 6, but there are only 5 rows"),
        ({"max_size": 6}, "max_size is 6, but there are only 5 rows"),
        ({"min_size": 3, "max_size": 2}, "max_size is 2, which is under min_size, 3"),
        ({"max_size": 2, "maxclust": 2}, "leave out maxclust"),
        ({"min_size": 2, "height": 1, "select": "stable"}, "goes with that alone"),
        ({"select": "stable"}, "goes with that alone"),
        ({"min_size": 2, "select": "leaf"}, "Did you mean 'leaves'"),
    ],
)
def test_bad_sizes(options, message):
    with pytest.raises(ValueError, match=message):
        cluster(chain(5), **options)


@pytest.mark.parametrize(
    ("function", "arguments", "written"),
    [
        (cluster, [3], "cluster(Z, maxclust=3)"),
        (cluster, ["Maxclust", 4], "cluster(Z, maxclust=4)"),
        (cluster, ["Cutoff", 1.2], "cluster(Z, cutoff=1.2, criterion='inconsistent')"),
        (cluster, ["Criterion", "distance", "Cutoff", 2], "(Z, criterion='distance', cutoff=2)"),
        (cluster, [1.2], 'cluster(Z, cutoff=1.2, criterion="inconsistent")'),
        (cluster, [2.5], 'cluster(Z, cutoff=2.5, criterion="inconsistent")'),
        (cluster, [5, "distance"], "cluster(Z, height=5)"),
        (cluster, [1, "maxclust"], "cluster(Z, maxclust=1)"),
        (clusterdata, ["Linkage", "ward", "MaxClust", 2], "(X, method='ward', maxclust=2)"),
    ],
)
def test_matlabs_habits_are_told_what_to_write(function, arguments, written):
    with pytest.raises(TypeError) as raised:
        function(chain(5), *arguments)
    assert str(raised.value).endswith(written)


def test_collapsed_clusters_meet_where_their_rows_do():
    rng = np.random.default_rng(1)
    for Z, m in trees(["rising", "tied"]):
        labels = cluster(Z, max_size=m) * 10
        labels[1:][rng.random(len(Z)) < 0.3] = -1
        names, rows = np.unique(labels, return_index=True)
        rows = rows[names > 0]
        expected = squareform(cophenetic_distances(Z))[np.ix_(rows, rows)]
        assert_array_equal(squareform(cophenetic_distances(collapse(Z, labels))), expected)
        assert_array_equal(collapse(Z, np.arange(len(Z) + 1), noise=None), Z)


def test_collapse_refuses_labels_that_are_no_cut():
    with pytest.raises(ValueError, match="no cut of Z: cluster 'a' lies in 2 separate branches"):
        collapse(chain(4), ["a", "a", "b", "a"])
    with pytest.raises(ValueError, match="one entry for each of 4 rows"):
        collapse(chain(4), [1, 2])


def test_scikit_learns_labels_do_not_lose_cluster_0_silently():
    with pytest.warns(UserWarning, match="pass noise=-1"):
        assert len(collapse(chain(4), [0, 1, 2, -1])) == 1
    assert len(collapse(chain(4), [0, 1, 2, -1], noise=-1)) == 2
    with pytest.warns(UserWarning, match="2 rows labelled 0 .* pass noise=-1"):
        assert len(collapse(chain(4), [0, 0, 1, 2])) == 1


@pytest.mark.filterwarnings("error")
def test_the_0_of_a_cut_by_size_draws_no_warning():
    for Z, m in trees():
        for select in "leaves", "stable":
            if (labels := cluster(Z, min_size=m, select=select)).any():
                assert len(collapse(Z, labels)) == labels.max() - 1
    assert len(collapse(chain(4), [0, 0, 1, 2], noise=0)) == 1
