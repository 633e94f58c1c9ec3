"""Transfers, and work under a limit on the device's memory."""

import gc

import numpy as np
import pytest

import gpuclust
from gpuclust.cli import check
from gpuclust.pairs.formulas import Euclidean
from gpuclust.pairs.points import Points


@pytest.fixture
def pool(gpu):
    gc.collect()
    pool = gpu.xp.get_default_memory_pool()
    pool.free_all_blocks()
    yield pool
    pool.set_limit(size=0)


def _rows(n, d):
    return np.random.default_rng(0).standard_normal((n, d))


def test_an_array_that_a_record_holds_twice_stays_one_array(gpu):
    rows = _rows(3, 2)
    first, second = gpu.put((Points(rows, Euclidean(2.0)), rows))
    assert first.rows is second
    assert gpu.put(first).rows is second
    first, second = gpu.get((first, second))
    assert first.rows is second
    assert np.array_equal(second, rows)
    assert first.pair == Euclidean(2.0)


def test_rows_on_another_card_are_copied_to_the_current_one(emulator):
    from gpuclust.kernels import memory

    with emulator.cuda.Device(1):
        elsewhere = emulator.asarray(rows := _rows(5, 2))
    here = memory.put(elsewhere)
    assert here.device.id == emulator.cuda.runtime.getDevice()
    assert np.array_equal(here.get(), rows)


@pytest.mark.filterwarnings("ignore::gpuclust.NonEuclideanWarning")
def test_results_do_not_depend_on_the_memory_and_all_of_it_comes_back(gpu, pool):
    """The limit is under the size of y, so only tiles fit, and the matrix stays on the host."""
    n = 4 * check.SIZES.rows
    gpu.release()
    X, before = _rows(n, 23), pool.total_bytes()
    pool.set_limit(size=before + 3 * n * n)
    for job in (
        lambda device: gpuclust.pdist(X, device=device),
        lambda device: gpuclust.pdist2(X, X[:99], smallest=3, device=device)[1],
        lambda device: gpuclust.linkage(X, "ward", device=device),
        lambda device: gpuclust.linkage(X, "ward", ("minkowski", 1), device=device),
    ):
        assert np.array_equal(job("gpu"), job("cpu"))
        assert pool.total_bytes() == before


def test_a_job_that_cannot_fit_is_a_memory_error_and_leaves_the_device_usable(gpu, pool):
    X = _rows(check.SIZES.rows, 3)
    # A limit does not apply to the free parts of blocks in use, so the job must outgrow those too.
    too_many = _rows(len(X) + pool.free_bytes() // X[0].nbytes, 3)
    pool.set_limit(size=pool.total_bytes() + 2 * too_many.nbytes)
    with pytest.raises(MemoryError):
        gpuclust.linkage(too_many, "ward", device="gpu")
    pool.set_limit(size=0)
    on_gpu, on_cpu = (gpuclust.linkage(X, "ward", device=device) for device in ("gpu", "cpu"))
    assert np.array_equal(on_gpu, on_cpu)
