"""Runs a formula over a range of items, a thread for each, on CuPy's current stream.

Long work goes out in slices, which keeps within the limits on a grid and lets Ctrl-C through.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any

import cupy
import numpy as np
from numba import cuda

from gpuclust.jit.decorators import formula
from gpuclust.jit.hints import natural
from gpuclust.kernels.compiler import flatten, kernel_for

WARP = 32
# A block of this many threads can launch whatever the kernel, which may take 255 registers each.
BLOCK_THREADS = 256
WARPS = BLOCK_THREADS // WARP
# Fewer items than this go a warp to a block, which spreads them over all the multiprocessors.
_FEW_ITEMS = 2**15
# A launch takes twice the threads that an H100 holds. An item may be a whole search, and a pair is
# far less work, so a launch takes more pairs.
ITEMS_A_LAUNCH = 2**19
PAIRS_A_LAUNCH = 2**23


def paced[Step](steps: Iterable[Step]) -> Iterator[Step]:
    """Stay one step ahead of the device: it never idles, and no wait is longer than a step."""
    running = None
    for index, step in enumerate(steps):
        if index:
            queued = cupy.cuda.Event(disable_timing=True)
            queued.record()
            if running is not None:
                running.synchronize()
            running = queued
        yield step


def run_blocks(
    kernel: Callable[..., None],
    blocks: int,
    threads: int,
    most: int,
    parameters: Sequence[Any],
    shared_mem: int = 0,
) -> None:
    """Launch `kernel(first_block, *parameters)` on at most `most` blocks at a time."""
    for first in paced(range(0, blocks, most)):
        grid = (min(most, blocks - first),)
        kernel(grid, (threads,), (first, *parameters), shared_mem=shared_mem)


def _run(
    wrap: Callable[..., Any],
    body: Callable[..., None],
    shape: tuple[int, int, int],
    arguments: tuple[Any, ...],
) -> None:
    """`shape` is the blocks, the threads of each, and the most blocks of one launch."""
    if shape[0]:
        parameters: list[Any] = []
        kind = flatten(arguments, parameters)
        run_blocks(kernel_for(wrap, body, kind, cupy.cuda.runtime.getDevice()), *shape, parameters)


@formula
def thread_of_block() -> int:
    """With its range known, indices made from it need no tests of their sign."""
    return cuda.threadIdx.x & (BLOCK_THREADS - 1)


def _over_range(body: Callable[..., None]) -> Callable[..., None]:
    def kernel(first_block: int, job: tuple[Any, ...]) -> None:
        count, arguments = job
        item = (first_block + cuda.blockIdx.x) * cuda.blockDim.x + cuda.threadIdx.x
        if item < count:
            body(item, *arguments)

    return kernel


def _over_grid(body: Callable[..., None]) -> Callable[..., None]:
    def kernel(first_block: int, grid: tuple[Any, ...]) -> None:
        outer, inner, across, arguments = grid
        block, thread = np.uint64(first_block + cuda.blockIdx.x), thread_of_block()
        down: Any = np.int64(block // np.uint64(across))  # unsigned, to spare tests of signs
        along = np.int64(block) - down * across
        i, j = natural(down * WARPS + thread // WARP), natural(along * WARP + thread % WARP)
        if i < outer and j < inner:
            body(i, j, *arguments)

    return kernel


def _over_blocks(body: Callable[..., None]) -> Callable[..., None]:
    def kernel(first_block: int, arguments: tuple[Any, ...]) -> None:
        body(first_block + cuda.blockIdx.x, *arguments)

    return kernel


def each(body: Callable[..., None], count: int, *arguments: Any) -> None:
    """Run `body(item, *arguments)` for every item in `range(count)`, in any order."""
    threads = WARP if count < _FEW_ITEMS else BLOCK_THREADS // 2
    shape = -(-count // threads), threads, ITEMS_A_LAUNCH // threads
    _run(_over_range, body, shape, (count, arguments))


def each_pair(body: Callable[..., None], outer: int, inner: int, *arguments: Any) -> None:
    """Run `body(i, j, *arguments)` over a grid, in any order. A warp takes neighbours in j."""
    across = -(-inner // WARP)
    shape = -(-outer // WARPS) * across, BLOCK_THREADS, PAIRS_A_LAUNCH // BLOCK_THREADS
    _run(_over_grid, body, shape, (outer, inner, across, arguments))


def each_block(body: Callable[..., None], blocks: int, most: int, *arguments: Any) -> None:
    """Run `body(block, *arguments)` on all BLOCK_THREADS threads of each block."""
    _run(_over_blocks, body, (blocks, BLOCK_THREADS, most), arguments)
