"""A checkpoint's merges outlive the schedule that made them."""

import os
import shutil

import numpy as np
import pytest
from scipy import sparse

import gpuclust
from gpuclust.batch import fingerprint
from gpuclust.batch.checkpoint_files import DistancesFile, read_work, write_work
from tests.batch.jobs import JOBS, PLAIN, SPARSE, Job, run_until, watch_inheritance, watch_progress
from tests.replay import assert_legal, assert_same_bits, assert_same_merges
from tests.routes import SCHEDULES, SEARCHES, steer, tune

ALL_JOBS = {**JOBS, "centroid, sparse": Job(SPARSE, "centroid")}


@pytest.fixture(autouse=True)
def _no_waiting_for_the_disk(monkeypatch):
    monkeypatch.setattr(os, "fsync", lambda file: None)


def assert_right(Z, job):
    X = job.data.toarray() if sparse.issparse(job.data) else job.data
    assert_legal(Z, gpuclust.pdist(X, job.metric or "euclidean"), job.method, atol=1e-12)


def saved_merges(folder):
    return len(read_work(folder).work.merges[0])


def stop_halfway(monkeypatch, job, folder, share=0.75):
    """At the first chance to save that has merges, after that share of all the chances."""
    total = run_until(monkeypatch, job, folder, None)[1]
    for stop in range(max(int(total * share), 1), total):
        shutil.rmtree(folder)
        run_until(monkeypatch, job, folder, stop)
        if saved_merges(folder):
            return
    pytest.fail("no merge was ever saved")


@pytest.mark.parametrize("name", ALL_JOBS)
def test_a_changed_constant_keeps_every_merge(monkeypatch, tmp_path, name):
    (job := ALL_JOBS[name]).steer(monkeypatch)
    total = run_until(monkeypatch, job, tmp_path, None)[1]
    merged, inherited = watch_progress(monkeypatch), watch_inheritance(monkeypatch)
    for stop in np.unique(np.linspace(1, total - 1, 9).astype(int)):
        shutil.rmtree(tmp_path)
        merged.clear()
        run_until(monkeypatch, job, tmp_path, stop)
        made = sum(merged)
        with monkeypatch.context() as patch:
            tune(patch, thin_searches=5)
            merged.clear()
            assert_right(job.run(checkpoint=tmp_path), job)
        assert (inherited[-1], sum(merged)) == (made, len(PLAIN) - 1)
    assert made


@pytest.mark.parametrize("name", ALL_JOBS)
def test_the_route_may_change_at_every_stop(monkeypatch, tmp_path, name):
    (job := ALL_JOBS[name]).steer(monkeypatch)
    rng, counts = np.random.default_rng(len(name)), [0]
    for attempt in range(200):
        search = "lists" if job.data is SPARSE else rng.choice(SEARCHES)
        steer(monkeypatch, search, rng.choice(list(SCHEDULES)))
        tune(monkeypatch, few_rows=int(rng.choice([1, 1, 1000])))
        tune(monkeypatch, most_matrix_clusters=20 + attempt)
        if (
            Z := run_until(monkeypatch, job, tmp_path, rng.integers(1, 9 + 3 * attempt))[0]
        ) is not None:
            break
        if read_work(tmp_path).work.tree is None:
            counts.append(saved_merges(tmp_path))
    assert_right(Z, job)
    assert counts == sorted(counts)


@pytest.mark.parametrize("name", ALL_JOBS)
def test_after_the_change_a_stop_changes_no_bit(monkeypatch, tmp_path, name):
    (job := ALL_JOBS[name]).steer(monkeypatch)
    stop_halfway(monkeypatch, job, folder := tmp_path / "stopped")
    tune(monkeypatch, thin_searches=5)
    expected = job.run(checkpoint=shutil.copytree(folder, tmp_path / "unbroken"))
    while (Z := run_until(monkeypatch, job, folder, 6)[0]) is None:
        pass
    assert_same_bits(Z, expected)


@pytest.mark.parametrize("search", ["tree", "lists", "y"])
@pytest.mark.parametrize("method", ["single", "complete", "average", "ward", "centroid"])
def test_saved_merges_are_rows_and_heights_and_are_not_made_anew(
    monkeypatch, tmp_path, method, search
):
    (job := Job(PLAIN, method, search)).steer(monkeypatch)
    expected = job.run()
    stop_halfway(monkeypatch, job, tmp_path)
    first, second, heights = (saved := read_work(tmp_path)).work.merges
    assert {first[heights.argmin()] + 1, second[heights.argmin()] + 1} == set(expected[0, :2])
    assert np.isin(heights, expected[:, 2]).all()
    heights[heights.argmin()] /= 2
    write_work(tmp_path, saved)
    tune(monkeypatch, thin_searches=5)
    expected[0, 2] /= 2
    assert_same_merges(job.run(checkpoint=tmp_path), expected)


@pytest.mark.parametrize("method", ["single", "average", "ward"])
def test_weights_and_a_cut_survive_the_change(monkeypatch, tmp_path, method):
    (job := Job(PLAIN, method)).steer(monkeypatch)
    options = {"method": method, "height": 0.8, "weights": 1 + np.arange(len(PLAIN)) % 3}
    expected = gpuclust.clusterdata(PLAIN, **options)
    monkeypatch.setattr(
        Job, "run", lambda _, **more: gpuclust.clusterdata(PLAIN, **options, **more)
    )
    stop_halfway(monkeypatch, job, tmp_path)
    tune(monkeypatch, thin_searches=5)
    np.testing.assert_array_equal(job.run(checkpoint=tmp_path), expected)


def test_a_kill_while_other_distances_replace_the_saved_ones_does_no_damage(monkeypatch, tmp_path):
    (job := JOBS["weighted, members"]).steer(monkeypatch)
    with monkeypatch.context() as patch:
        tune(patch, few_rows=1000)
        run_until(patch, job, tmp_path, 2)
    assert read_work(tmp_path).distances.length
    extend = DistancesFile.extend_to

    def killed(file, distances):
        extend(file, distances)
        if len(distances):
            raise KeyboardInterrupt

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(DistancesFile, "extend_to", killed)
        run_until(patch, job, tmp_path, None)
    assert_right(job.run(checkpoint=tmp_path), job)


def test_a_change_of_the_source_changes_the_tag(monkeypatch, tmp_path):
    tags = []
    for copy, text in enumerate(["a < b", "a <= b", "a < b"]):
        (folder := tmp_path / str(copy) / "search").mkdir(parents=True)
        (folder / "rule.py").write_text(text)
        monkeypatch.setattr(fingerprint, "__file__", str(folder / "fingerprint.py"))
        tags.append(fingerprint.schedule_tag(None))
    assert tags[0] == tags[2] != tags[1]
