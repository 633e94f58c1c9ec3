"""A source that the tiles know nothing about."""

from typing import NamedTuple

from gpuclust.formulas.pairs import finish, start, step
from gpuclust.formulas.points import value_between


class Transposed(NamedTuple):
    columns: object
    pair: object

    @property
    def rows(self):
        return self.columns.T

    def value(self, a, b):
        return value_between(self, a, self, b)

    def value_between(self, a, right, b):
        state = start(self.pair, 0.0)
        for k in range(len(self.columns)):
            state = step(self.pair, state, self.columns[k, a], right.columns[k, b])
        return finish(self.pair, state)
