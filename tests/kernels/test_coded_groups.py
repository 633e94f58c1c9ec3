"""Distances between groups through the tensor cores' keys, against SciPy's between their rows."""

import numpy as np
import pytest
from scipy.spatial.distance import cdist

from gpuclust.clusters.bounds import CodedRows
from gpuclust.cpu_fallback.backend import CPU
from gpuclust.pairs.formulas import Euclidean
from gpuclust.pairs.groups import Groups
from gpuclust.pairs.points import Points
from gpuclust.runtime.progress import Progress
from gpuclust.search.filter import quantised_rows
from tests.replay import assert_same_bits

SIZES = [1, 170, 2, 3, 1, 1, 65, 9, 140, 1, 30, 200, 1]  # they span runs, pieces, tiles and bands
START = np.cumsum([0, *SIZES])
ROWS = np.random.default_rng(0).normal(size=(START[-1], 21))
GROUPS = len(SIZES)
# All pairs, the pairs in pdist order, and only the first three rows of those.
SHAPES = [(False, GROUPS**2), (True, GROUPS * (GROUPS - 1) // 2), (True, 3 * GROUPS - 6)]


@pytest.fixture(autouse=True, params=[20, 200], ids=["in pieces", "whole"])
def _short_pieces(small_scratch, monkeypatch, request):
    monkeypatch.setattr("gpuclust.kernels.folded_keys.SMALL_GROUP", request.param)
    monkeypatch.setattr("gpuclust.kernels.folded_keys.PIECE", 48)


def _groups(points, farthest):
    weight = np.ones(START[-1]) if farthest else 1.0 + np.arange(START[-1]) % 3
    mass = np.ones(GROUPS) if farthest else np.add.reduceat(weight, START[:-1])
    return Groups(points, weight, START, mass, farthest)


def _coded_distances(gpu, rows, farthest, condensed, count):
    """None if they are left to exact tiles. The copy holds the rows in reverse."""
    points, chosen = gpu.put((Points(rows[::-1], Euclidean()), np.arange(len(rows))[::-1]))
    both = gpu.put(_groups(CodedRows(points, quantised_rows(gpu, points), chosen), farthest))
    out = gpu.xp.full(count, np.nan)
    is_done = gpu.coded_group_distances(both, None if condensed else both, out, Progress(False))
    return gpu.get(out) if is_done else None


@pytest.mark.parametrize(("condensed", "count"), SHAPES)
def test_means_are_close_lower_bounds(gpu, condensed, count):
    _, weight, _, mass, _ = _groups(None, False)
    sums = cdist(ROWS, ROWS) * np.outer(weight, weight)
    for axis in 0, 1:
        sums = np.add.reduceat(sums, START[:-1], axis)
    means = sums / np.outer(mass, mass)
    means = means[np.triu_indices(GROUPS, 1)][:count] if condensed else means.ravel()
    bounds = _coded_distances(gpu, ROWS, False, condensed, count)
    assert ((0.995 * means <= bounds) & (bounds <= means)).all()


@pytest.mark.parametrize(("condensed", "count"), SHAPES)
def test_greatest_distances_are_exact(gpu, condensed, count):
    rows, expected = ROWS.copy(), np.empty(count)
    rows[200, 0] = 9.97e36  # too far out to be coded
    both = _groups(Points(rows, Euclidean()), True)
    CPU.group_distances(both, None if condensed else both, expected, Progress(False))
    assert_same_bits(_coded_distances(gpu, rows, True, condensed, count), expected)


def test_ties_are_left_to_exact_tiles(gpu, monkeypatch):
    monkeypatch.setattr("gpuclust.kernels.coded_groups.SPARE_CANDIDATES", 1000)
    assert _coded_distances(gpu, ROWS, True, *SHAPES[1]) is not None
    assert _coded_distances(gpu, np.eye(len(ROWS))[:, :2], True, *SHAPES[1]) is None
