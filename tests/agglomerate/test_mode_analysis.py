import numpy as np
import pytest
from numpy.testing import assert_array_equal
from scipy.sparse import csr_array

from gpuclust import linkage, mode_analysis, pdist, squareform
from gpuclust.runtime import slices
from gpuclust.search.lists import ListSearch
from tests.routes import tune


def by_definition(y, k):
    D = squareform(y)
    radii = np.sort(D + np.diag(np.full(len(D), np.inf)), axis=1)[:, k - 1]
    return linkage(np.maximum(D, np.maximum.outer(radii, radii))[np.triu_indices(len(D), 1)])


@pytest.mark.parametrize(("n", "k"), [(2, 1), (90, 1), (90, 89), (700, 5), (700, 30), (700, 200)])
@pytest.mark.parametrize(
    ("metric", "d"), [("euclidean", 6), ("euclidean", 2), ("cityblock", 3), ("russellrao", 6)]
)
def test_it_is_single_linkage_on_raised_distances(monkeypatch, metric, d, n, k):
    X = np.random.default_rng(k).normal(size=(n, d))
    X[::2] = X[::2].round() > 0  # equal rows, and ties
    X = X > 0 if metric == "russellrao" else X
    y = pdist(X, metric)
    expected = by_definition(y, k)
    assert_array_equal(mode_analysis(X, k, metric), expected)
    assert_array_equal(mode_analysis(y, k), expected)
    assert_array_equal(y, pdist(X, metric))
    tune(monkeypatch, few_rows=0)
    monkeypatch.setattr(slices, "ENTRIES_A_STEP", 3000)
    assert_array_equal(mode_analysis(X, k, metric), expected)


HARD_FOR_THE_FILTER = {
    "noise": lambda X: X,
    "tight groups": lambda X: X + 1e7 * (np.arange(len(X)) // 300)[:, None],
    "ties": lambda X: (X[:, :12] > 0.5).repeat(4, axis=1) + np.arange(48.0),
    "unequal radii": lambda X: X * np.exp(X[:, :1]),
    "vast": lambda X: X * 1e150,
    "near duplicates": lambda X: np.vstack([X[:1000], X[0] + 0.3 * X[1] + 1e-9 * X[1000:]]),
}


@pytest.mark.parametrize("kind", HARD_FOR_THE_FILTER)
@pytest.mark.parametrize("metric", ["euclidean", "sqeuclidean", "correlation"])
def test_the_filter_changes_no_bit(metric, kind):
    X = HARD_FOR_THE_FILTER[kind](np.random.default_rng(0).normal(size=(1100, 48)))
    for k in 3, 24, 30:
        assert_array_equal(mode_analysis(X, k, metric), by_definition(pdist(X, metric), k))


@pytest.mark.parametrize("scale", [1e-162, 1e-323])
@pytest.mark.parametrize("metric", ["euclidean", "sqeuclidean"])
def test_heights_that_underflow_keep_the_order_of_the_true_distances(metric, scale):
    X = np.random.default_rng(0).normal(size=(1100, 48)) * scale
    for k in 3, 30:
        Z = mode_analysis(X, k, metric)
        assert_array_equal(Z[:, 2], by_definition(pdist(X, metric), k)[:, 2])
        assert_array_equal(Z[:, :2], by_definition(pdist(X * 2.0**600, metric), k)[:, :2])


@pytest.mark.parametrize("k", [5, 30])
def test_the_filter_answers_most_rows(monkeypatch, k):
    counts, refill = [], ListSearch.refill

    def counted(self, sweep):
        counts.append(0 if sweep.by_keys else len(sweep.queries))
        refill(self, sweep)

    monkeypatch.setattr(ListSearch, "refill", counted)
    mode_analysis(np.random.default_rng(0).normal(size=(1100, 48)), k)
    assert sum(counts) < 100


def test_wide_sparse_rows_stay_sparse():
    narrow = np.random.default_rng(0).integers(3, size=(1100, 9)) * 1.0
    wide = csr_array(narrow)
    wide.resize(1100, 10**10)
    assert_array_equal(mode_analysis(wide, 4), by_definition(pdist(narrow), 4))


@pytest.mark.parametrize(("k", "message"), [(0, "at least 1"), (3, "only 2 others")])
def test_neighbors_must_exist(k, message):
    with pytest.raises(ValueError, match=message):
        mode_analysis([[0], [1], [2]], k)


@pytest.mark.parametrize("few_rows", [0, 3])
def test_overflow_is_refused(monkeypatch, few_rows):
    tune(monkeypatch, few_rows=few_rows)
    with pytest.raises(ValueError, match="overflow"):
        mode_analysis([[-1e308], [1e308], [1.5e308]], 1)
