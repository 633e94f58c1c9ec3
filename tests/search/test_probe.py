import numpy as np
import pytest
from scipy.spatial.distance import pdist

from gpuclust import linkage
from gpuclust.agglomerate import route
from gpuclust.cpu_fallback.backend import CPU
from gpuclust.inputs.table import Table
from gpuclust.metrics.registry import read_metric
from gpuclust.pairs.formulas import Euclidean
from gpuclust.pairs.points import Points
from gpuclust.search import lists, probe
from gpuclust.search.probe import FEWEST_ROWS, has_tight_groups, lies_flat
from tests.replay import assert_legal
from tests.routes import steer, watch


def is_flat(X):
    return lies_flat(CPU, read_metric("euclidean").prepare([Table(X)]).points)


@pytest.mark.parametrize("columns", [20, 100])
@pytest.mark.parametrize("scale", [1, 1e200])
def test_a_line_lies_flat_and_noise_does_not(columns, scale):
    rng = np.random.default_rng(0)
    line = np.outer(rng.random(FEWEST_ROWS), rng.normal(size=columns)) * scale
    assert is_flat(line)
    assert not is_flat(line[:-1])
    assert not is_flat(rng.normal(size=line.shape) * scale)


@pytest.mark.parametrize(("spread", "is_tight"), [(1e-4, True), (0.3, False)])
def test_groups_are_tight_when_the_filter_cannot_see_into_them(spread, is_tight):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(9, 70))[rng.integers(9, size=9000)] + spread * rng.normal(size=(9000, 70))
    assert has_tight_groups(CPU, Points(X, Euclidean())) == is_tight


def test_complete_linkage_probes_tight_groups_once(monkeypatch):
    rng, answers = np.random.default_rng(0), []
    X = rng.normal(size=(3, 9))[rng.integers(3, size=90)] + 1e-6 * rng.normal(size=(90, 9))

    def probed(backend, points):
        answers.append(has_tight_groups(backend, points))
        return answers[-1]

    steer(monkeypatch)
    monkeypatch.setattr(probe, "FEWEST_ROWS", 1)
    for module in route, lists:
        monkeypatch.setattr(module, "has_tight_groups", probed)
    seen = watch(monkeypatch)
    assert_legal(linkage(X, "complete"), pdist(X), "complete")
    assert answers == [True]
    assert "exact sweep" in seen
    assert "quantised sweep" not in seen
