"""Distances between rows and between groups, cut into many bands, wherever they are written."""

import numpy as np
import pytest

import gpuclust
from gpuclust.cpu_fallback.backend import CPU
from gpuclust.pairs.condensed import pair_count
from gpuclust.pairs.formulas import Cityblock, Euclidean
from gpuclust.pairs.groups import Groups
from gpuclust.pairs.points import Points
from gpuclust.runtime.progress import Progress
from tests.kernels.sources import as_kind

_SHAPES = (2, None), (193, None), (1, 1), (65, 129), (2, 5000)


class Tally(Progress):
    def __init__(self):
        self.done = 0

    def advance(self, amount):
        self.done += amount


def _rows(n, d=19):
    return np.random.default_rng(n).standard_normal((n, d))


@pytest.mark.parametrize("is_on_host", [True, False])
@pytest.mark.parametrize(
    ("kind", "n", "m"),
    [(kind, *shape) for kind in ("tuned", "generic", "narrow") for shape in _SHAPES],
)
def test_bands_add_up_to_the_distances_of_the_cpu(gpu, small_scratch, kind, n, m, is_on_host):
    pair = Cityblock() if kind == "generic" else Euclidean()
    sides = [count and Points(_rows(count), pair) for count in (n, m)]
    expected, tally = np.empty(n * m if m else pair_count(n)), Tally()
    CPU.distances(*sides, expected, Progress(False))
    sides = [side and as_kind(kind, side) for side in sides]
    out = (np if is_on_host else gpu.xp).full(len(expected), -1.0)
    gpu.distances(*sides, out, tally)
    assert np.array_equal(gpu.get(out), expected)
    assert tally.done == len(expected)


def test_pdist_writes_to_a_memmap(gpu, small_scratch, tmp_path):
    X = _rows(150)
    out = np.memmap(tmp_path / "y", np.float32, "w+", shape=pair_count(len(X)))
    gpuclust.pdist(X, out=out, device="gpu")
    assert np.array_equal(out, gpuclust.pdist(X, dtype=np.float32, device="cpu"))


@pytest.mark.parametrize("device", ["auto", "cpu"])
def test_gpu_arrays_give_gpu_arrays(gpu, device):
    X = _rows(40)
    X[3, 1], X[5:7, 2] = np.nan, np.inf
    for call in gpuclust.pdist, lambda X, device: gpuclust.pdist2(X, X[:9], device=device):
        found = call(gpu.put(X), device=device)
        assert isinstance(found, gpu.xp.ndarray)
        assert found.get().tobytes() == call(X, device="cpu").tobytes()


def test_an_output_on_another_gpu_is_refused(emulator):
    X, out = _rows(3), emulator.empty(3)
    gpuclust.pdist(X, out=out)
    with emulator.cuda.Device(1), pytest.raises(ValueError, match="current GPU is 1"):
        gpuclust.pdist(X, out=out)


def _groups(counts, farthest, columns):
    start = np.cumsum([0, *counts])
    weight = np.random.default_rng(0).uniform(1, 2, start[-1])
    mass = np.ones(len(counts)) if farthest else np.add.reduceat(weight, start[:-1])
    return Groups(
        Points(_rows(start[-1])[:, :columns].copy(), Euclidean()), weight, start, mass, farthest
    )


@pytest.mark.parametrize("farthest", [False, True])
@pytest.mark.parametrize("right_counts", [None, [1], [150, 1, 2, 40]])
@pytest.mark.parametrize(("kind", "columns"), [("plain", 2), ("plain", 5), ("narrow", 5)])
def test_groups_may_span_many_bands(gpu, small_scratch, kind, columns, right_counts, farthest):
    counts = [1, 1, 97, 3, 1, 45, 19, 1, 1, 30]
    sides = [side and _groups(side, farthest, columns) for side in (counts, right_counts)]
    expected = np.empty(
        len(counts) * len(right_counts) if right_counts else pair_count(len(counts))
    )
    CPU.group_distances(*sides, expected, Progress(False))
    sides = [side and side._replace(points=as_kind(kind, side.points)) for side in sides]
    out = gpu.xp.empty(len(expected))
    gpu.group_distances(*gpu.put(tuple(sides)), out, Progress(False))
    assert np.array_equal(gpu.get(out), expected)
