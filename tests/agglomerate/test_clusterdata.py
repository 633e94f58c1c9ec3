import numpy as np
import pytest
from scipy.cluster import hierarchy
from scipy.spatial.distance import pdist

from gpuclust import cluster, clusterdata, linkage
from gpuclust.agglomerate.linkage import Options, linkage_up_to
from gpuclust.agglomerate.merges import completed_above
from tests import naive
from tests.replay import assert_same_bits, assert_same_merges
from tests.routes import SCHEDULES, SEARCHES, steer
from tests.tree.shapes import same_clusters

pytestmark = pytest.mark.filterwarnings("ignore::gpuclust.NonMonotonicWarning")
X = np.random.default_rng(0).random((120, 3))


def in_order_of_first_rows(labels):
    number = {}
    return [number.setdefault(label, len(number) + 1) for label in labels]


@pytest.mark.parametrize("count", [2, 4])
def test_matlabs_counts_on_identical_rows(matlab_cases, count):
    case = matlab_cases[f"identical_maxclust{count}"]
    assert clusterdata(case["input"]["X"], maxclust=count).max() == case["expected"]


@pytest.mark.parametrize("method", ["single", "average", "ward", "centroid"])
def test_a_height_gives_scipys_clusters_numbered_by_their_first_rows(method):
    theirs, heights = hierarchy.linkage(X, method), [0, 0.1, 0.21, 0.4]
    expected = [in_order_of_first_rows(hierarchy.fcluster(theirs, h, "distance")) for h in heights]
    assert clusterdata(X, height=heights, method=method).T.tolist() == expected
    assert clusterdata(pdist(X), height=0.21, method=method).tolist() == expected[2]
    assert clusterdata(X, height=np.inf, method=method).tolist() == [1] * len(X)


@pytest.mark.parametrize("method", ["single", "average", "ward", "centroid"])
def test_a_merge_exactly_at_the_height_is_kept(method):
    tied = np.round(X * 6)
    Z = linkage(tied, method)
    for h in np.unique(Z[:, 2])[::3]:
        assert same_clusters(clusterdata(tied, height=h, method=method), cluster(Z, height=h))


@pytest.mark.parametrize(
    "cut",
    [
        {"maxclust": [3, 9]},
        {"cutoff": 0.3, "criterion": "distance"},
        {"cutoff": 1.0, "criterion": "inconsistent", "depth": 3},
    ],
)
def test_other_cuts_give_the_labels_of_cluster(cut):
    tree = {"method": "average", "metric": "seuclidean", "weights": 1 + np.arange(len(X)) % 5}
    np.testing.assert_array_equal(clusterdata(X, **cut, **tree), cluster(linkage(X, **tree), **cut))


def test_one_row_has_label_one():
    assert clusterdata(np.ones((1, 300)), height=1, metric="euclidean").tolist() == [1]


def test_a_bad_cut_is_refused_before_the_data_is_read():
    with pytest.raises(ValueError, match="cutoff needs its criterion"):
        clusterdata([[np.nan], [1]], cutoff=5)


@pytest.mark.parametrize("method", naive.METHODS)
@pytest.mark.parametrize("search", [*SEARCHES, "y"])
def test_stopping_early_keeps_the_bits_of_the_whole_tree(monkeypatch, search, method):
    data = pdist(X) if search == "y" else X
    for pace in SCHEDULES:
        steer(monkeypatch, search, pace)
        Z = linkage(data, method)
        for h in -1.0, 0.0, *Z[[0, 9, 60, 110, -1], 2]:
            count = np.argmax(np.append(Z[:, 2], np.inf) > h)
            low = linkage_up_to(data, method, None, h, Options())
            if search == "lists" and method in ("average", "weighted"):  # in another schedule
                count = np.count_nonzero(Z[:, 2] <= h * (1 - 1e-12))
                assert_same_merges(low[:count], Z[:count], rtol=1e-14)
                assert np.isinf(low[np.count_nonzero(Z[:, 2] <= h * (1 + 1e-12)) :, 2]).all()
                continue
            assert_same_bits(low[:count], Z[:count])
            assert np.isinf(low[count:, 2]).all()


@pytest.mark.parametrize("method", naive.METHODS)
def test_merging_stops_soon_after_the_height(monkeypatch, method):
    made = []
    steer(monkeypatch, "tree")
    monkeypatch.setattr(
        "gpuclust.agglomerate.running.completed_above",
        lambda merges, *rest: made.append(len(merges.value)) or completed_above(merges, *rest),
    )
    assert clusterdata(X, height=1e-9, method=method).max() == len(X)
    assert made[0] < 0.8 * len(X)
