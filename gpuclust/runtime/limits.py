"""The cores and memory that this process may use."""

import math
import os
from collections.abc import Iterator
from contextvars import ContextVar
from functools import cache
from pathlib import Path
from typing import NamedTuple

_PROC, _CGROUP_ROOT = Path("/proc"), Path("/sys/fs/cgroup")
# Asking the system takes about 0.1 ms, which only matters to calls that need less than this.
_ALWAYS_AVAILABLE = 2**25
_NO_LIMIT = 2**62  # version 1 of control groups writes about 2^63 for none


class Sharing(NamedTuple):
    """How many MPI ranks, this one among them, use this node, and any of this process's cores."""

    node: int = 1
    cores: int = 1


_ALONE = Sharing()
sharing = ContextVar("sharing", default=_ALONE)


def _words(path: Path) -> list[str]:
    try:
        return path.read_text().split()
    except OSError:
        return []


def _cgroups(controller: str) -> Iterator[Path]:
    """This process's control group and those above it: a limit on any of them binds."""
    for entry in _words(_PROC / "self/cgroup"):
        controllers, _, name = entry.partition(":")[2].partition(":")
        if not controllers or controller in controllers.split(","):
            group = Path(name.lstrip("/"))
            yield from (_CGROUP_ROOT / controllers / path for path in (group, *group.parents))


@cache
def _cpu_quota() -> float:
    quotas = [math.inf]
    for group in _cgroups("cpu"):
        version_1 = _words(group / "cpu.cfs_quota_us") + _words(group / "cpu.cfs_period_us")
        words = _words(group / "cpu.max") or version_1
        if len(words) == 2 and words[0].isdigit():
            quotas.append(math.ceil(int(words[0]) / int(words[1])))
    return min(quotas)


def thread_count() -> int:
    """Every core that the process may use, unless the environment asks for fewer."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    ranks = sharing.get().cores
    limits = [max((cores or 1) // ranks, 1), max(_cpu_quota() / ranks, 1)]
    for name in "NUMBA_NUM_THREADS", "OMP_NUM_THREADS":
        outermost = os.environ.get(name, "").split(",")[0].strip()
        if outermost.isdigit() and int(outermost) > 0:
            limits.append(int(outermost))
    return int(min(limits))


def _field(path: Path, name: str) -> int | None:
    words = _words(path)
    return int(words[words.index(name) + 1]) if name in words else None


@cache
def _memory_limits() -> list[tuple[Path, str]]:
    """Each control group's limit file, and the field of its memory.stat that counts against it."""
    kinds = ("memory.max", "anon"), ("memory.high", "anon"), ("memory.limit_in_bytes", "total_rss")
    found = [(group / name, in_use) for group in _cgroups("memory") for name, in_use in kinds]
    return [(path, in_use) for path, in_use in found if _words(path)]


def _left_by_ulimit() -> float:
    """By `ulimit -v` and `ulimit -d`, on the systems that enforce them."""
    import psutil

    if not hasattr(psutil, "RLIMIT_AS"):
        return math.inf
    process = psutil.Process()
    kinds = (psutil.RLIMIT_AS, "vms"), (psutil.RLIMIT_DATA, "data")
    left = [
        limit - getattr(process.memory_info(), in_use)
        for kind, in_use in kinds
        if (limit := process.rlimit(kind)[0]) != psutil.RLIM_INFINITY
    ]
    return min(left, default=math.inf)


def available_memory() -> float:
    """Bytes that can be taken without swapping, or being refused, throttled or killed."""
    import psutil  # small calls never ask, and so are spared its import

    limits = [psutil.virtual_memory().available]
    for path, in_use in _memory_limits():
        words = _words(path)
        if words and words[0].isdigit() and int(words[0]) < _NO_LIMIT:
            limits.append(int(words[0]) - (_field(path.with_name("memory.stat"), in_use) or 0))
    return max(min(min(limits) / sharing.get().node, _left_by_ulimit()), 0)


def require_memory(needed: float, job: str, advice: str = "") -> None:
    """Fail before the work starts if `needed` more bytes cannot be had."""
    if needed > _ALWAYS_AVAILABLE and needed > (available := available_memory()):
        raise MemoryError(
            f"{job} needs {needed / 1e9:,.2f} GB of memory, and {available / 1e9:,.2f} GB is "
            f"available. {advice}".strip()
        )


def require_matrix_memory(n: int, job: str, advice: str = "", itemsize: int = 8) -> None:
    """`require_memory` for all pairs of n rows; the error says how many rows would fit."""
    needed = n * (n - 1) // 2 * itemsize
    if needed > _ALWAYS_AVAILABLE and needed > (available := available_memory()):
        fitting = math.isqrt(max(0, int(2 * available / itemsize)))
        require_memory(
            needed, f"{job} on {n:,} rows", f"About {fitting:,} rows would fit. {advice}"
        )
