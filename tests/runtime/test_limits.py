"""Cores and memory, read from made-up /proc and cgroup folders."""

import os
import re
import sys
from types import SimpleNamespace

import pytest

from gpuclust.runtime import limits

VERSION_2 = "0::/pod/job"
VERSION_1 = "4:memory:/job\n3:cpu,cpuacct:/job\n1:name=systemd:/other"


@pytest.fixture
def machine(tmp_path, monkeypatch):
    """16 cores and 8,192,000,000 free bytes, under the cgroup files that a test gives."""
    monkeypatch.setattr(limits, "SYSTEM_ROOT", tmp_path)
    monkeypatch.setattr("psutil.virtual_memory", lambda: SimpleNamespace(available=8_192_000_000))
    monkeypatch.delattr("psutil.RLIMIT_AS", raising=False)
    monkeypatch.setattr(os, "sched_getaffinity", lambda process: range(16), raising=False)
    for name in "NUMBA_NUM_THREADS", "OMP_NUM_THREADS":
        monkeypatch.delenv(name, raising=False)

    def build(membership, files):
        files = {f"sys/fs/cgroup/{name}": text for name, text in files.items()}
        for name, text in {"proc/self/cgroup": membership, **files}.items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_text(f"{text}\n")

    return build


def _quota(microseconds):
    folder = "cpu,cpuacct/job"
    return {f"{folder}/cpu.cfs_quota_us": microseconds, f"{folder}/cpu.cfs_period_us": 100000}


@pytest.mark.parametrize(
    ("membership", "files", "threads"),
    [
        ("", {}, 16),
        (VERSION_2, {"pod/job/cpu.max": "max 100000"}, 16),
        (VERSION_2, {"pod/job/cpu.max": "250000 100000"}, 3),
        (VERSION_2, {"pod/job/cpu.max": "10000 100000"}, 1),
        (VERSION_2, {"pod/job/cpu.max": "6400000 100000"}, 16),
        (VERSION_2, {"pod/job/cpu.max": "800000 100000", "pod/cpu.max": "200000 100000"}, 2),
        (VERSION_2, {"cpu.max": "400000 100000", "other/cpu.max": "100000 100000"}, 4),
        (VERSION_1, _quota(-1), 16),
        (VERSION_1, _quota(500000), 5),
    ],
)
def test_threads_follow_the_tightest_quota(machine, membership, files, threads):
    machine(membership, files)
    assert limits.thread_count() == threads


@pytest.mark.parametrize("name", ["NUMBA_NUM_THREADS", "OMP_NUM_THREADS"])
@pytest.mark.parametrize(
    ("text", "threads"), [("3", 3), (" 4,2", 4), ("99", 16), ("0", 16), ("", 16), ("many", 16)]
)
def test_the_environment_can_only_lower_the_threads(machine, monkeypatch, name, text, threads):
    monkeypatch.setenv(name, text)
    assert limits.thread_count() == threads


@pytest.mark.parametrize(
    ("membership", "files", "available"),
    [
        (VERSION_2, {"pod/job/memory.max": "max"}, 8_192_000_000),
        (VERSION_2, {"pod/job/memory.max": 900, "pod/job/memory.stat": "anon 100\nfile 700"}, 800),
        (VERSION_2, {"pod/job/memory.max": 900, "pod/memory.max": 500}, 500),
        (VERSION_2, {"pod/memory.max": "max", "pod/memory.high": 700}, 700),
        (VERSION_2, {"pod/memory.high": 700, "pod/memory.stat": "anon 750"}, 0),
        (VERSION_1, {"memory/job/memory.limit_in_bytes": 2**63 - 4096}, 8_192_000_000),
        (
            VERSION_1,
            {"memory/memory.limit_in_bytes": 900, "memory/memory.stat": "rss 1\ntotal_rss 300"},
            600,
        ),
    ],
)
def test_memory_is_what_the_tightest_limit_leaves(machine, membership, files, available):
    machine(membership, files)
    assert limits.available_memory() == available


def test_a_refusal_says_what_is_needed_and_what_would_fit(machine):
    machine(VERSION_2, {"pod/memory.max": 4 * 10**8})
    limits.require_matrix_memory(10_000, "the job")
    wanted = "the job on 20,000 rows needs 1.60 GB .* 0.40 GB is available. About 10,000 rows"
    with pytest.raises(MemoryError, match=wanted):
        limits.require_matrix_memory(20_000, "the job")


@pytest.mark.skipif(sys.platform != "linux", reason="other systems may not enforce these limits")
@pytest.mark.parametrize(("kind", "field"), [("AS", "VmSize"), ("DATA", "VmData")])
def test_a_job_over_a_ulimit_is_refused_before_it_starts(run_python, kind, field):
    code = f"""
        import resource, numpy as np
        from gpuclust import pdist

        status = open("/proc/self/status").read().split()
        limit = 1024 * int(status[status.index("{field}:") + 1]) + 3 * 10**8
        resource.setrlimit(resource.RLIMIT_{kind}, (limit, limit))
        try:
            pdist(np.zeros((10_000, 1)), device="cpu")
        except MemoryError as error:
            print(error)
    """
    assert re.search(r"needs 0.40 GB of memory, and 0.(2.|30) GB is available", run_python(code))
