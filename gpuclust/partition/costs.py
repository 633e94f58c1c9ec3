"""The cost of a row at a centre or medoid: comparing costs, and refusing those of no use."""

import math
from typing import NoReturn

from gpuclust.jit.arithmetic import fma, larger, loose_add, mul, smaller
from gpuclust.jit.decorators import Array, formula
from gpuclust.pairs.formulas import finish, start, step
from gpuclust.pairs.points import Points, value_between

_ROUGHNESS = 2.0**-50  # the relative error, for each column, of a sum taken in another order
_UNDERFLOW = 2.0**-800


@formula
def rough_cost(points: Points, i: int, centres: Points, c: int) -> float:
    """A cost summed in any order. Its bits may differ by device, so it only feeds bounds."""
    pair, row, centre, total = points.pair, points.rows[i], centres.rows[c], 0.0
    for j in range(len(row)):
        total = loose_add(total, step(pair, start(pair, 0.0), row[j], centre[j])[0])
    return finish(pair, (total,))


@formula
def is_nearer(points: Points, i: int, centres: Points, c: int, rival: int) -> bool:
    """Whether row i prefers centre c to its rival. A tie goes to the first."""
    cost, least = rough_cost(points, i, centres, c), rough_cost(points, i, centres, rival)
    if abs(cost - least) <= fma(least, mul(points.rows.shape[1], _ROUGHNESS), _UNDERFLOW):
        cost, least = value_between(points, i, centres, c), value_between(points, i, centres, rival)
    return cost < least or (cost == least and c < rival)


@formula
def nearest_two(distances: Array) -> tuple[int, float, float]:
    """The first place of the least distance, that distance, and the next (inf if there is none)."""
    place, least, second = 0, math.inf, math.inf
    for c in range(len(distances)):
        distance = distances[c]
        place = c if distance < least else place
        second = smaller(larger(distance, least), second)
        least = smaller(distance, least)
    return place, least, second


def require_finite_cost(cost: float) -> None:
    if not math.isfinite(cost):
        raise ValueError("the sum of the distances overflows float64: scale the data down")


def refuse_too_few(distinct: int, k: int) -> NoReturn:
    """For when fewer than k centres bring every cost to 0."""
    raise ValueError(
        f"k is {k:,}, but the number of distinct rows under this metric is only {distinct:,}: "
        "ask for fewer clusters"
    )
