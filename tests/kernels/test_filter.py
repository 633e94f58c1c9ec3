"""The GPU gives the CPU's bits with its filter and without, on the hard inputs."""

import numpy as np
import pytest

from gpuclust import linkage, mode_analysis
from gpuclust.search import extremes, lists, nearest_by_filter
from tests import hard_inputs
from tests.replay import assert_same_bits
from tests.routes import screens, steer, tune


@pytest.mark.parametrize("method", ["single", "complete", "average", "ward"])
def test_no_filter_changes_a_bit(gpu, monkeypatch, method):
    steer(monkeypatch, "lists", "rounds")
    tune(monkeypatch, most_matrix_clusters=12)
    for make in hard_inputs.HARD_INPUTS:
        X = make(np.random.default_rng(5), 40)[:, :24]
        with monkeypatch.context() as patch:
            for setting in screens(np.int8, components=True):
                patch.setattr(*setting)
            expected = linkage(X, method, "euclidean", device="cpu")
        assert_same_bits(linkage(X, method, "euclidean", device="gpu"), expected)
        with monkeypatch.context() as patch:
            patch.setattr(lists, "coded_part", lambda points: None)
            assert_same_bits(linkage(X, method, "euclidean", device="gpu"), expected)


def test_more_neighbours_than_a_list_holds_go_through_the_filter(gpu, monkeypatch):
    X = np.random.default_rng(0).normal(size=(200, 37))
    expected = mode_analysis(X, 34, device="cpu")
    steer(monkeypatch)
    monkeypatch.setattr(nearest_by_filter, "_ROWS_A_CANDIDATE", 1)
    monkeypatch.setattr(extremes, "tiles", None)  # the way of the rows that the filter leaves open
    assert_same_bits(mode_analysis(X, 34, device="gpu"), expected)
