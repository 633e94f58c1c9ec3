import json

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import stats

from gpuclust import zscore
from gpuclust.mixed.zscore import SAMPLE_ROWS


def test_it_matches_r(reference_folder):
    r = json.loads((reference_folder / "r/lecture.json").read_text())["scaled"]
    table = pd.read_csv(reference_folder / "r/usarrests.csv", index_col=0)
    assert_allclose(zscore(table), (table - r["center"]) / r["scale"], atol=1e-14)


@pytest.mark.parametrize("axis", [0, 1])
def test_missing_values_are_ignored_and_kept(axis):
    X = np.random.default_rng(0).normal(5, 3, (1100, 9))
    X[::7, 2] = np.nan
    before = X.copy()
    assert_allclose(zscore(X, axis), stats.zscore(X, axis, 1, "omit"), atol=1e-13)
    assert np.array_equal(X, before, equal_nan=True)


@pytest.mark.parametrize(("scale", "offset"), [(1e300, 0), (1e-300, 0), (1, 1e15)])
def test_scale_and_offset_change_nothing(scale, offset):
    x = np.array([0.0, 1, 3, 7, 8, 8])
    assert_allclose(zscore(x * scale + offset), stats.zscore(x, ddof=1), atol=1e-14)


@pytest.mark.parametrize(
    ("column", "fault"),
    [([0.1] * 3, "is constant"), ([np.nan] * 3, "has no values"), ([1, np.inf, 2], "infinite")],
)
def test_a_column_without_a_spread_is_named(column, fault):
    with pytest.raises(ValueError, match=rf"column 1 \('b'\) of X .*{fault}"):
        zscore(pd.DataFrame({"a": [1, 2, 3], "b": column}))


def test_a_wrong_axis_is_refused():
    with pytest.raises(ValueError, match="no axis 1"):
        zscore([1, 2, 3], axis=1)


def test_a_table_wider_than_a_task():
    X = np.random.default_rng(0).normal(5, 3, (515, 2059))
    assert np.allclose(zscore(X), (X - X.mean(axis=0)) / X.std(axis=0, ddof=1), 0, 1e-13)


def test_the_layout_changes_no_bit():
    X = np.random.default_rng(0).normal(5, 3, (1100, 43))
    assert np.array_equal(zscore(np.asfortranarray(X)), zscore(X))


def test_sampled_rows_that_lie_far_out_cost_no_digits():
    x = np.random.default_rng(0).normal(size=300_000)
    x[:: 1 + len(x) // SAMPLE_ROWS] += 1e6
    assert_allclose(zscore(x), stats.zscore(x, ddof=1), 4e-15)


@pytest.mark.parametrize("axis", [0, 1])
def test_weights_give_the_scores_of_the_repeated_rows(axis):
    rng = np.random.default_rng(5)
    X, counts = rng.normal(1e3, 1, (600, 11)), rng.integers(1, 9, 600)
    X[3, 4], X[7], counts[7] = np.nan, X[7] + 500, 20_000
    expected = stats.zscore(X.repeat(counts, axis=0), axis, ddof=1, nan_policy="omit")
    assert_allclose(zscore(X, axis, weights=counts).repeat(counts, axis=0), expected, atol=1e-9)
    with pytest.raises(ValueError, match="drop those rows"):
        zscore(X, axis, weights=counts - 1)
