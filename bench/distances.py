"""`pdist`, `pdist2` and `squareform` beside SciPy and scikit-learn."""

from functools import partial

import numpy as np
from scipy.spatial import distance

import gpuclust
from bench.case import Case
from bench.data import rows

QUICK = "quick", "full", "gpu"


def _close(data, ours, theirs):
    return np.allclose(ours, theirs, rtol=1e-9, atol=1e-14)


def _pdist(n, d, metric, label=None, make=None, options=None, **targets):
    options = options or {}
    return Case(
        f"pdist {label or metric}, {n:,} x {d}",
        make or partial(rows, "gaussian", n, d),
        lambda X: gpuclust.pdist(X, metric, *options.values()),
        _close,
        {"SciPy": lambda X: distance.pdist(X, metric, **options)},
        **targets,
    )


def _two_tables(n, m, d):
    return rows("gaussian", n, d), rows("gaussian", m, d)


def _nearest(tables):
    from sklearn.neighbors import NearestNeighbors

    return NearestNeighbors(n_neighbors=10).fit(tables[0]).kneighbors(tables[1])[1].T


CASES = [
    _pdist(10_007, 128, "euclidean", speedup=8, modes=QUICK),
    _pdist(10_007, 4, "euclidean", speedup=3, modes=QUICK),
    _pdist(150, 4, "euclidean", speedup=2, modes=QUICK),
    *(
        _pdist(4001, 37, metric, speedup=2)
        for metric in ("cityblock", "chebyshev", "cosine", "correlation", "seuclidean")
    ),
    _pdist(1501, 37, "mahalanobis", speedup=2),
    _pdist(1501, 37, "minkowski", "minkowski 3", options={"p": 3}, speedup=2),
    _pdist(1501, 37, "minkowski", "minkowski 2.5", options={"p": 2.5}, speedup=2),
    _pdist(4001, 37, "hamming", make=partial(rows, "small integers", 4001, 37), speedup=2),
    _pdist(2003, 1024, "jaccard", make=lambda: rows("uniform", 2003, 1024) < 0.1, speedup=2),
    Case(
        "pdist2, 7,001 x 5,003 x 37",
        partial(_two_tables, 7001, 5003, 37),
        lambda tables: gpuclust.pdist2(*tables),
        _close,
        {"SciPy": lambda tables: distance.cdist(*tables)},
        speedup=2,
    ),
    *(
        Case(
            f"pdist2 smallest=10, 20,011 x 5,003 x {d}",
            partial(_two_tables, 20_011, 5003, d),
            lambda tables: gpuclust.pdist2(*tables, smallest=10)[1],
            _close,
            {"scikit-learn": _nearest},
            speedup=2,
        )
        for d in (3, 37, 768)
    ),
    *(
        Case(
            f"squareform to {to}, 7,001 rows",
            make,
            gpuclust.squareform,
            _close,
            {"SciPy": distance.squareform},
            speedup=2,
        )
        for to, make in [
            ("matrix", lambda: distance.pdist(rows("uniform", 7001, 2))),
            ("vector", lambda: distance.squareform(distance.pdist(rows("uniform", 7001, 2)))),
        ]
    ),
]
