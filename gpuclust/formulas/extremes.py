"""The k smallest or largest entries of each row of a band of distances."""

import math

from gpuclust.formulas.arithmetic import mul
from gpuclust.formulas.jit import Array, formula


@formula
def _comes_later(key: float, row: int, other_key: float, other_row: int) -> bool:
    """NaN comes last, and ties go by row."""
    if key == other_key or (math.isnan(key) and math.isnan(other_key)):
        return row > other_row
    return key > other_key or math.isnan(key)


@formula
def _sink(keys: Array, rows: Array, place: int, size: int, key: float, row: int) -> None:
    """Put an entry at or below `place`, in a heap whose root comes latest."""
    while 2 * place + 1 < size:
        child = 2 * place + 1
        if child + 1 < size and _comes_later(
            keys[child + 1], rows[child + 1], keys[child], rows[child]
        ):
            child += 1
        if _comes_later(key, row, keys[child], rows[child]):
            break
        keys[place], rows[place] = keys[child], rows[child]
        place = child
    keys[place], rows[place] = key, row


@formula
def select_extremes(i: int, band: Array, sign: float, found: Array, found_rows: Array) -> None:
    """Row i's first entries in order of `sign` times the distance, by heap sort."""
    distances, keys, rows = band[i], found[i], found_rows[i]
    k = len(keys)
    for row in range(k - 1, -1, -1):
        _sink(keys, rows, row, k, mul(sign, distances[row]), row)
    for row in range(k, len(distances)):
        key = mul(sign, distances[row])
        if not key >= keys[0] and _comes_later(keys[0], rows[0], key, row):
            _sink(keys, rows, 0, k, key, row)
    for size in range(k - 1, -1, -1):
        latest = rows[0]
        _sink(keys, rows, 0, size, keys[size], rows[size])
        keys[size], rows[size] = distances[latest], latest
