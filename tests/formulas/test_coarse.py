"""The 16-bit filter may discard a pair only if its bound is a true one."""

import numpy as np
import pytest

from gpuclust.agglomerate.forest import no_neighbours
from gpuclust.cpu_fallback.backend import CPU
from gpuclust.formulas.centres import Centres
from gpuclust.formulas.clusters import SLACK
from gpuclust.formulas.methods import AVERAGE, WARD
from gpuclust.formulas.pairs import Squared
from gpuclust.formulas.points import Points
from gpuclust.metrics.prepared import TOP_EXPONENT
from gpuclust.runtime.progress import Progress
from gpuclust.search import lists
from tests.hard_inputs import HARD_INPUTS

N = 50


def bounds_and_values(monkeypatch, X, method):
    """For every pair of clusters with these centres: from the real sweep, and by definition."""
    rng, slots = np.random.default_rng(0), np.arange(N)
    rows = np.ldexp(X, TOP_EXPONENT - np.frexp(np.abs(X).max())[1])
    squares = np.square(rows[:, None].astype(np.longdouble) - rows).sum(axis=2)
    size, spread = rng.integers(1, 10**6, N) * 1.0, np.zeros(N)
    if method == WARD:
        values = squares * 2 * np.outer(size, size) / np.add.outer(size, size)
    else:
        spread[::2] = rng.random(N // 2) * np.median(squares)
        values = squares + np.add.outer(spread, spread)
    centres = Centres(Points(rows, Squared(1.0)), np.zeros_like(rows), size, spread, slots, method)
    monkeypatch.setattr(lists, "LIST_LENGTH", N - 1)
    search = lists.ListSearch(CPU, centres, no_neighbours(CPU, N), Progress(False))
    search._encode(slots)
    search._refill_coarsely(slots, slots[:0])
    assert (np.sort(np.c_[slots, search._lists.slot]) == slots).all()
    return search._lists.bound, np.take_along_axis(values, search._lists.slot, axis=1)


@pytest.mark.parametrize("method", [WARD, AVERAGE], ids=["ward", "average"])
@pytest.mark.parametrize("make", HARD_INPUTS)
def test_bounds_never_exceed_values(monkeypatch, make, method):
    bounds, values = bounds_and_values(monkeypatch, make(np.random.default_rng(1), N), method)
    assert (bounds <= values * SLACK).all()


@pytest.mark.parametrize("columns", [15, 128, 1500])
def test_bounds_are_tight_on_ordinary_data(monkeypatch, columns):
    X = np.random.default_rng(2).normal(size=(N, columns)) + 1e8
    bounds, values = bounds_and_values(monkeypatch, X, WARD)
    assert ((0.98 * values <= bounds) & (bounds <= values)).all()
