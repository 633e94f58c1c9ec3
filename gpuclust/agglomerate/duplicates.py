"""Finding equal rows, which merge first. As ties, they would merge only one pair a round."""

from typing import NamedTuple

import numpy as np

from gpuclust.backend.protocol import Backend
from gpuclust.jit.arithmetic import to_bits
from gpuclust.jit.decorators import Array, Record, formula, generic
from gpuclust.pairs.points import NarrowPoints, PreparedRows, coordinate
from gpuclust.pairs.sparse import SparsePoints

_MIXER = -0x61C8864680B583EB  # 2^64 over the golden ratio, as an int64
_MINUS_ZERO = -(2**63)  # the bits of -0.0, which equals 0.0


@generic
def word_count(words: Record, row: int) -> int:
    raise NotImplementedError


@generic
def word(words: Record, row: int, k: int) -> int:
    """Word k of the 64-bit words that spell a row. Equal rows have equal words."""
    raise NotImplementedError


class PlainWords(NamedTuple):
    bits: Array
    are_floats: bool

    def word_count(self, row: int) -> int:
        return self.bits.shape[1]

    def word(self, row: int, k: int) -> int:
        return 0 if self.are_floats and self.bits[row, k] == _MINUS_ZERO else self.bits[row, k]


class NarrowWords(NamedTuple):
    points: NarrowPoints

    def word_count(self, row: int) -> int:
        return self.points.stored.array.shape[1]

    def word(self, row: int, k: int) -> int:
        return to_bits(coordinate(self.points, row, k) + 0.0)


class SparseWords(NamedTuple):
    start: Array
    end: Array
    indices: Array
    bits: Array

    def word_count(self, row: int) -> int:
        return 2 * (self.end[row] - self.start[row])

    def word(self, row: int, k: int) -> int:
        place = self.start[row] + (k >> 1)
        return self.bits[place] if k & 1 else self.indices[place]


def _words_of(points: Record) -> Record:
    if isinstance(points, NarrowPoints):
        return NarrowWords(points)
    if isinstance(points, SparsePoints):
        (start, indices, data), chosen = points.by_row, points.chosen
        return SparseWords(start[chosen], start[chosen + 1], indices, data.view(np.int64))
    return PlainWords(points.rows.view(np.int64), points.rows.dtype.kind == "f")


@formula
def _hash_row(row: int, words: Record, bits: int, hashes: Array, keys: Array) -> None:
    """A sort key is the hash with the row's number in place of its lowest `bits`."""
    mixed = np.int64(1)
    for k in range(word_count(words, row)):
        part = np.int64(word(words, row, k))
        mixed = (mixed ^ part ^ (part >> 32 & 0xFFFFFFFF)) * _MIXER
        mixed ^= mixed >> 29 & 0x7FFFFFFFF
    hashes[row], keys[row] = mixed, mixed >> bits << bits | row


@formula
def _start_of_run(keys: Array, place: int, bits: int) -> int:
    """The first of the sorted keys that differ from this one only in their rows."""
    least, step = keys[place] >> bits << bits, 1
    while place >= step and keys[place - step] >= least:
        place, step = place - step, 2 * step
    while step > 1:
        step >>= 1
        place -= step if place >= step and keys[place - step] >= least else 0
    return place


@formula
def _find_first(i: int, keys: Array, bits: int, hashes: Array, words: Record, first: Array) -> None:
    """A row that differs from the first one with its hash stays apart, and merges in its turn."""
    place, mask = _start_of_run(keys, i, bits), (1 << bits) - 1
    if place < i:
        row = keys[i] & mask
        while hashes[keys[place] & mask] != hashes[row]:
            place += 1
        other, count = keys[place] & mask, word_count(words, row)
        is_equal = count == word_count(words, other)
        for k in range(count if is_equal else 0):
            is_equal &= word(words, row, k) == word(words, other, k)
        first[row] = other if is_equal else row


def first_equal_rows(backend: Backend, points: PreparedRows) -> Array:
    """For each row, the first row that equals it. Both it and `points` are on the device."""
    xp, n, words = backend.xp, points.shape[0], _words_of(points)
    hashes, keys, first = xp.empty(n, np.int64), xp.empty(n, np.int64), xp.arange(n)
    backend.each(_hash_row, n, words, n.bit_length(), hashes, keys)
    keys.sort()  # which brings equal rows together, the first of them first
    backend.each(_find_first, n, keys, n.bit_length(), hashes, words, first)
    return first
