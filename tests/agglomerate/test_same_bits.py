"""Z depends on the input alone: not on how the work is cut up, searched or shared out."""

import numpy as np
import pytest

from gpuclust import linkage, pdist
from gpuclust.cpu_fallback import coded_groups, distances, sweep
from gpuclust.cpu_fallback.backend import CPU
from gpuclust.jit import threads as launch
from gpuclust.runtime import limits
from gpuclust.search import finders, lists, member_values, quantised_scan
from gpuclust.search.kd_tree import search as tree
from tests import naive
from tests.hard_inputs import HARD_INPUTS
from tests.replay import assert_same_bits
from tests.routes import SEARCHES, screens, steer

RNG = np.random.default_rng(0)
# Tenths are not exact in binary, so these rows have ties that rounding splits, and some duplicates.
TABLES = RNG.normal(size=(330, 4)), RNG.integers(6, size=(330, 4)) * 0.1


def threads(count):
    return [
        (limits, "thread_count", lambda: count),
        (launch, "_WORTH_THREADS_SECONDS", 0.0),
        (launch, "_SHORTEST_CHUNK_SECONDS", 0.0),
        (finders, "FEWEST_CLUSTERS", 1),
        (finders, "PART_BYTES", 200),
        (finders, "_BYTES_A_THREAD", 1),
    ]


VARIATIONS = {
    "1 thread": threads(1),
    "3 threads": threads(3),
    "7 threads": threads(7),
    "small tiles": [
        (distances, "TILE_BYTES", 1),
        (distances, "BAND_ROWS", 5),
        (distances, "GROUP_BAND_ROWS", 3),
        (distances, "GROUP_TILE_ROWS", 11),
        (coded_groups, "STRIP_BYTES", 1),
        (coded_groups, "PIECE_ROWS", 4),
        (sweep, "BLOCK_BYTES", 1),
        (sweep, "PAIRS_A_WAVE", 1),
        (sweep, "SHORTEST_SPAN", 16),
        (sweep, "LONGEST_SPAN", 16),
        (CPU, "band_rows", lambda columns: 3),
    ],
    "limits from a sample": [
        (sweep, "QUERIES_FOR_A_BALL", 1),
        (sweep, "SAMPLE_STEP", 3),
        (CPU, "filter_precision", lambda columns: (1.0, 2.0**-10)),
    ],
    "short lists": [(lists, "LIST_LENGTH", 2)],
    "long lists": [(lists, "LIST_LENGTH", 37)],
    "small leaves": [(tree, "LEAF_SIZE", 2)],
    "large leaves": [(tree, "LEAF_SIZE", 50)],
    "any k-d order": [(CPU, "kd_order", lambda rows, depth: RNG.permutation(len(rows)))],
    "no farthest pair from tiles of keys": [(CPU, "coded_group_distances", lambda *groups: False)],
    "every farthest pair from them": [(coded_groups, "PAIRS_A_DISTANCE", 1)],
    "every cluster a hub": [(quantised_scan, "SMALLEST_HUB", 2)],
    "a coarser filter": [(CPU, "filter_precision", lambda columns: (7.0, 2.0**-10))],
}


@pytest.mark.parametrize("method", naive.METHODS)
@pytest.mark.parametrize("search", [*SEARCHES, "y"])
def test_no_tuning_changes_a_bit(monkeypatch, search, method):
    for X, pace in zip(TABLES, ["rounds", "mixed"], strict=True):
        steer(monkeypatch, search, pace)
        data = pdist(X) if search == "y" else X
        expected, differing = linkage(data, method).tobytes(), []
        for name, settings in VARIATIONS.items():
            with monkeypatch.context() as patch:
                for setting in settings:
                    patch.setattr(*setting)
                if linkage(data, method).tobytes() != expected:
                    differing.append(name)
        assert not differing


FILTERS = {
    "8 bits": screens(np.int8),
    "8 bits of leading components": screens(np.int8, components=True),
    "16 bits of leading components": screens(np.int16, components=True),
    "values of members in short items": [
        (CPU, "longest_item", 300),
        (member_values, "MOST_ITEMS", 500),
    ],
    "a hub from the start": [(quantised_scan, "SMALLEST_HUB", 2)],
    "no filter": [
        (lists, "coded_part", lambda points: None),
        (CPU, "coded_group_distances", lambda *groups: False),
    ],
}


def near_a_subspace(rng, n):
    return rng.normal(size=(n, 70)) * 0.9 ** np.arange(70)


@pytest.mark.parametrize("method", naive.METHODS)
@pytest.mark.parametrize("make", [near_a_subspace, *HARD_INPUTS])
def test_no_filter_changes_a_bit(monkeypatch, make, method):
    X = make(np.random.default_rng(3), 170)
    steer(monkeypatch, "lists", "mixed")
    expected, differing = linkage(X, method).tobytes(), []
    for name, settings in FILTERS.items():
        with monkeypatch.context() as patch:
            for setting in settings:
                patch.setattr(*setting)
            if linkage(X, method).tobytes() != expected:
                differing.append(name)
    assert not differing


@pytest.mark.parametrize("metric", ["euclidean", "mahalanobis", "spearman", "jaccard"])
@pytest.mark.parametrize("variation", ["1 thread", "3 threads", "7 threads", "small tiles"])
def test_no_tuning_changes_a_bit_of_y(monkeypatch, variation, metric):
    expected = pdist(TABLES[1], metric)
    for setting in VARIATIONS[variation]:
        monkeypatch.setattr(*setting)
    assert_same_bits(pdist(TABLES[1], metric), expected)


@pytest.mark.parametrize("method", naive.METHODS)
def test_savememory_and_free_memory_change_no_bit(monkeypatch, method):
    X = np.vstack(TABLES)
    expected = linkage(X, method)
    monkeypatch.setattr(limits, "available_memory", lambda: 4e7)
    monkeypatch.setattr(CPU, "available_memory", lambda: 4e7)
    for savememory in "on", "OFF", True, False:
        assert_same_bits(linkage(X, method, savememory=savememory), expected)
