"""The input of calls that read every distance once, and so need not hold them."""

from gpuclust.distances.defined import defined_distances, defined_points
from gpuclust.formulas.points import Points
from gpuclust.inputs.dissimilarities import Distances, Given, Rows
from gpuclust.runtime.backend import Backend
from gpuclust.runtime.limits import require_matrix_memory
from gpuclust.runtime.progress import Progress


def points_or_distances(
    given: Given, job: str, backend: Backend, progress: Progress
) -> Points | Distances:
    """Prepared rows under a built-in metric, and otherwise all the distances, on the host."""
    data = given.checked()
    if not isinstance(data, Rows):
        return data
    if data.metric.definition is not None:
        return defined_points(data)
    require_matrix_memory(data.n, job, "A callable metric is called once for all pairs.")
    return defined_distances(data, backend, progress)
