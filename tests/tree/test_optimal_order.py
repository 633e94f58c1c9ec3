import itertools

import numpy as np
import pytest
from scipy.cluster import hierarchy
from scipy.spatial.distance import pdist, squareform

from gpuclust import linkage, optimalleaforder, to_scipy
from gpuclust.tree import optimal_order, path_costs
from tests.tree.shapes import balanced, chain, members, random_tree


def every_order(Z):
    orders = [[[leaf]] for leaf in range(len(Z) + 1)]
    for left, right in Z[:, :2].astype(int) - 1:
        pairs = list(itertools.product(orders[left], orders[right]))
        orders.append([a + b for a, b in pairs] + [b + a for a, b in pairs])
    return np.array(orders[-1])


def steps(D, orders):
    return D[orders[..., :-1], orders[..., 1:]]


def least_length(Z, D):
    """The recurrence on whole blocks, with inf for the ends that a subtree does not allow."""
    leaves, best = members(Z), [np.zeros((1, 1))] * (len(Z) + 1)
    for left, right in Z[:, :2].astype(int) - 1:
        step = D[np.ix_(leaves[left], leaves[right])]
        across = ((best[left][:, :, None] + step).min(1)[:, :, None] + best[right]).min(1)
        never = [np.full_like(best[node], np.inf) for node in (left, right)]
        best.append(np.block([[never[0], across], [across.T, never[1]]]))
    return best[-1].min()


@pytest.mark.parametrize("data", ["rand10", "ten"])
@pytest.mark.parametrize("transformation", ["linear", "inverse"])
def test_matlabs_orders(matlab_cases, data, transformation):
    case = matlab_cases[f"{data}_olo_{transformation}"]
    y = pdist(case["input"]["X"])
    order = optimalleaforder(linkage(y, "average"), y, transformation=transformation)
    assert (order + 1).tolist() == case["expected"]


@pytest.mark.parametrize("seed", range(40))
def test_it_is_the_best_of_all_orders(seed):
    rng, n = np.random.default_rng(seed), 2 + seed % 11
    Z, pairs = random_tree(rng, n, "any"), n * (n - 1) // 2
    y = rng.random(pairs) if seed % 2 else rng.integers(1, 4, pairs) * 1.0
    D, orders = squareform(y), every_order(Z)
    linear, inverse = (optimalleaforder(Z, y, transformation=t) for t in ("linear", "inverse"))
    for order in linear, inverse:
        assert (orders == order).all(axis=1).any() and order[0] < order[-1]
    assert steps(D, linear).sum() == pytest.approx(steps(D, orders).sum(axis=1).min())
    assert (1 / steps(D, inverse)).sum() == pytest.approx((1 / steps(D, orders)).sum(axis=1).max())


@pytest.mark.parametrize("seed", range(5))
def test_inverse_takes_the_most_zero_distances_and_then_the_best_of_the_rest(seed):
    rng = np.random.default_rng(seed)
    Z, y = random_tree(rng, 9), rng.random(36) * (rng.random(36) > 0.2)
    with np.errstate(divide="ignore"):
        gain = np.minimum(1 / squareform(y), 1e6)
    found = steps(gain, optimalleaforder(Z, y, transformation="inverse")).sum()
    assert found == pytest.approx(steps(gain, every_order(Z)).sum(axis=1).max(), abs=1e-6)


def test_the_example_that_scipy_gets_wrong():
    X = np.random.default_rng(1).random((8, 2))
    order = optimalleaforder(linkage(X, "average"), X)
    assert steps(squareform(pdist(X)), order).sum() == pytest.approx(2.0615, abs=5e-5)


@pytest.mark.parametrize(
    "shape", [balanced, chain, lambda n: random_tree(np.random.default_rng(0), n)]
)
def test_larger_trees_however_the_work_is_split(shape, monkeypatch):
    X, Z = np.random.default_rng(0).random((301, 3)), shape(301)
    D, order = squareform(pdist(X)), optimalleaforder(Z, X)
    assert steps(D, order).sum() == pytest.approx(least_length(Z, D), rel=1e-12)
    np.testing.assert_array_equal(hierarchy.leaves_list(to_scipy(Z, order)), order)
    monkeypatch.setattr(path_costs, "THREADED_WORK", 5000)
    monkeypatch.setattr(path_costs, "WORK_A_CALL", 3000)
    monkeypatch.setattr(path_costs, "WORK_A_LAUNCH", 3000)
    monkeypatch.setattr(optimal_order, "PAIRS_A_CALL", 10)
    np.testing.assert_array_equal(optimalleaforder(Z, X), order)


@pytest.mark.parametrize("transformation", ["linear", "inverse"])
@pytest.mark.parametrize("factor", [2.0**-1000, 2.0**1023])
def test_huge_and_tiny_distances(transformation, factor):
    Z, y = balanced(20), np.random.default_rng(0).random(190)
    found, expected = (
        optimalleaforder(Z, v, transformation=transformation) for v in (y * factor, y)
    )
    np.testing.assert_array_equal(found, expected)


def test_a_long_chain():
    X = np.c_[np.arange(1500.0) ** 2]
    np.testing.assert_array_equal(optimalleaforder(linkage(X), X), np.arange(1500))


def test_a_job_that_cannot_fit_is_refused_at_once():
    with pytest.raises(MemoryError, match="optimal order of 1,000,000 leaves needs"):
        optimalleaforder(chain(10**6), np.zeros((10**6, 1)))


def test_an_unknown_transformation_is_refused():
    with pytest.raises(ValueError, match="Did you mean 'inverse'"):
        optimalleaforder(chain(3), [1, 2, 3], transformation="invers")
