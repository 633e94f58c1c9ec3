"""Noticing that mpiexec or srun has started this process as one of several ranks."""

import os
from typing import Any

# MPICH and Intel MPI, Open MPI, MVAPICH, and srun. SLURM_NTASKS would not do: a job script has it
# too, and a command there that srun did not start is alone.
_SIZE_VARIABLES = "PMI_SIZE", "OMPI_COMM_WORLD_SIZE", "MV2_COMM_WORLD_SIZE", "SLURM_STEP_NUM_TASKS"


def launched_ranks() -> Any:
    """mpi4py's COMM_WORLD, or None if this process is alone."""
    name = next((name for name in _SIZE_VARIABLES if name in os.environ), None)
    if name is None or (launched := int(os.environ[name])) == 1:
        return None
    alone = f"To run alone, as in a shell that srun started, unset {name}"
    try:
        from mpi4py import MPI
    except (ImportError, RuntimeError) as error:  # the second, if it finds no MPI library
        raise ValueError(
            f"{launched} ranks were launched, but mpi4py cannot be loaded ({error}). Install "
            'the mpi extra, by pip install ".[mpi]" in the project\'s folder, and load MPI. '
            + alone
        ) from error
    if MPI.COMM_WORLD.size != launched:
        raise ValueError(
            f"{launched} ranks were launched, but mpi4py sees {MPI.COMM_WORLD.size}, so each would "
            "do the whole job. Use the mpiexec of the MPI that mpi4py loads, or srun --mpi=pmix. "
            + alone
        )
    return MPI.COMM_WORLD
