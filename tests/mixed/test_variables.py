import json
from itertools import combinations

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.stats import chi2_contingency

from gpuclust import variable_dissimilarity

CORRELATIONS = "pearson", "spearman", "kendall"


def tied_table(n, levels):
    rng = np.random.default_rng(0)
    values = rng.integers(0, levels, (n, 5)) + rng.integers(0, 2, (n, 1)) * [1, 1, -1, 0, 0]
    return pd.DataFrame(values).mask(rng.random((n, 5)) < 0.1)


@pytest.mark.parametrize("kind", CORRELATIONS)
def test_it_matches_r(reference_folder, kind):
    r = np.array(json.loads((reference_folder / "r/lecture.json").read_text())["cor"][kind])
    table = pd.read_csv(reference_folder / "r/usarrests.csv", index_col=0)
    assert_allclose(variable_dissimilarity(table, kind), (1 - r[np.triu_indices(4, 1)]) / 2, 1e-13)


@pytest.mark.parametrize("levels", [3, 1000])
@pytest.mark.parametrize("kind", CORRELATIONS)
def test_ties_and_missing_values_are_as_in_pandas(kind, levels):
    table = tied_table(90, levels)
    r = table.corr(kind).to_numpy()[np.triu_indices(5, 1)]
    assert_allclose(variable_dissimilarity(table, kind), (1 - r) / 2, 1e-13)
    assert_allclose(variable_dissimilarity(table, kind, signed=False), 1 - abs(r), 1e-13)


@pytest.mark.parametrize("levels", [1, 2, 30])
def test_chi2_is_scipys_test(levels):
    table = tied_table(90, levels).iloc[:, :3]
    table[0] = table[0].map("level {}".format, na_action="ignore")
    counts = (pd.crosstab(table[i], table[j]) for i, j in combinations(table, 2))
    expected = [chi2_contingency(count, correction=False).pvalue for count in counts]
    assert_allclose(variable_dissimilarity(table, "chi2"), expected, 1e-10)


@pytest.mark.parametrize("kind", [*CORRELATIONS, "chi2"])
def test_columns_that_cannot_be_compared_are_named(kind):
    with pytest.raises(ValueError, match=r"column 1 \('b'\) of table is constant"):
        variable_dissimilarity(pd.DataFrame({"a": [1, 2, 3], "b": [5, 5, 5]}), kind)
    with pytest.raises(ValueError, match="column 0 and column 1 of table cannot be compared"):
        variable_dissimilarity([[1, None], [2, None], [None, 1], [None, 2]], kind)
    assert variable_dissimilarity([[1], [2]], kind).shape == (0,)


def test_text_has_no_correlation():
    with pytest.raises(TypeError, match=r"\('b'\) of table is nominal"):
        variable_dissimilarity(pd.DataFrame({"a": [1, 2], "b": ["x", "y"]}))


@pytest.mark.parametrize("shape", [(2, 2), (257, 9), (1601, 77)])
def test_pearson_of_complete_columns_is_numpys_in_any_layout(shape):
    X = np.random.default_rng(0).normal(size=shape) + np.arange(shape[0])[:, None] / 200
    y = variable_dissimilarity(X)
    assert_allclose(y, (1 - np.corrcoef(X.T)[np.triu_indices(shape[1], 1)]) / 2, atol=2e-15)
    for same in np.asfortranarray(X), pd.DataFrame(X), np.repeat(X, 2, axis=1)[:, ::2]:
        assert np.array_equal(variable_dissimilarity(same), y)


@pytest.mark.parametrize(("scale", "offset"), [(1e300, 0), (1e100, 0), (1e-100, 0), (1, 1e15)])
def test_scale_and_offset_change_no_correlation(scale, offset):
    X = np.random.default_rng(0).integers(9, size=(600, 3)) * 1.0
    assert_allclose(variable_dissimilarity(X * scale + offset), variable_dissimilarity(X), 1e-14)


def test_equal_and_opposite_columns_are_at_the_very_ends():
    x = np.random.default_rng(0).normal(size=1000)
    assert variable_dissimilarity(np.c_[x, x, -x]).tolist() == [0, 1, 1]


@pytest.mark.parametrize("kind", [*CORRELATIONS, "chi2"])
def test_too_many_columns_are_refused_before_any_is_read(monkeypatch, kind):
    monkeypatch.setattr("gpuclust.runtime.limits.available_memory", lambda: 1e10)
    with pytest.raises(MemoryError, match="each two of 200,000 columns"):
        variable_dissimilarity(np.zeros((3, 200_000)), kind)  # else, refused as constant
