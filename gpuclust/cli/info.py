"""gpuclust info"""

import argparse
import platform

import numba
import numpy as np

from gpuclust import __version__
from gpuclust.device import choice
from gpuclust.runtime import limits


def _choice(wanted: str, has_gpu: bool) -> str:
    if wanted == "cpu":
        return "the CPU, because GPUCLUST_DEVICE=cpu"
    if wanted == "gpu":
        return f"{'the GPU' if has_gpu else 'nothing, and fail'}, because GPUCLUST_DEVICE=gpu"
    if has_gpu:
        quicker = ", ".join(load.value for load in choice.Load if not choice.is_slower_on_gpu(load))
        large = f" and for large jobs ({quicker})" if quicker else ""
        return f"the GPU for GPU arrays{large}, and the CPU for the rest"
    return "the CPU, because no GPU works"


def run(arguments: argparse.Namespace) -> int:
    wanted, gpu = choice.read_device(None), choice.open_gpu()
    card = gpu if isinstance(gpu, str) else choice.describe_gpu()
    versions = f"Python {platform.python_version()}, NumPy {np.__version__}"
    print(f"gpuclust {__version__}, {versions}, Numba {numba.__version__}")
    memory = f"{limits.available_memory() / 1e9:.1f} GB available"
    print(f"CPU: {platform.machine()}, {limits.thread_count()} thread(s), {memory}")
    print(f"GPU: {card}")
    print(f"Calls use {_choice(wanted, not isinstance(gpu, str))}.")
    return 0
