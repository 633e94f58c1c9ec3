"""Distances between groups, through the quantised copy and in blocks, against their definition."""

import numpy as np
import pytest
from scipy.spatial.distance import cdist

from gpuclust.clusters.bounds import CodedRows
from gpuclust.cpu_fallback import coded_groups
from gpuclust.cpu_fallback.backend import CPU
from gpuclust.pairs.formulas import Euclidean
from gpuclust.pairs.groups import Groups
from gpuclust.pairs.points import Points
from gpuclust.runtime.progress import Progress
from gpuclust.search.filter import quantised_rows
from gpuclust.tiles import fill, row_sets
from tests.kernels.sources import as_kind
from tests.replay import assert_same_bits

RNG = np.random.default_rng(0)
SIZES = [1, 170, 2, 3, 1, 1, 65, 9, 140, 1, 30]
START = np.cumsum([0, *SIZES])
ROWS = RNG.normal(size=(START[-1], 21))


def groups(points, farthest):
    weight = np.ones(START[-1]) if farthest else 1.0 + np.arange(START[-1]) % 3
    mass = np.ones(len(SIZES)) if farthest else np.add.reduceat(weight, START[:-1])
    return Groups(points, weight, START, mass, farthest)


def coded(rows, farthest):
    points = Points(rows, Euclidean())
    return groups(CodedRows(points, quantised_rows(CPU, points), np.arange(len(rows))), farthest)


def distances(both, condensed):
    m = len(SIZES)
    out = np.full(m * (m - 1) // 2 if condensed else m * m, np.nan)
    fill.group_distances(CPU, both, None if condensed else both, out, Progress(False))
    return out if condensed else out.reshape(m, m)[np.triu_indices(m, 1)]


@pytest.fixture(autouse=True)
def _several_strips(monkeypatch):
    monkeypatch.setattr(coded_groups, "STRIP_BYTES", 1)


@pytest.mark.parametrize("condensed", [False, True])
def test_coded_means_are_close_lower_bounds(condensed):
    both = coded(ROWS, farthest=False)
    sums = cdist(ROWS, ROWS) * np.outer(both.weight, both.weight)
    for axis in 0, 1:
        sums = np.add.reduceat(sums, START[:-1], axis)
    means = (sums / np.outer(both.mass, both.mass))[np.triu_indices(len(SIZES), 1)]
    bounds = distances(both, condensed)
    assert ((0.995 * means < bounds) & (bounds < means)).all()


@pytest.mark.parametrize("condensed", [False, True])
@pytest.mark.parametrize("is_tied", [False, True])
def test_coded_greatest_distances_are_exact_or_left_to_tiles(condensed, is_tied):
    rows = np.eye(len(ROWS))[:, :2] if is_tied else ROWS.copy()
    rows[-1, 0] = 1.0 if is_tied else 9.97e36
    exact = distances(groups(Points(rows, Euclidean()), True), condensed)
    assert_same_bits(distances(coded(rows, True), condensed), exact)
    out = np.empty(len(exact))
    is_coded = CPU.coded_group_distances(
        coded(rows if is_tied else ROWS, True), None, out, Progress(False)
    )
    assert is_coded != is_tied


@pytest.mark.parametrize("condensed", [False, True])
@pytest.mark.parametrize("farthest", [False, True])
def test_narrow_rows_in_blocks_give_the_same_bits(monkeypatch, farthest, condensed):
    monkeypatch.setattr(row_sets, "ENTRIES_A_SIDE", 21 * 50)
    points = Points(ROWS, Euclidean())
    expected = distances(groups(points, farthest), condensed)
    assert_same_bits(distances(groups(as_kind("narrow", points), farthest), condensed), expected)
