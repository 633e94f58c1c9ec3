"""How a call is timed. It imports nothing of gpuclust, so that it can time a release too."""

import os
import statistics
import time
from collections.abc import Callable
from typing import Any, NamedTuple

from numba.core import event

# A call is repeated until it has had this long, and at least MIN_RUNS times unless it is slow.
ENOUGH_SECONDS = 1.0
SLOW_SECONDS = 4.0
MIN_RUNS, MAX_RUNS = 3, 201


class Timed(NamedTuple):
    """What a function returns that has timed itself."""

    seconds: float
    result: Any


def median_seconds(
    function: Callable[[Any], Any], data: Any, warm_up: bool, slow: float = SLOW_SECONDS
) -> tuple[float, Any]:
    times: list[float] = []
    while len(times) < MAX_RUNS:
        result = None  # or two results would count in the peak
        started = time.perf_counter()
        with event.install_recorder("numba:compile") as compiles:
            result = function(data)
        if isinstance(result, Timed):
            return result
        times.append(time.perf_counter() - started)
        # A slow first call is warm enough, unless it compiled or had to start CUDA.
        if warm_up and (
            times[0] < slow or compiles.buffer or os.getenv("GPUCLUST_DEVICE") == "gpu"
        ):
            times.clear()
        warm_up = False
        if sum(times) > (ENOUGH_SECONDS if len(times) >= MIN_RUNS else slow):
            break
    return statistics.median(times), result
