from itertools import permutations

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.cluster import hierarchy as scipy
from scipy.spatial import distance

from gpuclust import from_scipy, hierarchy
from tests.naive import METHODS
from tests.replay import assert_legal

X = np.random.default_rng(0).normal(size=(53, 4))


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("method", METHODS)
def test_every_method_from_rows_and_from_distances(method):
    for data in X, distance.pdist(X, "cityblock"):
        assert_allclose(getattr(hierarchy, method)(data), scipy.linkage(data, method), rtol=1e-12)


@pytest.mark.parametrize("metric", ["co", "seuclidean", distance.cosine, lambda u, v: abs(u @ v)])
def test_metrics(metric):
    assert_allclose(hierarchy.linkage(X, "average", metric), scipy.linkage(X, "average", metric))


def test_jaccard_is_scipys():
    counts = np.random.default_rng(1).poisson(1, (40, 9))
    Z = hierarchy.linkage(counts, "average", "jaccard")
    assert_legal(from_scipy(Z), distance.pdist(counts != 0, "jaccard"), "average")


def test_single_linkage_takes_the_first_of_tied_pairs():
    line = np.c_[np.arange(6.0)]
    assert_array_equal(hierarchy.single(line), scipy.single(line))


def test_a_square_matrix_is_points_unless_it_is_called_precomputed():
    y = distance.pdist(X[:5])
    D = distance.squareform(y)
    with pytest.warns(scipy.ClusterWarning, match="squareform"):
        assert_allclose(hierarchy.single(D), scipy.single(distance.pdist(D)))
    assert_allclose(hierarchy.linkage(D, "ward", "precomputed"), scipy.ward(y))


def test_the_leaf_order_is_the_best_of_all():
    points = np.random.default_rng(1).random((8, 2))
    Z, D = scipy.average(points), distance.cdist(points, points)
    orders = np.array(list(permutations(range(8))))
    places = orders.argsort(axis=1)
    for node in scipy.to_tree(Z, rd=True)[1]:
        together = np.ptp(places[:, node.pre_order()], axis=1) < node.count
        orders, places = orders[together], places[together]
    best = D[orders[:, 1:], orders[:, :-1]].sum(axis=1).min()
    for turned in (
        hierarchy.optimal_leaf_ordering(Z, points),
        hierarchy.linkage(distance.pdist(points), "average", optimal_ordering=True),
    ):
        order = scipy.leaves_list(turned)
        assert D[order[1:], order[:-1]].sum() == pytest.approx(best)
        assert_allclose(from_scipy(turned), from_scipy(Z))
    assert best == pytest.approx(2.0615, abs=1e-4)


@pytest.mark.parametrize("options", [{"t": 1.1}, {"t": 4, "criterion": "maxclust"}])
def test_fclusterdata(options):
    options = {**options, "method": "ward", "metric": "cityblock", "depth": 3}
    assert_array_equal(hierarchy.fclusterdata(X, **options), scipy.fclusterdata(X, **options))


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ((X[:1],), "at least two observations"),
        ((np.zeros((2, 2, 2)),), "1-D distances or 2-D rows"),
        ((X, "ward", "cosine"), "needs a Euclidean metric"),
        ((X, "median", lambda u, v: 1), "needs a Euclidean metric"),
        (([[0, 1], [np.nan, 2], [3, 3]],), "row 1, column 0"),
    ],
)
def test_bad_input(arguments, message):
    with pytest.raises(ValueError, match=message):
        hierarchy.linkage(*arguments)
