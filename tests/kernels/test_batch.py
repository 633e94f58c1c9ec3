"""A job with a checkpoint cuts its sweeps into tasks, which take other calls of a back end."""

import shutil

import numpy as np
import pytest

import gpuclust
from gpuclust.backend.protocol import TaskSize
from gpuclust.cli import check
from tests.batch.jobs import Job, watch_inheritance
from tests.batch.test_other_schedule import stop_halfway
from tests.replay import assert_same_bits
from tests.routes import tune


@pytest.mark.parametrize("offset", [0, 1e7], ids=["quantised", "exact"])
def test_a_job_with_a_checkpoint_gives_the_bits_of_the_cpu(gpu, monkeypatch, tmp_path, offset):
    n, calls, sweep_across = check.SIZES.rows, [], gpu.sweep_across
    X = np.random.default_rng(0).standard_normal((n, 37)) + offset * (np.arange(n) % 3)[:, None]
    size = TaskSize(n * n * 37 // 9, reuses_pairs=True)  # as in a sweep that a CPU began
    monkeypatch.setattr(type(gpu), "task_size", lambda _: size)
    tune(monkeypatch, quick_scan=0)
    monkeypatch.setattr(
        type(gpu), "sweep_across", lambda _, *args: calls.append(sweep_across(*args))
    )
    Z = gpuclust.linkage(X, "ward", device="gpu", checkpoint=tmp_path / "job")
    assert calls
    assert_same_bits(Z, gpuclust.linkage(X, "ward", device="cpu"))


@pytest.mark.parametrize(
    ("method", "form"), [("single", "rows"), ("ward", "rows"), ("average", "y")]
)
def test_the_merges_of_another_schedule_are_taken_over(gpu, monkeypatch, tmp_path, method, form):
    job = Job(np.random.default_rng(0).standard_normal((check.SIZES.rows, 3)), method, form)
    with monkeypatch.context() as patch:
        patch.setenv("GPUCLUST_DEVICE", "cpu")
        tune(patch, thin_searches=23)
        stop_halfway(patch, job, folder := tmp_path / "stopped", share=0)
    inherited = watch_inheritance(monkeypatch)
    expected = job.run(device="cpu", checkpoint=shutil.copytree(folder, tmp_path / "copy"))
    assert_same_bits(job.run(device="gpu", checkpoint=folder), expected)
    assert inherited[0] == inherited[1] > 0
