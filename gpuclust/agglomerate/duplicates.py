"""Collapsing equal rows, whose ties would otherwise merge one pair a round."""

import numpy as np

from gpuclust.cpu_fallback.compiler import call
from gpuclust.cpu_fallback.launch import each
from gpuclust.formulas.clusters import NOBODY
from gpuclust.formulas.jit import Array, formula

_MIXER = -0x61C8864680B583EB  # 2^64 over the golden ratio, as an int64
_SIGN = -(2**63)


@formula
def _word(words: Array, row: int, k: int, are_floats: bool) -> int:
    return 0 if are_floats and words[row, k] == _SIGN else words[row, k]  # -0.0 equals 0.0


@formula
def _hash_row(row: int, words: Array, are_floats: bool, hashes: Array) -> None:
    mixed = 0
    for k in range(words.shape[1]):
        word = _word(words, row, k, are_floats)
        mixed = (mixed ^ word ^ (word >> 32 & 0xFFFFFFFF)) * _MIXER
        mixed ^= mixed >> 29 & 0x7FFFFFFFF
    hashes[row] = mixed


@formula
def _find_firsts(words: Array, are_floats: bool, hashes: Array, table: Array, first: Array) -> None:
    for row in range(len(words)):
        place = hashes[row] >> 20 & (len(table) - 1)
        while table[place] != NOBODY:
            other = table[place]
            is_equal = hashes[other] == hashes[row]
            for k in range(words.shape[1] if is_equal else 0):
                is_equal &= _word(words, row, k, are_floats) == _word(words, other, k, are_floats)
            if is_equal:
                break
            place = (place + 1) & (len(table) - 1)
        if table[place] == NOBODY:
            table[place] = row
        first[row] = table[place]


def first_equal_rows(rows: Array) -> Array:
    """For each row, the first row that equals it."""
    words, are_floats = rows.view(np.int64), rows.dtype.kind == "f"
    hashes, first = np.empty(len(rows), np.int64), np.empty(len(rows), np.int64)
    each(_hash_row, len(rows), words, are_floats, hashes)
    table = np.full(2 << len(rows).bit_length(), NOBODY, np.int32)
    call(_find_firsts, words, are_floats, hashes, table, first)
    return first
