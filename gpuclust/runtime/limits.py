"""The cores and memory that this process may use."""

import math
import os
from collections.abc import Iterator
from contextvars import ContextVar
from functools import cache
from pathlib import Path
from typing import NamedTuple

SYSTEM_ROOT = Path("/")  # the folder that holds proc/ and sys/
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


def _cgroups(root: Path, controller: str) -> Iterator[Path]:
    """This process's control group and those above it: a limit on any of them binds."""
    for entry in _words(root / "proc/self/cgroup"):
        controllers, _, name = entry.partition(":")[2].partition(":")
        if not controllers or controller in controllers.split(","):
            group, top = Path(name.lstrip("/")), root / "sys/fs/cgroup" / controllers
            yield from (top / path for path in (group, *group.parents))


@cache
def _cpu_quota(root: Path) -> float:
    quotas = [math.inf]
    for group in _cgroups(root, "cpu"):
        version_1 = _words(group / "cpu.cfs_quota_us") + _words(group / "cpu.cfs_period_us")
        words = _words(group / "cpu.max") or version_1
        if len(words) == 2 and words[0].isdigit():
            quotas.append(math.ceil(int(words[0]) / int(words[1])))
    return min(quotas)


def thread_count() -> int:
    """Every core that the process may use, unless the environment asks for fewer."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    ranks = sharing.get().cores
    limits = [max((cores or 1) // ranks, 1), max(_cpu_quota(SYSTEM_ROOT) / ranks, 1)]
    for name in "NUMBA_NUM_THREADS", "OMP_NUM_THREADS":
        outermost = os.environ.get(name, "").split(",")[0].strip()
        if outermost.isdigit() and int(outermost) > 0:
            limits.append(int(outermost))
    return int(min(limits))


@cache
def _memory_limits(root: Path) -> list[tuple[Path, str]]:
    """Each control group's limit file, and the field of its memory.stat that counts against it."""
    kinds = ("memory.max", "anon"), ("memory.high", "anon"), ("memory.limit_in_bytes", "total_rss")
    found = [(group / name, field) for group in _cgroups(root, "memory") for name, field in kinds]
    return [(path, field) for path, field in found if _words(path)]


def available_memory() -> float:
    """Bytes that can be taken without swapping, or being refused, throttled or killed."""
    import psutil  # small calls never ask, and so are spared its import

    left = psutil.virtual_memory().available
    for path, field in _memory_limits(SYSTEM_ROOT):
        limit = "".join(_words(path))
        if limit.isdigit() and int(limit) < _NO_LIMIT:
            stat = _words(path.with_name("memory.stat"))
            in_use = int(stat[stat.index(field) + 1]) if field in stat else 0
            left = min(left, int(limit) - in_use)
    left /= sharing.get().node
    if hasattr(psutil, "RLIMIT_AS"):  # the system enforces `ulimit -v` and `ulimit -d`
        process = psutil.Process()
        for kind, field in (psutil.RLIMIT_AS, "vms"), (psutil.RLIMIT_DATA, "data"):
            if (most := process.rlimit(kind)[0]) != psutil.RLIM_INFINITY:
                left = min(left, most - getattr(process.memory_info(), field))
    return max(left, 0)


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
        advice = f"About {math.isqrt(int(2 * available / itemsize)):,} rows would fit. {advice}"
        require_memory(needed, f"{job} on {n:,} rows", advice)
