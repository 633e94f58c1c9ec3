from contextlib import ExitStack

import numpy as np
import pytest
from threadpoolctl import threadpool_info, threadpool_limits

from gpuclust import linkage
from gpuclust.runtime import limits
from gpuclust.runtime.blas import blas_threads_for


def blas_threads():
    """Of NumPy's library, and of any other that gpuclust has found."""
    return min(pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "blas")


@pytest.fixture(autouse=True)
def four_blas_threads():
    if not any(pool["user_api"] == "blas" for pool in threadpool_info()):
        pytest.skip("this BLAS has no setting for its threads")
    with threadpool_limits(4, "blas"):
        yield


@pytest.mark.parametrize(
    ("products", "cores", "expected"), [(10**6, 8, 1), (10**15, 3, 3), (10**15, 8, 4)]
)
def test_the_work_the_cores_and_the_users_setting_all_bind(monkeypatch, products, cores, expected):
    monkeypatch.setattr(limits, "thread_count", lambda: cores)
    with blas_threads_for(products):
        assert blas_threads() == expected
    assert blas_threads() == 4


def test_callers_that_overlap_leave_the_setting_as_it_was():
    with ExitStack() as second, blas_threads_for(1):
        second.enter_context(blas_threads_for(1))
    assert blas_threads() == 4


def test_linkage_with_one_thread_gives_blas_one(monkeypatch):
    seen, eigh = [], np.linalg.eigh
    monkeypatch.setenv("NUMBA_NUM_THREADS", "1")
    monkeypatch.setattr(
        np.linalg, "eigh", lambda gram: (seen.append(blas_threads()), eigh(gram))[1]
    )
    linkage(np.random.default_rng(0).normal(size=(6000, 64)), device="cpu")
    assert seen == [1]
