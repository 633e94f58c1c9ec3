"""Arguments that count something: a single number, or how often each row occurs."""

from typing import Any

import numpy as np

from gpuclust.inputs.table import read_array
from gpuclust.jit.decorators import Array

_MOST_WEIGHT = 2**40


def read_row_weights(weights: Any, n: int) -> Array:
    """One float for each of n rows, none of which is 0."""
    values = read_array(weights, "weights").dense().astype(np.float64)
    if values.shape != (n,):
        raise ValueError(f"weights must have one for each of {n:,} rows, not shape {values.shape}")
    if len(rows := np.flatnonzero(values == 0)):
        more = f" and {len(rows) - 1:,} more" if len(rows) > 1 else ""
        raise ValueError(
            f"weights are 0 for row {rows[0]}{more}, and a row that never occurs has no place in "
            "the result: drop those rows"
        )
    return values


def read_weights(weights: Any, n: int) -> Array:
    """How many times each of n rows occurs, as floats."""
    if weights is None:
        return np.ones(n)
    counts = read_row_weights(weights, n)
    is_count = (counts >= 1) & (counts == np.floor(counts)) & (counts <= _MOST_WEIGHT)
    if not is_count.all():
        row = int(is_count.argmin())
        raise ValueError(
            f"weights must be whole numbers from 1 to 2^40, but row {row} has {counts[row]}"
        )
    if counts.sum() > _MOST_WEIGHT:
        raise ValueError(f"weights must add up to at most 2^40, not {counts.sum():,.0f}")
    return counts


def read_count(count: Any, name: str, least: int = 1) -> int:
    if not isinstance(count, int | np.integer) or isinstance(count, bool):
        raise TypeError(f"{name} must be a whole number, not {count!r}")
    if count < least:
        raise ValueError(f"{name} must be at least {least}, not {count}")
    return int(count)
