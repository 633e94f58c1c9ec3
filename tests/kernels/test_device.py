"""What a call does when the GPU is missing or unusable, and the commands that report on it."""

import os
import sys
import warnings
from types import SimpleNamespace

import numpy as np
import pytest

import gpuclust
from gpuclust.cli import check, main
from gpuclust.cpu_fallback.backend import CPU
from gpuclust.device import choice as device

_LARGE_JOB = 10 * device.GPU_WORTHWHILE_WORK


@pytest.fixture(autouse=True)
def fresh_process(monkeypatch):
    monkeypatch.delenv("GPUCLUST_DEVICE", raising=False)
    _has_cores(monkeypatch, 1)
    device.warn_once.cache_clear()
    device.open_gpu.cache_clear()
    yield
    device.open_gpu.cache_clear()


def _assert_unusable(cause):
    with pytest.warns(RuntimeWarning, match=cause) as heard:
        for _ in range(2):
            assert device.choose_backend("auto", _LARGE_JOB) is CPU
    assert len(heard) == 1
    with pytest.raises(ValueError, match=cause):
        device.choose_backend("gpu", 0)


def test_a_machine_without_a_gpu_uses_the_cpu_quietly(monkeypatch, capsys):
    monkeypatch.setattr(device, "ask_driver", lambda: (0, 0))
    with warnings.catch_warnings(action="error"):
        assert device.choose_backend("auto", _LARGE_JOB) is CPU
    assert (main(["info"]), main(["check"])) == (0, 1)
    out, err = capsys.readouterr()
    assert "the CPU, because no GPU works" in out
    assert "no NVIDIA GPU was found" in err


@pytest.mark.parametrize(("status", "cause"), [(803, "CUDA error 803"), (3, "fork")])
def test_a_driver_that_does_not_start_is_reported(monkeypatch, status, cause):
    monkeypatch.setattr(device, "ask_driver", lambda: (status, 0))
    _assert_unusable(cause)


def test_missing_packages_are_named(monkeypatch):
    monkeypatch.setattr(device, "ask_driver", lambda: (0, 1))
    monkeypatch.delitem(sys.modules, "gpuclust.kernels.backend", raising=False)
    monkeypatch.setitem(sys.modules, "cupy", None)
    _assert_unusable("cupy.*cuda13")


def test_a_gpu_that_computes_wrongly_is_not_used(emulator, monkeypatch):
    """As if the card took its fragments in another order."""
    from gpuclust.kernels import backend

    packed = backend.packed
    monkeypatch.setattr(backend, "packed", lambda *side, as_rows: packed(*side, as_rows=False))
    _assert_unusable("wrong dot products")


def test_a_card_older_than_the_t4_is_refused(emulator, monkeypatch):
    volta = SimpleNamespace(compute_capability="70")
    monkeypatch.setattr(emulator.cuda, "Device", lambda device: volta)
    _assert_unusable("T4 or newer")


def test_the_gpu_offers_all_that_the_cpu_does(gpu):
    assert {name for name in dir(CPU) if not name.startswith("_")} <= set(dir(gpu))


def _has_cores(monkeypatch, cores):
    monkeypatch.setattr(device, "limits", SimpleNamespace(thread_count=lambda: cores))


_JOBS = {
    "ward": lambda X: gpuclust.linkage(X, "ward"),
    "tree": lambda X: gpuclust.linkage(X[:, :3], "ward"),
    "average": lambda X: gpuclust.linkage(X, "average"),
    "cityblock": lambda X: gpuclust.linkage(X, "single", "cityblock"),
    "pdist": gpuclust.pdist,
    "nearest": lambda X: gpuclust.pdist2(X, X, smallest=1),
}


@pytest.mark.parametrize(
    ("model", "cores", "on_gpu"),
    [
        ("H100", 64, set(_JOBS)),
        ("T4", 2, set(_JOBS)),
        ("T4", 16, {"ward", "nearest", "tree"}),
        ("GeForce", 16, {"ward", "nearest", "tree"}),
        ("GeForce", 32, {"ward", "nearest"}),
        ("GeForce", 192, set()),
    ],
)
def test_auto_weighs_the_card_against_the_cores(mock_card, monkeypatch, model, cores, on_gpu):
    X, openings = np.random.default_rng(0).random((9, 64)), []

    def opens_gpu(call, *arguments):
        openings.clear()
        call(*arguments)
        return bool(openings)

    mock_card.plug_in(model)
    _has_cores(monkeypatch, cores)
    with monkeypatch.context() as patch:
        patch.setattr(device, "open_gpu", lambda: openings.append(model) or CPU)
        patch.setattr(device, "GPU_WORTHWHILE_WORK", 0)
        assert {name for name, job in _JOBS.items() if opens_gpu(job, X)} == on_gpu
        assert opens_gpu(device.choose_backend, "gpu", 1)
        assert opens_gpu(device.choose_backend, "auto", 1, True)


def test_auto_takes_the_gpu_for_large_jobs_only(gpu):
    assert device.choose_backend("auto", _LARGE_JOB).xp is gpu.xp
    assert device.choose_backend("auto", 1, data_on_gpu=True).xp is gpu.xp
    assert device.choose_backend("auto", 1) is CPU


@pytest.mark.skipif(not hasattr(os, "fork"), reason="there is no fork")
def test_a_forked_child_leaves_its_parents_gpu_alone(run_python):
    printed = run_python("""
        import functools, os
        from gpuclust.device import choice as device

        device.ask_driver = functools.cache(lambda: (0, 1))
        for has_started in False, True:
            if has_started:
                device.open_gpu()
            if os.fork() == 0:
                print("fork" in str(device.open_gpu()))
                raise SystemExit
            os.wait()
    """)
    assert printed.split() == ["False", "True"]


def test_info_describes_the_gpu(gpu, capsys):
    assert main(["info"]) == 0
    assert "compute capability" in capsys.readouterr().out


def test_check_reports_a_single_wrong_bit(emulator, monkeypatch, capsys):
    def off_by_an_ulp(X, device, progress):
        y = gpuclust.pdist(X, device=device)
        y[7] = np.nextafter(y[7], 0) if device == "gpu" else y[7]
        return y

    sound = check.cases()[0]
    monkeypatch.setattr(check, "cases", lambda: [sound])
    assert main(["check"]) == 0
    monkeypatch.setattr(check, "cases", lambda: [sound, sound._replace(job=off_by_an_ulp)])
    assert main(["check"]) == 1
    out = capsys.readouterr().out
    assert "values differ; entry 7 " in out
    assert "1 of 2 jobs" in out
