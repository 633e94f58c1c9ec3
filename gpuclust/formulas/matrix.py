"""Clusters known by a matrix of their dissimilarities, which merges update in place."""

from typing import NamedTuple

from gpuclust.formulas.arithmetic import mul
from gpuclust.formulas.condensed import Condensed, pair_index, row_offset
from gpuclust.formulas.jit import Array, formula
from gpuclust.formulas.methods import updated, ward_factor
from gpuclust.formulas.points import value


class Matrix(NamedTuple):
    values: Condensed  # float64; squares for ward, centroid and median
    size: Array
    name: Array
    method: int

    def value(self, a: int, b: int) -> float:
        return self.values.y[pair_index(self.values.n, a, b)]

    def join(self, kept: int, gone: int) -> None:
        self.size[kept] += self.size[gone]

    def update_values(self, kept: int, gone: int, live: Array) -> None:
        (y, n), size = self.values, self.size
        between = y[pair_index(n, kept, gone)]
        for i in range(len(live)):
            other = live[i]
            if other != kept:
                to_kept, to_gone = pair_index(n, other, kept), pair_index(n, other, gone)
                sizes = size[kept], size[gone], size[other]
                y[to_kept] = updated(self.method, y[to_kept], y[to_gone], between, sizes)


class Merges(NamedTuple):
    """The merges of one round, in order of the kept slots."""

    kept: Array
    gone: Array
    value: Array


@formula
def _to_union(matrix: Matrix, other: int, merges: Merges, merge: int) -> float:
    (y, n), size = matrix.values, matrix.size
    kept, gone = merges.kept[merge], merges.gone[merge]
    to_kept, to_gone = y[pair_index(n, other, kept)], y[pair_index(n, other, gone)]
    sizes = size[kept], size[gone], size[other]
    return updated(matrix.method, to_kept, to_gone, merges.value[merge], sizes)


@formula
def update_bystander(i: int, merge: int, matrix: Matrix, bystanders: Array, merges: Merges) -> None:
    """The value from a cluster that sits this round out to one of its unions."""
    y, n = matrix.values
    other = bystanders[i]
    y[pair_index(n, other, merges.kept[merge])] = _to_union(matrix, other, merges, merge)


@formula
def update_unions(first: int, second: int, matrix: Matrix, merges: Merges) -> None:
    """The value between two unions of one round, as if the second had merged first."""
    if first < second:
        (y, n), size = matrix.values, matrix.size
        kept, gone = merges.kept[first], merges.gone[first]
        sizes = size[kept], size[gone], size[merges.kept[second]] + size[merges.gone[second]]
        to_kept = _to_union(matrix, kept, merges, second)
        to_gone = _to_union(matrix, gone, merges, second)
        y[pair_index(n, kept, merges.kept[second])] = updated(
            matrix.method, to_kept, to_gone, merges.value[first], sizes
        )


@formula
def copy_live_pair(i: int, j: int, matrix: Matrix, live: Array, values: Array) -> None:
    if i < j:
        values[row_offset(len(live), i) + j] = value(matrix, live[i], live[j])


@formula
def weigh_for_ward(i: int, j: int, matrix: Matrix) -> None:
    """Turn a squared distance into Ward's value, for rows that stand for several."""
    if i < j:
        y, index = matrix.values.y, row_offset(matrix.values.n, i) + j
        y[index] = mul(y[index], ward_factor(matrix.size[i], matrix.size[j]))
