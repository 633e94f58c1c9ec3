import tracemalloc
from itertools import combinations

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.sparse import csr_array
from scipy.spatial.distance import cdist

from gpuclust import evalclusters, kmedoids, pdist, representatives, silhouette, squareform
from gpuclust.cpu_fallback.backend import CPU
from gpuclust.inputs.labels import read_labels
from gpuclust.pairs.condensed import Condensed
from gpuclust.pairs.formulas import Euclidean
from gpuclust.pairs.points import Points
from gpuclust.partition.medoids import held_distances
from gpuclust.partition.medoids import search as medoid_search
from gpuclust.partition.medoids.pam import build
from gpuclust.partition.representatives import may_be_medoids
from gpuclust.partition.tiles import Tiles
from gpuclust.runtime import limits
from gpuclust.runtime.progress import Progress


def total(terms):
    return np.cumsum(terms)[-1]


def naive_pam(D, k):
    least, medoids = np.full(len(D), D.max() * 1.1 + 1), []
    for _ in range(k):
        others = set(range(len(D))) - set(medoids)
        medoids.append(max((total(np.maximum(least - D[h], 0)), h) for h in others)[1])
        least = D[medoids].min(axis=0)
    while True:
        change, new, old = min(
            (total(D[[*set(medoids) - {i}, h]].min(axis=0) - least), h, i)
            for h in set(range(len(D))) - set(medoids)
            for i in medoids
        )
        if change >= -16 * 2.0**-52 * least.sum():
            return sorted(medoids)
        medoids[medoids.index(old)] = new
        least = D[medoids].min(axis=0)


@pytest.mark.parametrize("algorithm", ["pam", "auto"])
@pytest.mark.parametrize(("table", "name"), [("scaled", "pam_k4"), ("unscaled", "pam_k5")])
def test_the_results_of_r(lecture, table, name, algorithm):
    X, r = lecture[table]["X"], lecture[table][name]
    found = kmedoids(X, r["k"], algorithm=algorithm)
    assert_array_equal(found.medoids + 1, r["medoids"])
    assert_array_equal(found.labels, r["labels"])
    assert found.cost == pytest.approx(r["objective"]["swap"], rel=1e-13)
    for field, values in r["clusinfo"].items():
        assert_allclose(getattr(found, field.replace("size", "sizes")), values, rtol=1e-13)
    widths = silhouette(X, found.labels, "euclidean")
    assert_allclose(widths, r["silhouette"]["widths"], rtol=1e-11)
    assert_array_equal(representatives(X, found.labels), found.medoids)
    built = build(Tiles(Condensed(pdist(X), len(X)), CPU), r["k"], Progress(False))
    assert sorted(built + 1) == r["build_medoids"]


@pytest.mark.parametrize("seed", range(24))
def test_pam_settles_ties_as_the_plain_algorithm_does(seed):
    random = np.random.default_rng(seed)
    n, k = random.integers(12, 30), random.integers(1, 8)
    X = random.integers(0, 5, (n, 2)) if seed % 2 else random.normal(size=(n, 2))
    D = squareform(pdist(X))
    assert sorted(kmedoids(X, k, algorithm="pam").medoids) == naive_pam(D, k)


@pytest.fixture(params=["square", "pools", "tiles", "no pools"])
def any_route(request, monkeypatch):
    monkeypatch.setattr(held_distances, "BAND_ENTRIES", 1)
    if request.param == "pools":
        monkeypatch.setattr(medoid_search, "MOST_UNPOOLED_ROWS", 0)
    elif request.param != "square":
        monkeypatch.setattr(medoid_search, "MOST_SQUARE_ROWS", 0)
    if request.param == "no pools":
        monkeypatch.setattr(medoid_search, "MOST_HELD", 0)


@pytest.mark.parametrize("metric", ["euclidean", "cityblock", "russellrao"])
@pytest.mark.parametrize(("n", "k"), [(9, 1), (61, 4), (801, 9)])
def test_no_swap_improves_the_result_and_its_summary_is_true(any_route, metric, n, k):
    X = np.random.default_rng(n).integers(0, 2 if metric == "russellrao" else 5, (n, 11))
    found, D = kmedoids(X, k, metric, algorithm="fasterpam"), squareform(pdist(X, metric))
    ascending = np.sort(found.medoids)
    assert_array_equal(found.medoids[found.labels - 1], ascending[D[ascending].argmin(axis=0)])
    assert list(dict.fromkeys(found.labels)) == list(range(1, k + 1))
    assert found.cost == pytest.approx(D[ascending].min(axis=0).mean())
    for c, medoid in enumerate(found.medoids):
        others = D[np.delete(found.medoids, c)].min(axis=0, initial=np.inf)
        assert np.minimum(D, others).mean(axis=1).min() >= found.cost * (1 - 1e-12)
        own = found.labels == c + 1
        assert found.diameter[c] == D[own][:, own].max()
        assert found.separation[c] == D[own][:, ~own].min(initial=np.inf)
        assert found.max_diss[c] == D[medoid, own].max()
        assert found.av_diss[c] == pytest.approx(D[medoid, own].mean())


@pytest.mark.parametrize("n", [9, 21, 203])
def test_sparse_rows_give_the_result_of_their_distances(any_route, n):
    """Padding and seeding both ask for a column twice."""
    X = np.random.default_rng(n).random((n, 600)) * (np.arange(600) % 30 == 0)
    X[-1] = X.mean(axis=0)  # a medoid, and the row that pads
    found, expected = kmedoids(csr_array(X), 2), kmedoids(squareform(cdist(X, X)), 2)
    for name, value in vars(found).items():
        assert_allclose(value, getattr(expected, name), rtol=1e-9)


def test_forms_of_input_bands_and_threads_change_no_bit(any_route, monkeypatch):
    X = np.random.default_rng(0).normal(size=(803, 3))
    expected, y = kmedoids(X, 14), pdist(X)
    monkeypatch.setattr(limits, "thread_count", lambda: 1)
    monkeypatch.setattr(type(CPU), "band_rows", lambda self, columns: 100)
    for data, metric in (X, None), (y, None), (squareform(y), "precomputed"):
        for name, value in vars(kmedoids(data, 14, metric)).items():
            assert_array_equal(value, getattr(expected, name))


@pytest.mark.parametrize("seed", range(6))
def test_the_default_finds_the_best_medoids_of_a_small_table(seed):
    X = np.random.default_rng(seed).normal(size=(25, 3))
    X[0] *= 1e60 if seed % 2 else 1  # beside it, the others' prices must not cancel
    D = cdist(X, X)
    best = D[list(combinations(range(25), 4))].min(axis=1).mean(axis=1).min()
    assert kmedoids(X, 4, seed=seed).cost == pytest.approx(best, rel=1e-12)


def test_a_callable_metric():
    X = np.random.default_rng(0).integers(0, 99, (30, 2))
    found = kmedoids(X, 3, lambda row, rows: cdist(row, rows, "cityblock")[0])
    assert_array_equal(found.medoids, kmedoids(X, 3, "cityblock").medoids)


def test_the_distances_are_not_held():
    X = np.random.default_rng(0).normal(size=(6001, 2))
    kmedoids(X[:50], 2)
    tracemalloc.start()
    kmedoids(X, 2)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < len(X) ** 2  # a quarter of y


@pytest.mark.parametrize("algorithm", ["pam", "fasterpam"])
def test_the_extremes_of_k(any_route, algorithm):
    assert_array_equal(kmedoids([[3], [1], [2]], 3, algorithm=algorithm).medoids, [0, 1, 2])
    assert kmedoids([[3, 4]], 1, "euclidean", algorithm=algorithm).cost == 0
    with pytest.raises(ValueError, match="distinct rows under this metric is only 2"):
        kmedoids([[3], [1], [3]], 3, algorithm=algorithm)
    with pytest.raises(ValueError, match="from 1 to the number of rows, 3, not 4"):
        kmedoids([[3], [1], [3]], 4, algorithm=algorithm)
    with pytest.raises(ValueError, match="overflows float64"):
        kmedoids([[0], [1e200], [3e200]], 2, "sqeuclidean", algorithm=algorithm)


def test_representatives_have_the_least_sums():
    random = np.random.default_rng(0)
    X, labels = random.integers(0, 9, (300, 2)), random.integers(0, 60, 300)
    D = cdist(X, X, "cityblock")
    members = [np.flatnonzero(labels == label) for label in np.unique(labels)]
    expected = [own[D[own][:, own].sum(axis=1).argmin()] for own in members]
    assert_array_equal(representatives(X, labels, "cityblock"), expected)
    assert_array_equal(representatives(squareform(D), labels), expected)


CLUSTERS = {
    "noise": lambda random: random.normal(size=(901, 37)),
    "ties": lambda random: random.integers(0, 3, (901, 2)),
    "line": lambda random: 1e9 + random.random((901, 1)),
    "ring": lambda random: np.exp(2j * np.pi * random.random((901, 1))).view(float),
    "outlier": lambda random: np.vstack([random.random((900, 3)), np.full(3, 3e3)]),
    "fill value": lambda random: np.vstack([random.random((900, 3)), np.full(3, 9.97e36)]),
    "far groups": lambda random: random.random((901, 3)) + 1e6 * (np.arange(901) % 3 == 0)[:, None],
    "subnormal": lambda random: random.integers(0, 9, (901, 3)) * 5e-324,
}


@pytest.mark.parametrize("k", [1, 5, 300])
@pytest.mark.parametrize("kind", CLUSTERS)
def test_the_shortlist_changes_no_representative(kind, k):
    random = np.random.default_rng(k)
    X, labels = CLUSTERS[kind](random), random.integers(0, k, 901)
    D = squareform(pdist(X))
    members = [np.flatnonzero(labels == label) for label in np.unique(labels)]
    expected = [own[D[own][:, own].cumsum(axis=1)[:, -1].argmin()] for own in members]
    assert_array_equal(representatives(X, labels), expected)


def test_the_shortlist_is_short():
    X = CLUSTERS["noise"](np.random.default_rng(0))
    partition = read_labels(np.arange(len(X)) % 3, len(X))[0]
    assert 3 <= may_be_medoids(Points(X, Euclidean()), partition, Progress(False)).sum() <= 6


def test_mixed_columns_and_gaps_agree_with_their_distances():
    random = np.random.default_rng(0)
    X = random.normal(size=(40, 3))
    X[::7, 1] = np.nan
    table = pd.DataFrame(X).assign(kind=random.choice(["a", "b", "c"], 40))
    for data, metric, options in (table, "gower", {}), (X, "cityblock", {"missing": "pairwise"}):
        y, found = pdist(data, metric, **options), kmedoids(data, 3, metric, **options)
        assert_array_equal(found.medoids, kmedoids(y, 3).medoids)
        chosen = representatives(data, found.labels, metric, **options)
        assert_array_equal(chosen, representatives(y, found.labels))
        judged = evalclusters(data, [3], "kmedoids", metric, **options)
        assert_allclose(judged.silhouettes, silhouette(y, found.labels).mean())
    with pytest.raises(ValueError, match=r"row 0 and row 1"):
        kmedoids([[1, np.nan], [np.nan, 2], [3, 4]], 2, "cityblock", missing="pairwise")
