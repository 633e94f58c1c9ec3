"""The searches behind `pdist2(smallest=)`, against a stable sort of all the distances."""

import numpy as np
import pytest
from scipy.spatial.distance import cdist

from gpuclust import pdist2
from gpuclust.cpu_fallback import sweep
from gpuclust.cpu_fallback.backend import CPU
from gpuclust.metrics import compact
from gpuclust.pairs.formulas import Euclidean
from gpuclust.pairs.points import Points
from gpuclust.runtime import slices
from gpuclust.runtime.progress import Progress
from gpuclust.search import extremes
from gpuclust.search.seeded import find_seeds
from tests.replay import assert_same_bits

N, M = 1501, 1111  # two sweeps


def _with_undefined_rows(rng, d):
    rows = rng.normal(size=(N + M, d))
    rows[[0, 700, N + 3], 1] = np.nan
    return rows


DATA = {
    "noise": lambda rng, d: rng.normal(size=(N + M, d)),
    "ties": lambda rng, d: rng.integers(1, 9 if d < 4 else 3, (N + M, d)) * 1.0,
    "tight groups": lambda rng, d: rng.random((N + M, d)) + 1e9 * rng.integers(3, size=(N + M, 1)),
    "far queries": lambda rng, d: rng.normal(size=(N + M, d)) * np.c_[[1e-30] * N + [1.0] * M],
    "huge": lambda rng, d: rng.normal(size=(N + M, d)) * 1e200,
    "tiny": lambda rng, d: rng.normal(size=(N + M, d)) * 1e-161,  # squares are subnormal
    "undefined rows": _with_undefined_rows,
}


@pytest.fixture
def searches(monkeypatch):
    """For each search that was called, how many queries it was given."""
    seen = {}

    def watched(name, count):
        def call(*arguments):
            seen[name] = count(arguments)
            return search(*arguments)

        search = getattr(extremes, name)
        monkeypatch.setattr(extremes, name, call)

    watched("search_tree", lambda arguments: len(arguments[3]))
    watched("search_by_filter", lambda arguments: len(arguments[3]))
    watched("tiles", lambda arguments: arguments[1].shape[0])
    return seen


def assert_head_of_sort(X, Y, metric, k):
    D = pdist2(X.astype(float), Y.astype(float), metric)
    found, rows = pdist2(X, Y, metric, smallest=k, device="cpu")
    np.testing.assert_array_equal(rows, np.argsort(D, axis=0, kind="stable")[:k])
    assert_same_bits(found, np.take_along_axis(D, rows, axis=0))


@pytest.mark.parametrize("metric", ["euclidean", "sqeuclidean"])
@pytest.mark.parametrize(("d", "search"), [(3, "search_tree"), (21, "search_by_filter")])
@pytest.mark.parametrize("kind", DATA)
def test_hard_rows(searches, kind, d, search, metric):
    assert_head_of_sort(*np.split(DATA[kind](np.random.default_rng(0), d), [N]), metric, 7)
    assert search in searches


@pytest.mark.parametrize("metric", ["cityblock", ("minkowski", 3)])
@pytest.mark.parametrize("k", [1, 40])
def test_the_tree_under_other_norms(searches, metric, k):
    assert_head_of_sort(*np.split(DATA["ties"](np.random.default_rng(1), 3), [N]), metric, k)
    assert list(searches) == ["search_tree"]


def test_far_more_queries_than_rows_take_several_trees(searches):
    X, Y = np.split(DATA["undefined rows"](np.random.default_rng(5), 3), [600])
    assert_head_of_sort(X, Y, "euclidean", 30)
    assert list(searches) == ["search_tree"]


@pytest.mark.parametrize("kind", ["noise", "ties"])
def test_each_rows_kth_distance_in_several_parts(monkeypatch, kind):
    monkeypatch.setattr(slices, "ENTRIES_A_STEP", 4 * 1000)
    X = DATA[kind](np.random.default_rng(6), 3)
    found = find_seeds(CPU, Points(X, Euclidean()), 4, Progress(False)).radii
    np.testing.assert_allclose(found, np.sort(cdist(X, X))[:, 4], rtol=1e-14)


def test_a_heap_full_of_duplicates_keeps_the_lowest_rows():
    assert_head_of_sort(
        *np.split(DATA["ties"](np.random.default_rng(7), 3) // 4, [N]), "euclidean", 7
    )


def test_the_filter_settles_ordinary_rows_by_itself(searches):
    assert_head_of_sort(*np.split(DATA["noise"](np.random.default_rng(2), 21), [N]), "cosine", 5)
    assert searches["search_by_filter"] == M
    assert searches.get("tiles", 0) < M // 50


@pytest.mark.parametrize("kind", ["noise", "ties", "tight groups"])
def test_many_neighbours_come_from_several_lists(searches, kind):
    rows = np.vstack([DATA[kind](np.random.default_rng(seed), 21) for seed in range(4)])
    assert_head_of_sort(rows[200:], rows[:200], "euclidean", 60)
    assert searches["search_by_filter"] == 200
    assert kind != "noise" or searches.get("tiles", 0) < 5


@pytest.mark.parametrize("kind", ["noise", "ties"])
@pytest.mark.parametrize("first", [5, 70, 1024])
def test_a_sweep_goes_on_from_lists_that_were_started(monkeypatch, kind, first):
    monkeypatch.setattr(sweep, "FEWEST_SAMPLED", first)
    assert_head_of_sort(*np.split(DATA[kind](np.random.default_rng(4), 21), [N]), "euclidean", 7)


@pytest.mark.parametrize("k", [3, 99])
def test_narrow_rows_beside_wide_ones(monkeypatch, k):
    X, Y = np.split(DATA["noise"](np.random.default_rng(3), 21), [N])
    monkeypatch.setattr(compact, "WIDEST_COPY_BYTES", 0)
    assert_head_of_sort(X.astype(np.float32), 8 * Y, "euclidean", k)
