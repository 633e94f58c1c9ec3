import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from scipy.sparse import csr_array
from scipy.spatial import distance

from gpuclust import cluster, linkage, pdist, representatives, summarize
from gpuclust.partition import joining
from gpuclust.runtime import slices

RNG = np.random.default_rng(0)
X, NEW = RNG.normal(size=(60, 5)) + 1, RNG.normal(size=(40, 5)) * 3
LABELS = 2 * np.digitize(X[:, 0], [0, 0.5, 1, 2.4])
LABELS[LABELS == 0] = -1


def by_updates(method, to_new, D):
    """Merge a cluster's members one at a time by Lance-Williams, and follow a new row's value."""
    power = 2 if method in ("centroid", "ward") else 1
    V = np.block([[D, to_new[:, None]], [to_new, 0]]) ** power
    for size, b in enumerate(range(1, len(D)), 1):
        V[0] = {
            "single": np.minimum(V[0], V[b]),
            "complete": np.maximum(V[0], V[b]),
            "average": (size * V[0] + V[b]) / (size + 1),
            "centroid": (size * V[0] + V[b] - size * V[0, b] / (size + 1)) / (size + 1),
            "ward": ((size + 1) * V[0] + 2 * V[b] - V[0, b]) / (size + 2),
        }[method.removesuffix(".D")]
    return V[0, -1] ** (1 / power)


def assert_joins_as_the_method(summary, new, method, metric):
    clusters = [X[label == LABELS] for label in (2, 4, 6, 8)]
    between = [(distance.cdist(NEW, C, metric), distance.cdist(C, C, metric)) for C in clusters]
    heights = np.array([[by_updates(method, row, D) for row in rows] for rows, D in between])
    expected, least = 2 + 2 * heights.argmin(axis=0), heights.min(axis=0)
    assert_array_equal(summary.predict(new), expected)
    for limit in np.outer(np.sort(least)[[5, 20]], [1 - 1e-9, 1 + 1e-9]).flat:
        assert_array_equal(summary.predict(new, max_distance=limit), expected * (least <= limit))


@pytest.mark.parametrize("method", ["single", "complete", "average", "centroid", "ward", "ward.D"])
@pytest.mark.parametrize("metric", ["euclidean", "sqeuclidean", "cosine"])
def test_predict_joins_as_the_method_would(monkeypatch, method, metric):
    if method in ("centroid", "ward") and metric != "euclidean":
        metric = "cityblock"
    monkeypatch.setattr(slices, "ENTRIES_A_STEP", 100)
    summary = pickle.loads(pickle.dumps(summarize(X, LABELS, method, metric)))
    assert_joins_as_the_method(summary, NEW, method, metric)


@pytest.mark.parametrize("method", ["single", "complete", "average"])
def test_one_row_alone_gets_the_label_that_it_has_among_others(method):
    """Bounds cannot tell these clusters apart: the rows of each pair differ by rounding."""
    summary = summarize(np.vstack([X, X + 1e-9]), np.append(LABELS, (LABELS * 5).clip(-1)), method)
    saved = pickle.dumps(summary)
    alone = [summary.predict(row[None], max_distance=6)[0] for row in NEW]
    assert_array_equal(alone, summary.predict(NEW, max_distance=6))
    assert {2, 10} < set(alone)
    assert pickle.dumps(summary) == saved  # it gained nothing that suits only this processor


def far_groups(gap, spread):
    """Clusters of many sizes in two groups, with rows in no cluster, and some new rows."""
    rng = np.random.default_rng(1)
    labels = rng.permutation(np.repeat([-1, 1, 2, 3, 4, 5, 6], [40, 128, 5, 200, 150, 1, 333]))
    centres = spread * rng.normal(size=(7, 40)) + gap * (np.arange(7) % 2)[:, None]
    rows = centres[labels] + rng.normal(size=(len(labels), 40))
    return rows, labels, rows[:30] + rng.normal(size=(30, 40))


@pytest.mark.parametrize(
    ("method", "fold"), [("single", np.min), ("complete", np.max), ("average", np.mean)]
)
@pytest.mark.parametrize(("gap", "spread"), [(0, 0), (1e4, 0.1), (1e4, 3), (1e12, 3)])
def test_one_row_alone_agrees_with_brute_force(method, fold, gap, spread):
    rows, labels, new = far_groups(gap, spread)
    summary = summarize(rows, labels, method)
    for row in new[:, None]:
        heights = [fold(distance.cdist(row, rows[labels == c])) for c in range(1, 7)]
        label, least = 1 + np.argmin(heights), min(heights)
        assert summary.predict(row) == label
        for share in 0.5, 1 - 1e-9, 1 + 1e-9, 2:
            assert summary.predict(row, max_distance=least * share) == label * (share > 1)


def test_bounds_settle_a_clear_row_however_far_apart_the_groups_lie(monkeypatch):
    rows, labels, new = far_groups(1e4, 3)
    is_large = np.isin(labels, [1, 3, 4, 6])
    summary = summarize(rows[is_large], labels[is_large])
    monkeypatch.setattr(joining, "_measure_four", None)
    found = [summary.predict(row[None])[0] for row in new[is_large[:30]]]
    assert_array_equal(found, labels[:30][is_large[:30]])


@pytest.mark.parametrize("form", [np.asarray, pdist])
def test_a_cluster_numbered_0_is_not_dropped_in_silence(form):
    labels = np.repeat([1, 0, 2], 20)
    rows = form(X + 5 * labels[:, None])
    with pytest.warns(UserWarning, match="the 20 rows labelled 0 .* pass noise=-1"):
        assert "left_out=20" in repr(summarize(rows, labels))
    assert summarize(rows, labels, noise=0).left_out == 20
    assert summarize(rows, labels, noise=-1).left_out == 0


def test_rows_that_a_cut_leaves_out_draw_no_warning():
    labels = cluster(linkage(X, "average"), min_size=5)
    assert summarize(X, labels).left_out == np.count_nonzero(labels == 0) > 10


@pytest.mark.parametrize("method", ["complete", "ward"])
def test_rows_that_are_prepared_with_the_new_ones(method):
    def euclidean(u, V):
        return distance.cdist(u, V)

    assert_joins_as_the_method(summarize(X, LABELS, method, euclidean), NEW, method, "euclidean")
    sparse = pickle.loads(pickle.dumps(summarize(csr_array(X), LABELS, method)))
    assert_joins_as_the_method(sparse, csr_array(NEW), method, "euclidean")


def test_a_copy_of_equal_members_joins_them_at_0():
    summary = summarize(X[:2].repeat(7, axis=0), np.repeat([1, 2], 7), "centroid")
    assert summary.predict(X[:3], max_distance=0).tolist() == [1, 2, 0]


def test_the_table_and_its_names():
    frame = pd.DataFrame(X, index=[f"row {i}" for i in range(60)], columns=list("abcde"))
    summary = summarize(frame, LABELS)
    table, medoids = summary.to_frame(), representatives(X, LABELS)[1:]
    assert table.index.tolist() == [2, 4, 6, 8]
    assert table["size"].tolist() == np.bincount(LABELS.clip(0))[2::2].tolist()
    assert table["representative"].tolist() == medoids.tolist()
    assert table["name"].tolist() == frame.index[medoids].tolist()
    with pytest.raises(ValueError, match="same columns, in one order"):
        summary.predict(frame[list("edcba")])


def test_a_far_row_gets_a_label_that_no_cluster_has():
    rows, new = np.c_[[0.0, 9.0]], [[1], [99]]
    assert summarize(rows, ["a", "b"]).predict(new, max_distance=2).tolist() == ["a", 0]
    assert summarize(rows, [0, 1], noise=-1).predict(new, max_distance=2).tolist() == [0, -1]


@pytest.mark.parametrize("metric", ["euclidean", "seuclidean"])
def test_later_changes_to_x_do_not_count(metric):
    rows = np.c_[[0.0, 9.0]]
    summary = summarize(rows, [1, 2], "single", metric)
    rows[:] = rows[::-1]
    assert summary.predict([[1]]).tolist() == [1]


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: summarize(X, LABELS, "weighted"), 'use method="average"'),
        (lambda: summarize(X, LABELS, "median"), 'use method="centroid"'),
        (lambda: summarize(X, LABELS[1:]), "one entry for each of 60 rows"),
        (lambda: summarize(pdist(X), LABELS).predict(NEW), "only their distances"),
        (lambda: summarize(X, LABELS).predict(NEW[0]), "reshape"),
        (lambda: summarize(X, LABELS).predict(NEW[:, :4]), "same columns"),
        (lambda: summarize(X, LABELS).predict(NEW * np.nan), "new has a missing value"),
        (lambda: summarize(X, LABELS).predict(NEW * 1e200), "row 0 of new .* overflows"),
        (lambda: summarize(X, LABELS).predict(NEW, max_distance=-1), "at least 0"),
        (lambda: summarize(X, LABELS, metric="cosine").predict(NEW * 0), "row 0 of new is all"),
    ],
)
def test_bad_input(call, message):
    with pytest.raises(ValueError, match=message):
        call()
