"""What holds for `gpuclust.hierarchy` as a whole."""

import inspect

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.cluster import hierarchy as scipy

from gpuclust import hierarchy
from tests.hierarchy.trees import TREES, balanced, chain

Z = np.array([[0, 1, 1, 2], [2, 3, 4, 3]], float)
Y, R, T = np.array([1.0, 5, 4]), scipy.inconsistent(Z), np.int32([1, 1, 2])
# Every function that takes a tree in SciPy's format, with its other arguments.
READERS = {
    **dict.fromkeys(["cophenet", "cut_tree", "dendrogram", "inconsistent", "is_monotonic"], ()),
    **dict.fromkeys(["leaves_list", "maxdists", "num_obs_linkage", "to_mlab_linkage"], ()),
    "to_tree": (),
    "is_valid_linkage": (False, True),
    "correspond": (Y,),
    "optimal_leaf_ordering": (Y,),
    "fcluster": (1,),
    "leaders": (T,),
    "maxinconsts": (R,),
    "maxRstat": (R, 0),
}


@pytest.mark.parametrize("name", scipy.__all__)
def test_every_name_takes_scipys_arguments(name):
    def positional(module):
        parameters = inspect.signature(getattr(module, name)).parameters.values()
        return [(p.name, p.default) for p in parameters if p.kind != p.KEYWORD_ONLY]

    assert name in hierarchy.__all__
    is_scipys_own = getattr(hierarchy, name) is getattr(scipy, name)
    assert is_scipys_own or positional(hierarchy) == positional(scipy)


@pytest.mark.parametrize("name", READERS)
@pytest.mark.parametrize(
    ("faulty", "message"),
    [
        (scipy.to_mlab_linkage(Z), "gpuclust.to_scipy"),
        (Z + np.array([1, 1, 0, 0]), "gpuclust.to_scipy"),
        ([[0, 1, 1, 2], [np.nan, 3, 4, 3]], "row 1 of Z holds NaN"),
        ([[0, 99, 1, 2]], "row 0 of Z merges cluster 99"),
        ([[0, 1, 1, 2], [2, 3, 4, -3]], "row 1 of Z claims negative"),
    ],
)
def test_a_faulty_tree_is_never_read(name, faulty, message):
    with pytest.raises(ValueError, match=message):
        getattr(hierarchy, name)(faulty, *READERS[name])


def test_from_mlab_linkage_refuses_scipys_format():
    with pytest.raises(ValueError, match="four columns"):
        hierarchy.from_mlab_linkage(Z)


@pytest.mark.parametrize("name", [name for name in TREES if name != "two leaves"])
def test_measures_and_conversions_are_scipys(name):
    tree = TREES[name]
    y = np.random.default_rng(0).random(len(tree) * (len(tree) + 1) // 2)
    statistics, labels = scipy.inconsistent(tree), scipy.fcluster(tree, 5, "maxclust")
    for function, *arguments in [
        ("cophenet", tree),
        ("from_mlab_linkage", scipy.to_mlab_linkage(tree)),
        ("inconsistent", tree, 3),
        ("is_monotonic", tree),
        ("leaders", tree, labels),
        ("leaves_list", tree),
        ("maxdists", tree),
        ("maxRstat", tree, statistics, 1),
        ("to_mlab_linkage", tree),
    ]:
        ours, theirs = (getattr(module, function)(*arguments) for module in (hierarchy, scipy))
        assert_allclose(ours, theirs, 1e-7, 1e-7, err_msg=function, strict=True)
    assert hierarchy.cophenet(tree, y)[0] == pytest.approx(scipy.cophenet(tree, y)[0])


@pytest.mark.parametrize(
    ("first", "second", "expected"),
    [
        ([1, 2, 3, 4], [1, 2, 1, 2], False),
        ([-5, 10**12, -5], ["a", "b", "a"], True),
        ([0.5, 0.25, 0.5], np.uint8([3, 3, 3]), False),
    ],
)
def test_is_isomorphic(first, second, expected):
    assert hierarchy.is_isomorphic(first, second) == expected
    assert hierarchy.is_isomorphic(second, first) == expected


def test_leaders_of_every_cut_and_of_none():
    tree = TREES["turned"]
    for labels in scipy.cut_tree(tree).T.astype(np.int32):
        assert_array_equal(hierarchy.leaders(tree, labels), scipy.leaders(tree, labels))
    with pytest.raises(ValueError, match="label 7 lies on 2 separate branches"):
        hierarchy.leaders(Z, [7, 3, 7])


@pytest.mark.parametrize("make", [chain, balanced])
def test_nothing_recurses_on_a_large_tree(make):
    n = 100_003
    tree = make(n)
    order = scipy.leaves_list(tree)
    assert_array_equal(hierarchy.dendrogram(tree, no_plot=True)["leaves"], order)
    assert_array_equal(hierarchy.to_tree(tree).pre_order(), order)
    labels = hierarchy.fcluster(tree, 7, "maxclust")
    assert labels.max() == 7
    assert hierarchy.is_isomorphic(labels, hierarchy.cut_tree(tree, 7)[:, 0])
    with pytest.raises(MemoryError, match="cuts of 1,000,003 rows"):
        hierarchy.cut_tree(make(1_000_003))


def test_is_valid_linkage_answers_or_warns():
    matlab = scipy.to_mlab_linkage(Z)
    assert hierarchy.is_valid_linkage(Z)
    assert not hierarchy.is_valid_linkage(matlab)
    with pytest.warns(hierarchy.ClusterWarning, match=r"gpuclust.to_scipy\(tree\)"):
        assert not hierarchy.is_valid_linkage(matlab, warning=True, name="tree")
