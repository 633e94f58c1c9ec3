"""A job with a checkpoint cuts its sweeps into tasks, which take other calls of a back end."""

import numpy as np
import pytest

import gpuclust
from gpuclust.kernels import check
from gpuclust.runtime.backend import TaskSize
from tests.replay import assert_same_bits


@pytest.mark.parametrize("offset", [0, 1e7], ids=["coarse", "exact"])
def test_a_job_with_a_checkpoint_gives_the_bits_of_the_cpu(gpu, monkeypatch, tmp_path, offset):
    n, calls, sweep_across = check.SIZES.rows, [], gpu.sweep_across
    X = np.random.default_rng(0).standard_normal((n, 37)) + offset * (np.arange(n) % 3)[:, None]
    size = TaskSize(n * n * 37 // 9, reuses_pairs=True)  # as in a sweep that a CPU began
    monkeypatch.setattr(type(gpu), "task_size", lambda _: size)
    monkeypatch.setattr("gpuclust.agglomerate.schedule.QUICK_SCAN", 0)
    monkeypatch.setattr(
        type(gpu), "sweep_across", lambda _, *args: calls.append(sweep_across(*args))
    )
    Z = gpuclust.linkage(X, "ward", device="gpu", checkpoint=tmp_path / "job")
    assert calls
    assert_same_bits(Z, gpuclust.linkage(X, "ward", device="cpu"))
