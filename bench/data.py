"""Seeded data: ordinary kinds, and the kinds that break parallel agglomeration."""

from collections.abc import Callable

import numpy as np

Maker = Callable[[np.random.Generator, int, int], np.ndarray]


def _embeddings(rng, n, d):
    """Topics of unequal size and spread."""
    topics = 97
    topic = rng.choice(topics, n, p=rng.dirichlet(np.ones(topics)))
    spread = rng.uniform(0.3, 0.9, topics)[topic, None]
    return rng.normal(size=(topics, d))[topic] + spread * rng.normal(size=(n, d))


# Measured on 60,000 MiniLM embeddings of Debian's package descriptions: the share of a row's
# squared length along the first so many principal components. The rest is along their mean.
_SPECTRUM = {
    0: 0,
    8: 0.17,
    32: 0.375,
    64: 0.528,
    96: 0.63,
    128: 0.705,
    192: 0.805,
    256: 0.861,
    384: 0.888,
}
# Nested groups of these mean sizes, each with its share of the variance, give their neighbours.
_NESTED_GROUPS = {4096: 0.2, 256: 0.17, 32: 0.14, 6: 0.12, 2: 0.15, 1: 0.22}


def sentence_like(n: int) -> np.ndarray:
    """n x 384 float32 rows of length 1, with the spectrum and the neighbours of real embeddings."""
    rng, d = np.random.default_rng(n), 384
    variances = np.diff(np.interp(np.arange(d + 1), list(_SPECTRUM), list(_SPECTRUM.values())))
    axes = np.linalg.qr(rng.normal(size=(d, d))).Q
    shape = (np.sqrt(variances)[:, None] * axes).astype(np.float32)
    X = (np.sqrt(1 - variances.sum()) * axes[-1:]).astype(np.float32)
    for size, share in _NESTED_GROUPS.items():
        X = X[rng.integers(len(X), size=max(n // size, 1))]
        for part in np.array_split(X, 1 + len(X) // 8192):
            part += share**0.5 * rng.standard_normal(part.shape, np.float32) @ shape
    X /= np.sqrt(np.einsum("ij,ij->i", X, X))[:, None]
    return X


def _one_outlier(rng, n, d):
    X = rng.random((n, d))
    X[n // 3] = 1e12
    return X


def _noise_beside(column: Callable[[np.random.Generator, int], np.ndarray]) -> Maker:
    """One column on a far larger scale than the others, with few distinct values."""
    return lambda rng, n, d: np.column_stack([column(rng, n), rng.normal(size=(n, d - 1))])


def _dates(rng, n):
    """Of 30 days, in Unix seconds."""
    return 1_700_006_400.0 + 86_400 * rng.integers(30, size=n)


def _fill_values(share: float) -> Maker:
    """netCDF's mark for a missing value, in that share of one column, and in one cell at least."""

    def make(rng, n, d):
        X = rng.normal(size=(n, d))
        X[rng.choice(n, max(int(share * n), 1), replace=False), d // 2] = 9.97e36
        return X

    return make


def _lattice(rng, n, d):
    side = int(np.ceil(n ** (1 / d)))
    return (
        np.array(
            [np.arange(n) // side**k % side if side**k < n else np.zeros(n) for k in range(d)]
        ).T
        * 1.0
    )


def _hubs(rng, n, d):
    """Rows on spheres around a few rows, which are everyone's nearest."""
    hubs, directions = 10 * rng.normal(size=(5, d)), rng.normal(size=(n, d))
    X = hubs[rng.integers(5, size=n)] + directions / np.linalg.norm(directions, axis=1)[:, None]
    X[:5] = hubs
    return X


def _text(rng, n, d):
    """Counts of a few words each, drawn by Zipf's law."""
    share = 1 / np.arange(1, d + 1)
    return rng.multinomial(rng.integers(3, 30, n), share / share.sum()) * 1.0


ORDINARY: dict[str, Maker] = {
    "uniform": lambda rng, n, d: rng.random((n, d)),
    "gaussian": lambda rng, n, d: rng.normal(size=(n, d)),
    "embeddings": _embeddings,
}
HARD: dict[str, Maker] = {
    "duplicates": lambda rng, n, d: rng.random((n // 10, d))[rng.integers(n // 10, size=n)],
    "lattice": _lattice,
    "small integers": lambda rng, n, d: rng.integers(0, 3 if d > 16 else 47, (n, d)) * 1.0,
    "even line": lambda rng, n, d: np.outer(np.arange(n), np.ones(d)),
    "geometric line": lambda rng, n, d: np.outer(np.geomspace(1, 1e30, n), np.ones(d)),
    "hubs": _hubs,
    "unequal lengths": lambda rng, n, d: rng.normal(size=(n, d)) * rng.lognormal(size=(n, 1)),
    "sparse text": _text,
    "one outlier": _one_outlier,
    "offset 1e8": lambda rng, n, d: 1e8 + rng.random((n, d)),
    "tight groups": lambda rng, n, d: (
        1e6 * rng.random((11, d))[rng.integers(11, size=n)] + rng.random((n, d))
    ),
    "dates in seconds": _noise_beside(_dates),
    "dates in nanoseconds": _noise_beside(lambda rng, n: 1e9 * _dates(rng, n)),
    "0 or 1e6": _noise_beside(lambda rng, n: 1e6 * rng.integers(2, size=n)),
    "one fill value": _fill_values(0),
    "many fill values": _fill_values(0.3),
    "near 1e-200": lambda rng, n, d: 1e-200 * rng.random((n, d)),
    "near 1e200": lambda rng, n, d: 1e200 * rng.random((n, d)),
}


def rows(kind: str, n: int, d: int) -> np.ndarray:
    return {**ORDINARY, **HARD}[kind](np.random.default_rng([n, d, len(kind)]), n, d)
