"""One small job for each route of `linkage`, cut into many tasks."""

from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

import gpuclust
from gpuclust.backend.protocol import TaskSize
from gpuclust.batch import bands
from gpuclust.batch.journal import Journal
from gpuclust.batch.saver import Saver
from gpuclust.cpu_fallback.backend import CPU
from gpuclust.runtime.progress import Progress
from gpuclust.search.kd_tree import search as tree
from tests.routes import save_after_each_merge, steer

_RNG = np.random.default_rng(11)
PLAIN = _RNG.normal(size=(150, 4))
# Tenths are not exact in binary, so a different schedule would show in the last bits.
TIED = _RNG.integers(5, size=(150, 4)) * 0.1
SPARSE = sparse.csr_array(PLAIN * (_RNG.random(PLAIN.shape) < 0.7))


def root_of_cityblock(ZI, ZJ):
    return np.sqrt(np.abs(ZI - ZJ).sum(axis=1))


class Job(NamedTuple):
    data: Any
    method: str
    search: str = "lists"
    metric: Any = None

    def steer(self, monkeypatch):
        steer(monkeypatch, self.search, "mixed")
        monkeypatch.setattr(CPU, "task_size", lambda: TaskSize(24000, True))
        monkeypatch.setattr(bands, "MOST_SHARED_ENTRIES", 900)
        monkeypatch.setattr(tree, "QUERIES_A_TURN", 40)
        save_after_each_merge(monkeypatch)

    def run(self, **options):
        data = gpuclust.pdist(self.data) if self.search == "y" else self.data
        return gpuclust.linkage(data, self.method, self.metric, **options)


JOBS = {
    **{
        f"{method}, {search}": Job(TIED, method, search)
        for method in ("single", "complete", "average", "ward", "centroid")
        for search in ("tree", "lists", "y")
    },
    "single, quantised": Job(PLAIN, "single"),
    "ward, quantised": Job(PLAIN, "ward"),
    "weighted, members": Job(PLAIN, "weighted"),
    "average, sparse": Job(SPARSE, "average"),
    "ward, cityblock": Job(TIED, "ward", metric="cityblock"),
    "average, callable": Job(TIED, "average", metric=root_of_cityblock),
}


class Stopped(Exception):
    pass


def run_until(monkeypatch, job, folder, chances, **options):
    """Saves at that chance to save, and stops. Gives Z if the job ends first, and the chances."""
    save, seen = Saver.save, []

    def counted(saver, work, distances=()):
        seen.append(work)
        if len(seen) == chances or len(distances):  # distances are saved as they come
            save(saver, work, distances)
        if len(seen) == chances:
            raise Stopped
        return True

    with monkeypatch.context() as patch:
        patch.setattr(Saver, "save", counted)
        try:
            return job.run(checkpoint=gpuclust.Checkpoint(folder, every=0), **options), len(seen)
        except Stopped:
            return None, chances


def watch_progress(monkeypatch):
    """A list that gains each number of merges by which the progress bar advances."""
    advance, merged = Progress.advance, []

    def counted(progress, amount):
        advance(progress, amount)
        merged.append(int(amount) * (progress.unit == "merges"))

    monkeypatch.setattr(Progress, "advance", counted)
    return merged


def watch_inheritance(monkeypatch):
    """A list that gains, for each call, how many merges it takes over from another schedule."""
    begin, counts = Journal.begin_merging, []

    def counted(*arguments):
        merges = begin(*arguments)
        counts.append(len(merges[0]))
        return merges

    monkeypatch.setattr(Journal, "begin_merging", counted)
    return counts
