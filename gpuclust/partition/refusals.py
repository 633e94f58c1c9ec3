"""The errors that k-means, k-medoids and their companions share."""

import math
from typing import NoReturn


def refuse_too_few(distinct: int, k: int) -> NoReturn:
    raise ValueError(
        f"k is {k:,}, but the number of distinct rows under this metric is only {distinct:,}: "
        "ask for fewer clusters"
    )


def require_finite_cost(cost: float) -> None:
    if not math.isfinite(cost):
        raise ValueError("the sum of the distances overflows float64: scale the data down")
