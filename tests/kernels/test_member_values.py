"""Listing the rows of clusters of members, however large one has grown."""

import numpy as np

from gpuclust.clusters.members import lone_members
from gpuclust.clusters.updates import AVERAGE
from gpuclust.device.choice import open_gpu
from gpuclust.pairs.formulas import Euclidean
from gpuclust.pairs.points import Points
from gpuclust.search.member_values import groups_of


def test_no_thread_runs_long_over_a_cluster_that_has_swallowed_the_rest(mock_card):
    sizes = [1, 2**15, 150_000, 7]
    order = np.random.default_rng(0).permutation(n := sum(sizes))
    members = lone_members(np, Points(np.c_[:n] * 1.0, Euclidean()), np.ones(n), order, AVERAGE)
    clusters = np.split(order, np.cumsum(sizes)[:-1])
    for rows in clusters:
        members.following[rows[:-1]] = rows[1:]
        members.count[rows[0]] = members.size[rows[0]] = len(rows)
    gpu, slots = open_gpu(), np.array([rows[0] for rows in clusters])
    with mock_card.recording() as events:
        groups = gpu.get(groups_of(gpu, *gpu.put((members, slots))))
    assert np.array_equal(groups.points.rows[:, 0], order)
    assert groups.mass.tolist() == sizes
    assert max(event.work.longest_thread for event in events if event.work) < 10**6
