"""What checkpoints cost, and what a second MPI rank gains."""

import os
import subprocess
import sys
import tempfile
import time
from functools import partial
from pathlib import Path

import numpy as np
from scipy.spatial.distance import pdist

import gpuclust
from bench.case import Case
from bench.data import rows
from bench.timing import Timed

_RUNS = 3


def _on_ranks(count, method, path):
    """The library call's least time, on one-thread ranks, without starting them."""
    launch = [Path(sys.executable).with_name("mpiexec"), "-n", str(count)]
    program = [sys.executable, "-m", "bench.batch", path.name, method]
    environment = {**os.environ, "NUMBA_NUM_THREADS": "1"}
    seconds = float(subprocess.check_output([*launch, *program], env=environment))
    Z = np.load(tree := Path(f"{path.name}.npy"))
    tree.unlink()
    return Timed(seconds, Z)


def _rank_main(path, method):
    from mpi4py import MPI

    X, world, times = np.load(path), MPI.COMM_WORLD, []
    gpuclust.linkage(X[:3001], method, comm=world)
    for _ in range(_RUNS):
        world.Barrier()
        started = time.perf_counter()
        Z = gpuclust.linkage(X, method, comm=world)
        times.append(time.perf_counter() - started)
    if world.rank == 0:
        np.save(f"{path}.npy", Z)
        print(min(times))


def _saved(kind, n, d):
    file = tempfile.NamedTemporaryFile(suffix=".npy")  # noqa: SIM115
    np.save(file.name, rows(kind, n, d))
    return file


def _in_turn(method, data):
    """Runs with and without a checkpoint alternate, and the least counts: noise would hide 5%."""
    times, trees = {True: [], False: []}, {}
    while len(times[False]) < _RUNS or sum(times[False]) < 10:
        for is_saved in True, False:
            with tempfile.TemporaryDirectory(dir=".") as folder:
                started = time.perf_counter()
                Z = gpuclust.linkage(data, method, checkpoint=folder if is_saved else None)
                times[is_saved].append(time.perf_counter() - started)
            trees[is_saved] = Z
    return [Timed(min(times[key]), trees[key]) for key in (True, False)]


def _checkpointed(name, make, method):
    def measured():
        gpuclust.linkage(data := make(), method)
        return _in_turn(method, data)

    return Case(
        f"with a checkpoint: {method}, {name}",
        measured,
        lambda both: both[0],
        _same_bits,
        {"without": lambda both: both[1]},
        speedup=1 / 1.05,
    )


def _same_bits(_, Z, other):
    return Z.tobytes() == other.tobytes()


CASES = [
    *(
        Case(
            f"on two ranks: {method}, {kind} 50,021 x 128",
            partial(_saved, kind, 50_021, 128),
            partial(_on_ranks, 2, method),
            _same_bits,
            {"one rank": partial(_on_ranks, 1, method)},
            speedup=1.7,
        )
        for kind, method in (("embeddings", "ward"), ("gaussian", "single"))
    ),
    *(
        _checkpointed(f"{kind} {n:,} x {d}", partial(rows, kind, n, d), method)
        for kind, n, d, method in (
            ("uniform", 1_000_003, 3, "single"),
            ("uniform", 1_000_003, 3, "ward"),
            ("uniform", 100_003, 3, "average"),
            ("embeddings", 50_021, 128, "ward"),
            ("gaussian", 30_011, 64, "centroid"),
            ("gaussian", 20_011, 128, "complete"),
        )
    ),
    _checkpointed("y of 20,011 rows", lambda: pdist(rows("gaussian", 20_011, 5)), "average"),
]

if __name__ == "__main__":
    _rank_main(*sys.argv[1:])
