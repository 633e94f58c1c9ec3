"""Bad input to `linkage` raises an error that names the cause and the place."""

import tracemalloc

import numpy as np
import pandas as pd
import pytest
from scipy import sparse

from gpuclust import hierarchy, linkage, pdist, squareform
from gpuclust.agglomerate.methods import read_method
from gpuclust.agglomerate.route import admit
from gpuclust.metrics.dissimilarities import identify
from gpuclust.runtime import limits
from gpuclust.sklearn import AgglomerativeClustering
from tests import naive
from tests.replay import assert_same_bits

X = np.random.default_rng(0).normal(size=(6, 3))
NAN, INF = np.nan, np.inf


def spoiled(values, place, entry):
    values = np.array(values, float)
    values[place] = entry
    return values


def labelled(rows):
    return pd.DataFrame(rows, index=["ann", "bob", "cy"], columns=["u", "v", "w"])


@pytest.mark.parametrize(
    "form", [np.array, np.asfortranarray, np.float16, sparse.csc_array, np.ndarray.tolist]
)
@pytest.mark.parametrize(("entry", "cause"), [(NAN, "NaN"), (INF, "infinite"), (-INF, "infinite")])
def test_values_that_are_not_finite(form, entry, cause):
    with pytest.raises(ValueError, match=f"{cause}.* at row 4, column 1"):
        linkage(form(spoiled(X, (4, 1), entry)))


@pytest.mark.parametrize(
    ("data", "metric", "message"),
    [
        ([[1, 2, 3, 4], [2, 4, NAN, 8], [4, 3, 2, 1]], "correlation", "row 1, column 2"),
        ([[1, 2], [None, 3]], None, "NaN.* row 1, column 0"),
        (np.ma.masked_equal([[1, 2], [3, 9]], 9), None, "NaN.* row 1, column 1"),
        (pd.DataFrame({"u": pd.array([1, None])}), None, r"NaN.* row 1, column 0 \('u'\)"),
        (labelled(spoiled(X[:3], (2, 1), NAN)), None, r"row 2 \('cy'\), column 1 \('v'\)"),
        ([[0, 0], [1, 0], [1, 1]], "cosine", "row 0 of X is all zeros"),
        (sparse.csr_array([[1, 0], [0, 0], [0, 0]]), "cosine", "row 1 of X is all zeros.* 1 more"),
        ([[1, 2, 3], [5, 5, 5], [3, 1, 2]], "correlation", "row 1 of X is constant"),
        ([[1, 2, 3], [3, 1, 2], [0.1, 0.1, 0.1]], "spearman", "row 2 of X is constant"),
        (labelled([[1, 2, 3], [5, 5, 5], [3, 1, 2]]), "correlation", r"row 1 \('bob'\)"),
        ([], None, "no rows"),
        (np.empty((0, 3)), None, "no rows"),
        (np.empty((3, 0)), None, "no columns"),
        (np.ones((2, 2, 2)), None, r"2-D.*\(2, 2, 2\)"),
        (3.0, None, "2-D"),
        ([[1, 2], [3, 4], [5]], None, "row 2 has 1 values"),
        (np.ones(4), None, "4 distances .* 3 rows have 3 and 4 have 6.*reshape"),
        (np.ones((1, 4)), None, "4 distances .* name a metric"),
        (np.ones(6), "cityblock", "1-D input is a vector of distances"),
        (spoiled(np.ones(6), 4, -1), None, "row 1 and row 3 is negative .*entry 4"),
        (spoiled(np.ones(6), 0, NAN), None, "row 0 and row 1 is NaN"),
        (spoiled(np.ones(19900), -1, INF), None, "row 198 and row 199 is infinite"),
        (X, "precomputed", r"must be square.*\(6, 3\)"),
        ([[0, 1, 2], [1, 0, 3], [2, 4, 0]], "precomputed", "symmetric.* row 1, column 2 is 3"),
        ([[0, NAN, 2], [1, 0, 3], [2, 3, 0]], "precomputed", "symmetric.* row 0, column 1 is nan"),
        ([[0, 1], [1, 1]], "precomputed", "zeros on its diagonal.* row 1 has 1"),
        (squareform([1, -0.01, 1]), "precomputed", "row 0 and row 2 is negative"),
        (labelled(squareform([1, 1, NAN])), "precomputed", r"\('bob'\) and row 2 \('cy'\) is NaN"),
        (X, "euclidian", "Did you mean 'euclidean'"),
        (X, ("cosine", 2), "cosine metric takes no parameter"),
        (X, lambda row, rows: rows, r"returned shape \(5, 3\) for row 0.* 5 distances"),
        (X, lambda row, rows: 1.0, r"returned shape \(\) for row 0"),
        (X, lambda row, rows: np.full(len(rows), len(rows) - 2), "row 4 and row 5 is negative"),
        ([[-1.7e308], [1.7e308]], None, "overflow"),
        ([[0], [1e200]], "squaredeuclidean", "overflow"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_bad_values(data, metric, message):
    with pytest.raises(ValueError, match=message):
        linkage(data, "average", metric)


@pytest.mark.parametrize(
    ("data", "metric", "message"),
    [
        (X + 1j, None, "real numbers, not complex"),
        ([[1, 2], [3, "4"]], None, "'4', not a real number, at row 1, column 1"),
        (pd.DataFrame({"size": [1, 2], "kind": ["a", "b"]}), None, r"column 1 \('kind'\)"),
        (pd.DataFrame({"day": pd.date_range("2020", periods=2)}), None, r"column 0 \('day'\)"),
        (X, 2, "metric must be a name"),
        (X, lambda row, rows: ["far"] * len(rows), "for row 0, not real numbers"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_bad_types(data, metric, message):
    with pytest.raises(TypeError, match=message):
        linkage(data, "average", metric)


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({"method": "wards"}, ValueError, "Did you mean 'ward'"),
        ({"method": None}, TypeError, "method must be a name"),
        ({"savememory": "maybe"}, ValueError, "savememory 'maybe'"),
        ({"weights": [1, 2]}, ValueError, "one for each of 6 rows"),
        *(
            ({"weights": spoiled(np.ones(6), 3, count)}, ValueError, "whole numbers.* row 3")
            for count in (-1, 1.5, NAN, INF)
        ),
        ({"weights": [1, 0, 1, 0, 0, 1]}, ValueError, "row 1 and 2 more.*drop those rows"),
        ({"weights": np.full(6, 2**39)}, ValueError, "add up to at most"),
    ],
)
def test_bad_options(options, error, message):
    with pytest.raises(error, match=message):
        linkage(X, **options)


@pytest.mark.parametrize(
    ("arguments", "reason"),
    [
        ((pdist(X), "average"), "copy of y"),
        ((squareform(pdist(X)), "average", "precomputed"), "precomputed matrix"),
        ((X, "ward", "cityblock"), "no centres under the cityblock metric"),
        ((X, "single", lambda row, rows: np.ones(len(rows))), "callable"),
    ],
)
def test_savememory_on_refuses_a_job_that_needs_the_matrix(arguments, reason):
    with pytest.raises(ValueError, match=f'savememory="on" is impossible.*{reason}'):
        linkage(*arguments, savememory="on")


@pytest.mark.parametrize(
    ("shape", "method", "metric", "error", "message"),
    [
        ((2**31, 1), "single", None, ValueError, "at most 2,147,483,647 rows"),
        ((10**9, 100), "ward", None, MemoryError, r"needs [\d,.]+ GB.* 1.00 GB is available"),
        ((10**6, 2), "ward", "cityblock", MemoryError, "needs 4,500.00 GB.* 14,907 rows would fit"),
        ((499_999_500_000,), "average", None, MemoryError, "1,000,000 rows needs 4,500.00 GB"),
        ((10**6, 10**6), "average", "precomputed", MemoryError, "needs 4,500.00 GB"),
    ],
)
def test_a_job_too_large_is_refused_unread(monkeypatch, shape, method, metric, error, message):
    """Reading a value would raise another error, as every one is NaN."""
    monkeypatch.setattr(limits, "available_memory", lambda: 1e9)
    with pytest.raises(error, match=message):
        linkage(np.broadcast_to(NAN, shape), method, metric)


WORDS = np.broadcast_to(np.array("text", object), (10**6, 100))


@pytest.mark.parametrize(
    "call",
    [linkage, hierarchy.linkage, pdist, AgglomerativeClustering().fit],
    ids=["linkage", "scipy", "pdist", "sklearn"],
)
@pytest.mark.parametrize(
    "form",
    [
        lambda: WORDS,
        lambda: [["text"] * 100] * 10**6,
        lambda: np.ma.array(WORDS),
        lambda: pd.DataFrame(WORDS[:, :1], dtype=object),
        lambda: np.broadcast_to(NAN, WORDS.shape),
    ],
    ids=["objects", "lists", "masked", "frame", "floats"],
)
def test_a_job_too_large_is_refused_unconverted(monkeypatch, form, call):
    """Converting or reading a value would raise another error."""
    monkeypatch.setattr(limits, "available_memory", lambda: 1e8)
    with pytest.raises(MemoryError, match="1,000,000"):
        call(form())


def test_too_many_sparse_rows_are_refused_before_they_are_indexed():
    with pytest.raises(ValueError, match="at most 2,147,483,647 rows"):
        linkage(sparse.coo_array((2**40, 3)))


def test_scipys_callable_is_not_run_for_a_job_too_large(monkeypatch):
    monkeypatch.setattr(limits, "available_memory", lambda: 1e8)
    with pytest.raises(MemoryError, match="callable"):
        hierarchy.linkage(np.ones((10**4, 1)), metric=lambda u, v: 1 / 0)


def test_fingerprints_of_any_dtype_are_counted_as_bits(monkeypatch):
    monkeypatch.setattr(limits, "available_memory", lambda: 2e9)
    bits, counts = (np.broadcast_to(np.uint8(entry), (10**6, 2048)) for entry in (1, 2))
    admit(identify(bits, "jaccard"), read_method("single"))
    with pytest.raises(MemoryError, match="1,000,000 x 2,048"):
        admit(identify(counts, "jaccard"), read_method("single"))


def peak_bytes(*arguments, **options):
    linkage(*arguments, **options)  # compiling allocates too
    tracemalloc.start()
    try:
        linkage(*arguments, **options)
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize("method", naive.METHODS)
def test_memory_grows_no_faster_than_the_rows(method):
    rows = np.random.default_rng(1).random((8000, 4))
    small, large = (peak_bytes(rows[:n], method, savememory="on") for n in (2000, 8000))
    assert large < 5 * small


@pytest.mark.parametrize("dtype", [np.float64, np.float32])
def test_single_linkage_streams_a_read_only_memmap(tmp_path, dtype):
    y = pdist(np.random.default_rng(2).random((2500, 2)), dtype=dtype)
    y.tofile(tmp_path / "y")
    mapped = np.memmap(tmp_path / "y", dtype, "r")
    assert peak_bytes(mapped, savememory="on") < y.nbytes / 4
    for method in "single", "average":
        assert_same_bits(linkage(mapped, method), linkage(y.astype(np.float64), method))
