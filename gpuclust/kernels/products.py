"""Dot products of a coarse copy's codes, by cuBLAS on the tensor cores.

The types are spelled out, so no setting (TF32 among them) changes the precision. CuPy's `matmul`
would round the products of float16 rows to float16.
"""

import cupy
import numpy as np

from gpuclust.formulas.jit import Array
from gpuclust.runtime.backend import FilterPrecision

# The tensor cores' fast paths need rows that start on 16 bytes.
ALIGNMENT = 8
_ONE, _ZERO = np.ones(1, np.float32), np.zeros(1, np.float32)


def filter_precision(columns: int) -> FilterPrecision:
    """Float16 holds whole numbers up to 2048, and float32 the product of two, exactly.

    Tensor cores truncate: a term may lose 2^-23 of the largest partial sum as it is aligned, and
    the sum as much again. In any order, no partial sum exceeds the product of the rows' lengths.
    """
    return FilterPrecision(largest_code=2048.0, dot_error=columns * 2.0**-22)


def aligned(count: int) -> int:
    return -(-count // ALIGNMENT) * ALIGNMENT


def dot_products(left: Array, right: Array, out: Array) -> None:
    """Fill the float32 `out` with left x right. All three are C-ordered, and the rows float16."""
    half, single = cupy.cuda.runtime.CUDA_R_16F, cupy.cuda.runtime.CUDA_R_32F
    cublas, width = cupy.cuda.cublas, left.shape[1]
    # cuBLAS counts in columns, so it is asked for the transpose.
    cublas.gemmEx(
        cupy.cuda.device.get_cublas_handle(),
        *(cublas.CUBLAS_OP_T, cublas.CUBLAS_OP_N, len(right), len(left), width),
        *(_ONE.ctypes.data, right.data.ptr, half, width, left.data.ptr, half, width),
        *(_ZERO.ctypes.data, out.data.ptr, single, len(right)),
        *(cublas.CUBLAS_COMPUTE_32F, cublas.CUBLAS_GEMM_DEFAULT),
    )
