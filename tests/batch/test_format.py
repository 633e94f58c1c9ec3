"""Checkpoints that earlier versions wrote keep their work, and resume to the right tree.

`python -m tests.batch.test_format` writes those of the present format that are missing. Never
rewrite old ones. Their schedules are gone, so trees are compared to rounding.
"""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from scipy import sparse

from gpuclust import Checkpoint, pdist
from gpuclust.batch.checkpoint_files import FORMAT_VERSION, read_work
from gpuclust.tiles import row_sets
from tests.batch.jobs import Job, root_of_cityblock, run_until, watch_inheritance, watch_progress
from tests.replay import assert_legal
from tests.routes import save_after_each_merge, steer_format_1, tune

KEPT = Path(__file__).with_name("kept")


def table(n, d):
    """From whole numbers, since NumPy's generators may change."""
    index = np.arange(1, n * d + 1)
    return (index**3 % 1_000_003 / 1_000_003).reshape(n, d)


SMALL = table(100, 8)[20:]
SPARSE = sparse.csr_array(SMALL * (SMALL > 0.3))
# Each row is a little farther out than the last, so that rounds grow thin.
SPIRAL = (SMALL - 0.5) * np.cumprod(np.full((len(SMALL), 1), 1.0625), axis=0)
REPEATED = np.round(table(1300, 2) * 60)

# Each job, and the chance to save at which it was stopped.
JOBS = {
    "single": (Job(table(1100, 2), "single"), 3),
    "ward": (Job(table(1100, 2), "ward"), 6),
    "average": (Job(table(1100, 2), "average"), 4),
    "lists": (Job(table(1100, 200), "ward"), 3),
    "centroid": (Job(table(1100, 2), "centroid"), 400),
    "matrix": (Job(table(90, 3), "median"), 150),
    "rounds": (Job(table(2100, 20), "average", "y"), 3),
    "boxes": (Job(table(1100, 2), "complete"), 10),
    "finished": (Job(table(90, 3), "complete"), None),
    "equal rows": (Job(REPEATED, "single"), 2),
    "quick scan": (Job(table(1100, 20), "ward"), 400),
    "callable": (Job(table(60, 3), "ward", metric=root_of_cityblock), 70),
    "distances alone": (Job(table(60, 3), "average"), 1),
    # These were saved under the small thresholds of `Job.steer`. Under the real ones their routes
    # take over 16,384 rows, and megabytes.
    "small window": (Job(SPIRAL, "average"), 122),
    "small groups": (Job(SMALL, "complete"), 67),
    "small sparse": (Job(SPARSE, "centroid"), 100),
    "small tree": (Job(SPIRAL, "weighted", "tree"), 365),
    "small y": (Job(SMALL, "single", "y"), 24),
}
JOBS_OF_FORMAT = {
    1: set(JOBS),
    2: {*JOBS} - {"lists", "rounds", "boxes", "quick scan", "average", "centroid"},
}
FOLDERS = [
    KEPT / str(version) / name
    for version, names in JOBS_OF_FORMAT.items()
    for name in sorted(names)
]


def distances_of(job):
    X = job.data.toarray() if sparse.issparse(job.data) else job.data
    return pdist(X, job.metric or "euclidean")


@pytest.fixture
def kept(request, tmp_path, monkeypatch):
    """A copy of the checkpoint, its job, and how many merges its writer had made."""
    folder = request.param
    if folder.name.startswith("small"):
        steer_format_1(monkeypatch)
    merges = json.loads((folder.parent / "merges.json").read_text())[folder.name]
    return shutil.copytree(folder, tmp_path / "copy"), JOBS[folder.name][0], merges


def among(*names):
    folders = [folder for folder in FOLDERS if not names or folder.name in names]
    ids = [f"{folder.parent.name} {folder.name}" for folder in folders]
    return pytest.mark.parametrize("kept", folders, ids=ids, indirect=True)


def test_the_present_format_is_kept():
    assert FORMAT_VERSION in JOBS_OF_FORMAT
    assert set(KEPT.glob("*/*/checkpoint.npz")) == {f / "checkpoint.npz" for f in FOLDERS}


@among()
def test_a_kept_checkpoint_keeps_its_merges(monkeypatch, kept):
    folder, job, merges = kept
    tune(monkeypatch, patience=5)  # or a checkpoint that this source wrote would be replayed
    inherited = watch_inheritance(monkeypatch)
    Z = job.run(checkpoint=folder)
    assert inherited == ([] if merges is None else [merges])
    assert_legal(Z, distances_of(job), job.method)


@among("callable", "distances alone")
def test_a_kept_checkpoint_keeps_its_distances(monkeypatch, kept):
    folder, job, _ = kept
    y = distances_of(job)
    monkeypatch.setattr(row_sets, "distances", None)
    monkeypatch.setattr("gpuclust.tiles.fill.call_distfun", None)
    assert_legal(job.run(checkpoint=folder), y, job.method)


@among("small window", "small y", "callable")
def test_a_kept_checkpoint_is_saved_again_in_the_present_format(monkeypatch, kept):
    folder, job, merges = kept
    job.steer(monkeypatch)
    assert run_until(monkeypatch, job, folder, 2)[0] is None
    assert (
        json.loads(np.load(folder / "checkpoint.npz")["header"].item())["version"] == FORMAT_VERSION
    )
    assert len(read_work(folder).work.merges[0]) >= merges
    assert_legal(job.run(checkpoint=folder), distances_of(job), job.method)


def test_format_1_is_not_overwritten_before_its_merges_are_read(monkeypatch, tmp_path):
    """That takes the whole matrix, which this one does not hold."""
    folder, job = shutil.copytree(KEPT / "1" / "callable", tmp_path / "copy"), JOBS["callable"][0]
    arrays = dict(np.load(folder / "checkpoint.npz"))
    arrays["header"] = json.dumps({**json.loads(arrays["header"].item()), "distances": 0})
    np.savez(folder / "checkpoint.npz", **arrays)
    assert run_until(monkeypatch, job, folder, 1)[0] is None
    merges = json.loads((KEPT / "1" / "merges.json").read_text())["callable"]
    assert len(read_work(folder).work.merges[0]) >= merges > 0


if __name__ == "__main__":
    counts = KEPT / str(FORMAT_VERSION) / "merges.json"
    made = json.loads(counts.read_text()) if counts.exists() else {}
    for name in sorted(JOBS_OF_FORMAT[FORMAT_VERSION] - made.keys()):
        (job, chance), folder = JOBS[name], counts.parent / name
        with pytest.MonkeyPatch.context() as patch:
            if name.startswith("small"):
                job.steer(patch)
            save_after_each_merge(patch)
            merged = watch_progress(patch)
            if chance is None:
                job.run(checkpoint=Checkpoint(folder, every=0))
            else:
                run_until(patch, job, folder, chance)
        made[name] = chance and sum(merged)
    counts.write_text(json.dumps(made, indent=0, sort_keys=True) + "\n")
