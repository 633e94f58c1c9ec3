"""Tables that break parallel agglomeration, each made from a random generator and a row count."""

import numpy as np


def duplicates(rng, n):
    return rng.normal(size=(1 + n // 3, 3))[rng.integers(1 + n // 3, size=n)]


def identical_rows(rng, n):
    return np.full((n, 2), 0.1)


def equal_distances(rng, n):
    return np.eye(n, n + 1)


def lattice(rng, n):
    return rng.permutation(np.column_stack(np.divmod(np.arange(float(n)), 11)))


def small_integers(rng, n):
    return rng.integers(3, size=(n, 6)).astype(float)


def even_line(rng, n):
    return np.c_[np.arange(n) * 0.1]


def widening_line(rng, n):
    return np.c_[np.arange(float(n)) ** 2]


def geometric_line(rng, n):
    return np.c_[2.5 ** np.arange(n)[::-1]]


def hub(rng, n):
    X = rng.normal(size=(n, 60))
    X[n // 2] = 0
    return X


def unequal_lengths(rng, n):
    return rng.normal(size=(n, 40)) * rng.lognormal(sigma=4, size=(n, 1))


def sparse_text(rng, n):
    X = np.zeros((n, 200))
    np.add.at(X, (np.arange(n)[:, None], rng.zipf(1.3, size=(n, 4)) % 200), 1)
    return X


def far_outlier(rng, n):
    X = rng.normal(size=(n, 3))
    X[n // 2] = 1e30
    return X


def offset(rng, n):
    return rng.random((n, 3)) + 1e8


def tight_groups_far_apart(rng, n):
    return rng.normal(size=(3, 4))[rng.integers(3, size=n)] * 1e6 + rng.normal(size=(n, 4)) * 1e-6


def dates_in_nanoseconds(rng, n):
    return np.c_[rng.normal(size=(n, 2)), 1e9 * (1_700_006_400 + 86_400 * rng.integers(5, size=n))]


def two_far_sheets(rng, n):
    return np.c_[1e6 * rng.integers(2, size=n), rng.normal(size=(n, 2))]


def fill_values(rng, n):
    """netCDF's mark for a missing value. Every distance across it rounds to the same number."""
    X = rng.normal(size=(n, 3))
    X[rng.random(n) < 0.3, 1] = 9.97e36
    return X


def tiny_values(rng, n):
    return rng.normal(size=(n, 3)) * 1e-200


def huge_values(rng, n):
    return rng.normal(size=(n, 3)) * 1e200


HARD_INPUTS = (
    duplicates,
    identical_rows,
    equal_distances,
    lattice,
    small_integers,
    even_line,
    widening_line,
    geometric_line,
    hub,
    unequal_lengths,
    sparse_text,
    far_outlier,
    offset,
    tight_groups_far_apart,
    dates_in_nanoseconds,
    two_far_sheets,
    fill_values,
    tiny_values,
    huge_values,
)
