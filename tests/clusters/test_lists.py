"""A list must cover every cluster under its floor, whatever order its entries are in."""

import numpy as np

from gpuclust.clusters.interface import NOBODY, Neighbours
from gpuclust.clusters.lists import Lists, look_up
from gpuclust.clusters.matrix import Matrix
from gpuclust.clusters.updates import AVERAGE
from gpuclust.pairs.condensed import Condensed


def test_a_stale_first_entry_does_not_stand_in_for_a_nearer_part_of_its_union():
    """Slot 2 has merged into slot 1, which is now at 7 from slot 0, and slot 3 is at 7.5."""
    slots = np.arange(4)
    clusters = Matrix(Condensed(np.array([7, 0, 7.5, 0, 9, 0]), 4), np.ones(4), slots, AVERAGE)
    entries = np.tile(np.int32([1, 2, 3]), (4, 1)), np.tile([10, 5, 7.5], (4, 1))
    lists = Lists(*entries, np.full(4, 8.0), slots, slots)
    neighbours = Neighbours(np.full(4, NOBODY), np.zeros(4), np.array([0, 1, 1, 3]))
    for _ in range(2):
        look_up(0, slots, np.empty(1, bool), np.inf, lists, clusters, neighbours)
        assert (neighbours.partner[0], neighbours.value[0]) == (1, 7)
