"""What every route needs to know."""

import math
from typing import NamedTuple

from gpuclust.agglomerate.methods import Method
from gpuclust.batch.batch import PLAIN, Batch
from gpuclust.formulas.jit import Array
from gpuclust.runtime.backend import Backend
from gpuclust.runtime.progress import Progress


class Job(NamedTuple):
    method: Method
    name: Array  # of each row, on the host: lower names win ties
    size: Array  # how many rows each stands for, as floats on the host
    backend: Backend
    progress: Progress
    batch: Batch = PLAIN
    stop: float = math.inf  # merges above this are not wanted, though some may be made

    def of_rows(self, rows: Array) -> "Job":
        return self._replace(name=self.name[rows], size=self.size[rows])
