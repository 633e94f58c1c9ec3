"""Values through the quantised copy: lower bounds on them, and complete linkage's farthest pair."""

import math
from typing import NamedTuple

from gpuclust.clusters.interface import NOBODY, value_within
from gpuclust.clusters.quantised import Quantised, key_excess, key_limit, square_under
from gpuclust.jit.arithmetic import fma, larger
from gpuclust.jit.decorators import Array, Record, formula
from gpuclust.jit.hints import natural
from gpuclust.pairs.formulas import finish, rough_of
from gpuclust.pairs.points import value


class Bounds(NamedTuple):
    """Its values are a little under those of the rows or clusters that were coded."""

    keys: Record  # `quantised`, or FarthestKeys
    quantised: Quantised
    pair: Record

    def value(self, a: int, b: int) -> float:
        return bound_of(self, value(self.keys, a, b))

    def value_within(self, a: int, b: int, cap: float) -> float:
        limit = key_limit(self.quantised, rough_of(self.pair, cap))
        return bound_of(self, value_within(self.keys, a, b, limit))


@formula
def bound_of(bounds: Bounds, key: float) -> float:
    return finish(bounds.pair, (square_under(bounds.quantised, key),))


class FarthestKeys(NamedTuple):
    """The greatest key between two clusters' rows, which are linked lists from their slots on.

    One far pair of rows rules a cluster out. Both lists advance at each step, so that one is
    found early.
    """

    quantised: Quantised
    following: Array

    def value_within(self, a: int, b: int, cap: float) -> float:
        following, greatest, first = self.following, -math.inf, b
        while first != NOBODY:
            row, other = a, first
            while row != NOBODY:
                greatest = larger(value(self.quantised, row, other), greatest)
                if greatest > cap:
                    return greatest
                row, other = following[natural(row)], following[natural(other)]
                other = b if other == NOBODY else other
            first = following[natural(first)]
        return greatest


@formula
def interleave(i: int, kept: Array, gone: Array, following: Array) -> None:
    """Join two lists row by row, so that rows which follow each other are unlike."""
    row, other = kept[i], gone[i]
    while other != NOBODY:
        following[row], row, other = other, other, following[row]


@formula
def most_square(quantised: Quantised, key: float, excess: float) -> float:
    """The most that the zoomed square can be of two rows with this key and their `key_excess`."""
    return fma(larger(key, 0.0), fma(quantised.looseness, 3.0, 1.0), excess)


@formula
def may_reach(quantised: Quantised, key: float, excess: float, least: float) -> bool:
    """Whether two rows with this key and their `key_excess` may have a zoomed square of `least`."""
    return most_square(quantised, key, excess) >= least


class FarthestMembers(NamedTuple):
    """Complete linkage's exact values, from only the pairs of rows that may be the farthest."""

    bounds: Bounds
    points: Record

    def value_within(self, a: int, b: int, cap: float) -> float:
        quantised, following = self.bounds.keys
        limit = key_limit(quantised, rough_of(self.points.pair, cap))
        greatest_key = value_within(self.bounds.keys, a, b, limit)
        if greatest_key > limit:
            return bound_of(self.bounds, greatest_key)
        greatest, other = 0.0, b
        while other != NOBODY:
            row = a
            while row != NOBODY:
                excess = key_excess(quantised, row) + key_excess(quantised, other)
                if may_reach(quantised, value(quantised, row, other), excess, greatest_key):
                    greatest = larger(value(self.points, row, other), greatest)
                row = following[row]
            other = following[other]
        return greatest


class CodedRows(NamedTuple):
    """Some rows with their quantised copy, as the points of `Groups`."""

    points: Record
    quantised: Quantised
    chosen: Array  # each row's place in both

    def take(self, rows: Array | slice) -> "CodedRows":
        return self._replace(chosen=self.chosen[rows])
