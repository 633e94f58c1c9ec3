"""MATLAB's metrics, as SciPy computes them."""

from scipy.spatial import distance
from scipy.stats import rankdata

ANGLES = "cosine", "correlation"
# On random rows these have no ties.
CONTINUOUS = (
    "euclidean",
    "squaredeuclidean",
    "seuclidean",
    "mahalanobis",
    "cityblock",
    "chebychev",
    ("minkowski", 3),
    ("minkowski", 0.7),
    *ANGLES,
)
EVERY_METRIC = *CONTINUOUS, "spearman", "hamming", "jaccard"


def scipy_pdist(X, metric):
    match metric:
        case "minkowski", exponent:
            return distance.pdist(X, "minkowski", p=exponent)
        case "spearman":
            return distance.pdist(rankdata(X, axis=1), "correlation")
        case "jaccard":  # SciPy's own compares truth, and MATLAB's values
            return distance.pdist(X, lambda u, v: sum(u != v) / max(sum((u != 0) | (v != 0)), 1))
    names = {"squaredeuclidean": "sqeuclidean", "chebychev": "chebyshev"}
    return distance.pdist(X, names.get(metric, metric))
