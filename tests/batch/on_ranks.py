"""Run under mpiexec by test_ranks.py. Each rank compares what the ranks give with its own."""

import shutil
import sys
import warnings
from pathlib import Path

import numpy as np
import pytest
from mpi4py import MPI
from scipy.sparse import csr_array

import gpuclust
from gpuclust.backend.protocol import TaskSize
from gpuclust.batch import batch, saver
from gpuclust.cpu_fallback.backend import CPU
from gpuclust.metrics import compact
from gpuclust.runtime import limits
from gpuclust.runtime.launcher import launched_ranks
from tests.batch.jobs import (
    JOBS,
    PLAIN,
    SPARSE,
    Stopped,
    root_of_cityblock,
    run_until,
    watch_inheritance,
)
from tests.batch.test_format import JOBS as KEPT_JOBS
from tests.batch.test_format import KEPT
from tests.batch.test_other_schedule import stop_halfway
from tests.replay import assert_same_bits
from tests.routes import tune

WORLD = launched_ranks()


def first_ranks(count):
    return WORLD.Split(0 if WORLD.rank < count else MPI.UNDEFINED)


def linkage_has_the_same_bits(patch, folder):
    rng = np.random.default_rng(WORLD.rank)  # ranks differ as devices do
    patch.setattr(CPU, "kd_order", lambda rows, depth: rng.permutation(len(rows)))
    patch.setattr(CPU, "filter_precision", lambda columns: (32000.0 / 50**WORLD.rank, 2.0**-10))
    comms = [first_ranks(count) for count in (1, 2, 3)]
    for job in JOBS.values():
        job.steer(patch)
        expected = job.run()
        for comm in filter(None, comms):
            size = TaskSize(48000, reuses_pairs=comm.size != 2 or job.data is PLAIN)
            patch.setattr(CPU, "task_size", lambda size=size: size)
            assert_same_bits(job.run(comm=comm), expected)


def pdist_has_the_same_bits(patch, folder):
    JOBS["ward, quantised"].steer(patch)
    holed = PLAIN.copy()
    holed[70, 1] = np.nan
    jobs = (holed, "euclidean"), (SPARSE, "cosine"), (PLAIN, root_of_cityblock), (PLAIN[:2], "l1")
    patch.setattr(compact, "WIDEST_COPY_BYTES", 0)
    for X, metric in *jobs, (PLAIN.astype(np.float32), "cosine"):
        for dtype in np.float64, np.float32:
            y = gpuclust.pdist(X, metric, dtype=dtype, comm=WORLD)
            if WORLD.rank:
                assert y is None
            else:
                assert y.tobytes() == gpuclust.pdist(X, metric, dtype=dtype).tobytes()


def a_job_resumes_on_any_number_of_ranks(patch, folder):
    comms, save, left = [first_ranks(count) for count in (2, 3, 1)], saver.Saver.save, [0]

    def save_and_stop(*arguments):
        left[0] -= 1
        if left[0]:
            return True
        save(*arguments)
        raise SystemExit(143)

    patch.setattr(saver.Saver, "save", save_and_stop)
    for name, job in JOBS.items():
        job.steer(patch)
        checkpoint, expected = gpuclust.Checkpoint(folder / name, every=0), job.run()
        for comm, chances in zip([*comms, WORLD], [2, 3, 4, -1], strict=True):
            left[0] = chances
            if comm and chances > 0:
                with pytest.raises(SystemExit, match="143"):
                    job.run(comm=comm, checkpoint=checkpoint)
            elif comm:
                assert_same_bits(job.run(comm=comm, checkpoint=checkpoint), expected)


def ranks_take_over_the_merges_of_another_schedule(patch, folder):
    inherited = watch_inheritance(patch)

    def resume(job, stopped):
        """Alone from a copy, and then together, with one more stop."""
        own = shutil.copytree(stopped, folder / f"{stopped.name} {WORLD.rank}")
        expected, count = job.run(checkpoint=own), inherited[-1]
        WORLD.Barrier()
        with pytest.raises(RuntimeError if WORLD.rank else Stopped):
            if run_until(patch, job, stopped, 1, comm=WORLD)[0] is None:
                raise Stopped
        assert_same_bits(job.run(comm=WORLD, checkpoint=stopped), expected)
        assert inherited[-1] == count > 0

    for name in "equal rows", "ward":
        if WORLD.rank == 0:
            shutil.copytree(KEPT / "1" / name, folder / name)
        WORLD.Barrier()
        resume(KEPT_JOBS[name][0], folder / name)
    for name in "average, lists", "ward, y", "complete, tree":
        JOBS[name].steer(patch)
        if WORLD.rank == 0:
            stop_halfway(patch, JOBS[name], folder / name)
        WORLD.Barrier()
        tune(patch, thin_searches=5)
        resume(JOBS[name], folder / name)


def the_input_is_hashed_once(patch, folder):
    calls, fingerprint = [], batch.fingerprint
    patch.setattr(batch, "fingerprint", lambda *a, **k: calls.append(a) or fingerprint(*a, **k))
    gpuclust.linkage(PLAIN, comm=WORLD, checkpoint=gpuclust.Checkpoint(folder, every=0))
    assert len(calls) == 1


def an_error_on_one_rank_is_raised_on_all(patch, folder):
    with pytest.raises(ValueError, match="on rank 1: .*wart" if WORLD.rank != 1 else "wart"):
        gpuclust.linkage(PLAIN, "wart" if WORLD.rank == 1 else "ward", comm=WORLD)
    with pytest.raises(ValueError, match="comm does not go with sparse distances"):
        gpuclust.linkage(csr_array(np.eye(3, k=1)), metric="precomputed", comm=WORLD)
    with pytest.raises(ValueError, match="ranks 0 and 2 have different data"):
        gpuclust.linkage(PLAIN + (WORLD.rank == 2), comm=WORLD)
    job, sweep = JOBS["ward, quantised"], CPU.sweep
    job.steer(patch)
    with pytest.MonkeyPatch.context() as failing:
        failing.setattr(CPU, "sweep", (lambda *_: np.empty(2**55)) if WORLD.rank == 2 else sweep)
        with pytest.raises(MemoryError):
            job.run(comm=WORLD)
    assert_same_bits(job.run(comm=WORLD), job.run())


def ranks_share_the_cores(patch, folder):
    seen = []

    def noted(ZI, ZJ):
        seen.append(limits.thread_count())
        return root_of_cityblock(ZI, ZJ)

    patch.setattr(limits.os, "sched_getaffinity", lambda _: set(range(7)), raising=False)
    patch.setattr(limits, "_cpu_quota", lambda root: 64)
    for name in "NUMBA_NUM_THREADS", "OMP_NUM_THREADS":
        patch.delenv(name, raising=False)
    gpuclust.linkage(PLAIN[:9], metric=noted, comm=WORLD)
    assert (set(seen), limits.thread_count()) == ({2}, 7)
    own = {2 * WORLD.rank, 2 * WORLD.rank + 1, 9 + WORLD.rank}  # as when the launcher binds them
    patch.setattr(limits.os, "sched_getaffinity", lambda _: own)
    gpuclust.linkage(PLAIN[:9], metric=noted, comm=WORLD)
    assert seen[-1] == 3


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    with pytest.MonkeyPatch.context() as monkeypatch:
        globals()[sys.argv[1]](monkeypatch, Path(sys.argv[2]))
    print(f"rank {WORLD.rank} passed\n", end="")
