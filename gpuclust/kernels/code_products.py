"""Dot products of quantised codes on the tensor cores: their layout, and the kernels' launch."""

from typing import Any, NamedTuple

import cupy
import numpy as np

from gpuclust.backend.protocol import FilterPrecision
from gpuclust.clusters.quantised import Quantised, key_terms
from gpuclust.jit.arithmetic import to_bits
from gpuclust.jit.decorators import Array, formula
from gpuclust.kernels.compiler import raw_kernel
from gpuclust.kernels.launch import BLOCK_THREADS, each, each_pair, run_blocks

# As in code_products.cu: a block's rows, a tile's columns, and the columns of one thread.
ROWS, COLUMNS, RUN = 256, 128, 32
_STEP_BYTES, _TERMS_BYTES = 64, 16
_STAGE_BYTES = (ROWS + COLUMNS) * _STEP_BYTES + COLUMNS * _TERMS_BYTES
# A block takes enough tiles to repay filling its stages. The blocks that an H100 runs together then
# read 8,192 columns and as many rows: 13 MB of its 50 MB of L2 cache, at 768 bytes each.
TILES_A_BLOCK, _BLOCKS_ACROSS = 16, 4
# Bytes of codes multiplied in one launch: 0.1 s at half of a T4's rated tensor speed.
WORK_A_LAUNCH = 2**42


class Packed(NamedTuple):
    """Some rows of a quantised copy, as a side of a product. The last fills up a block of rows."""

    codes: Array  # int8, or the bits of float16. Zeros fill a row up to whole steps
    terms: Array  # a Terms of code_products.cu for each row, as four float32

    def part(self, first: int, end: int) -> "Packed":
        return Packed(self.codes[first:end], self.terms[first:end])


def rounded_up(count: int, multiple: int) -> int:
    return -(-count // multiple) * multiple


def filter_precision(columns: int) -> FilterPrecision:
    """Float16 holds whole numbers up to 2048, and float32 the product of two, exactly.

    Tensor cores truncate: a term may lose 2^-23 of the largest partial sum as it is aligned, and
    the sum as much again. In any order, no partial sum exceeds the product of the rows' lengths.
    """
    terms = rounded_up(columns, _STEP_BYTES // 2)
    return FilterPrecision(largest_code=2048.0, dot_error=terms * 2.0**-22)


@formula
def _float16_bits(code: int) -> int:
    """Float64's leading bits, with the exponent's bias lowered from 1023 to 15."""
    bits = to_bits(np.float64(code))
    return 0 if code == 0 else (bits >> 48 & 0x8000) | ((bits >> 42 & 0x1FFFFF) - (1008 << 10))


@formula
def _pack_word(
    i: int, j: int, words: Array, slots: Array, as_rows: bool, is_wide: bool, out: Array
) -> None:
    """A word holds four int8 codes, or if it is wide two int16 codes, which become float16.

    The tensor cores take two rows' words in turn. So four words of rows a and b become a0 b0 a1 b1
    in the place of a's, and a2 b2 a3 b3 in the place of b's.
    """
    place, k = (i & -2 | j & 1, j & -4 | (i & 1) << 1 | j >> 1 & 1) if as_rows else (i, j)
    word = words[slots[min(place, len(slots) - 1)], k] if k < words.shape[1] else 0
    if is_wide:
        word = _float16_bits(((word & 0xFFFF) ^ 0x8000) - 0x8000) | _float16_bits(word >> 16) << 16
    out[i, j] = word


@formula
def _pack_terms(place: int, quantised: Quantised, slots: Array, terms: Array, ints: Array) -> None:
    ints[place, 3] = slot = slots[min(place, len(slots) - 1)]
    terms[place, 0], terms[place, 1], terms[place, 2] = key_terms(quantised, slot)


def packed(quantised: Quantised, slots: Array, *, as_rows: bool) -> Packed:
    """As the rows of a product, or else as its columns."""
    words, rows = quantised.codes.view(np.int32), rounded_up(len(slots), ROWS)
    out = cupy.empty((rows, rounded_up(words.shape[1], _STEP_BYTES // 4)), np.int32)
    each_pair(_pack_word, *out.shape, words, slots, as_rows, quantised.codes.itemsize == 2, out)
    terms = cupy.empty((rows, 4), np.float32)
    each(_pack_terms, rows, quantised, slots, terms, terms.view(np.int32))
    return Packed(out.view(quantised.codes.dtype), terms)


def multiply(name: str, rows: Packed, columns: Packed, *last: Any) -> None:
    """Launch a kernel of code_products.cu, on whole blocks of rows and whole tiles of columns."""
    down, tiles = len(rows.codes) // ROWS, len(columns.codes) // COLUMNS
    row_bytes, spans = rows.codes.strides[0], -(-tiles // TILES_A_BLOCK)
    across = min(spans, _BLOCKS_ACROSS)
    sizes = map(np.int32, (row_bytes // _STEP_BYTES, down, tiles, TILES_A_BLOCK, across))
    stages = 3 if int(cupy.cuda.Device().compute_capability) >= 80 else 2
    kernel = raw_kernel("code_products.cu", name)
    kernel.max_dynamic_shared_size_bytes = shared = stages * _STAGE_BYTES
    most = 1 + WORK_A_LAUNCH // (ROWS * TILES_A_BLOCK * COLUMNS * row_bytes)
    blocks, parameters = down * rounded_up(spans, across), (*rows, *columns, *sizes, *last)
    run_blocks(kernel, blocks, BLOCK_THREADS, most, parameters, shared_mem=shared)


def marks_under(bounds: Array, queries: Packed, targets: Packed) -> Array:
    """For each query, a bit for each target whose key is under the last of the query's bounds.

    The queries are packed as rows, and `bounds` has a row for each slot.
    Target j has bit j % 32 of word j // 32.
    """
    marks = cupy.empty((len(queries.codes), len(targets.codes) // 32), np.uint32)
    name = "mark_int8" if queries.codes.itemsize == 1 else "mark_float16"
    multiply(name, queries, targets, bounds, bounds.shape[1], marks)
    return marks
