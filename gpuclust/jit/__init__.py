"""Compiling Python for either device: decorators, intrinsics, SIMD, the cache and the threads."""

from importlib import import_module

from gpuclust.runtime.deep_calls import recurses_deeply

# At an unlucky depth of the stack, a plain import of Numba takes twice as long.
recurses_deeply(import_module)("numba")
