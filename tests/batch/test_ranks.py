"""Real ranks, started by a real mpiexec."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import gpuclust
from gpuclust.runtime.launcher import launched_ranks
from tests.batch.jobs import JOBS
from tests.conftest import REPOSITORY

CHECKS = (
    "linkage_has_the_same_bits",
    "pdist_has_the_same_bits",
    "a_job_resumes_on_any_number_of_ranks",
    "ranks_take_over_the_merges_of_another_schedule",
    "the_input_is_hashed_once",
    "an_error_on_one_rank_is_raised_on_all",
    "ranks_share_the_cores",
)


@pytest.fixture(scope="module")
def mpiexec():
    found = shutil.which("mpiexec", path=f"{Path(sys.executable).parent}:{os.environ['PATH']}")
    if found is None:
        (pytest.fail if os.environ.get("CI") else pytest.skip)("mpiexec is not installed")
    for job in JOBS.values():  # or each rank would compile the kernels
        with pytest.MonkeyPatch.context() as patch:
            job.steer(patch)
            job.run()
    return found


@pytest.mark.parametrize("check", CHECKS)
def test_on_three_ranks(mpiexec, tmp_path, check):
    # Under `-m mpi4py`, a failed assertion ends every rank.
    program = [sys.executable, "-m", "mpi4py", "-m", "tests.batch.on_ranks", check, tmp_path]
    # A rank that waits would otherwise spin, on a core that another needs.
    environment = {**os.environ, "MPIR_CVAR_CH4_PROGRESS_THROTTLE": "1"}
    options = {"cwd": REPOSITORY, "env": environment, "timeout": 900}
    done = subprocess.run([mpiexec, "-n", "3", *program], capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stderr
    assert sorted(done.stdout.splitlines()) == [f"rank {rank} passed" for rank in range(3)]


def test_a_process_that_no_launcher_started_is_alone(monkeypatch):
    monkeypatch.setenv("SLURM_NTASKS", "4")  # as in a job script
    assert launched_ranks() is None


def test_ranks_without_mpi4py_are_refused(monkeypatch):
    monkeypatch.setenv("SLURM_STEP_NUM_TASKS", "4")
    monkeypatch.setitem(sys.modules, "mpi4py", None)
    with pytest.raises(ValueError, match=r"4 ranks were launched.*\[mpi\]"):
        launched_ranks()


def test_ranks_that_cannot_see_each_other_are_refused(mpiexec, run_python):
    code = """
        from gpuclust.runtime.launcher import launched_ranks
        try:
            launched_ranks()
        except ValueError as error:
            print(error)
    """
    assert "4 ranks were launched, but mpi4py sees 1" in run_python(code, SLURM_STEP_NUM_TASKS=4)


def test_comm_must_be_a_communicator():
    with pytest.raises(TypeError, match="mpi4py communicator, not int"):
        gpuclust.linkage([[0], [1]], comm=2)
