"""What a `linkage` call would do, without doing it."""

from typing import NamedTuple

from gpuclust.agglomerate.admission import may_hold_matrix, memory_needed, why_matrix, work_of
from gpuclust.agglomerate.methods import Method
from gpuclust.agglomerate.points_route import MOST_MATRIX_CLUSTERS
from gpuclust.cpu_fallback.backend import CPU
from gpuclust.formulas.methods import SINGLE
from gpuclust.inputs.dissimilarities import Given
from gpuclust.runtime.device import choose_backend


class Plan(NamedTuple):
    route: str
    memory: float  # bytes, besides the input
    device: str


def _route(given: Given, method: Method) -> str:
    if (reason := why_matrix(given, method)) is not None:
        return f"a matrix of all distances, because {reason}"
    if given.form == "vector":
        return "a spanning tree, from the distances where they are"
    if method.code == SINGLE:
        return "a spanning tree of the rows, in linear memory"
    if not method.is_reducible:
        return "one merge at a time from the rows, in linear memory"
    if may_hold_matrix(given, method):
        clusters = min(given.n, MOST_MATRIX_CLUSTERS)
        return f"rounds of merges from the rows, and a matrix of at most {clusters:,} clusters"
    return "rounds of merges on the clusters' centres, in linear memory"


def plan_linkage(given: Given, method: Method, device: str | None) -> Plan:
    """From the shape of the input alone. A job that would not fit is no error here."""
    backend = choose_backend(device, work_of(given), given.table.is_on_gpu)
    return Plan(
        _route(given, method), memory_needed(given, method), "cpu" if backend is CPU else "gpu"
    )
