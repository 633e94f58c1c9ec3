"""gpuclust pdist DATA [--metric METRIC] [-o FILE] [options]

The pairs are in the order (1, 2), (1, 3), ..., (2, 3), ... A .npy output is
filled in place, and may be larger than memory.

examples:
  gpuclust pdist cells.npy --metric cosine --output y.npy
  gpuclust pdist plants.csv --names species --metric gower --square
  gpuclust linkage y.npy --method average
"""

import argparse
from contextlib import nullcontext
from typing import Any

import numpy as np

import gpuclust
from gpuclust.cli import log
from gpuclust.cli.arguments import add_job_arguments, add_metric
from gpuclust.cli.files.writing import (
    ARRAY_FORMATS,
    Result,
    check_size,
    extension_of,
    mapped_vector,
    write_result,
)
from gpuclust.cli.job import Job, as_job
from gpuclust.cli.source import DISTANCE_HEADER
from gpuclust.jit.decorators import Array
from gpuclust.pairs.condensed import pair_count
from gpuclust.runtime.limits import require_memory


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--square", action="store_true", help="write the n x n matrix")
    parser.add_argument("--float32", action="store_true", help="round them, for half the size")
    add_metric(parser, takes_distances=False)
    add_job_arguments(parser, "the distances", ARRAY_FORMATS)


def _result(y: Array, names: Any, is_square: bool) -> Result:
    if not is_square:
        return Result({"y": y, "labels": names}, lambda: [(DISTANCE_HEADER, y)], "row")
    D = gpuclust.squareform(y, "matrix").astype(y.dtype, copy=False)

    def columns() -> list[tuple[str, Array]]:
        # The empty corner tells a reader that the first row and column are names.
        if names is None:
            return [(f"row_{k + 1}", row) for k, row in enumerate(D)]
        return [("", names), *zip(names.to_pylist(), D, strict=True)]

    return Result({"D": D, "labels": names}, columns)


@as_job
def run(job: Job) -> None:
    arguments = job.arguments
    source, path = job.read(takes_distances=False), arguments.output
    n, dtype = source.n, np.dtype(np.float32 if arguments.float32 else np.float64)
    is_mapped = extension_of(path) == ".npy" and not arguments.square and n > 1
    size = dtype.itemsize * pair_count(n)
    check_size(path, dtype.itemsize * n * n if arguments.square else size)
    held = 0 if is_mapped else size + arguments.square * n * n * (8 + 4 * arguments.float32)
    route = f"{log.size(size)} of distances, {'straight to disk' if is_mapped else 'in memory'}"
    task, work = f"pdist of {source.describe()}", source.all_pairs_work
    job.begin(task, route, held + 2 * 8 * n * source.d, work, job.wants_gpu(work))
    if arguments.square:
        require_memory(held, f"A square matrix of {n:,} rows")
    is_filling = is_mapped and job.is_first
    keywords = {**job.keywords("missing"), "dtype": dtype, "comm": job.ranks}
    with mapped_vector(path, pair_count(n), dtype) if is_filling else nullcontext() as out:
        y = gpuclust.pdist(source.X, source.metric or "euclidean", out=out, **keywords)
    if job.is_first and not is_mapped:
        write_result(path, _result(y, source.dataset.names, arguments.square))
