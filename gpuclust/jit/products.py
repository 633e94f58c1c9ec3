"""Dot products of int8 or int16 codes, in the widest instructions that the processor has.

A word is four bytes of a row's codes. One step multiplies a word of one row with a word of each
row of a panel, and adds the products to that row's int32 total.
"""

from functools import reduce
from typing import Any

import numpy as np
from llvmlite import ir
from numba.types import int32, int64

from gpuclust.jit.decorators import Array
from gpuclust.jit.numba_internals import cgutils
from gpuclust.jit.primitives import (
    INT32,
    address,
    broadcast,
    call_named,
    compiled_as,
    is_gpu,
    primitive,
    shuffled,
)
from gpuclust.jit.processor import FEATURES, IS_X86, SHAPED_FOR

# The processor's instruction for four 8-bit products a lane, and its lanes.
_BYTE_INSTRUCTIONS = {
    "+avx512vnni": ("llvm.x86.avx512.vpdpbusd.512", 16),
    "+avxvnni": ("llvm.x86.avx512.vpdpbusd.256", 8),
    "+dotprod": ("llvm.aarch64.neon.sdot.v4i32.v16i8", 4),
}
_BYTE_INSTRUCTION = next((how for has, how in _BYTE_INSTRUCTIONS.items() if has in FEATURES), None)
HAS_BYTE_PRODUCTS = not SHAPED_FOR.isdisjoint(_BYTE_INSTRUCTIONS)
# x86 takes one factor as unsigned. So this is added to the lone row's int8 codes as they are read,
# and the totals must start at minus this times the sum of the panel row's codes.
BYTE_OFFSET = 128 if IS_X86 else 0
HAS_AVX512 = "+avx512bw" in SHAPED_FOR
# Four rows against this many fill half of the vector registers with totals.
PANEL_ROWS = 64 if HAS_AVX512 else 16
_PLAIN_LANES = 16
# Words of two codes that `code_dot` takes at a time on a CPU: first the most, then what is left.
_STEPS = 32, 4, 1


def _products_by_place(builder: Any, left: Any, right: Any, bits: int) -> list[Any]:
    """Of each word's first codes, its second codes, and so on. On ARM these become smlal."""
    step, count = 32 // bits, left.type.count

    def codes_at(words: Any, k: int) -> Any:
        codes = builder.bitcast(words, ir.VectorType(ir.IntType(bits), words.type.count * step))
        lanes = [i % words.type.count * step + k for i in range(count)]
        return builder.sext(shuffled(builder, codes, lanes), left.type)

    return [builder.mul(codes_at(left, k), codes_at(right, k)) for k in range(step)]


def _word_products(builder: Any, left: Any, right: Any, bits: int) -> Any:
    """For vectors of int32 words that hold codes of that many bits: each word's dot product.

    `right` may be one word, which meets all of `left`. For int16 on x86, LLVM turns the shape that
    multiplies first into pmaddwd.
    """
    if builder.module.triple.startswith(("aarch64", "arm64")):
        return reduce(builder.add, _products_by_place(builder, left, right, bits))
    if right.type.count < left.type.count:
        right = shuffled(builder, right, [0] * left.type.count)
    codes_a_word = 32 // bits
    count = left.type.count * codes_a_word
    narrow, wide = ir.VectorType(ir.IntType(bits), count), ir.VectorType(INT32, count)
    products = builder.mul(*(builder.sext(builder.bitcast(v, narrow), wide) for v in (left, right)))
    sums = shuffled(builder, products, range(0, count, codes_a_word))
    for k in range(1, codes_a_word):
        sums = builder.add(sums, shuffled(builder, products, range(k, count, codes_a_word)))
    return sums


def _sum_of_lanes(builder: Any, vector: Any) -> Any:
    while (count := vector.type.count) > 1:
        halves = range(count // 2), range(count // 2, count)
        vector = builder.add(*(shuffled(builder, vector, half) for half in halves))
    return builder.extract_element(vector, INT32(0))


def _emit_code_dot(builder: Any, result: Any, left: Any, right: Any) -> Any:
    """LLVM's own loop would use half of each register."""
    length = builder.extract_value(left.shape, 0)
    dot, done = cgutils.alloca_once_value(builder, INT32(0)), length.type(0)
    for words in (1,) if is_gpu(builder) else _STEPS:
        vector, end = ir.VectorType(INT32, words), builder.and_(length, length.type(-2 * words))
        with builder.if_then(builder.icmp_signed("<", done, end)):
            totals = cgutils.alloca_once(builder, vector)
            builder.store(vector(None), totals)
            with cgutils.for_range_slice(builder, done, end, end.type(2 * words)) as (k, _):
                a, b = (
                    builder.load(address(builder, x, k, vector), align=4) for x in (left, right)
                )
                products = _word_products(builder, a, b, 16)
                builder.store(builder.add(builder.load(totals), products), totals)
            total = _sum_of_lanes(builder, builder.load(totals))
            builder.store(builder.add(builder.load(dot), total), dot)
        done = end
    return builder.load(dot)


@compiled_as(lambda left, right: int32, _emit_code_dot)
def code_dot(left: Array, right: Array) -> int:
    """Of two contiguous rows of int16 codes, of one even length. Their product must fit int32."""
    return int(left.astype(np.int64) @ right)


def _offset_products(builder: Any, panel: Any, word: Any) -> Any:
    """What x86's instruction gives, from int16 products of the even bytes and of the odd bytes."""
    halves = ir.VectorType(ir.IntType(16), 2 * panel.type.count)
    eight, signed = halves([8] * halves.count), builder.bitcast(panel, halves)
    even, odd = (
        _word_products(
            builder,
            builder.bitcast(builder.ashr(codes, eight), panel.type),
            builder.and_(builder.lshr(word, word.type([shift])), word.type([0x00FF00FF])),
            16,
        )
        for codes, shift in ((builder.shl(signed, eight), 0), (signed, 8))
    )
    return builder.add(even, odd)


def _add_bytes(builder: Any, totals: Any, panel: Any, words: Any, name: str) -> Any:
    if not BYTE_OFFSET:
        narrow = ir.VectorType(ir.IntType(8), 4 * words.type.count)
        panel, words = builder.bitcast(panel, narrow), builder.bitcast(words, narrow)
    return call_named(builder, totals.type, name, totals, words, panel)


def _joined(builder: Any, parts: list[Any]) -> Any:
    while len(parts) > 1:
        count = 2 * parts[0].type.count
        order = ir.VectorType(INT32, count)(list(range(count)))
        parts = [builder.shuffle_vector(*parts[i : i + 2], order) for i in range(0, len(parts), 2)]
    return parts[0]


@primitive(lambda panel, position, word, totals: totals(panel, int64, int32, totals))
def add_products(builder: Any, kind: Any, panel: Any, position: Any, word: Any, totals: Any) -> Any:
    """One step, on the words of an int8 or int16 `panel` from that code on."""
    bits = panel.data.type.pointee.width
    name, lanes = _BYTE_INSTRUCTION if bits == 8 and _BYTE_INSTRUCTION else (None, _PLAIN_LANES)
    lanes, is_offset = min(lanes, kind.count), bits == 8 and BYTE_OFFSET
    first = address(builder, panel, position, ir.VectorType(INT32, lanes))
    # If it is broadcast straight to `lanes`, LLVM's x86 back end never ends on the xor below.
    words = shuffled(builder, broadcast(builder, word, kind.count), range(lanes))
    if is_offset:
        words = builder.xor(words, words.type([0x80808080 - 2**32] * lanes))
    lone, parts = shuffled(builder, words, [0]), []
    for part in range(kind.count // lanes):
        own = shuffled(builder, totals, range(part * lanes, (part + 1) * lanes))
        loaded = builder.load(builder.gep(first, [INT32(part)]), align=1)
        if name:
            parts.append(_add_bytes(builder, own, loaded, words, name))
        elif is_offset:
            parts.append(builder.add(own, _offset_products(builder, loaded, lone)))
        else:
            parts.append(builder.add(own, _word_products(builder, loaded, lone, bits)))
    return _joined(builder, parts)
