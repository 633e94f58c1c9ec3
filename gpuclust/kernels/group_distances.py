"""Distances between groups of rows, from bands of the tiles' distances."""

from gpuclust.formulas.groups import Groups
from gpuclust.formulas.jit import Array
from gpuclust.kernels.launch import paced
from gpuclust.kernels.tiles import Patch, fill_patch
from gpuclust.runtime.backend import Backend
from gpuclust.runtime.folded_bands import fold_bands
from gpuclust.runtime.progress import Progress


def group_distances(
    backend: Backend, left: Groups, right: Groups | None, out: Array, progress: Progress
) -> None:
    def fill(top: int, first: int, values: Array) -> None:
        patch = Patch(top, top + values.shape[0], first, first + values.shape[1])
        fill_patch(left.points, (right or left).points, patch, values.reshape(-1))

    fold_bands(backend, left, right, out, fill, progress, paced)
