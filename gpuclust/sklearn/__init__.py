"""Estimators that stand in for scikit-learn's. They need gpuclust's `sklearn` extra."""

from importlib.util import find_spec

if find_spec("sklearn") is None:
    raise ImportError(
        "gpuclust.sklearn needs scikit-learn: pip install scikit-learn", name="sklearn"
    )

from gpuclust.sklearn.agglomerative import AgglomerativeClustering, FeatureAgglomeration
from gpuclust.sklearn.hdbscan import HDBSCAN
from gpuclust.sklearn.partitions import KMeans, KMedoids

__all__ = ["HDBSCAN", "AgglomerativeClustering", "FeatureAgglomeration", "KMeans", "KMedoids"]
