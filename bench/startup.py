"""Whole processes, from start to exit: an import, a first call ever, and a call from the cache."""

import os
import subprocess
import sys
import tempfile
from functools import partial

import gpuclust
from bench.case import Case
from bench.data import rows

_CALL = (
    "import gpuclust; from bench.data import rows; "
    "print(gpuclust.linkage(rows('gaussian', {n}, {d}), {method!r})[-1, 2])"
)


def _run(code, is_cold, _):
    with tempfile.TemporaryDirectory() as empty:
        environment = {**os.environ, "NUMBA_CACHE_DIR": empty} if is_cold else None
        return subprocess.check_output([sys.executable, "-c", code], env=environment, text=True)


def _calls(n, d, method):
    def top_height():
        return gpuclust.linkage(rows("gaussian", n, d), method)[-1, 2]

    for name, is_cold, seconds in ("first call", True, 10), ("later process", False, 1.5):
        yield Case(
            f"{name}, {method} {n:,} x {d}",
            top_height,
            partial(_run, _CALL.format(n=n, d=d, method=method), is_cold),
            lambda expected, printed, _: float(printed) == expected,
            seconds=seconds,
        )


CASES = [
    Case(
        "import gpuclust",
        lambda: None,
        partial(_run, "import gpuclust; print(gpuclust.__version__)", False),
        lambda _, printed, __: printed.strip() == gpuclust.__version__,
        seconds=0.5,
    ),
    *_calls(150, 4, "ward"),
    *_calls(5003, 3, "single"),
    *_calls(5003, 3, "ward"),
    *_calls(5003, 3, "average"),
    *_calls(3001, 64, "ward"),
]
