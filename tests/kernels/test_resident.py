"""Input that is on the GPU stays there, and gives what the same values give on the host."""

import numpy as np
import pytest

import gpuclust
from gpuclust import distance
from tests.kernels.emulation.device_array import DeviceArray
from tests.replay import assert_same_bits

X = np.random.default_rng(0).integers(-99, 99, (70, 37))


@pytest.fixture
def fetched(emulator, monkeypatch):
    """The size of each copy to the host."""
    sizes, get = [], DeviceArray.get
    gpuclust.pdist(X[:2], device="gpu")  # opening the device makes copies of its own
    monkeypatch.setattr(
        DeviceArray, "get", lambda self, out=None: sizes.append(self.size) or get(self, out)
    )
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


@pytest.mark.parametrize(
    ("data", "metric", "message"),
    [
        ([[0, 1], [np.nan, 2], [3, 4]], None, "NaN.* row 1, column 0"),
        ([[1, 1], [0, 0], [3, 4]], "cosine", "row 1 of X is all zeros"),
        ([[1e-30], [2e-30], [4e-30], [1e300]], None, "greatest magnitude, 1e\\+300"),
        ([1, -1, 1], None, "row 0 and row 2 is negative"),
    ],
)
def test_bad_values_get_the_hosts_errors(gpu, data, metric, message):
    values = np.array(data, float)
    for given, device in (values, "cpu"), (gpu.put(values), "gpu"):
        with pytest.raises(ValueError, match=message):
            gpuclust.linkage(given, "single", metric, device=device)
