"""Counts of work, with thresholds scaled as at a million rows, where a cliff would cost hours."""

from functools import cache
from typing import NamedTuple

import numpy as np
import pytest
from numba import types
from numba.extending import intrinsic

from bench.data import rows, sentence_like
from gpuclust import clusterdata, linkage
from gpuclust.agglomerate import points_route, route, schedule
from gpuclust.agglomerate.scale import working_pair
from gpuclust.cpu_fallback.backend import CPU
from gpuclust.pairs.formulas import Euclidean, step
from gpuclust.runtime import limits
from tests.routes import tune

N = 6000
KINDS = "sentences", "embeddings", "gaussian"


@cache
def table(kind):
    return sentence_like(N)[:, :128] * 1.0 if kind == "sentences" else rows(kind, N, 128)


@pytest.fixture(autouse=True)
def _as_at_a_million_rows(monkeypatch):
    names = "most_matrix_clusters", "sequential_clusters", "quick_scan"
    tune(monkeypatch, **{name: getattr(route.THRESHOLDS, name) * N // 10**6 for name in names})


@intrinsic
def lanes_of(typing, x):
    return types.int64(x), lambda context, *_: context.get_constant(
        types.int64, getattr(x, "count", 1)
    )


class _Tally(NamedTuple):
    unit: float
    steps: np.ndarray


class CountedEuclidean(_Tally, Euclidean):
    """Counts every coordinate of every exact distance, in tiles or alone."""

    def step(self, state, x, y):
        self.steps[0] += lanes_of(x)
        return step(Euclidean(1.0), state, x, y)


@pytest.fixture
def exact_pairs(monkeypatch):
    """A function that runs a call on a table, and gives its exact distances over n^2."""
    steps = np.zeros(1, np.int64)
    monkeypatch.setattr(limits, "thread_count", lambda: 1)
    monkeypatch.setattr(
        points_route,
        "working_pair",
        lambda *given: (CountedEuclidean(1.0, steps), working_pair(*given)[1]),
    )

    def count(function, X, **options):
        steps[0] = 0
        function(X, **options)
        return steps[0] / X.shape[1] / len(X) ** 2

    return count


@pytest.mark.parametrize("kind", KINDS)
def test_complete_linkage_takes_few_exact_distances(exact_pairs, kind):
    assert 0 < exact_pairs(linkage, table(kind), method="complete") <= 0.1


@pytest.mark.parametrize("kind", KINDS)
def test_average_linkage_takes_each_exact_distance_about_once(exact_pairs, kind):
    assert 0.49 < exact_pairs(linkage, table(kind), method="average") <= 1


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize(
    ("method", "metric"), [("ward", "euclidean"), ("complete", "cosine"), ("average", "cosine")]
)
def test_rounds_stay_rounds(monkeypatch, kind, method, metric):
    one_by_one, merge_in_sequence = [], schedule.merge_in_sequence

    def counted(job, forest, *rest):
        after = merge_in_sequence(job, forest, *rest)
        one_by_one.append(len(forest.live) - len(after.live))
        return after

    monkeypatch.setattr(schedule, "merge_in_sequence", counted)
    tune(monkeypatch, few_clusters=N // 200)
    linkage(table(kind), method, metric)
    assert sum(one_by_one) <= 0.01 * N


def test_a_swallowed_row_costs_one_pass_over_the_live_rows(monkeypatch, exact_pairs):
    """Each row is at right angles to the others and a little longer, so one cluster takes them."""
    tune(monkeypatch, window_rows=128)
    X = np.diag(np.linspace(1, 2, 1100))
    assert (linkage(X, "average", "euclidean")[1:, 1] == 1100 + np.arange(1, 1099)).all()
    # One pass for each merge is n^2 / 2, and one for each row's first search as much again.
    assert exact_pairs(linkage, X, method="average", metric="euclidean") < 1.3


@pytest.mark.parametrize("method", ["single", "complete", "average", "ward"])
def test_a_low_cut_sweeps_once_and_lists_only_what_is_within_it(monkeypatch, method):
    X, swept, sweep = np.vstack([table("gaussian"), table("gaussian")[:50] + 0.01]), [], CPU.sweep

    def noted(source, queries, others, lists, progress):
        sweep(source, queries, others, lists, progress)
        if len(queries) + len(others) > 100:  # and so not of the last matrix
            swept.append(np.count_nonzero(lists.slot[queries] >= 0))

    monkeypatch.setattr(CPU, "sweep", noted)
    assert clusterdata(X, height=1, method=method).max() == N
    assert swept in ([99], [100])  # single linkage does not search from one row
