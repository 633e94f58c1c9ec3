import numpy as np

from gpuclust.agglomerate.merges import MergeList, assemble, find_root, in_order
from gpuclust.agglomerate.methods import read_method


def test_finding_a_root_shortens_the_path():
    parent = np.append(np.arange(1, 1024), -1)
    for expected in 512, 256, 128:
        assert find_root(parent, 0) == 1023
        node, steps = 0, 0
        while parent[node] >= 0:
            node, steps = parent[node], steps + 1
        assert steps <= expected


def test_a_parent_rounded_below_its_child_still_follows_it():
    values = np.array([1.0, np.nextafter(1, 0), 0.5, 2.0])
    merges = MergeList(np.array([1, 0, 3, 0]), np.array([2, 1, 4, 3]), values)
    Z = assemble(in_order(read_method("average"), merges), np.arange(1, 6))
    assert Z.tolist() == [[4, 5, 0.5], [2, 3, 1], [1, 7, 1], [6, 8, 2]]
