"""The choice of device, on made-up machines with no GPU and with one that does not start."""

import sys
from functools import cache

import pytest

from gpuclust import linkage, pdist, pdist2
from gpuclust.cpu_fallback.backend import CPU
from gpuclust.device import choice as device

X = [[0], [1]]


@pytest.fixture(autouse=True)
def fresh_machine(monkeypatch):
    monkeypatch.delenv("GPUCLUST_DEVICE", raising=False)
    monkeypatch.setattr(device, "ask_driver", lambda: (0, 0))
    for name in "open_gpu", "warn_once":
        monkeypatch.setattr(device, name, cache(getattr(device, name).__wrapped__))


@pytest.mark.parametrize("work", [linkage, pdist, lambda X, **options: pdist2(X, X, **options)])
def test_gpu_never_falls_back(monkeypatch, work):
    with pytest.raises(ValueError, match=r"no NVIDIA GPU was found.*pip install"):
        work(X, device="gpu")
    monkeypatch.setenv("GPUCLUST_DEVICE", "GPU")
    with pytest.raises(ValueError, match="no NVIDIA GPU was found"):
        work(X)
    assert work(X, device="cpu").max() >= 1


def test_a_wrong_name_says_where_it_came_from(monkeypatch):
    with pytest.raises(ValueError, match="unknown device 'cuda'"):
        pdist(X, device="cuda")
    monkeypatch.setenv("GPUCLUST_DEVICE", "cuda")
    with pytest.raises(ValueError, match="unknown GPUCLUST_DEVICE 'cuda'"):
        pdist(X)


def test_auto_is_silent_without_a_gpu(recwarn):
    assert device.choose_backend("auto", 1e15) is CPU
    assert not recwarn


def test_auto_warns_once_of_a_gpu_that_a_large_job_cannot_use(monkeypatch, recwarn):
    monkeypatch.setattr(device, "ask_driver", lambda: (0, 1))
    monkeypatch.setitem(sys.modules, "gpuclust.kernels.backend", None)
    assert device.choose_backend("auto", 10) is CPU
    assert not recwarn
    assert device.choose_backend("auto", 1e15) is device.choose_backend(None, 1e15) is CPU
    (warning,) = recwarn
    assert "a GPU is present, but" in str(warning.message)
