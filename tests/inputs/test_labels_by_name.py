import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

from gpuclust import plot, representatives, silhouette, summarize

LABELS = np.repeat([1, 2, 3], 4)
X = np.random.default_rng(0).normal(size=(12, 3)) + 4 * LABELS[:, None]
SHUFFLE = np.random.default_rng(1).permutation(12)
NAMES = pd.Index([*"abcdefghijkl"])


@pytest.mark.parametrize(
    "result",
    [
        silhouette,
        representatives,
        lambda *given: summarize(*given).representatives,
        lambda *given: plot.silhouette(*given).values,
        lambda *given: plot.clusplot(*given).ax.dataLim.bounds,
    ],
)
def test_a_series_with_the_rows_names_is_matched_by_them(result):
    labels = pd.Series(LABELS, NAMES).iloc[SHUFFLE]
    assert_array_equal(result(pd.DataFrame(X, NAMES), labels), result(X, LABELS))


@pytest.mark.parametrize(
    ("ours", "theirs"),
    [(SHUFFLE, None), (None, SHUFFLE), (NAMES, NAMES.str.upper()), ([0, 1] * 6, [1, 0] * 6)],
)
def test_any_other_series_is_matched_by_position(ours, theirs):
    found = silhouette(pd.DataFrame(X, ours), pd.Series(LABELS, theirs))
    assert_array_equal(found, silhouette(X, LABELS))
