import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.sparse import csr_array

from gpuclust import PackedBits, distance, linkage, pdist, pdist2
from tests.replay import assert_legal, assert_same_bits
from tests.routes import steer

RNG = np.random.default_rng(0)
AMOUNTS = RNG.exponential(size=(40, 70)) * (RNG.random((40, 70)) < 0.3)
AMOUNTS[[3, 9]], AMOUNTS[5] = 0, AMOUNTS[4]
FORMS = pytest.mark.parametrize("form", [np.asarray, csr_array], ids=["dense", "sparse"])


def by_definition(X):
    first, second = (X[rows] for rows in np.triu_indices(len(X), 1))
    least, most = (np.nansum(end(first, second), axis=1) for end in (np.minimum, np.maximum))
    return 1 - np.divide(least, most, out=np.ones_like(most), where=most > 0)


def test_counts_are_amounts_and_not_categories():
    assert pdist([[2, 3, 1], [3, 4, 2]], "tanimoto") == 1 / 3
    assert pdist([[2, 3, 1], [3, 4, 2]], "jaccard") == 1


@FORMS
@pytest.mark.parametrize("scale", [1, 1e-305, 1e307])
def test_it_is_one_less_the_minima_over_the_maxima(form, scale):
    X, expected = form(AMOUNTS * scale), by_definition(AMOUNTS)
    assert_allclose(pdist(X, "tanimoto"), expected, rtol=1e-12)
    assert_allclose(pdist2(X[:1], X[1:], "tanimoto")[0], expected[:39], rtol=1e-12)


@FORMS
def test_rows_that_nearly_agree_keep_their_digits(form):
    X = form([[1, 0, 3], [1, 0, 3 + 2.0**-45]])
    assert pdist(X, "tanimoto")[0] == pytest.approx(2.0**-47, rel=1e-12, abs=0)


@FORMS
@pytest.mark.parametrize("method", ["single", "average"])
def test_its_trees(monkeypatch, form, method):
    steer(monkeypatch)
    assert_legal(linkage(form(AMOUNTS), method, "tanimoto"), by_definition(AMOUNTS), method)


def test_on_bits_it_is_jaccard():
    bits, options = AMOUNTS > 0, {"missing": "pairwise"}
    incomplete = np.where(AMOUNTS > 2, np.nan, bits)
    for X in bits, csr_array(AMOUNTS > 4), PackedBits(np.packbits(bits, axis=1), 70), incomplete:
        assert_same_bits(pdist(X, "tanimoto", **options), pdist(X, "jaccard", **options))


def test_missing_values_leave_the_shared_columns():
    X = np.where(RNG.random(AMOUNTS.shape) < 0.2, np.nan, AMOUNTS)
    assert_allclose(pdist(X, "tanimoto", missing="pairwise"), by_definition(X), rtol=1e-12)


@pytest.mark.parametrize(
    ("form", "last"), [(np.asarray, 5), (csr_array, 5), (np.asarray, np.nan)], ids=str
)
def test_a_negative_value_leaves_it_undefined(form, last):
    X = form([[2, 0, 2], [1, 0, -1], [1, 1, last]])
    assert np.isnan(pdist(X, "tanimoto", missing="pairwise")).tolist() == [True, False, True]
    with pytest.raises(ValueError, match="row 1 of X has a negative value"):
        linkage(X, metric="tanimoto", missing="pairwise")


def test_the_scipy_face_weighs_its_columns():
    w = np.arange(70) % 4
    expected = by_definition(AMOUNTS.repeat(w, axis=1))
    assert_allclose(distance.pdist(AMOUNTS, "tanimoto", w=w), expected, rtol=1e-12)
