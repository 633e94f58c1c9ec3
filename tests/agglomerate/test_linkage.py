"""The trees that `linkage` gives, against MATLAB's published ones, SciPy's and the oracle's."""

import warnings

import numpy as np
import pytest
from scipy.cluster import hierarchy
from scipy.spatial import distance
from sklearn import datasets

from gpuclust import (
    NonEuclideanWarning,
    NonMonotonicWarning,
    clusterdata,
    linkage,
    pdist,
    squareform,
)
from tests import naive
from tests.metrics.references import ANGLES, CONTINUOUS, scipy_pdist
from tests.replay import assert_legal, assert_same_bits, assert_same_merges
from tests.routes import SEARCHES, steer

X = np.random.default_rng(0).normal(size=(60, 6))
any_distances = pytest.mark.filterwarnings("ignore:.*assumes Euclidean distances")


@pytest.mark.parametrize(
    ("name", "method", "part"),
    [
        ("y_complete", "complete", np.s_[:]),
        ("x5_single", "single", np.s_[:]),
        ("x8_single_row1", "single", 0),
        ("x8_ward_top", "ward", (-1, 2)),
        ("xb_single", "single", [0, -1]),
        ("xb_ward", "ward", -1),
        *((f"magic_{m}", m, np.s_[:, 2]) for m in ("single", "complete", "average", "ward")),
    ],
)
def test_matlab_outputs(matlab_cases, name, method, part):
    case = matlab_cases[name]
    given = case["input"]
    for data in [given["y"]] if "y" in given else [given["X"], pdist(given["X"])]:
        np.testing.assert_allclose(linkage(data, method)[part], case["expected"], 0, case["atol"])


def test_matlab_output_for_weighted(matlab_cases):
    case = matlab_cases["magic_weighted"]
    Z = linkage(pdist(case["input"]["X"]), "weighted")
    assert Z[:2, :2].tolist() == case["expected"]["pairs"]
    np.testing.assert_allclose(Z[:7, 2], case["expected"]["h"], 0, case["atol"])


def test_matlab_output_for_iris():
    """From the example in MathWorks' documentation of linkage."""
    Z = linkage(datasets.load_iris().data, "average", "chebychev")
    np.testing.assert_allclose(Z[-2:], [[293, 297, 1.7583], [296, 298, 3.4445]], 0, 5e-5)


def test_matlab_output_for_exam_grades(matlab_cases, reference_folder):
    case = matlab_cases["grades_minkowski3_row25"]
    grades = np.loadtxt(reference_folder / "matlab" / "examgrades.csv", delimiter=",")
    Z = linkage(grades, "single", ("minkowski", 3))
    np.testing.assert_allclose(Z[24], case["expected"], 0, case["atol"])


@any_distances
@pytest.mark.parametrize("method", naive.METHODS)
@pytest.mark.parametrize("metric", CONTINUOUS, ids=str)
def test_without_ties_the_merges_are_scipys(metric, method):
    expected = hierarchy.linkage(scipy_pdist(X, metric), method)[:, :3] + [1, 1, 0]
    assert_same_merges(linkage(X, method, metric), expected, atol=1e-14 * (metric in ANGLES))


@any_distances
@pytest.mark.parametrize("method", naive.METHODS)
@pytest.mark.parametrize("metric", ["euclidean", "chebychev", "spearman", "hamming", "jaccard"])
@pytest.mark.parametrize("levels", [2, 4])
def test_with_ties_each_merge_is_legal(levels, metric, method):
    counts = np.random.default_rng(1).integers(levels, size=(70, 7))
    counts = counts[np.ptp(counts, axis=1) > 0]
    Z, y = linkage(counts, method, metric), pdist(counts, metric)
    assert_legal(Z, y, method)
    if method in ("single", "complete"):
        assert_same_bits(Z, naive.linkage(y, method))


@pytest.mark.parametrize("method", ["complete", "average", "weighted", "ward"])
def test_equal_distances_merge_in_pdist_order(method):
    assert linkage(np.ones(10), method).tolist() == [[1, 2, 1], [3, 6, 1], [4, 7, 1], [5, 8, 1]]


def test_single_linkage_compares_roots_and_not_squares():
    """The squares 1 and 1 + 2^-52 have the same root, so the later pair wins the tie."""
    Z = linkage([[0, 0], [1, 0], [10, 0], [11, 2.0**-26]])
    assert Z[:2].tolist() == [[3, 4, 1], [1, 2, 1]]


@pytest.mark.parametrize("method", naive.METHODS)
@pytest.mark.parametrize("name", ["iris", "wine", "breast_cancer", "diabetes", "digits"])
def test_real_tables(name, method):
    table = getattr(datasets, f"load_{name}")().data[:700]
    assert_legal(linkage(table, method), distance.pdist(table), method)


@pytest.mark.parametrize("method", naive.METHODS)
def test_every_form_of_the_distances_gives_the_same_bits(method):
    y = pdist(X)
    expected = linkage(y, method)
    trees = (
        linkage(y[None], method),
        linkage(y.tolist(), method),
        linkage(np.repeat(y, 2)[::2], method),
        linkage(y, method, "precomputed"),
        linkage(squareform(y), method, "Precomputed"),
        linkage(X, method, lambda row, rows: pdist(np.vstack([row, rows]))[: len(rows)]),
    )
    for Z in trees:
        assert_same_bits(Z, expected)
    assert_same_bits(y, pdist(X))


@pytest.mark.parametrize(
    ("other_name", "method"),
    [
        ("UPGMA", "average"),
        ("wpgma", "weighted"),
        ("mcquitty", "weighted"),
        ("upgmc", "centroid"),
        ("wpgmc", "median"),
        ("ward.D2", "ward"),
    ],
)
def test_methods_go_by_their_other_names(other_name, method):
    assert_same_bits(linkage(X, other_name), linkage(X, method))


@pytest.mark.parametrize("method", naive.METHODS)
def test_one_row_and_two_rows(method):
    embedding = np.linspace(1, 2, 300)[None]  # 300 is also the length of a y
    assert_same_bits(linkage(embedding, method, "euclidean"), np.empty((0, 3)))
    assert_same_bits(linkage([[0]], method, "precomputed"), np.empty((0, 3)))
    assert linkage([[0, 0], [3, 4]], method).tolist() == [[1, 2, 5]]
    assert linkage([5], method).tolist() == [[1, 2, 5]]


@pytest.mark.parametrize("method", naive.METHODS)
@pytest.mark.parametrize("scale", [1e-320, 1e-200, 1e200, 5e307])
def test_heights_neither_overflow_nor_underflow(scale, method):
    line = np.c_[[0, 1, 3]]
    expected = naive.linkage(naive.pdist(line), method) * [1, 1, scale]
    for data in line * scale, naive.pdist(line) * scale:
        assert_same_merges(linkage(data, method), expected, rtol=1e-15, atol=1e-323)


@pytest.mark.parametrize("method", naive.METHODS)
def test_negative_zero_is_a_distance_of_zero(monkeypatch, method):
    y = pdist(np.repeat(X[:10], 2, axis=0))
    steer(monkeypatch)
    assert_same_bits(linkage(np.where(y == 0, -0.0, y), method), linkage(y, method))


@pytest.mark.parametrize("method", naive.METHODS)
@pytest.mark.parametrize("route", ["matrix", *SEARCHES, "y"])
def test_weights_give_the_tree_of_the_repeated_rows(monkeypatch, route, method):
    weights = np.random.default_rng(2).integers(1, 6, len(X))
    repeated = hierarchy.linkage(np.repeat(X, weights, axis=0), method)
    if route != "matrix":
        steer(monkeypatch, route)
    Z = linkage(pdist(X) if route == "y" else X, method, weights=weights)
    np.testing.assert_allclose(Z[:, 2], repeated[1 - len(X) :, 2], rtol=1e-9)
    assert_legal(Z, pdist(X), method, weights=weights)


@pytest.mark.parametrize("metric", ["seuclidean", "mahalanobis", "gower"])
@pytest.mark.parametrize("method", ["average", "ward.D"])
def test_what_a_metric_estimates_is_that_of_the_repeated_rows(method, metric):
    weights = np.random.default_rng(2).integers(1, 4, len(X)) ** 2
    repeated = linkage(np.repeat(X, weights, axis=0), method, metric)
    Z = linkage(X, method, metric, weights=weights)
    np.testing.assert_allclose(Z[:, 2], repeated[1 - len(X) :, 2], rtol=1e-9)


def test_a_heavy_row_narrows_the_scales_of_seuclidean():
    Z = linkage([[0, 0], [1, 0], [0, 2], [5, 3]], "average", "seuclidean", weights=[20, 1, 1, 1])
    np.testing.assert_allclose(Z[:, 2], [0.949, 2.726, 6.164], atol=5e-4)


@pytest.mark.parametrize("scale", [1e-300, 1, 1e307])
def test_ward_d_gives_the_heights_of_r(scale):
    Z = linkage(pdist(np.c_[[0, 1, 4, 9]]) * scale, "ward.D")
    assert_same_merges(Z / [1, 1, scale], [[1, 2, 1], [3, 5, 13 / 3], [4, 6, 29 / 3]])


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("metric", ["euclidean", "cityblock", "cosine"])
def test_ward_d_updates_the_distances_as_they_are(monkeypatch, metric):
    expected = naive.linkage(y := naive.pdist(X, metric), "ward.D")
    assert_same_merges(linkage(X, "ward.D", metric), expected)
    steer(monkeypatch)
    assert_same_merges(linkage(y, "ward.d"), expected)
    assert clusterdata(y, method="ward.D", height=expected[-4:-2, 2].mean()).max() == 4
    with pytest.raises(ValueError, match=r"ward\.D linkage needs the matrix"):
        linkage(X, "ward.D", metric, savememory="on")


@pytest.mark.parametrize("method", naive.METHODS)
def test_weights_of_equal_rows_add_up(monkeypatch, method):
    rows, weights = np.vstack([X, X[::3]]), np.random.default_rng(3).integers(1, 10**9, 80)
    steer(monkeypatch)
    assert_legal(linkage(rows, method, weights=weights), pdist(rows), method, weights=weights)


@pytest.mark.parametrize("method", ["centroid", "median"])
def test_an_inversion_warns_and_stays_in_merge_order(method):
    with pytest.warns(NonMonotonicWarning, match="row 1 of Z is lower") as caught:
        Z = linkage([[0, 0], [2, 0], [1, 1.8]], method)
    assert_same_merges(Z, [[1, 2, 2], [3, 4, 1.8]])
    assert caught[0].filename == __file__


@pytest.mark.parametrize("method", naive.ON_SQUARES)
def test_centres_on_other_distances_warn_and_go_on(method):
    y = pdist(X, "cityblock")
    for arguments in (X, method, "cityblock"), (y, method), (squareform(y), method, "precomputed"):
        with pytest.warns(NonEuclideanWarning, match=f"{method} linkage assumes Euclidean"):
            assert_same_merges(linkage(*arguments), naive.linkage(y, method))


@pytest.mark.parametrize("rows", [3, 60, 400])
@pytest.mark.parametrize("columns", [1, 50])
def test_euclidean_distances_draw_no_warning(rows, columns):
    y = pdist(np.random.default_rng(4).random((rows, columns)))
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        linkage(y, "ward")
        linkage(y.astype(np.float32), "ward")
        linkage(X, "ward", "mahalanobis")
        linkage(np.c_[:7] * 0.1, "centroid")  # ties that rounding splits are no inversion
    assert [str(warning.message) for warning in caught] == []
