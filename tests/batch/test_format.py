"""Checkpoints that earlier versions wrote must resume, under the constants that users run with.

`python -m tests.batch.test_format` writes those that are missing. Never rewrite old ones.
"""

import shutil
from pathlib import Path

import numpy as np
import pytest

from gpuclust import Checkpoint, linkage
from gpuclust.agglomerate import sequential
from gpuclust.batch.checkpoint_files import FORMAT_VERSION, read_steps
from tests.batch.jobs import Job, run_until
from tests.replay import assert_same_bits

KEPT = Path(__file__).with_name("kept")


def table(n, d):
    """From whole numbers, since NumPy's generators may change."""
    index = np.arange(1, n * d + 1)
    return (index**3 % 1_000_003 / 1_000_003).reshape(n, d)


# Each job, and the chance to save at which it was stopped.
JOBS = {
    "single": (Job(table(1100, 2), "single"), 3),
    "ward": (Job(table(1100, 2), "ward"), 6),
    "average": (Job(table(1100, 2), "average"), 4),
    "lists": (Job(table(1100, 200), "ward"), 3),
    "centroid": (Job(table(1100, 2), "centroid"), 400),
    "matrix": (Job(table(90, 3), "median"), 150),
    # These two stopped just after a change of driver, so they pin where that comes.
    "rounds": (Job(table(2100, 20), "average", "y"), 3),
    "boxes": (Job(table(1100, 2), "complete"), 10),
    "finished": (Job(table(90, 3), "complete"), None),
}


def test_the_present_format_is_kept():
    assert {folder.name for folder in (KEPT / str(FORMAT_VERSION)).iterdir()} == set(JOBS)


@pytest.mark.parametrize(
    "kept", sorted(KEPT.glob("*/*")), ids=lambda p: f"{p.parent.name} {p.name}"
)
def test_a_kept_checkpoint_resumes_to_the_same_bits(tmp_path, caplog, kept):
    job, folder = JOBS[kept.name][0], shutil.copytree(kept, tmp_path / "copy")
    with caplog.at_level("INFO", "gpuclust"):
        Z = job.run(checkpoint=folder)
    assert "resuming" in caplog.text
    assert_same_bits(Z, linkage(job.data, job.method))


if __name__ == "__main__":
    for name, (job, chance) in JOBS.items():
        if (folder := KEPT / str(FORMAT_VERSION) / name).exists():
            continue
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(sequential, "_SECONDS_A_CALL", 0)
            patch.setattr(sequential, "_FIRST_CALL_PAIRS", 0)
            if chance is None:
                job.run(checkpoint=Checkpoint(folder, every=0))
            else:
                run_until(patch, job, folder, chance)
        saved = read_steps(folder)
        print(name, [step.kind for step in saved.steps], saved.unfinished and saved.unfinished.kind)
