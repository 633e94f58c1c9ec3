"""Z depends on the input alone: not on how the work is cut up, searched or shared out."""

import numpy as np
import pytest

from gpuclust import linkage, pdist
from gpuclust.cpu_fallback import distances, group_distances, launch, relay, sweep, waves
from gpuclust.cpu_fallback.backend import CPU
from gpuclust.runtime import limits
from gpuclust.search import lists, tree
from tests import naive
from tests.replay import assert_same_bits
from tests.routes import SEARCHES, steer

RNG = np.random.default_rng(0)
# Tenths are not exact in binary, so these rows have ties that rounding splits, and some duplicates.
TABLES = RNG.normal(size=(330, 4)), RNG.integers(6, size=(330, 4)) * 0.1


def threads(count):
    return [
        (limits, "thread_count", lambda: count),
        (launch, "_WORTH_THREADS_SECONDS", 0.0),
        (launch, "_SHORTEST_CHUNK_SECONDS", 0.0),
        (relay, "FEWEST_CLUSTERS", 1),
        (relay, "PART_BYTES", 200),
        (relay, "_BYTES_A_THREAD", 1),
    ]


VARIATIONS = {
    "1 thread": threads(1),
    "3 threads": threads(3),
    "7 threads": threads(7),
    "small tiles": [
        (distances, "TILE_BYTES", 1),
        (distances, "BAND_ROWS", 5),
        (group_distances, "_BAND_ROWS", 3),
        (group_distances, "_LONGEST_TILE", 11),
        (sweep, "BLOCK_BYTES", 1),
        (waves, "_PAIRS_A_WAVE", 1),
        (waves, "_SHORTEST_SPAN", 16),
        (waves, "_LONGEST_SPAN", 16),
        (CPU, "band_rows", lambda columns: 3),
    ],
    "limits from a sample": [
        (sweep, "_QUERIES_FOR_A_BALL", 1),
        (sweep, "SAMPLE_STEP", 3),
        (CPU, "filter_precision", lambda columns: (1.0, 2.0**-10)),
    ],
    "short lists": [(lists, "LIST_LENGTH", 2)],
    "long lists": [(lists, "LIST_LENGTH", 37)],
    "small leaves": [(tree, "LEAF_SIZE", 2)],
    "large leaves": [(tree, "LEAF_SIZE", 50)],
    "any spatial order": [(CPU, "spatial_order", lambda rows, depth: RNG.permutation(len(rows)))],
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
