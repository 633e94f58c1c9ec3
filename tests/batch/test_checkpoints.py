"""What a checkpoint refuses, and what signals, kills and full disks do to it."""

import errno
import fcntl
import gc
import json
import logging
import os
import resource
import signal
import subprocess
import sys
import weakref
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import numpy as np
import pandas as pd
import pytest

from gpuclust import Checkpoint, PackedBits, clusterdata, linkage, pdist
from gpuclust.agglomerate import running
from gpuclust.batch import saver
from gpuclust.runtime.progress import Progress
from tests.batch.jobs import JOBS, PLAIN, SPARSE, root_of_cityblock
from tests.conftest import REPOSITORY
from tests.replay import assert_same_bits


def contents(folder):
    return {file.name: file.read_bytes() for file in folder.iterdir()}


@contextmanager
def signalled(number, after_merges):
    """Sends this process the signal once that many merges are made."""
    advance, merges = Progress.advance, [0]

    def counted(progress, amount):
        advance(progress, amount)
        if progress.unit == "merges":
            if merges[0] < after_merges <= merges[0] + amount:
                os.kill(os.getpid(), number)
            merges[0] += amount

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Progress, "advance", counted)
        yield


def stop_halfway(job, checkpoint):
    with signalled(signal.SIGTERM, 60), pytest.raises(SystemExit, match="143"):
        job.run(checkpoint=checkpoint)


@pytest.fixture
def job(monkeypatch):
    """Its checkpoint has both files."""
    JOBS["ward, cityblock"].steer(monkeypatch)
    monkeypatch.setattr(saver.Saver, "repays", lambda *_: True)
    return JOBS["ward, cityblock"]


def test_a_finished_job_is_not_done_again(monkeypatch, tmp_path, caplog):
    expected = linkage(PLAIN, "ward", checkpoint=tmp_path / "made" / "here")
    monkeypatch.setattr(running, "choose_backend", None)
    with caplog.at_level(logging.INFO, "gpuclust"):
        Z = linkage(np.asfortranarray(PLAIN), "WARD", checkpoint=str(tmp_path / "made" / "here"))
    assert_same_bits(Z, expected)
    assert "resuming from the checkpoint" in caplog.text


@pytest.mark.parametrize("method", ["single", "ward", "centroid"])
def test_the_input_is_freed_without_the_garbage_collector(tmp_path, method):
    X = np.vander(3 ** np.arange(20.0), 2)
    linkage(X.copy(), method)  # compiling leaves cycles of its own
    alive = weakref.ref(X)
    gc.disable()
    try:
        linkage(X, method, checkpoint=tmp_path)
        del X
        assert alive() is None
    finally:
        gc.enable()


def one_changed(X):
    X = X.copy()
    X[(-1,) * X.ndim] += 2**-30
    return X


@pytest.mark.parametrize(
    ("first", "second", "differing"),
    [
        ({}, {"X_or_y": one_changed(PLAIN)}, "data"),
        ({}, {"X_or_y": PLAIN[::-1]}, "data"),
        ({}, {"X_or_y": PLAIN.reshape(-1, 2)}, "data"),
        ({"X_or_y": pdist(PLAIN)}, {"X_or_y": one_changed(pdist(PLAIN))}, "data"),
        ({"X_or_y": SPARSE}, {"X_or_y": SPARSE[:, ::-1]}, "data"),
        (
            {"X_or_y": PackedBits(np.packbits(PLAIN > 0, axis=1), 4), "metric": "hamming"},
            {"X_or_y": PackedBits(np.packbits(PLAIN > 1, axis=1), 4), "metric": "hamming"},
            "data",
        ),
        ({}, {"method": "average"}, "method"),
        ({}, {"metric": "cityblock", "method": "complete"}, "metric and method"),
        ({"metric": ("minkowski", 3)}, {"metric": ("minkowski", 4)}, "metric"),
        ({"metric": ("seuclidean", [1, 1, 1, 2])}, {"metric": ("seuclidean", [1] * 4)}, "metric"),
        ({"metric": ("gower", {"weights": [1, 1, 1, 2]})}, {"metric": "gower"}, ".*metric"),
        ({"metric": root_of_cityblock}, {"metric": lambda a, b: abs(a - b).sum(1)}, "metric"),
        ({}, {"weights": [2] * 150}, "weights"),
    ],
)
def test_another_jobs_checkpoint_is_refused_and_kept(tmp_path, first, second, differing):
    linkage(**{"X_or_y": PLAIN, **first}, checkpoint=tmp_path)
    before = contents(tmp_path)
    with pytest.raises(ValueError, match=f"another job, with different {differing}\\."):
        linkage(**{"X_or_y": PLAIN, **second}, checkpoint=tmp_path)
    assert contents(tmp_path) == before
    linkage(**{"X_or_y": PLAIN, **first}, checkpoint=tmp_path)


@pytest.mark.parametrize("method", ["single", "complete", "average", "weighted", "median", "ward"])
def test_a_weighted_job_knows_its_checkpoint(monkeypatch, tmp_path, method):
    """The fingerprint is taken late, so the work must not have changed the weights by then."""
    JOBS["average, lists"].steer(monkeypatch)
    options = {"weights": 1 + np.arange(150) % 3, "checkpoint": Checkpoint(tmp_path, every=1e9)}
    assert_same_bits(linkage(PLAIN, method, **options), linkage(PLAIN, method, **options))


def test_parameters_count_by_their_numbers(tmp_path):
    for scale in pd.Series([1.0, 2, 3, 4], dtype=object), [1.0, 2.0, 3.0, 4.0]:
        linkage(PLAIN, metric=("seuclidean", scale), checkpoint=tmp_path)
    assert list(contents(tmp_path)) == ["checkpoint.npz"]


def test_a_tree_cut_short_is_not_taken_for_the_whole(tmp_path):
    clusterdata(PLAIN, height=0.5, checkpoint=tmp_path)
    with pytest.raises(ValueError, match="different height"):
        linkage(PLAIN, checkpoint=tmp_path)


@pytest.mark.parametrize("name", ["checkpoint.npz", "distances.f64"])
def test_damage_is_refused_and_kept_unless_it_is_harmless(job, tmp_path, name):
    stop_halfway(job, tmp_path)
    whole, expected, rng, refused = contents(tmp_path), job.run(), np.random.default_rng(0), 0
    for trial in range(40):
        broken, place = bytearray(whole[name]), rng.integers(len(whole[name]))
        if trial % 4:
            broken[place] ^= 1 << rng.integers(8)
        else:
            del broken[place * (trial > 0) :]
        for file, data in {**whole, name: bytes(broken)}.items():
            (tmp_path / file).write_bytes(data)
        try:
            assert_same_bits(job.run(checkpoint=tmp_path), expected)  # a zip's dates, say
        except ValueError as error:
            assert "is damaged" in str(error)
            assert contents(tmp_path) == {**whole, name: bytes(broken)}
            refused += 1
    assert refused > 30


def test_a_later_format_is_refused(tmp_path):
    np.savez(tmp_path / "checkpoint.npz", header=json.dumps({"version": 99}))
    with pytest.raises(ValueError, match=r"format version 99.*upgrade"):
        linkage(PLAIN, checkpoint=tmp_path)


def test_a_checkpoint_is_never_unpickled(tmp_path):
    np.savez(tmp_path / "checkpoint.npz", header=np.array({"version": 1}, object))
    with pytest.raises(ValueError, match=r"damaged.*allow_pickle"):
        linkage(PLAIN, checkpoint=tmp_path)


def test_bad_arguments_are_refused_before_the_work(tmp_path):
    (tmp_path / "file").touch()
    with pytest.raises(ValueError, match="cannot make the checkpoint folder"):
        linkage(PLAIN, checkpoint=tmp_path / "file")
    with pytest.raises(TypeError, match="path of a folder, not True"):
        linkage(PLAIN, checkpoint=True)
    with pytest.raises(ValueError, match="empty"):
        linkage(PLAIN, checkpoint="")
    with pytest.raises(ValueError, match="seconds from 0 up, not -1"):
        Checkpoint(tmp_path, every=-1)


def test_sigterm_saves_and_exits(job, tmp_path):
    before = signal.getsignal(signal.SIGTERM)
    stop_halfway(job, Checkpoint(tmp_path, every=1e9))
    assert signal.getsignal(signal.SIGTERM) == before
    assert len(saver.files.read_work(tmp_path).work.steps) > 1
    assert_same_bits(job.run(checkpoint=tmp_path), job.run())
    assert list(contents(tmp_path)) == ["checkpoint.npz"]


def test_sigusr1_saves_and_goes_on(monkeypatch, tmp_path, caplog):
    (job := JOBS["ward, tree"]).steer(monkeypatch)
    with caplog.at_level(logging.INFO, "gpuclust"), signalled(signal.SIGUSR1, 60):
        Z = job.run(checkpoint=Checkpoint(tmp_path, every=1e9))
    assert_same_bits(Z, job.run())
    assert caplog.text.count("saved a checkpoint") == 2  # and the tree


def test_the_programs_own_handler_runs_after_the_save(job, tmp_path):
    seen = []
    before = signal.signal(signal.SIGTERM, lambda *_: seen.append(sorted(tmp_path.glob("[!.]*"))))
    try:
        with signalled(signal.SIGTERM, 60):
            job.run(checkpoint=Checkpoint(tmp_path, every=1e9))
    finally:
        signal.signal(signal.SIGTERM, before)
    assert seen == [[tmp_path / "checkpoint.npz", tmp_path / "distances.f64"]]


@contextmanager
def halfway(action):
    """Runs it within a job, which has just saved."""
    before = signal.signal(signal.SIGUSR1, lambda *_: action())
    try:
        with signalled(signal.SIGUSR1, 60):
            yield
    finally:
        signal.signal(signal.SIGUSR1, before)


def test_a_second_job_is_refused_while_the_first_runs(job, tmp_path):
    unchanged = []

    def start_second():
        before = contents(tmp_path)
        with pytest.raises(ValueError, match="in use by a job that is still running"):
            job.run(checkpoint=tmp_path)
        unchanged.append(contents(tmp_path) == before)

    with halfway(start_second):
        Z = job.run(checkpoint=tmp_path)
    assert unchanged == [True]
    assert_same_bits(Z, job.run())
    assert list(contents(tmp_path)) == ["checkpoint.npz"]


def test_a_killed_job_frees_its_folder(tmp_path):
    hold = "c = Claim(Path(sys.argv[1])); print(flush=True); input()"
    code = f"import sys; from pathlib import Path; from gpuclust.batch.claim import Claim; {hold}"
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "cwd": REPOSITORY}
    with subprocess.Popen([sys.executable, "-c", code, tmp_path], **pipes) as first:
        first.stdout.readline()
        with pytest.raises(ValueError, match="in use"):
            linkage(PLAIN, checkpoint=tmp_path)
        first.kill()
    assert len(contents(tmp_path)) == 1
    linkage(PLAIN, checkpoint=Checkpoint(tmp_path, every=60))
    assert list(contents(tmp_path)) == ["checkpoint.npz"]


@pytest.fixture
def _no_locks(monkeypatch):
    def flock(*_):
        raise OSError(errno.ENOSYS, "Function not implemented")

    monkeypatch.setattr(fcntl, "flock", flock)


@pytest.mark.usefixtures("_no_locks")
def test_without_locks_the_earlier_job_stops_saving(job, tmp_path):
    later = []
    with (
        halfway(lambda: later.extend([job.run(checkpoint=tmp_path), contents(tmp_path)])),
        pytest.warns(RuntimeWarning, match="a later job has taken the folder over"),
    ):
        Z = job.run(checkpoint=Checkpoint(tmp_path, every=0))
    assert_same_bits(Z, job.run())
    assert_same_bits(Z, later[0])
    assert contents(tmp_path) == later[1]


@pytest.mark.usefixtures("_no_locks")
@pytest.mark.filterwarnings("error::RuntimeWarning")
def test_without_locks_a_job_that_is_refused_takes_nothing_over(job, tmp_path):
    refusals = []

    def start_another():
        with pytest.raises(ValueError) as refusal:
            linkage(PLAIN, checkpoint=tmp_path)
        refusals.append(refusal)

    with halfway(start_another):
        job.run(checkpoint=tmp_path)
    assert refusals[0].match("another job")
    assert list(contents(tmp_path)) == ["checkpoint.npz"]


def test_another_thread_may_use_a_checkpoint(tmp_path):
    with ThreadPoolExecutor(1) as pool:
        Z = pool.submit(linkage, PLAIN, checkpoint=tmp_path).result()
    assert_same_bits(Z, linkage(PLAIN))


@contextmanager
def full_disk(room=200):
    """Writes fail past this many bytes of a file."""
    before = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (room, before[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, before)


def test_a_full_disk_loses_neither_the_checkpoint_nor_the_tree(job, tmp_path):
    stop_halfway(job, tmp_path)
    before, expected = contents(tmp_path), job.run(checkpoint=tmp_path.with_name("spare"))
    with pytest.warns(RuntimeWarning, match="no checkpoint could be saved"), full_disk():
        Z = job.run(checkpoint=Checkpoint(tmp_path, every=0))
    assert_same_bits(Z, expected)
    assert contents(tmp_path) == before


def test_distances_that_do_not_fit_give_their_room_to_the_steps(job, tmp_path):
    expected, room = job.run(checkpoint=Checkpoint(tmp_path / "spare", every=0)), 60_000
    with pytest.warns(RuntimeWarning, match="no more distances are saved"), full_disk(room):
        stop_halfway(job, Checkpoint(tmp_path, every=1e9))
    assert len(saver.files.read_work(tmp_path).work.steps) > 1
    assert (tmp_path / "distances.f64").stat().st_size == 0
    assert_same_bits(job.run(checkpoint=tmp_path), expected)


def test_saves_grow_rarer_and_take_a_small_share(monkeypatch, tmp_path):
    now, saves = [0.0], []
    monkeypatch.setattr(saver, "monotonic", lambda: now[0])
    monkeypatch.setattr(saver.files, "write_work", lambda *_: now.append(now.pop() + 2))
    own = saver.Saver(Checkpoint(tmp_path), dict, 0, saver.HeldSignals())
    while now[0] < 20_000:
        now[0] += 1
        if own.is_due():
            saves.append(now[0])
            own.save(saver.Work())
    own.close()
    assert (saves[0], min(np.diff(saves)), max(np.diff(saves))) == (1, 202, 602)


KILLED = """
import os, random, signal, sys, time, warnings
import pytest
from gpuclust import Checkpoint
from tests.batch.jobs import JOBS

warnings.simplefilter("ignore")
random.seed(0)
for name, job in JOBS.items():
    job.steer(pytest.MonkeyPatch())
    folder, expected = f"{sys.argv[1]}/{name}", job.run()
    for attempt in range(1, 999):
        if (child := os.fork()) == 0:
            Z = job.run(checkpoint=Checkpoint(folder, every=0.002))
            os._exit(7 * (Z.tobytes() != expected.tobytes()))
        time.sleep(random.uniform(0, 0.005 * attempt**2))
        os.kill(child, signal.SIGKILL)
        if (status := os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])) != -signal.SIGKILL:
            break
    print(status, attempt > 1, os.listdir(folder))
"""


def test_sigkill_at_random_moments_changes_no_bit(tmp_path):
    command = [sys.executable, "-c", KILLED, tmp_path]
    done = subprocess.run(command, cwd=REPOSITORY, capture_output=True, text=True, timeout=900)
    assert done.stdout.splitlines() == ["0 True ['checkpoint.npz']"] * len(JOBS), done.stderr
