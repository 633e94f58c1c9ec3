"""Sums in any order. They feed only bounds, so their bits may differ by device."""

from typing import Any

from numba import types
from numba.extending import lower_builtin, type_callable

from gpuclust.formulas.jit import formula
from gpuclust.formulas.pairs import finish, start, step
from gpuclust.formulas.points import Points


def add_in_any_order(total: float, term: float) -> float:
    """Lets the CPU's compiler vectorise along the sum."""
    return total + term


type_callable(add_in_any_order)(lambda context: lambda total, term: types.float64)


@lower_builtin(add_in_any_order, types.float64, types.float64)
def _lower_add(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    return builder.fadd(*values, flags=() if "nvptx" in builder.module.triple else ("reassoc",))


@formula
def rough_cost(points: Points, i: int, centres: Points, c: int) -> float:
    """A row's cost at a centre, to rounding."""
    pair, row, centre, total = points.pair, points.rows[i], centres.rows[c], 0.0
    for j in range(len(row)):
        total = add_in_any_order(total, step(pair, start(pair, 0.0), row[j], centre[j])[0])
    return finish(pair, (total,))
