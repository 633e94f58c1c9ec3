"""Checks of a tree that hold however ties and roundings fall."""

import numpy as np

from tests.naive import ON_SQUARES, square, to_union


def _require(condition, message):
    if not condition:
        raise AssertionError(message)


def assert_legal(Z, y, method, *, weights=None, rtol=1e-9, atol=0.0):
    """Replay Z on the distances y: each row must join a nearest pair, at that pair's height."""
    D = square(y, np.longdouble)  # its range holds the square of any float64
    n, on_squares = len(D), method in ON_SQUARES
    _require(Z.shape == (n - 1, 3) and Z.dtype == np.float64, f"Z is {Z.shape} of {Z.dtype}")
    size = np.ones(n) if weights is None else np.array(weights, np.float64)
    D = D * D if on_squares else D
    if method == "ward":
        D *= 2 * np.outer(size, size) / np.add.outer(size, size)
    np.fill_diagonal(D, np.inf)
    place, nearest = {i + 1: i for i in range(n)}, D.min(axis=1)
    for row, (first, second, height) in enumerate(Z):
        _require(first < second, f"row {row} does not have the lower number first")
        _require(first in place and second in place, f"row {row} joins a cluster that is not there")
        a, b = place.pop(first), place.pop(second)
        own, least = np.array([D[a, b], nearest.min()]) ** (0.5 if on_squares else 1)
        slack = rtol * own + atol
        _require(own <= least + slack, f"row {row} joins at {own}, but a pair is at {least}")
        _require(abs(height - own) <= slack, f"row {row} has height {height}, not {own}")
        lost_nearest = (nearest < np.inf) & (nearest == np.minimum(D[a], D[b]))
        D[a] = D[:, a] = to_union(method, D, size, a, b)
        D[b] = D[:, b] = D[a, a] = np.inf
        lost_nearest[[a, b]] = True
        nearest = np.minimum(nearest, D[a])
        nearest[lost_nearest] = D[lost_nearest].min(axis=1)
        place[n + row + 1], size[a] = a, size[a] + size[b]


def assert_same_merges(Z, expected, *, rtol=1e-9, atol=0.0):
    """The same pairs in the same order, at nearly the same heights."""
    np.testing.assert_array_equal(Z[:, :2], np.asarray(expected)[:, :2])
    np.testing.assert_allclose(Z[:, 2], np.asarray(expected)[:, 2], rtol, atol)


def assert_same_bits(found, expected):
    """Stricter than ==, which takes -0.0 for 0.0 and cannot compare NaN."""
    _require(found.dtype == expected.dtype, f"{found.dtype} is not {expected.dtype}")
    bits = f"i{found.itemsize}"
    np.testing.assert_array_equal(found.view(bits), expected.view(bits), strict=True)
