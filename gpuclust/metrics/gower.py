"""Gower's dissimilarity, as Kaufman and Rousseeuw extended it: each type of column on one scale."""

import math
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from gpuclust.inputs.columns import (
    RANKED,
    Columns,
    as_tables,
    codes_of,
    numbers_of,
    read_column_weights,
)
from gpuclust.inputs.table import Table
from gpuclust.jit.arithmetic import fma, magnitude, smaller, where
from gpuclust.jit.decorators import Array, Real, formula
from gpuclust.jit.hints import natural
from gpuclust.jit.threads import each
from gpuclust.metrics.prepared import Prepared, scales_under, stacked
from gpuclust.pairs.formulas import State
from gpuclust.pairs.points import Points
from gpuclust.pairs.power import logarithm, scale_under
from gpuclust.runtime.option_names import choose_by_name
from gpuclust.runtime.slices import row_slices

_CATEGORIES = "nominal", "symmetric", "asymmetric"


class Gower(NamedTuple):
    """Gower (1971): the weighted mean of min(|x - y|, 1) over the columns that count.

    Measurements are scaled to a range of 1 and categories are whole numbers, so one term serves
    both. A column counts where x + y is above its floor: 0 if it is asymmetric, and else -inf.
    """

    weights: Array
    floors: Array
    undefined: float = math.nan

    def start(self, zero: Real) -> State:
        return np.int64(0), zero, zero

    def step(self, state: State, x: Real, y: Real) -> State:
        column, total, counted = state
        weight = where(x + y > self.floors[natural(column)], self.weights[natural(column)], 0.0)
        return column + 1, fma(smaller(magnitude(x - y), 1.0), weight, total), counted + weight

    def finish(self, state: State) -> Real:
        return where(state[2] > 0.0, state[1] / state[2], self.undefined)


def read_options(parameter: Any) -> tuple[Any, Any]:
    """The types and the weights in the metric's parameter."""
    options = {} if parameter is None else parameter
    if not isinstance(options, Mapping):
        raise TypeError(f'gower takes a dict with "types" or "weights", not {parameter!r}')
    known = {"types": "types", "weights": "weights"}
    options = {choose_by_name(key, known, "option of gower"): options[key] for key in options}
    return options.get("types"), options.get("weights")


def _over_range(columns: Array, n: int) -> Array:
    """Map the range of each column's first n values to 0..1, and clip the others to -1..2."""
    low, high = (end.reduce(columns[:, :n], axis=1, keepdims=True) for end in (np.fmin, np.fmax))
    scale = scales_under(np.maximum(high, -low))
    with np.errstate(all="ignore"):
        scores = np.clip((columns * scale - low * scale) / (high * scale - low * scale), -1, 2)
    flat = np.flatnonzero(~(low < high))
    scores[flat] = np.where(np.isnan(columns[flat]), np.nan, columns[flat] != low[flat])
    return scores


def _ranks(codes: Array, n: int) -> Array:
    """Rank among the distinct values of the first n. Any other value falls between two ranks."""
    levels = np.unique(codes[:n])
    twice = levels.searchsorted(codes) + levels.searchsorted(codes, "right")
    return np.where(np.isnan(codes), np.nan, twice / 2)


@formula
def _take_logarithm(i: int, values: Array) -> None:
    if values[i] > 0.0:
        values[i] = logarithm(values[i])


def _require(is_faulty: Array, read: Columns, k: int, rule: str) -> None:
    if is_faulty.any():
        row = int(is_faulty.argmax())
        raise ValueError(f"{rule}, but {read.place(row, k)} is {numbers_of(read, k)[row]:g}")


def _scores(read: Columns, k: int) -> Array:
    """Column k as numbers, before they are divided by their range."""
    column, n = read.columns[k], read.tables[0].shape[0]
    if column.type in ("nominal", "symmetric"):
        codes = codes_of(column)
        if column.type == "symmetric" and (count := len(np.unique(codes[codes >= 0]))) > 2:
            raise ValueError(f"{read.name(k)} is to be binary, but has {count} different values")
        return codes
    if column.type in RANKED:
        if column.numbers is None and not column.is_listed:
            raise TypeError(
                f"{read.name(k)} is to be {column.type}, but text has no order: make it an "
                "ordered pandas Categorical"
            )
        codes = codes_of(column)
        return codes if column.is_listed else _ranks(codes, n)
    values = numbers_of(read, k)
    if column.type == "asymmetric":
        is_other = (values != 0) & (values != 1) & ~np.isnan(values)
        _require(is_other, read, k, "an asymmetric binary column holds only 0 and 1")
        return values
    if column.type == "logratio":
        _require(values <= 0, read, k, "a logratio column must be positive")
        each(_take_logarithm, len(values), values := values.copy())
    return values


def scored(read: Columns, weights: Any) -> tuple[list[Table], Gower]:
    """The tables as the pair formula reads them, without the columns of weight 0."""
    weights = read_column_weights(weights, read.tables[0])
    kept = np.flatnonzero(weights).tolist()
    columns = np.array([_scores(read, k) for k in kept], np.float64)
    types = np.array([read.columns[k].type for k in kept])
    ranged = np.flatnonzero([kind not in _CATEGORIES for kind in types])
    for part in row_slices(len(ranged), columns.shape[1]):
        columns[ranged[part]] = _over_range(columns[ranged[part]], read.tables[0].shape[0])
    columns[np.isnan(columns)] = np.nan  # one pattern of bits, so that equal rows are seen to be
    floors = np.where(types == "asymmetric", 0.0, -np.inf)
    return as_tables(read, columns.T), Gower(weights[kept] * scale_under(weights.max()), floors)


def gower(tables: Sequence[Table], pair: Gower) -> Prepared:
    """Prepare tables that `scored` has returned."""
    return Prepared(Points(stacked(tables), pair))
