"""Prepared rows with their pair formula."""

from typing import NamedTuple

from gpuclust.formulas.jit import Array, Record, generic
from gpuclust.formulas.pairs import finish, start, step


@generic
def value(source: Record, a: int, b: int) -> float:
    """The exact dissimilarity of two rows or clusters, the same in either order."""
    raise NotImplementedError


@generic
def value_between(left: Record, a: int, right: Record, b: int) -> float:
    """As `value`, from a row of one source to a row of another of its kind."""
    raise NotImplementedError


class Points(NamedTuple):
    rows: Array  # n x width, C order: float64, or int64 under the counting formulas
    pair: Record

    def value(self, a: int, b: int) -> float:
        return value_between(self, a, self, b)

    def value_between(self, a: int, right: "Points", b: int) -> float:
        rows, pair = self
        state = start(pair, 0.0)
        for k in range(rows.shape[1]):
            state = step(pair, state, rows[a, k], right.rows[b, k])
        return finish(pair, state)
