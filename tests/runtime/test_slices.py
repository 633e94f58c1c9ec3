import _thread
import signal
import threading

import numpy as np
import pandas as pd
import pytest
from scipy import sparse

from gpuclust import distance, linkage, pdist, pdist2
from gpuclust.runtime import slices
from tests.replay import assert_same_bits

X = np.random.default_rng(0).integers(50, size=(61, 17))
INCOMPLETE = np.where((X == 7) & (np.c_[:61] > 30), np.nan, X)


@pytest.mark.parametrize(("n", "width"), [(0, 5), (7, 0), (10**7, 3), (5, 10**9)])
def test_slices_cover_the_rows_in_bounded_steps(n, width):
    parts = list(slices.row_slices(n, width))
    assert [0, *(part.stop for part in parts)] == [*(part.start for part in parts), n]
    assert all((part.stop - part.start - 1) * width <= slices.ENTRIES_A_STEP for part in parts)


@pytest.mark.parametrize(
    "call",
    [
        lambda: pdist2(X, X[:9], "mahalanobis"),
        lambda: pdist(X, "spearman"),
        lambda: pdist(X > 20, "jaccard"),
        lambda: distance.pdist(X, "mahalanobis", VI=np.cov(X.T)),
        lambda: pdist(INCOMPLETE, "seuclidean"),
        lambda: pdist(INCOMPLETE, "mahalanobis"),
        lambda: pdist(pd.DataFrame(INCOMPLETE)),
        lambda: linkage(INCOMPLETE, "average", "correlation", missing="pairwise"),
        lambda: pdist(INCOMPLETE, "spearman", missing="pairwise"),
        lambda: pdist(sparse.coo_array(X), "canberra"),
        lambda: distance.pdist(X, "correlation", w=X[0]),
        lambda: pdist2(INCOMPLETE, INCOMPLETE[20:], smallest=3)[0],
        lambda: linkage(X.ravel()[:990]),
    ],
)
def test_the_size_of_a_step_changes_no_bit(monkeypatch, call):
    expected = call()
    monkeypatch.setattr(slices, "ENTRIES_A_STEP", 4)
    assert_same_bits(call(), expected)


def test_a_fault_in_a_late_step_is_found(monkeypatch):
    monkeypatch.setattr(slices, "ENTRIES_A_STEP", 4)
    with pytest.raises(ValueError, match="column 17 is a linear combination"):
        pdist(np.c_[X, X[:, 0] + X[:, 1]], "mahalanobis")
    with pytest.raises(ValueError, match="row 61, column 0"):
        linkage(np.r_[X, np.full((1, 17), np.nan)])


def test_ctrl_c_does_not_wait_for_a_pass_that_cannot_be_cut():
    may_end, ended = threading.Event(), []

    def long_pass():
        may_end.wait(0.05)  # until the caller waits
        _thread.interrupt_main()  # like Ctrl-C on Windows, this wakes no waiting thread
        ended.append(may_end.wait(20))

    before = signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job ignores it
    try:
        with pytest.raises(KeyboardInterrupt):
            slices.interruptibly(10**9, long_pass)
    finally:
        signal.signal(signal.SIGINT, before)
    assert not ended
    may_end.set()


def test_a_pass_on_another_thread_hands_back_its_error():
    with pytest.raises(ZeroDivisionError):
        slices.interruptibly(10**9, divmod, 1, 0)
