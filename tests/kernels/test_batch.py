"""A job with a checkpoint cuts its sweeps into tasks, which take other calls of a back end."""

import numpy as np
import pytest

import gpuclust
from gpuclust.kernels import check
from tests.replay import assert_same_bits


@pytest.mark.parametrize("offset", [0, 1e7], ids=["coarse", "exact"])
def test_a_job_with_a_checkpoint_gives_the_bits_of_the_cpu(gpu, monkeypatch, tmp_path, offset):
    n, calls, sweep_across = check.SIZES.rows, [], gpu.sweep_across
    X = np.random.default_rng(0).standard_normal((n, 37)) + offset * (np.arange(n) % 3)[:, None]
    monkeypatch.setattr("gpuclust.batch.batch.GPU_WORK", n * n * 37 // 9)
    monkeypatch.setattr(
        type(gpu), "sweep_across", lambda _, *args: calls.append(sweep_across(*args))
    )
    Z = gpuclust.linkage(X, "ward", device="gpu", checkpoint=tmp_path / "job")
    assert calls
    assert_same_bits(Z, gpuclust.linkage(X, "ward", device="cpu"))
