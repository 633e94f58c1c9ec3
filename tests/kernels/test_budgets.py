"""What a call may ask of the card and of the host, counted on the mock card.

`linkage` runs with its thresholds scaled as at a million rows. Input that is on the GPU must stay
there, and give what the same values give on the host.
"""

import numpy as np
import pytest

import gpuclust
from bench.counts import count
from gpuclust import distance, hierarchy
from gpuclust.cpu_fallback.backend import CPU
from gpuclust.device.choice import open_gpu
from gpuclust.pairs.formulas import Euclidean
from gpuclust.pairs.points import Points
from gpuclust.search import probe
from tests.replay import assert_same_bits
from tests.tree.shapes import balanced

FEW, MANY = (2003, 3), (503, 37)  # rows and columns, for a k-d tree and for sweeps
# No thread may run a million instructions. Threads grow longer with the rows, so here it is less.
LONGEST_THREAD = 250_000


def assert_rounds_keep_to(counts, launches, waits):
    """The budgets are for each round, and include a share of what comes before and after them."""
    assert counts["same_bits"]
    assert 0 < counts["longest_thread"] <= LONGEST_THREAD
    assert counts["launches"] <= launches * counts["rounds"]
    assert counts["synchronisations"] <= waits * counts["rounds"]


@pytest.mark.parametrize(
    ("method", "shape", "options", "launches", "waits"),
    [
        ("single", FEW, {}, 80, 8),
        ("complete", FEW, {}, 70, 6),
        ("average", FEW, {}, 80, 8),
        ("weighted", FEW, {}, 80, 8),
        ("ward", FEW, {}, 35, 3.5),
        ("single", MANY, {}, 110, 15),
        ("complete", MANY, {}, 330, 30),
        ("average", MANY, {"metric": "cosine"}, 80, 9),
        ("weighted", MANY, {"metric": "correlation"}, 80, 9),
        ("ward", MANY, {"dtype": "float32"}, 80, 9),
    ],
    ids=str,
)
def test_linkage_stays_on_the_card(mock_card, method, shape, options, launches, waits):
    counts = count(method, *shape, **options)
    assert_rounds_keep_to(counts, launches, waits)
    assert counts["bytes_input"] <= counts["bytes_up"] <= 1.2 * counts["bytes_input"]
    # A wait reads a number or two. Waits have their own budget, and do not grow with the rows.
    in_arrays = counts["bytes_down"] - 10 * counts["synchronisations"]
    assert counts["bytes_Z"] <= counts["bytes_down"]
    assert in_arrays <= 1.2 * counts["bytes_Z"]
    assert not counts["host_passes_at"]
    assert not counts["host_passes_before_and_after"]


@pytest.mark.parametrize(
    ("method", "shape", "up", "down", "launches", "waits"),
    [
        ("average", MANY, 120, 280, 290, 30),
        ("weighted", MANY, 120, 280, 290, 30),
        ("centroid", FEW, 1, 100, 120, 12),
        ("median", MANY, 1, 280, 140, 20),
    ],
    ids=str,
)
def test_merges_that_come_one_at_a_time_copy_little_each(
    mock_card, method, shape, up, down, launches, waits
):
    """The host makes those. It needs the rows only for centres, which may cross once each way.

    On noise, the mean Euclidean distance lets one cluster swallow the others, and rounds grow thin.
    """
    counts, merges = count(method, *shape), shape[0] - 1
    assert_rounds_keep_to(counts, launches, waits)
    assert counts["bytes_up"] - counts["bytes_input"] <= up * merges
    rows_down = counts["bytes_input"] * (method in ("centroid", "median"))
    assert counts["bytes_down"] - rows_down <= down * merges


X = np.random.default_rng(0).integers(-99, 99, (70, 37))


@pytest.fixture
def fetched(emulator, monkeypatch):
    """The size of each copy to the host, but for single numbers."""
    sizes, get = [], emulator.ndarray.get
    gpuclust.pdist(X[:2], device="gpu")  # opening the device makes copies of its own

    def noted(array, *more, **named):
        sizes.extend([array.size] * bool(array.ndim))
        return get(array, *more, **named)

    monkeypatch.setattr(emulator.ndarray, "get", noted)
    return sizes


@pytest.mark.parametrize("dtype", [np.float32, np.int8])
@pytest.mark.parametrize("pdist", [gpuclust.pdist, distance.pdist])
def test_pdist_copies_no_rows(emulator, fetched, pdist, dtype):
    y = pdist(emulator.asarray(X, dtype), "cosine")
    assert sum(fetched) <= len(X)
    assert_same_bits(y.get(), pdist(X, "cosine", device="cpu"))


@pytest.mark.parametrize("form", ["rows", "vector"])
def test_linkage_copies_neither_rows_nor_distances(emulator, fetched, form):
    data = X.astype(np.float32) if form == "rows" else gpuclust.pdist(X, device="cpu")
    Z = gpuclust.linkage(emulator.asarray(data))
    assert 0 < max(fetched) < data.size // 4
    assert_same_bits(Z, gpuclust.linkage(data, device="cpu"))


LABELS, Z = np.arange(len(X)) % 3, balanced(len(X))
CALLS = {
    "silhouette": lambda data, metric: gpuclust.silhouette(data, LABELS, metric),
    "cophenet": lambda data, metric: np.r_[gpuclust.cophenet(Z, data, metric)],
    "representatives": lambda data, metric: 1.0 * gpuclust.representatives(data, LABELS, metric),
}


@pytest.mark.parametrize("form", ["euclidean", "cosine", "vector", "precomputed"])
@pytest.mark.parametrize("call", CALLS)
def test_checks_copy_neither_rows_nor_distances(emulator, fetched, call, form):
    y = gpuclust.pdist(X, device="cpu")
    data = {"vector": y, "precomputed": gpuclust.squareform(y)}.get(form, X.astype(np.float32))
    metric = None if form == "vector" else form
    found = CALLS[call](emulator.asarray(data), metric)
    assert 0 < sum(fetched) < data.size // 3
    assert_same_bits(found, CALLS[call](data, metric))


@pytest.mark.parametrize("metric", ["euclidean", "cosine"])
def test_medoids_and_the_choice_of_k_copy_no_rows(emulator, fetched, metric):
    wide = np.tile(X, 8).astype(np.float32)
    there = emulator.asarray(wide)
    found = gpuclust.evalclusters(there, [2, 3], "kmedoids", metric)
    drawn = gpuclust.plot.silhouette(there, LABELS, metric)
    assert max(fetched) < wide.size // 3
    expected = gpuclust.evalclusters(wide, [2, 3], "kmedoids", metric)
    assert_same_bits(found.silhouettes, expected.silhouettes)
    assert_same_bits(drawn.values, gpuclust.silhouette(wide, LABELS, metric))


@pytest.mark.parametrize(
    ("form", "method"), [("vector", "kmedoids"), ("vector", "diana"), ("rows", "kmeans")]
)
def test_k_is_chosen_alike_in_either_memory(emulator, form, method):
    data = X * 1.0 if form == "rows" else gpuclust.pdist(X, device="cpu")
    found = gpuclust.evalclusters(emulator.asarray(data), [2, 3], method)
    assert_same_bits(found.silhouettes, gpuclust.evalclusters(data, [2, 3], method).silhouettes)


def test_the_least_negative_distance_is_refused_and_minus_zero_is_not(gpu):
    with pytest.raises(ValueError, match="row 0 and row 2 is negative"):
        gpuclust.linkage(gpu.put(np.float32([-0.0, -1e-45, 1])))
    y = np.float32([-0.0, 1e-45, 3e-45])
    assert_same_bits(gpuclust.linkage(gpu.put(y)), gpuclust.linkage(y, device="cpu"))


def test_the_leaf_order_copies_only_distances(emulator, fetched):
    wide = np.tile(X, 4)
    order = gpuclust.optimalleaforder(Z, emulator.asarray(wide, np.float32))
    assert sum(fetched) <= len(X) ** 2 < wide.size
    assert np.array_equal(order, gpuclust.optimalleaforder(Z, wide))


def test_scipys_linkage_leaves_a_square_matrix_on_the_device(emulator, fetched):
    D = distance.cdist(X, X, device="cpu")
    found = hierarchy.linkage(emulator.asarray(D), metric="precomputed")
    assert max(fetched) < D.size // 8
    assert_same_bits(found, hierarchy.linkage(D, metric="precomputed"))


@pytest.mark.parametrize("most_bytes", [0, 2**28])
def test_pdist2_takes_one_table_from_each_memory(emulator, fetched, monkeypatch, most_bytes):
    monkeypatch.setattr("gpuclust.metrics.compact.WIDEST_COPY_BYTES", most_bytes)
    D = gpuclust.pdist2(emulator.asarray(X, np.float32), 3.5 * X[:9])
    assert not fetched
    assert_same_bits(D.get(), gpuclust.pdist2(X, 3.5 * X[:9], device="cpu"))


@pytest.mark.parametrize(
    ("data", "metric", "message"),
    [
        ([[0, 1], [np.nan, 2], [3, 4]], None, "NaN.* row 1, column 0"),
        ([[1, 1], [0, 0], [3, 4]], "cosine", "row 1 of X is all zeros"),
        ([[1e-30], [2e-30], [4e-30], [1e300]], None, "greatest magnitude, 1e\\+300"),
        ([1, -1, 1], None, "row 0 and row 2 is negative"),
        ([[0, 1], [2, 0]], "precomputed", "row 0, column 1 is 1.0 and row 1, column 0 is 2.0"),
        ([[0, 1], [1, 3]], "precomputed", "diagonal, but row 1 has 3.0"),
        ([[0, 1, 2], [1, 0, 3], [2, 3, 0]], None, "may hold distances"),
        ([[0, 1, 2], [2, 0, 3], [4, 5, 0]], None, "least value on its diagonal"),
    ],
)
def test_bad_values_get_the_hosts_errors(gpu, data, metric, message):
    values = np.array(data, float)
    for given, device in (values, "cpu"), (gpu.put(values), "gpu"):
        with pytest.raises(ValueError, match=message):
            gpuclust.linkage(given, "single", metric, device=device)


def test_a_lower_triangle_is_condensed_where_it_lies(emulator):
    y = gpuclust.pdist(X, device="cpu")
    triangle = emulator.asarray(np.tril(gpuclust.squareform(y)))
    assert_same_bits(gpuclust.linkage(triangle, metric="precomputed"), gpuclust.linkage(y))
    with pytest.raises(ValueError, match="one side of its diagonal"):
        gpuclust.linkage(triangle)


@pytest.mark.parametrize(
    "form",
    [np.asfortranarray, np.int8, lambda X: np.float32(X * 1e-43), lambda X: X.astype(">f8")],
    ids=["by columns", "integers", "subnormal", "big-endian"],
)
def test_rows_are_prepared_alike_on_either_device(gpu, form):
    rows = form(np.vstack([X[:, :3], -0.0 * X[:5, :3], X[:9, :3]]))
    on_cpu, on_gpu = (gpuclust.linkage(rows, device=device) for device in ("cpu", "gpu"))
    assert_same_bits(on_gpu, on_cpu)


@pytest.mark.parametrize("spread", [0, 1e-4, 1])
def test_the_probes_agree_with_the_cpus_and_copy_no_rows(emulator, fetched, monkeypatch, spread):
    monkeypatch.setattr(probe, "FEWEST_ROWS", 1)
    rng = np.random.default_rng(0)
    rows = np.outer(rng.integers(9, size=2100), np.arange(9)) + spread * rng.normal(size=(2100, 9))
    points, gpu = Points(rows, Euclidean()), open_gpu()
    for ask in probe.lies_flat, probe.has_tight_groups:
        assert ask(gpu, gpu.put(points)) == ask(CPU, points)
    assert not fetched
