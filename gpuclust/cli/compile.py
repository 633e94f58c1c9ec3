"""gpuclust compile"""

import argparse
import os
import time
from functools import partial

from gpuclust.cli import check
from gpuclust.device import choice
from gpuclust.jit.compiler import cache_folder
from gpuclust.runtime.progress import duration
from gpuclust.warm_up.calls import GROUPS
from gpuclust.warm_up.processes import run_everywhere

_MOST_GPU_PROCESSES = 4  # each takes a share of the card's memory


def _compile_for(device: str, **limit: int) -> None:
    """`gpuclust check`'s jobs reach the metrics and inputs that a wheel leaves out."""
    rest = [partial(case.run, device) for case in check.cases()]
    run_everywhere([*GROUPS, *rest], {"GPUCLUST_DEVICE": device, "GPUCLUST_COMPILE": "1"}, **limit)


def run(arguments: argparse.Namespace) -> int:
    if (folder := cache_folder()) is None or not os.access(folder, os.W_OK):
        raise ValueError("no folder for kernels is writable: name one in NUMBA_CACHE_DIR")
    _compile_for("cpu")
    has_gpu = choice.read_device(None) != "cpu" and not isinstance(choice.open_gpu(), str)
    if has_gpu:
        _compile_for("gpu", most=_MOST_GPU_PROCESSES)
    took = duration(time.monotonic() - arguments.started)
    print(f"Compiled for this CPU{' and GPU' * has_gpu} in {took}. The CPU's cache is {folder}.")
    return 0
