import numpy as np
import pytest

from bench.data import sentence_like
from gpuclust.search.screen_choice import SWEEP, try_screens

WITH_BYTES = {np.int16: 64, np.int8: 128}
RNG = np.random.default_rng(0)


def chosen(rows, limit=np.inf, screening=WITH_BYTES):
    centred = np.float32(rows - np.median(rows, axis=0))
    _, dtype, components = try_screens(centred, 60_000, 60_000, limit, SWEEP, screening)
    return dtype, rows.shape[1] if components is None else len(components) + 1


@pytest.mark.parametrize("screening", [WITH_BYTES, {np.int16: 32}], ids=["8 bits", "16 bits"])
def test_embeddings_get_leading_components_and_a_low_cut_gets_fewer(screening):
    X = sentence_like(60_000)[:3000]
    dtype, width = chosen(X, screening=screening)
    assert dtype is list(screening)[-1]
    assert 96 <= width <= 256
    assert chosen(X, 0.1, screening)[1] <= 48


def test_noise_keeps_every_column():
    assert chosen(RNG.normal(size=(3000, 384))) == (np.int8, 384)


def test_groups_too_tight_for_8_bits_get_16():
    X = RNG.normal(size=(3, 64))[RNG.integers(3, size=3000)] + 0.04 * RNG.normal(size=(3000, 64))
    assert chosen(X)[0] is np.int16
