import numpy as np
import pytest
from numpy.testing import assert_array_equal
from scipy.cluster import hierarchy as scipy

from gpuclust import hierarchy
from tests.hierarchy.trees import TREES

every_tree = pytest.mark.parametrize("Z", TREES.values(), ids=TREES)
LINE = scipy.single(np.c_[[0, 1, 3, 7]])


@every_tree
def test_fcluster_has_scipys_very_labels(Z):
    R, sizes = scipy.inconsistent(Z, 3), Z[:, 3]
    cuts = [(t, "distance", {}) for t in [-1, 0, *Z[:, 2], np.inf]]
    cuts += [(t, "maxclust", {}) for t in range(1, len(Z) + 3)]
    cuts += [(t, "inconsistent", {"depth": d}) for t in (0.1, 0.8, 1.1, 1.6) for d in (0, 2, 4)]
    cuts += [(t, "inconsistent", {"R": R}) for t in R[:, 3]]
    cuts += [(t, "monocrit", {"monocrit": v}) for t in (1, 2, 5) for v in (sizes, sizes % 7)]
    cuts += [(t, "maxclust_monocrit", {"monocrit": np.arange(len(Z))}) for t in (1, 2, 9)]
    for t, criterion, options in cuts:
        ours, theirs = (
            module.fcluster(Z, t, criterion, **options) for module in (hierarchy, scipy)
        )
        assert_array_equal(ours, theirs, f"{criterion} at {t}", strict=True)


@pytest.mark.parametrize("t", [2, 5, 20])
def test_maxclust_monocrit_takes_the_lowest_threshold_that_will_do(t):
    Z = TREES["ward"]
    sizes = {"monocrit": Z[:, 3]}
    cuts = (scipy.fcluster(Z, limit, "monocrit", **sizes) for limit in np.unique(Z[:, 3]))
    expected = next(labels for labels in cuts if labels.max() <= t)
    assert_array_equal(hierarchy.fcluster(Z, t, "maxclust_monocrit", **sizes), expected)


def test_a_merge_at_the_very_height_is_kept_by_fcluster_alone():
    assert hierarchy.fcluster(LINE, 2, "distance").max() == 2
    assert hierarchy.cut_tree(LINE, height=2).max() + 1 == 3


@pytest.mark.parametrize("name", [name for name in TREES if name != "falling"])
def test_cut_tree_has_scipys_very_labels(name):
    Z = TREES[name]
    heights = np.r_[np.unique(Z[:, 2]), 99]
    for options in {}, {"n_clusters": [len(Z) + 5, 1]}, {"height": heights}:
        assert_array_equal(
            hierarchy.cut_tree(Z, **options), scipy.cut_tree(Z, **options), strict=True
        )


def test_cut_tree_gives_the_clusters_asked_for_where_heights_fall():
    Z = TREES["falling"]
    assert not scipy.is_monotonic(Z)
    wanted = np.arange(1, len(Z) + 2)
    for count, labels in zip(wanted, hierarchy.cut_tree(Z, wanted).T, strict=True):
        assert len(scipy.leaders(Z, labels.astype(np.int32))[0]) == count


@pytest.mark.parametrize(
    ("function", "options", "message"),
    [
        ("fcluster", {"t": 0, "criterion": "maxclust"}, "at least 1"),
        ("fcluster", {"t": np.nan}, "must be a number"),
        ("fcluster", {"t": 1, "criterion": "distanse"}, "Did you mean 'distance'"),
        ("fcluster", {"t": 1, "criterion": "monocrit"}, "needs monocrit"),
        ("fcluster", {"t": 1, "criterion": "monocrit", "monocrit": [1, np.nan, 2]}, "row 1"),
        ("fcluster", {"t": 1, "R": np.ones((2, 4))}, "R has 2 rows and Z has 3"),
        ("fcluster", {"t": 1, "depth": 1.5}, "whole number"),
        ("cut_tree", {"n_clusters": 2, "height": 1}, "not both"),
        ("cut_tree", {"n_clusters": [2, 0]}, "at least 1, not 0"),
        ("cut_tree", {"height": np.nan}, "not NaN"),
    ],
)
def test_bad_arguments(function, options, message):
    with pytest.raises(ValueError, match=message):
        getattr(hierarchy, function)(LINE, **options)
