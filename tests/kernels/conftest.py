"""The two devices that GPU tests run on: the mock card, and a real one where there is one."""

import os
from importlib import import_module

import pytest

from gpuclust.agglomerate.thresholds import Thresholds
from gpuclust.cli import check
from gpuclust.device import choice as device
from tests import mock_card as mock
from tests.kernels.sources import SMALL_SWEEPS

# Small enough that inputs of these sizes take every route and cross every kind of boundary.
_EMULATED_SIZES = check.Sizes(rows=141, many_rows=523)
_SMALL_CONSTANTS = {
    "agglomerate.route.THRESHOLDS": Thresholds(
        few_rows=16,
        most_matrix_clusters=150,
        sequential_clusters=24,
        quick_scan=0,
        patience=0,
        few_clusters=32,
        thin_clusters=64,
    ),
    "tiles.row_sets.SHORTEST_SIDE": 56,
    "metrics.compact.WIDEST_COPY_BYTES": 0,
    "partition.medoids.search.MOST_SQUARE_ROWS": 16,
    "search.screen_choice.FEWEST_PRODUCTS": 2**22,
    "search.screen_choice.ROWS_A_COLUMN": 2,
    "backend.folded_bands.ROWS_A_FOLD": 20,
    "kernels.launch.ITEMS_A_LAUNCH": 128,
    "kernels.launch.PAIRS_A_LAUNCH": 4096,
    "kernels.distances.TUNED_WORK": 2**19,
    "kernels.distances.GENERIC_WORK": 2**19,
    "kernels.sweep.STRIP": 64,
    "kernels.selection.FEWEST_VALUES_A_WARP": 128,
    **SMALL_SWEEPS,
}

if not mock.missing_tools() and not mock.has_real_driver():
    mock.intercept_runtime()  # at collection, before any test can import CuPy


@pytest.fixture(scope="session")
def toolchain():
    if missing := mock.missing_tools():
        reason = f"the GPU proofs need g++ and a CUDA extra; missing: {', '.join(missing)}"
        (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)(reason)


@pytest.fixture
def mock_card(toolchain, monkeypatch):
    """Makes `device="gpu"` the mock card, and gives its `Card`. `plug_in` changes its model."""
    if mock.has_real_driver():
        pytest.skip("the mock card cannot share a process with NVIDIA's driver")
    card = mock.plug_in()
    monkeypatch.setattr(card, "watches_races", True)
    yield card
    mock.unplug()


@pytest.fixture
def emulator(mock_card, monkeypatch):
    """The mock card with thresholds and sizes that suit it. Gives CuPy."""
    for name, value in _SMALL_CONSTANTS.items():
        monkeypatch.setattr(f"gpuclust.{name}", value)
    monkeypatch.setattr(check, "SIZES", _EMULATED_SIZES)
    return import_module("cupy")


@pytest.fixture(params=["emulated", pytest.param("card", marks=pytest.mark.card)])
def gpu(request):
    """The GPU back end, on each device in turn. Only the card may be missing in CI."""
    is_rehearsal = "MOCK_CARD_REHEARSAL" in os.environ  # of bench/on_gpu.sh
    if request.param == "emulated" or is_rehearsal:
        request.getfixturevalue("emulator")
    elif not device.gpu_count():
        pytest.skip("there is no GPU")
    backend = device.open_gpu()
    assert not isinstance(backend, str), backend
    return backend


@pytest.fixture
def small_scratch(gpu, monkeypatch):
    """Cuts the work into many bands and tiles."""
    monkeypatch.setattr("gpuclust.kernels.memory.MOST_SCRATCH_BYTES", 30011)
