import numpy as np
import pytest

from gpuclust.cpu_fallback.backend import CPU
from gpuclust.inputs.table import Table
from gpuclust.metrics.registry import read_metric
from gpuclust.pairs.formulas import Euclidean
from gpuclust.pairs.points import Points
from gpuclust.search.probe import FEWEST_ROWS, has_tight_groups, lies_flat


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
