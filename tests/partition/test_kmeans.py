import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.sparse import csr_array
from scipy.spatial.distance import cdist
from sklearn.cluster import KMeans
from sklearn.datasets import load_iris

import gpuclust
from gpuclust import kmeans
from gpuclust.cpu_fallback.backend import CPU
from gpuclust.metrics.prepared import scaled
from gpuclust.pairs.formulas import Squared
from gpuclust.pairs.points import Points
from gpuclust.partition.means import bounds, keys, lloyd, starts
from gpuclust.runtime import limits, slices
from gpuclust.runtime.progress import Progress
from tests.tree.shapes import same_clusters

METRICS = "sqeuclidean", "cityblock", "cosine", "correlation"


def centre_of(rows, metric):
    if metric == "cityblock":
        return np.median(rows, axis=0)
    if metric == "sqeuclidean":
        return rows.mean(axis=0)
    rows = rows - rows.mean(axis=1, keepdims=True) if metric == "correlation" else rows
    total = (rows / np.linalg.norm(rows, axis=1, keepdims=True)).sum(axis=0)
    return total / np.linalg.norm(total)


def assert_same_bits(one, other):
    for name in "labels", "centers", "withinss", "iterations":
        assert_array_equal(getattr(one, name), getattr(other, name))


@pytest.mark.parametrize(
    ("table", "name"),
    [("scaled", "kmeans_k4"), ("unscaled", "kmeans_k5"), ("unscaled", "kmeans_k5_lecture")],
)
def test_the_results_of_r(lecture, table, name):
    X, r = lecture[table]["X"], lecture[table][name]
    start = X[np.array(r["start_rows"]) - 1] if "start_rows" in r else "plus"
    found = kmeans(X, len(r["sizes"]), start=start)
    assert same_clusters(found.labels.tolist(), r["labels"])
    ours = found.labels[np.unique(r["labels"], return_index=True)[1]] - 1
    assert_array_equal(found.sizes[ours], r["sizes"])
    assert_allclose(found.withinss[ours], r["withinss"], rtol=1e-12)
    assert_allclose(found.centers[ours], r["centers"], rtol=1e-12)


@pytest.mark.parametrize(("k", "best"), [(3, 78.8514), (4, 57.2285), (5, 46.4462), (6, 39.0400)])
def test_the_defaults_find_the_best_known_optima_of_iris(k, best):
    for seed in range(20):
        assert kmeans(load_iris().data, k, seed=seed).withinss.sum() == pytest.approx(
            best, abs=1e-4
        )


@pytest.mark.parametrize(("d", "k"), [(2, 30), (7, 5), (40, 70)])
def test_a_given_start_ends_where_scikit_learn_does(d, k):
    X = np.random.default_rng(d).normal(size=(1501, d))
    theirs, ours = KMeans(k, init=X[:k], tol=0).fit(X), kmeans(X, k, start=X[:k])
    assert_array_equal(ours.labels - 1, theirs.labels_)
    assert_allclose(ours.centers, theirs.cluster_centers_, atol=1e-12)


@pytest.mark.parametrize("metric", METRICS)
@pytest.mark.parametrize("seed", range(4))
def test_rows_have_their_nearest_centre_and_centres_suit_their_rows(metric, seed):
    random = np.random.default_rng(seed)
    n, d, k = random.integers(20, 400), random.integers(3, 12), (1, 3, 9, 17)[seed]
    X = random.normal(size=(n, d))
    found = kmeans(X, k, metric=metric, replicates=2)
    costs = cdist(X, found.centers, metric)
    assert_array_equal(found.labels, costs.argmin(axis=1) + 1)
    assert_array_equal(found.labels, found.predict(X))
    assert_allclose(found.withinss, np.bincount(found.labels - 1, costs.min(axis=1)), atol=1e-12)
    centres = [centre_of(X[found.labels == c + 1], metric) for c in range(k)]
    assert_allclose(found.centers, centres, atol=1e-12)


HARD = {
    "ties": lambda random: random.integers(0, 4, (2003, 5)),
    "offset": lambda random: 1e8 + random.random((2003, 5)),
    "outlier": lambda random: np.vstack([random.random((2002, 5)), np.full(5, 1e60)]),
    "fill values": lambda random: np.where(
        random.random((2003, 5)) < 0.01, 9.97e36, random.random((2003, 5))
    ),
    "long tail": lambda random: random.normal(size=(2003, 5)) * random.lognormal(0, 3, (2003, 1)),
    "tight groups": lambda random: random.random((2003, 5)) + 3e3 * (np.arange(2003) % 40)[:, None],
    "wide": lambda random: random.normal(size=(2003, 35)),
}


@pytest.mark.parametrize("metric", METRICS[:2])
@pytest.mark.parametrize("kind", HARD)
def test_the_keys_bounds_bands_and_threads_change_no_bit(monkeypatch, kind, metric):
    X = HARD[kind](np.random.default_rng(0))
    start = np.vstack([X[:66], X[:3]])  # the repeats start empty
    monkeypatch.setattr(keys, "LEAST_WORK", 0)
    monkeypatch.setattr(slices, "ENTRIES_A_STEP", 1000)
    bounded = kmeans(X, len(start), metric=metric, start=start)

    def try_every_centre(self, centres):
        costs = np.empty((len(X), len(centres)))
        CPU.distances(
            self.points, Points(centres, self.points.pair), costs.ravel(), Progress(False)
        )
        return costs.argmin(axis=1)

    monkeypatch.setattr(keys, "LEAST_WORK", np.inf)
    assert_same_bits(bounded, kmeans(X, len(start), metric=metric, start=start))
    monkeypatch.setattr(lloyd.Assigner, "nearest", try_every_centre)
    monkeypatch.setattr(limits, "thread_count", lambda: 1)
    monkeypatch.setattr(type(CPU), "band_rows", lambda self, columns: 333)
    assert_same_bits(bounded, kmeans(X, len(start), metric=metric, start=start))
    assert bounded.sizes.min() > 0 and len(bounded.sizes) == len(start)


def test_a_fill_value_leaves_the_keys_and_the_bounds_their_use(monkeypatch):
    monkeypatch.setattr(keys, "LEAST_WORK", 0)
    X = np.random.default_rng(0).normal(size=(2003, 5))
    X[0, 2] = 9.97e36
    points = scaled(X, Squared(1.0)).points._replace(pair=Squared(1.0))
    centres, search = points.rows[:40], keys.KeySearch(points, 40)
    expected = cdist(points.rows, centres, "sqeuclidean").argmin(axis=1)
    for _ in range(2):  # it gives up after a pass that it could not decide
        assert_array_equal(search.nearest(centres), expected)
    bounded = bounds.BoundedSearch(points, 40, CPU)
    assert_array_equal(bounded.nearest(centres), expected)
    assert not len(bounded.rows_in_doubt(*[points.take(slice(40))] * 2))


@pytest.mark.parametrize("k", [1, 2, 3, 5, keys.MOST_CENTRES, keys.MOST_CENTRES + 1])
@pytest.mark.parametrize("least_work", [0, np.inf], ids=["by keys", "all tried"])
def test_near_ties_and_far_centres_are_predicted_exactly(monkeypatch, k, least_work):
    monkeypatch.setattr(keys, "LEAST_WORK", least_work)
    random = np.random.default_rng(k)
    centres = random.integers(-(2**20), 2**20, (k, 3)) * 2.0
    X = centres[random.integers(k, size=(2, 999))].mean(axis=0) + random.integers(-1, 2, (999, 3))
    found = kmeans(centres, k, start=centres)
    for rows in X, X[:1], X[:17] // 2**10:
        assert_array_equal(found.predict(rows) - 1, cdist(rows, centres, "sqeuclidean").argmin(1))


@pytest.fixture(params=["Hartigan", "Lloyd"])
def either_search(request, monkeypatch):
    if request.param == "Lloyd":
        monkeypatch.setattr(starts, "MOST_WORK_FOR_HARTIGAN", 0)


@pytest.mark.parametrize("start", ["plus", "random"])
def test_weights_count_as_repeated_rows(either_search, start):
    X, counts = load_iris().data, 1 + np.arange(150) ** 2 % 7
    weighted = kmeans(X, 3, start=start, weights=counts * 1e250, replicates=20)
    repeated = kmeans(X.repeat(counts, axis=0), 3, start=start, replicates=20)
    assert same_clusters(weighted.labels.repeat(counts).tolist(), repeated.labels.tolist())
    assert weighted.withinss.sum() == pytest.approx(repeated.withinss.sum() * 1e250)


def test_tol_is_measured_against_the_variance_of_the_repeated_rows():
    X = np.r_[np.random.default_rng(0).random((200, 2)), [[1e3, 1e3]]]
    counts, options = np.r_[np.full(200, 50), 1], {"start": X[[0, 1, 2, 3, -1]], "tol": 1e-5}
    weighted = kmeans(X, 5, weights=counts, **options)
    repeated = kmeans(X.repeat(counts, axis=0), 5, **options)
    assert weighted.iterations == repeated.iterations
    assert_allclose(weighted.centers, repeated.centers)


@pytest.mark.parametrize("constant", [1.7000000001234568e18, 1e30])
@pytest.mark.parametrize("is_weighted", [False, True])
def test_a_vast_constant_column_changes_nothing(either_search, constant, is_weighted):
    X = load_iris().data
    weights = np.random.default_rng(0).uniform(0.5, 2, len(X)) if is_weighted else None
    found = kmeans(np.c_[X, np.full(len(X), constant)], 7, weights=weights)
    plain = kmeans(X, 7, weights=weights)
    assert_array_equal(found.labels, plain.labels)
    assert_array_equal(found.centers, np.c_[plain.centers, np.full(7, constant)])


@pytest.mark.parametrize("constant", [0, 1.7000000001234568e18])
def test_tol_stops_where_scikit_learn_does(constant):
    X = np.c_[np.random.default_rng(0).standard_normal((3000, 2)), np.zeros(3000)]
    theirs = KMeans(5, init=X[:5], tol=1e-3).fit(X)
    X[:, 2] = constant
    ours = kmeans(X, 5, start=X[:5], tol=1e-3)
    assert ours.iterations == theirs.n_iter_ < kmeans(X, 5, start=X[:5]).iterations


@pytest.mark.parametrize("start", ["plus", "random"])
def test_drawn_starts_take_few_distinct_rows(either_search, start):
    X = np.c_[[0] * 20 + [1] * 9 + [5]]
    assert sorted(kmeans(X, 3, start=start).sizes) == [1, 9, 20]
    with pytest.raises(ValueError, match="distinct rows under this metric is only 3"):
        kmeans(X, 4, start=start)


@pytest.mark.parametrize("seed", range(4))
def test_no_single_move_improves_a_small_table(seed):
    X = np.random.default_rng(seed).standard_t(3, (1501, 2))
    found = kmeans(X, 9, seed=seed, replicates=1)
    costs, sizes, own = cdist(X, found.centers, "sqeuclidean"), found.sizes, found.labels - 1
    saved = costs[np.arange(len(X)), own] * sizes[own] / np.maximum(sizes[own] - 1, 1)
    costs[np.arange(len(X)), own] = np.inf
    assert ((costs * sizes / (sizes + 1)).min(axis=1) >= saved * (1 - 1e-8)).all()


def test_threads_change_no_drawn_start(monkeypatch):
    X = np.random.default_rng(0).normal(size=(1501, 3))
    expected = kmeans(X, 9, replicates=11)
    monkeypatch.setattr(limits, "thread_count", lambda: 1)
    assert_same_bits(expected, kmeans(X, 9, replicates=11))


def test_seeding_finds_a_few_far_rows_among_many(either_search):
    X = np.random.default_rng(0).normal(size=(9001, 2))
    X[[5, 4000, 8000]] += [[1e4, 0], [0, 1e4], [-1e4, 0]]
    assert sorted(kmeans(X, 4, replicates=1).sizes) == [1, 1, 1, 8998]


@pytest.mark.parametrize("scale", [1e-200, 1e150])
def test_the_scale_does_not_matter(scale):
    found = kmeans(np.c_[[0, 2, 10, 14]] * scale, 2)
    assert_allclose(np.sort(found.centers.ravel()), [scale, 12 * scale])


def test_vast_rows_that_leave_a_cluster_take_no_digits_with_them():
    random = np.random.default_rng(1)
    for _ in range(60):
        X = 5 + random.random((300, 2))
        X[np.arange(30), np.arange(30) % 2] = random.choice([-1e37, 1e37], 30)
        found = kmeans(X, 6, start=X[random.choice(300, 6, replace=False)])
        means = [X[found.labels == c + 1].mean(axis=0) for c in range(6)]
        assert_allclose(found.centers, means, rtol=1e-12)


def test_opposite_rows_keep_a_direction():
    found = kmeans([[1, 0], [-1, 0]], 1, metric="cosine")
    assert_array_equal(np.abs(found.centers), [[1, 0]])
    assert found.withinss == [2]


def test_other_forms_of_x():
    X = np.random.default_rng(0).integers(0, 9, (40, 3))
    for form in csr_array(X), pd.DataFrame(X), X.astype(np.float32), np.asfortranarray(X):
        assert_same_bits(kmeans(form, 3, replicates=2), kmeans(X, 3, replicates=2))


def test_columns_in_another_order_are_refused():
    table = pd.DataFrame({"a": [0, 1, 9], "b": [5, 5, 0]})
    with pytest.raises(ValueError, match="same columns, in one order"):
        kmeans(table, 2).predict(table[["b", "a"]])
    with pytest.raises(ValueError, match="same columns, in one order"):
        kmeans(table, 2, start=table[["b", "a"]][:2])


def test_stopping_early_warns():
    X = np.random.default_rng(0).normal(size=(300, 2))
    with pytest.warns(gpuclust.ConvergenceWarning, match="raise max_iter"):
        found = kmeans(X, 9, start=X[:9], max_iter=1)
    assert_array_equal(found.predict(X), found.labels)


ROWS = [[0, 0], [1, 2], [1, 2], [5, 3]]


@pytest.mark.parametrize(
    ("X", "k", "options", "message"),
    [
        (ROWS, 0, {}, "k must be at least 1"),
        (ROWS, 5, {}, "from 1 to the number of rows, 4, not 5"),
        (ROWS, 2.0, {}, "whole number"),
        (ROWS, 4, {}, "distinct rows under this metric is only 3"),
        (ROWS, 4, {"start": np.eye(4, 2)}, "distinct rows under this metric is only 3"),
        (ROWS, 2, {"metric": "cosine"}, "row 0 of X is all zeros"),
        (ROWS, 2, {"metric": "chebychev"}, "use kmedoids"),
        (ROWS, 2, {"start": "pls"}, "Did you mean 'plus'"),
        (ROWS, 2, {"start": [[0, 0]]}, "each of 2 clusters, not 1"),
        (ROWS, 1, {"start": [[0]]}, "X has 2 columns, but start has 1"),
        (ROWS, 1, {"start": [[0, np.inf]]}, "start has an infinite value"),
        (ROWS, 1, {"start": [[0, 0]], "replicates": 2}, "would all be the same"),
        (ROWS, 2, {"tol": -1}, "tol must be finite and not negative"),
        (ROWS, 2, {"weights": [1, 2]}, "each of 4 rows"),
        (ROWS, 2, {"weights": [1, 2, -1, 1]}, "positive, but row 2 has -1"),
        (ROWS, 2, {"weights": [1, 2, 0, 1]}, "0 for row 2.*drop those rows"),
        (ROWS, 4, {"weights": [1, 1e-200, 1e200, 1]}, "cannot hold: drop row 1"),
        (ROWS, 2, {"weights": [1] * 4, "metric": "cityblock"}, "no weights under cityblock"),
        ([[0, 1], [2, np.nan]], 1, {}, "row 1, column 1"),
        (pd.DataFrame({"a": [1, 2], "b": ["x", "y"]}), 1, {}, r"column 1 \('b'\)"),
    ],
)
def test_bad_input(X, k, options, message):
    with pytest.raises((ValueError, TypeError), match=message):
        kmeans(X, k, **options)


def test_the_result_unpacks_as_matlabs_does():
    labels, centres = kmeans(np.c_[[0, 2, 10]], 2)
    assert centres[labels - 1].ravel().tolist() == [1, 1, 10]
