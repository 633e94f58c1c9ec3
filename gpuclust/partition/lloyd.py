"""Lloyd's iterations: move each centre to its rows, and each row to its nearest centre."""

from typing import NamedTuple

import numpy as np

from gpuclust.formulas.jit import Array
from gpuclust.formulas.points import Points
from gpuclust.partition.assignment import Assignment
from gpuclust.partition.centres import Means, Medians
from gpuclust.runtime.backend import Backend
from gpuclust.runtime.progress import Progress


class Run(NamedTuple):
    cluster: Array
    centres: Array
    costs: Array  # of each cluster
    iterations: int
    has_converged: bool


class Lloyd(NamedTuple):
    points: Points  # on the device
    kind: type[Means | Medians]
    max_iter: int
    backend: Backend
    progress: Progress

    def run(self, centres: Array) -> Run:
        finder = self.kind(self.points.rows, len(centres), self.backend)
        assignment = Assignment(self.points, centres, self.backend)
        assignment.fill_empty_clusters()
        iterations, has_converged = 0, False
        while iterations < self.max_iter and not has_converged:
            before = assignment.cluster
            assignment.move(finder.of(before, assignment.sizes, assignment.centres))
            assignment.fill_empty_clusters()
            iterations, has_converged = iterations + 1, np.array_equal(before, assignment.cluster)
            self.progress.advance(1)
        costs = np.bincount(assignment.cluster, assignment.costs())
        return Run(assignment.cluster, assignment.centres, costs, iterations, has_converged)
